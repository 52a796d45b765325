"""The account's scalable targets, and how a call finds one."""

from dataclasses import dataclass, field
from random import Random
from uuid import UUID

from ebbtide_sandbox.calls import AwsFault, Json
from ebbtide_sandbox.ecs import Ecs
from ebbtide_sandbox.scenario import Scenario
from ebbtide_sandbox.scheduler import Scheduler, Timer

NAMESPACE = "ecs"
DIMENSION = "ecs:service:DesiredCount"


@dataclass
class Target:
    """`fields`, and each of `policies` and `actions`, are in the shape of the Describe calls."""

    fields: Json
    tags: dict[str, str]
    visible_from: float
    policies: dict[str, Json] = field(default_factory=dict)
    actions: dict[str, Json] = field(default_factory=dict)
    timers: dict[str, Timer] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return str(self.fields["ResourceId"])

    @property
    def arn(self) -> str:
        return str(self.fields["ScalableTargetARN"])


class Account:
    def __init__(self, scheduler: Scheduler, random: Random, ecs: Ecs, scenario: Scenario) -> None:
        self.scheduler = scheduler
        self.random = random
        self.scenario = scenario
        self.targets: dict[str, Target] = {}  # By resource id.
        self._ecs = ecs

    def uuid(self) -> str:
        return str(UUID(int=self.random.getrandbits(128), version=4))

    def visible_targets(self) -> list[Target]:
        return [target for target in self.targets.values() if target.visible_from <= self.scheduler.now]

    def visible_target(self, params: Json) -> Target:
        target = self.targets.get(params["ResourceId"])
        if target is None or target.visible_from > self.scheduler.now:
            raise not_found("scalable target registered", params)
        return target

    def target_with_arn(self, arn: str) -> Target | None:
        return next((target for target in self.targets.values() if target.arn == arn), None)

    def service(self, resource_id: str) -> Json:
        kind, *names = resource_id.split("/")
        if kind != "service" or len(names) != 2:
            raise invalid(f"Unsupported service namespace, resource type or scalable dimension: {resource_id}")
        service = self._ecs.service(*names)
        if service is None or service["status"] != "ACTIVE":
            raise invalid(f"ECS service doesn't exist: {resource_id}")
        return service

    def pull_count_into_bounds(self, target: Target) -> None:
        count = self.service(target.id)["desiredCount"]
        bounded = min(max(count, target.fields["MinCapacity"]), target.fields["MaxCapacity"])
        if bounded != count:
            _, cluster, service = target.id.split("/")
            self._ecs.scale(cluster, service, bounded)


def identity(params: Json) -> Json:
    return {"ServiceNamespace": NAMESPACE, "ResourceId": params["ResourceId"], "ScalableDimension": DIMENSION}


def check_bounds(bounds: Json) -> None:
    given = [bounds[key] for key in ("MinCapacity", "MaxCapacity") if key in bounds]
    if min(given) < 0:
        raise invalid("Capacity cannot be less than 0")
    if given != sorted(given):
        raise invalid("Maximum capacity cannot be less than minimum capacity")


def invalid(message: str) -> AwsFault:
    return AwsFault("ValidationException", message)


def not_found(what: str, params: Json) -> AwsFault:
    where = f"service namespace: {NAMESPACE}, resource ID: {params['ResourceId']}, scalable dimension: {DIMENSION}"
    return AwsFault("ObjectNotFoundException", f"No {what} for {where}")
