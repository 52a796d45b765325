"""A task's standing in its service's load balancers."""

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import Deployment, Task, TaskDefinition, name_in
from ebbtide_sandbox.ecs.world import Backer, Json, TargetGroup, invalid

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
    return resolved_balancers(task.deployment) if task.deployment else []


def resolved_balancers(deployment: Deployment) -> list[Json]:
    balancers: list[Json] = deployment.revision["loadBalancers"]
    if not deployment.on_alternate_target_group:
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
            assert task.service is not None
            backer = Backer(task.service.name, name_in(task.definition.arn))
            account.world.set_target_health(arn, *_target(task, balancer), health and dict(health), backer)


def check_groups(account: Account, balancers: list[Json], definition: TaskDefinition | None) -> None:
    for balancer in balancers:
        first = balancer.get("targetGroupArn", "")
        for arn in (first, balancer.get("advancedConfiguration", {}).get("alternateTargetGroupArn", "")):
            group = account.world.target_group(arn)
            if group is None:
                continue
            if group.is_deleted:
                raise invalid(f"The target group {arn} does not exist.")
            if arn == first and not group.has_balancer:
                raise invalid(f"The target group with targetGroupArn {arn} does not have an associated load balancer.")
            if definition and group.target_type != ("ip" if definition.uses_awsvpc else "instance"):
                mode = definition.fields.get("networkMode", "bridge")
                raise invalid(
                    f"The provided target group {arn} has target type {group.target_type}, which is incompatible "
                    f"with the {mode} network mode specified in the task definition."
                )
        _check_rule(account, first, balancer.get("advancedConfiguration", {}))


def _check_rule(account: Account, first: str, advanced: Json) -> None:
    forwarded = account.world.rule_weights(advanced.get("productionListenerRule", "")).keys()
    if (
        forwarded
        and "testListenerRule" not in advanced
        and {first, advanced.get("alternateTargetGroupArn")} - forwarded
    ):
        raise invalid(
            "For Application LoadBalancer, testListenerRule is required when productionListenerRule is not "
            "associated with both targetGroup and alternateTargetGroup"
        )


def deleted_group(account: Account, task: Task) -> str | None:
    return next((arn for arn, group in _known_groups(account, task).items() if group.is_deleted), None)


def first_check_seconds(account: Account, task: Task) -> int:
    """A new target needs one pass, which is taken to come after a whole interval."""
    if account.own_timing(task.service, "start_seconds") is not None:
        return 0
    return max((group.check_seconds for group in _known_groups(account, task).values()), default=0)


def deregistration_seconds(account: Account, task: Task) -> int:
    if any(account.own_timing(task.service, key) is not None for key in ("stop_seconds", "drain_seconds")):
        return 0
    groups = _known_groups(account, task).values()
    return max((group.deregistration_seconds for group in groups if not group.is_deleted), default=0)


def _known_groups(account: Account, task: Task) -> dict[str, TargetGroup]:
    arns = (each.get("targetGroupArn", "") for each in balancers_of(task))
    return {arn: group for arn in arns if (group := account.world.target_group(arn))}


def _target(task: Task, balancer: Json) -> tuple[str, int]:
    port = balancer["containerPort"]
    if task.instance is None or task.definition.uses_awsvpc:
        return task.address, port
    container = next(each for each in task.definition.containers if each["name"] == balancer["containerName"])
    fixed = next(each.get("hostPort") for each in container["portMappings"] if each.get("containerPort") == port)
    return task.instance.ec2_id, fixed or FIRST_DYNAMIC_PORT + task.serial % 28000
