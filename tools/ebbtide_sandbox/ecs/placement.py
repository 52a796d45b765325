"""Where a task can run."""

from dataclasses import dataclass

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import FARGATE_PROVIDERS, Cluster, Instance, Needs, TaskDefinition, name_in
from ebbtide_sandbox.ecs.world import Json

COMPLAINTS = {
    "RESOURCE:CPU": "has insufficient CPU units available",
    "RESOURCE:MEMORY": "has insufficient memory available",
    "RESOURCE:PORTS": "is already using a port required by your task",
    "DistinctInstance": "is already running a task of this group",
}
SEE_GUIDE = "For more information, see the Troubleshooting section of the Amazon ECS Developer Guide."


@dataclass(frozen=True)
class NoRoom:
    reason: str
    closest: Instance | None = None

    @property
    def service_event(self) -> str:
        start = "was unable to place a task because no container instance met all of its requirements."
        if self.closest is None:
            return f"{start} Reason: No Container Instances were found in your cluster. {SEE_GUIDE}"
        instance = f"(container-instance {name_in(self.closest.arn)})"
        return f"{start} The closest matching {instance} {COMPLAINTS[self.reason]}. {SEE_GUIDE}"


def provider_of(capacity: Json) -> str | None:
    strategy = capacity.get("capacityProviderStrategy")
    return str(max(strategy, key=lambda item: item["weight"])["capacityProvider"]) if strategy else None


def is_fargate(capacity: Json) -> bool:
    return capacity.get("launchType") == "FARGATE" or provider_of(capacity) in FARGATE_PROVIDERS


def needs_instance(account: Account, capacity: Json) -> bool:
    """False where a task launches without one: on Fargate, Managed Instances and groups under managed scaling."""
    if is_fargate(capacity) or capacity.get("launchType") == "MANAGED_INSTANCES":
        return False
    provider = account.providers.get(provider_of(capacity) or "")
    if provider is None:
        return True
    group = provider.fields.get("autoScalingGroupProvider")
    return group is not None and group["managedScaling"]["status"] != "ENABLED"


def needs_of(definition: TaskDefinition) -> Needs:
    containers, fields = definition.containers, definition.fields
    cpu = fields.get("cpu") or sum(each["cpu"] for each in containers)
    memory = fields.get("memory") or sum(each.get("memoryReservation") or each.get("memory", 0) for each in containers)
    ports = {mapping.get("hostPort", 0) for each in containers for mapping in each["portMappings"]} - {0}
    return Needs(int(cpu), int(memory), frozenset(() if definition.uses_awsvpc else ports))


def choose_instance(
    account: Account, cluster: Cluster, needs: Needs, rules: Json, on: Instance | None = None
) -> Instance | NoRoom:
    own_group = account.group_of(provider_of(rules))
    pool = own_group.registered() if own_group else cluster.instances.values()
    candidates = [on] if on else [each for each in pool if each.status == "ACTIVE" and each.cluster is cluster]
    if not candidates:
        return NoRoom("NO ACTIVE INSTANCES")
    distinct = any(rule.get("type") == "distinctInstance" for rule in rules.get("placementConstraints", []))
    obstacles = {instance: _obstacle(instance, needs, rules["group"] if distinct else None) for instance in candidates}
    fitting = [instance for instance, obstacle in obstacles.items() if not obstacle]
    if not fitting:
        closest = max(candidates, key=lambda instance: instance.free_memory)
        return NoRoom(obstacles[closest], closest)
    if any(rule.get("type") == "binpack" for rule in rules.get("placementStrategy", [])[:1]):
        return min(fitting, key=lambda instance: instance.free_memory)
    return min(fitting, key=lambda instance: len(instance.tasks))


def _obstacle(instance: Instance, needs: Needs, distinct_group: str | None) -> str:
    if needs.ports and needs.ports & instance.used_ports:
        return "RESOURCE:PORTS"
    if needs.memory > instance.free_memory:
        return "RESOURCE:MEMORY"
    if needs.cpu > instance.free_cpu:
        return "RESOURCE:CPU"
    if distinct_group and any(task.fields["group"] == distinct_group for task in instance.tasks.values()):
        return "DistinctInstance"
    return ""
