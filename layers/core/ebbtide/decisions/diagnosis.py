"""Turns AWS's messages into a cause, a remedy, and how long the cause is tolerated."""

import re
from functools import lru_cache

from ebbtide.decisions._diagnosis_rules import LOST, RULES, UNKNOWN, Patience, Rule
from ebbtide.decisions.live import short_name
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Container, ServiceEvent, Task
from ebbtide.model.journal import Failure
from ebbtide.model.result import Problem

__all__ = [
    "RULES",
    "RULE_BY_CODE",
    "UNKNOWN",
    "Patience",
    "Rule",
    "diagnose",
    "diagnose_task",
    "event_problems",
    "has_run",
    "patience_of",
    "rule_for",
]

RULE_BY_CODE: dict[str, Rule] = {rule.code: rule for rule in (*RULES, LOST, UNKNOWN)}

_SHORTAGES = {
    "memory": r"insufficient memory|RESOURCE:MEMORY",
    "CPU": r"insufficient CPU|RESOURCE:CPU",
    "GPU": r"insufficient GPU|RESOURCE:GPU",
    "network interfaces": r"RESOURCE:ENI",
    "container instances": r"No Container Instances|NO ACTIVE INSTANCES|EMPTY CAPACITY PROVIDER",
    "Fargate capacity": r"Capacity is unavailable|RESOURCE:FARGATE",
}
_NO_FAULT_OF_ITS_OWN = (None, 0, 137, 143)
"""The exit codes of a container that never ran, or that ECS stopped in another's wake."""
_NAMES = (
    (r"\((service|elb|target-group|task|deployment) [^)]*\)", r"(\1)"),
    (r"(invalid (?:ssm )?parameters:) \S+(?:(?<=,) \S+)*", r"\1"),
    (r"(for capacity provider|json key|exec:|find user|find group|bucket) \S+", r"\1"),
    (r"arn:[\w-]+:([\w-]+):\S+", r"\1"),
    (r"https://(secretsmanager|ssm)\.[\w-]+\.amazonaws\.com\S*", r"\1"),
    (r"(?<!\S)(?!i/o\b)\S*/\S*", "PATH"),
    (r"(?<![\w.:-])(?!target-group)[a-z0-9][a-zA-Z0-9.]*[-_][\w.-]*", "NAME"),
)
"""Where a message quotes what a user has named, and what is left of each."""


def rule_for(text: str) -> Rule:
    """Return the first rule that matches a message of AWS's.

    Names are left out of the match: a target group called `quota-api` says nothing about quotas.
    """
    for pattern, rest in _NAMES:
        text = re.sub(pattern, rest, text)
    return _first_match(text)


def diagnose(resource: str, evidence: str, *, rule: Rule | None = None) -> Problem:
    rule = rule or rule_for(evidence)
    short_of = (name for name, pattern in _SHORTAGES.items() if re.search(pattern, evidence, re.I))
    lead = next((f"Short of {name}. " for name in short_of), "") if rule.code == Code.NO_CAPACITY else ""
    return Problem(code=rule.code, resource=resource, evidence=evidence, remedy=lead + rule.remedy)


def diagnose_task(resource: str, task: Task) -> Failure:
    """Return why a task stopped."""
    suspects = _suspects(task)
    culprit = max(suspects, key=_suspicion, default=Container())
    stopped_reason = task.get("stoppedReason", "")
    details = [each.get("reason", "") for each in suspects] + _attachment_reasons(task)
    reasons = [stopped_reason, *(each for each in dict.fromkeys(details) if each not in stopped_reason)]
    rule = rule_for(_without_images(f"{task.get('stopCode', '')} {' '.join(reasons)}", task.get("containers", [])))
    if rule is UNKNOWN:
        rule = _rule_by_state(task, culprit)
    elif rule.fault == "platform" and rule.patience != "never" and _ended_after_starting(task):
        rule = LOST  # A program can bring its runtime down, and would do so after every start.
    evidence = f"Task {short_name(task['taskArn'])} stopped: {'; '.join(filter(None, reasons)) or task.get('stopCode')}"
    if "exitCode" in culprit:
        evidence += f" (container {culprit['name']}, exit code {culprit['exitCode']})"
    has_exited = rule.code == Code.CONTAINER_CRASHED or task.get("stopCode") == "EssentialContainerExited"
    is_vague = rule is UNKNOWN or (has_exited and "exitCode" not in culprit)
    at = task.get("executionStoppedAt") or task.get("stoppingAt") or task.get("stoppedAt") or task["createdAt"]
    return Failure(
        at=at,
        problem=diagnose(resource, evidence, rule=rule),
        task_arn=task["taskArn"],
        task_definition=task["taskDefinitionArn"],
        container=culprit.get("name") if has_run(task) else None,
        lifetime=at - task["createdAt"],
        is_certain=task["lastStatus"] == "STOPPED" or not is_vague,
    )


def has_run(task: Task) -> bool:
    """Return whether the task started or any container exited. One can exit before ECS has seen its task start."""
    return "startedAt" in task or any("exitCode" in each for each in task.get("containers", []))


def event_problems(resource: str, events: list[ServiceEvent]) -> list[tuple[ServiceEvent, Problem]]:
    """Return each service event that reports trouble, with its problem, in the order given."""
    rules = ((event, rule_for(event["message"])) for event in events)
    return [
        (event, diagnose(resource, event["message"], rule=rule))
        for event, rule in rules
        if rule.patience != "never"
        and (rule is not UNKNOWN or re.search(r"unable to place|failed to (launch|register)", event["message"]))
    ]


def patience_of(problem: Problem) -> Patience:
    return RULE_BY_CODE[problem.code].patience


@lru_cache(maxsize=1024)  # Without their names, the messages of a large stack are nearly all the same.
def _first_match(text: str) -> Rule:
    return next((rule for rule in RULES if re.search(rule.pattern, text, re.I | re.S)), UNKNOWN)


def _ended_after_starting(task: Task) -> bool:
    stop_code = task.get("stopCode")
    return stop_code == "EssentialContainerExited" or (has_run(task) and stop_code != "TaskFailedToStart")


def _without_images(text: str, containers: list[Container]) -> str:
    """Replace the containers' images in a message with `IMAGE`, so that no rule matches an image's name.

    ECS quotes an image whole, or its repository inside a URL. As a bare word, `auth` or `tcp` is ECS's own.
    """
    for image in filter(None, (each.get("image") for each in containers)):
        repository = re.split(r"[:@]", short_name(image))[0]
        if repository in text:
            name = re.escape(repository)
            text = re.sub(rf"(?<!\S)\S*(?:\b{name}[:@]\w|/{name}[/,])\S*", "IMAGE", text)
    return text


def _suspects(task: Task) -> list[Container]:
    """Return the containers that may have ended the task, without the reasons that cannot have."""
    # GuardDuty injects a sidecar that the task does not need, and that many tasks may not pull.
    containers = [each for each in task.get("containers", []) if not each["name"].startswith("aws-guardduty-agent")]
    # A container whose dependency failed is given a reason and the exit code 143, though it never ran.
    unblocked = [each for each in containers if "container ordering dependency" not in each.get("reason", "")]
    if any(each.get("exitCode") or each.get("reason") for each in unblocked):
        containers = unblocked
    return [each | {"reason": ""} if _is_beside_the_point(each, containers, task) else each for each in containers]


def _is_beside_the_point(container: Container, containers: list[Container], task: Task) -> bool:
    """Return whether the container's reason is about something other than why the task stopped."""
    reason = container.get("reason", "")
    if not reason:
        return False
    has_exited = "exitCode" in container
    if has_exited and reason.startswith("CannotPull"):
        return True  # After a failed pull, EC2 runs the image that it has cached.
    if task.get("stopCode") == "TaskFailedToStart":
        return False
    codes = [each["exitCode"] for each in containers if "exitCode" in each]
    if "health checks" in task.get("stoppedReason", "") or any(code not in _NO_FAULT_OF_ITS_OWN for code in codes):
        return not has_exited or rule_for(reason).code == Code.PLATFORM_FAULT
    # A task that started without this container did not need it.
    never_started = not has_exited and re.match(r"Cannot(Pull|Create|Start)", reason)
    return bool(never_started and codes and "startedAt" in task)


def _suspicion(container: Container) -> tuple[bool, ...]:
    code = container.get("exitCode")
    is_unhealthy = container.get("healthStatus") == "UNHEALTHY"
    return bool(container.get("reason")), is_unhealthy, code not in _NO_FAULT_OF_ITS_OWN, bool(code), code is not None


def _attachment_reasons(task: Task) -> list[str]:
    """Return why the task's attachments failed.

    A volume says why it failed only on its attachment, whose status may by now be DELETED.
    """
    reasons = []
    for attachment in task.get("attachments", []):
        details = {each.get("name"): each.get("value") for each in attachment.get("details", [])}
        if details.get("statusReason") or attachment.get("status") == "FAILED":
            reasons.append(f"{attachment.get('type')} attachment: {details.get('statusReason') or 'FAILED'}")
    return reasons


def _rule_by_state(task: Task, culprit: Container) -> Rule:
    """Find the cause of a task of which ECS says no more than "Task failed to start"."""
    if task.get("stopCode") != "TaskFailedToStart":
        return UNKNOWN
    if task.get("containers") == [] and task.get("stoppedReason") == "Task failed to start":
        return RULE_BY_CODE[Code.NO_CAPACITY]  # It was never placed.
    if culprit.get("healthStatus") == "UNHEALTHY":
        return RULE_BY_CODE[Code.CONTAINER_HEALTH_CHECK_FAILED]  # Others were waiting for it to be healthy.
    if culprit.get("exitCode") not in _NO_FAULT_OF_ITS_OWN:
        return RULE_BY_CODE[Code.CONTAINER_CRASHED]  # Others were waiting for it to succeed.
    return UNKNOWN
