"""A task's standing in its service's load balancers."""

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import Task
from ebbtide_sandbox.ecs.world import Json

INITIAL = {
    "State": "initial",
    "Reason": "Elb.InitialHealthChecking",
    "Description": "Initial health checks in progress",
}
HEALTHY = {"State": "healthy"}
UNHEALTHY = {"State": "unhealthy", "Reason": "Target.FailedHealthChecks", "Description": "Health checks failed"}
DRAINING = {
    "State": "draining",
    "Reason": "Target.DeregistrationInProgress",
    "Description": "Target deregistration is in progress",
}
FIRST_DYNAMIC_PORT = 32768


def balancers_of(task: Task) -> list[Json]:
    """The load balancer entries that this task serves, with blue/green's alternate target group resolved."""
    if task.deployment is None:
        return []
    balancers: list[Json] = task.deployment.revision["loadBalancers"]
    if not task.deployment.on_alternate_target_group:
        return balancers
    return [
        each | {"targetGroupArn": alternate}
        if (alternate := each.get("advancedConfiguration", {}).get("alternateTargetGroupArn"))
        else each
        for each in balancers
    ]


def label(balancer: Json) -> str:
    if arn := balancer.get("targetGroupArn"):
        return f"(target-group {arn})"
    return f"(elb {balancer['loadBalancerName']})"


def report_health(account: Account, task: Task, health: Json | None) -> None:
    for balancer in balancers_of(task):
        if arn := balancer.get("targetGroupArn"):
            target, port = _target(task, balancer)
            account.world.set_target_health(arn, target, port, health and dict(health))


def _target(task: Task, balancer: Json) -> tuple[str, int]:
    port = balancer["containerPort"]
    if task.instance is None or task.definition.uses_awsvpc:
        return task.address, port
    container = next(each for each in task.definition.containers if each["name"] == balancer["containerName"])
    fixed = next(each.get("hostPort") for each in container["portMappings"] if each.get("containerPort") == port)
    return task.instance.ec2_id, fixed or FIRST_DYNAMIC_PORT + task.serial % 28000
