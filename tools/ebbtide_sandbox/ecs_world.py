"""Connects the ECS model to the clock, the event bus and its neighbours."""

from collections import deque
from collections.abc import Callable
from json import dumps, loads
from random import Random

from ebbtide_sandbox._balancers.account import Account as Balancing
from ebbtide_sandbox._scaling.account import Account
from ebbtide_sandbox._scaling.api import Scaling
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import AwsFault, Json
from ebbtide_sandbox.ecs import Ecs, EcsError, check_reply
from ebbtide_sandbox.ecs.world import Backer, TargetGroup
from ebbtide_sandbox.functions import Functions
from ebbtide_sandbox.patches.eventbridge import Bus
from ebbtide_sandbox.scenario import Scenario
from ebbtide_sandbox.scheduler import Scheduler


class EcsWorld:
    def __init__(self, scheduler: Scheduler, random: Random, bus: Bus, functions: Functions, scenario: Scenario):
        self.random = random
        self.balancing = Balancing(scheduler)
        self._scheduler = scheduler
        self._bus = bus
        self._functions = functions
        self._due: deque[Callable[[], None]] = deque()
        self.ecs = Ecs(self, scenario)
        self.scaling_account = Account(scheduler, random, self.ecs, scenario)
        self.scaling = Scaling(self.scaling_account)

    def call(self, operation: str, params: Json) -> Json:
        try:
            reply = self.ecs.call(operation, params)
        except EcsError as error:
            raise AwsFault(error.code, error.message, error.status, error.fields) from None
        check_reply(operation, reply)
        if name := params.get("serviceConnectDefaults", {}).get("namespace"):
            _create_namespace(name, reply["cluster"]["serviceConnectDefaults"]["namespace"])
        return reply

    def has_service(self, cluster: str, service: str) -> bool:
        found = self.ecs.service(cluster, service)
        return found is not None and found["status"] == "ACTIVE"

    def now(self) -> float:
        return self._scheduler.now

    def call_later(self, delay: float, callback: Callable[[], None]) -> None:
        def fall_due() -> None:
            # A seed shuffles activities, but the model's own callbacks keep their order.
            self._due.append(callback)
            self._scheduler.spawn(lambda: self._due.popleft()())

        self._scheduler.timer(delay, fall_due)

    def publish(self, detail_type: str, resources: list[str], detail: Json) -> None:
        self._bus.publish("aws.ecs", detail_type, resources, loads(dumps(detail)))

    def create_log_group(self, group: str) -> None:
        backend("logs").ensure_log_group(group)

    def write_log(self, group: str, stream: str, lines: list[str]) -> None:
        logs = backend("logs")
        logs.ensure_log_group(group)
        if stream not in logs.groups[group].streams:
            logs.create_log_stream(group, stream)
        logs.put_log_events(group, stream, [{"timestamp": int(self.now() * 1000), "message": line} for line in lines])

    def alarms_firing(self, names: list[str]) -> list[str]:
        alarms = backend("cloudwatch").alarms
        return [name for name in names if name in alarms and alarms[name].state_value == "ALARM"]

    def invoke_hook(self, function_arn: str, payload: Json) -> Json | None:
        try:
            reply = loads(self._functions.invoke(function_arn, dumps(payload)).reply)
        except AwsFault as fault:
            return None if fault.status == 404 else {}
        return reply if isinstance(reply, dict) else {}

    def set_target_health(
        self, target_group_arn: str, target_id: str, port: int, health: Json | None, backer: Backer | None = None
    ) -> None:
        self.balancing.traffic.set_target(target_group_arn, (target_id, port), health, backer or Backer("", ""))

    def target_group(self, arn: str) -> TargetGroup | None:
        return self.balancing.target_group(arn)

    def rule_weights(self, rule_arn: str) -> dict[str, int]:
        return self.balancing.rule_weights(rule_arn)

    def set_rule_weights(self, rule_arn: str, weights: dict[str, int]) -> None:
        self.balancing.set_rule_weights(rule_arn, weights)

    def service_deleted(self, cluster: str, service: str) -> None:
        self.scaling.service_deleted(cluster, service)


def _create_namespace(name: str, arn: str) -> None:
    """ECS creates a cluster's default namespace in Cloud Map, when it is given by name."""
    cloud_map = backend("servicediscovery")
    if name != arn and all(each.arn != arn for each in cloud_map.namespaces.values()):
        cloud_map.create_http_namespace(name, arn, "", [])
        _, created = cloud_map.namespaces.popitem()
        created.id = arn.rpartition("/")[2]
        created.arn = arn
        cloud_map.namespaces[created.id] = created
