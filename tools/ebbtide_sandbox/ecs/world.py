"""What the ECS model needs from its surroundings, and how it refuses a call."""

from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple, Protocol

Json = dict[str, Any]


class Backer(NamedTuple):
    """What stands behind a target. `revision` is `family:revision`."""

    service: str
    revision: str


class TargetGroup(NamedTuple):
    target_type: str
    is_deleted: bool
    has_balancer: bool
    check_seconds: int
    deregistration_seconds: int


class World(Protocol):
    random: Random

    def now(self) -> float:
        """Virtual epoch seconds."""

    def call_later(self, delay: float, callback: Callable[[], None]) -> None: ...

    def publish(self, detail_type: str, resources: list[str], detail: Json) -> None:
        """Put an `aws.ecs` event on the bus. Delay, loss and duplication are the world's business."""

    def create_log_group(self, group: str) -> None:
        """Create a group without tags or retention, unless it exists."""

    def write_log(self, group: str, stream: str, lines: list[str]) -> None: ...

    def alarms_firing(self, names: list[str]) -> list[str]: ...

    def invoke_hook(self, function_arn: str, payload: Json) -> Json | None:
        """The function's reply, or None when there is no such function."""

    def set_target_health(
        self, target_group_arn: str, target_id: str, port: int, health: Json | None, backer: Backer | None = None
    ) -> None:
        """`health` is an elbv2 TargetHealth structure; None deregisters the target."""

    def target_group(self, arn: str) -> TargetGroup | None:
        """None for a group that never existed, which is taken on trust."""

    def rule_weights(self, rule_arn: str) -> dict[str, int]:
        """The weight of each group that a listener rule forwards to. An unknown rule has none."""

    def set_rule_weights(self, rule_arn: str, weights: dict[str, int]) -> None: ...

    def service_deleted(self, cluster: str, service: str) -> None: ...


class EcsError(Exception):
    """A refusal. `fields` holds any further members of the error's body."""

    def __init__(self, code: str, message: str, fields: Json | None = None) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = 500 if code == "ServerException" else 400
        self.fields = fields or {}


def invalid(message: str) -> EcsError:
    return EcsError("InvalidParameterException", message)


def client_error(message: str) -> EcsError:
    return EcsError("ClientException", message)
