"""The front door of the ECS model."""

from ebbtide_sandbox.ecs.world import EcsError, Json, World
from ebbtide_sandbox.scenario import Scenario


class Ecs:
    def __init__(self, world: World, scenario: Scenario) -> None:
        self.world = world
        self.scenario = scenario

    def call(self, operation: str, params: Json) -> Json:
        raise EcsError("UnsupportedFeatureException", f"The sandbox does not model {operation}.")
