"""A deterministic model of how Amazon ECS behaves over time."""

from ebbtide_sandbox.ecs.controls import Ecs
from ebbtide_sandbox.ecs.shapes import check_reply
from ebbtide_sandbox.ecs.world import EcsError, World

__all__ = ["Ecs", "EcsError", "World", "check_reply"]
