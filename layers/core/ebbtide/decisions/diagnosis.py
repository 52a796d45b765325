"""From AWS's own words to a cause, a remedy, and how much patience the cause deserves."""

import re
from typing import Literal, NamedTuple

from ebbtide.decisions.live import short_name
from ebbtide.model.base import Json
from ebbtide.model.journal import Failure
from ebbtide.model.result import Problem

Patience = Literal["first", "second", "tries", "minutes", "deadline", "never"]
"""When the cause fails a rollout: at the first or second stopped task, after the usual number of tries, after those
and a few minutes, at the deadline, or never."""


class Rule(NamedTuple):
    code: str
    patience: Patience
    pattern: str
    remedy: str


_NETWORK = (
    r"dial tcp|i/o timeout|context deadline exceeded|connection issue|request canceled|no such host|"
    r"TLS handshake timeout|Client\.Timeout exceeded"
)
_DENIED = r"denied|not authorized|unauthorized|403 Forbidden|no basic auth"
_SECRET = r"secrets ?manager|\bssm\b|\basm\b|retrieve secret|parameters?\b"
_PULL = r"CannotPull|registry auth"
_ROUTES = (
    "Give the tasks a route: a public IP in a public subnet (assignPublicIp: ENABLED), a NAT gateway, or VPC endpoints"
)

# The first match wins. ECS wraps many causes in the same opening words, so the specific rules come first.
RULES = (
    Rule(
        "Interrupted",
        "never",
        r"^(SpotInterruption|TerminationNotice|InfrastructureHealth|UserInitiated)|Spot Task was interrupted|"
        r"Host EC2 .* (stopped|terminated)|Scaling activity initiated|ECS is performing maintenance|"
        r"instance is in DRAINING|rebalancing",
        "None needed: ECS replaces the task.",
    ),
    Rule(
        "RoleNotAssumable",
        "minutes",
        r"unable to assume the role",
        "Check that the role exists and that its trust policy admits ecs-tasks.amazonaws.com.",
    ),
    Rule(
        "LogGroupMissing",
        "first",
        r"log group does not exist",
        "Create the log group, or set awslogs-create-group and let the execution role call logs:CreateLogGroup.",
    ),
    Rule(
        "LogsUnavailable",
        "tries",
        r"failed to validate logger args|failed to initialize logging",
        "Let the execution role call logs:CreateLogStream and logs:PutLogEvents, and check the tasks' route to "
        "CloudWatch Logs.",
    ),
    Rule(
        "SecretUnreachable",
        "second",
        rf"^(?=.*({_SECRET}))(?=.*({_NETWORK}))",
        f"{_ROUTES} for Secrets Manager and SSM.",
    ),
    Rule(
        "RegistryUnreachable",
        "second",
        rf"^(?=.*({_PULL}))(?=.*({_NETWORK}))",
        f"This is the network, not the image. {_ROUTES} for ECR and S3.",
    ),
    Rule(
        "SecretAccessDenied",
        "tries",
        rf"^(?=.*({_SECRET}))(?=.*({_DENIED}))",
        "Let the execution role read the secret or parameter, and decrypt with its KMS key.",
    ),
    Rule(
        "SecretMissing",
        "first",
        rf"^(?=.*({_SECRET}))(?=.*(ResourceNotFound|can.t find|invalid (ssm )?parameters|ParameterNotFound|"
        r"marked for deletion|did not contain json key))",
        "Create the secret or parameter, or correct valueFrom in the task definition.",
    ),
    Rule(
        "RegistryRateLimited",
        "tries",
        r"toomanyrequests|429 Too Many",
        "Sign in to the registry with repositoryCredentials, or copy the image to ECR.",
    ),
    Rule(
        "DiskFull",
        "tries",
        r"no space left on device",
        "Raise ephemeralStorage or the instance's disk, or make the image smaller.",
    ),
    Rule(
        "NetworkInterfaceUnavailable",
        "deadline",
        r"preparing network interface|network interface provisioning|InsufficientFreeAddresses|free addresses",
        "If it lasts, check that the subnets have free addresses, and the account's limit on network interfaces.",
    ),
    Rule(
        "VolumeMountFailed",
        "tries",
        r"EFS utils|mount\.nfs|failed to mount|CannotCreateVolume",
        "Check the file system's id and access point, and that its security group admits the tasks on port 2049.",
    ),
    Rule(
        "EnvironmentFileUnavailable",
        "tries",
        r"failed to download env files",
        "Check that the environment file exists in S3, and that the execution role may read it.",
    ),
    Rule(
        "ContainerCannotStart",
        "tries",
        r"Cannot(Start|Create)ContainerError",
        "Check the container's entryPoint, command and user, and that the image is built for the task's platform.",
    ),
    Rule(
        "RegistryAccessDenied",
        "tries",
        rf"^(?=.*({_PULL}))(?=.*({_DENIED}))",
        "Check the repository's name, and that the execution role (ECR) or repositoryCredentials (other "
        "registries) may pull from it.",
    ),
    Rule(
        "ImageNotFound",
        "first",
        r"CannotPull.*(not found|manifest unknown|does not exist|does not contain descriptor)",
        "Check the image's name, tag and platform, and that it was pushed before the deploy.",
    ),
    Rule(
        "ImagePullFailed",
        "tries",
        r"CannotPull",
        "Check the image's name and tag, and the registry's own status.",
    ),
    Rule(
        "OutOfMemory",
        "tries",
        r"OutOfMemory",
        "Raise the memory of the container or task, or lower what the program uses.",
    ),
    Rule(
        "ContainerHealthCheckFailed",
        "tries",
        r"failed container health checks",
        "Run the healthCheck command inside the image. If the program starts slowly, raise startPeriod.",
    ),
    Rule(
        "LoadBalancerHealthCheckFailed",
        "tries",
        r"failed ELB health checks|is unhealthy in \(?(target-group|elb)",
        "Check the health check's path and port, and that the load balancer's security group can reach the "
        "tasks. If the program starts slowly, raise healthCheckGracePeriodSeconds.",
    ),
    Rule(
        "ContainerCrashed",
        "tries",
        r"Essential container in task exited|^EssentialContainerExited",
        "Read the container's logs, and check its command, environment and secrets.",
    ),
    Rule(
        "QuotaExceeded",
        "deadline",
        r"reached the limit|limit exceeded|quota",
        "Ask for more in Service Quotas, or lower maximumPercent: a rollout needs room for old and new tasks at once.",
    ),
    Rule(
        "HostPortInUse",
        "deadline",
        r"already using a port|RESOURCE:PORTS",
        "Use a dynamic host port (hostPort: 0), add instances, or lower minimumHealthyPercent so that an old "
        "task frees the port.",
    ),
    Rule(
        "NoCapacity",
        "deadline",
        r"unable to place a task because|Capacity is unavailable|RESOURCE:|No Container Instances|"
        r"NO ACTIVE INSTANCES|EMPTY CAPACITY PROVIDER|placement constraint|TaskFailedToStart: (AGENT|ATTRIBUTE)|"
        r"RunTask could not place",
        "Add capacity that has what the task needs, ask for less, or lower minimumHealthyPercent so that old "
        "tasks make room.",
    ),
    Rule(
        "NoRoomToRoll",
        "deadline",
        r"unable to stop or start tasks during a deployment",
        "Lower minimumHealthyPercent or raise maximumPercent: after rounding, ECS may neither stop nor start a task.",
    ),
    Rule(
        "AlarmTriggered",
        "first",
        r"alarm detected|active alarms",
        "Look at the alarm's metric during the rollout: the new revision may have harmed it.",
    ),
    Rule(
        "LifecycleHookFailed",
        "first",
        r"lifecycle hook",
        "Read the hook's logs. It must reply SUCCEEDED, or be continued, before its time-out.",
    ),
    Rule(
        "CircuitBreakerTripped",
        "first",
        r"circuit breaker|deployment failed: tasks? failed to start",
        "Look at the service's stopped tasks and events for the reason.",
    ),
)
UNKNOWN = Rule("UnknownCause", "tries", "", "Ebbtide has no rule for this. The evidence is all that ECS reported.")
RULE_BY_CODE = {rule.code: rule for rule in (*RULES, UNKNOWN)}

_SHORTAGES = {
    "memory": r"insufficient memory|RESOURCE:MEMORY",
    "CPU": r"insufficient CPU|RESOURCE:CPU",
    "GPU": r"insufficient GPU|RESOURCE:GPU",
    "network interfaces": r"RESOURCE:ENI",
    "container instances": r"No Container Instances|NO ACTIVE INSTANCES|EMPTY CAPACITY PROVIDER",
    "Fargate capacity": r"Capacity is unavailable|RESOURCE:FARGATE",
}


def rule_for(text: str) -> Rule:
    """Names are left out of the match: a target group called `quota-api` says nothing about quotas."""
    text = re.sub(r"\((service|elb|target-group) [^)]*\)", r"(\1)", text)
    text = re.sub(r"arn:[\w-]+:([\w-]+):\S+", r"\1", text)
    return next((rule for rule in RULES if re.search(rule.pattern, text, re.I | re.S)), UNKNOWN)


def diagnose(resource: str, evidence: str, *, rule: Rule | None = None) -> Problem:
    rule = rule or rule_for(evidence)
    short_of = (name for name, pattern in _SHORTAGES.items() if re.search(pattern, evidence, re.I))
    lead = next((f"Short of {name}. " for name in short_of), "") if rule.code == "NoCapacity" else ""
    return Problem(code=rule.code, resource=resource, evidence=evidence, remedy=lead + rule.remedy)


def diagnose_task(resource: str, task: Json) -> Failure:
    """Why a task stopped."""
    containers = task.get("containers", [])
    reasons = [task.get("stoppedReason", "")]
    reasons += [each["reason"] for each in containers if each.get("reason") and each["reason"] not in reasons[0]]
    rule = rule_for(_without_images(f"{task.get('stopCode', '')} {' '.join(reasons)}", containers))
    culprit = _culprit(containers)
    evidence = f"Task {short_name(task['taskArn'])} stopped: {'; '.join(filter(None, reasons)) or task.get('stopCode')}"
    if culprit and "exitCode" in culprit:
        evidence += f" (container {culprit['name']}, exit code {culprit['exitCode']})"
    is_vague = rule is UNKNOWN or (rule.code == "ContainerCrashed" and "exitCode" not in (culprit or {}))
    at = task.get("executionStoppedAt") or task.get("stoppingAt") or task.get("stoppedAt") or task["createdAt"]
    return Failure(
        at=at,
        problem=diagnose(resource, evidence, rule=rule),
        task_arn=task["taskArn"],
        task_definition=task["taskDefinitionArn"],
        container=culprit["name"] if culprit and has_run(task) else None,
        lifetime=at - task["createdAt"],
        is_certain=task["lastStatus"] == "STOPPED" or not is_vague,
    )


def has_run(task: Json) -> bool:
    """A container can exit before ECS has seen its task start."""
    return "startedAt" in task or any("exitCode" in each for each in task.get("containers", []))


def event_problems(resource: str, events: list[Json]) -> list[tuple[Json, Problem]]:
    """The service events that name a trouble, in the order given."""
    rules = ((event, rule_for(event["message"])) for event in events)
    return [
        (event, diagnose(resource, event["message"], rule=rule))
        for event, rule in rules
        if rule.patience != "never" and (rule is not UNKNOWN or "unable to place" in event["message"])
    ]


def patience_of(problem: Problem) -> Patience:
    return RULE_BY_CODE[problem.code].patience


def _without_images(text: str, containers: list[Json]) -> str:
    """ECS quotes an image whole, or its repository inside a URL. As a bare word, `auth` or `tcp` is ECS's own."""
    for image in filter(None, (each.get("image") for each in containers)):
        repository = re.escape(re.split(r"[:@]", short_name(image))[0])
        text = re.sub(rf"\S*(?:\b{repository}[:@]\w|/{repository}[/,])\S*", "IMAGE", text)
    return text


def _culprit(containers: list[Json]) -> Json | None:
    """The container to read about. Those that ECS stopped in its wake exit with 0, 137 or 143."""

    def suspicion(container: Json) -> tuple[bool, ...]:
        code = container.get("exitCode")
        is_unhealthy = container.get("healthStatus") == "UNHEALTHY"
        return bool(container.get("reason")), is_unhealthy, code not in (None, 0, 137, 143), code not in (None, 0)

    return max(containers, key=suspicion, default=None)
