"""Gathering what explains a failure: stopped tasks, their last log lines, and target health."""

from collections.abc import Collection
from contextlib import suppress

from ebbtide.aws import ecs, neighbours
from ebbtide.decisions.live import short_name
from ebbtide.decisions.redaction import Redactor, environment_values
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Pause
from ebbtide.model.journal import Failure
from ebbtide.model.result import Problem

_LOG_LINES = 10
_LINE_LENGTH = 300
_SEARCHED_LENGTH = 2000
"""A log event may be a megabyte. Hiding shortens a line, so more is searched than is shown."""
_BETWEEN_EVENTS = "\n\f"
"""An event may have line breaks of its own."""


def with_evidence(
    problem: Problem,
    failures: list[Failure],
    *,
    service: Service | None = None,
    request: Json | None = None,
    targets_seen: list[str] | None = None,
    reveal: Collection[str] = (),
) -> Problem:
    """Return the problem with whatever more can be learnt about it. A verdict never waits for that."""
    alike = [failure for failure in failures if failure.problem.code == problem.code]
    lines = [problem.evidence + (f" [{len(alike)} times]" if len(alike) > 1 else "")]
    if problem.code == Code.LOAD_BALANCER_HEALTH_CHECK_FAILED and service:
        lines += [event["message"] for event in service.get("events", []) if "is unhealthy in" in event["message"]][:1]
        lines += targets_seen or unhealthy_targets(service)
    # The newest task's lines may not have reached CloudWatch yet.
    for failure in sorted(alike, key=lambda each: -each.at)[:2]:
        with suppress(AwsError, Pause):
            if log := _last_log_lines(failure, request, reveal):
                lines += [f"Last log lines of {failure.container}:", *(f"  {line}" for line in log)]
                break
    return problem.model_copy(update={"evidence": "\n".join(lines)})


def unhealthy_targets(service: Service) -> list[str]:
    balancers = service.get("loadBalancers", [])
    groups = [each.get("targetGroupArn") for each in balancers]
    groups += [each.get("advancedConfiguration", {}).get("alternateTargetGroupArn") for each in balancers]
    healths = []
    for group in filter(None, groups):
        with suppress(AwsError, Pause):
            healths += [target["TargetHealth"] for target in neighbours.target_health(group)]
    unhealthy = (health for health in healths if health["State"] == "unhealthy")
    return sorted({f"Target health: {health.get('Reason')}: {health.get('Description')}" for health in unhealthy})


def _last_log_lines(failure: Failure, request: Json | None, reveal: Collection[str]) -> list[str]:
    if not (failure.task_arn and failure.task_definition and failure.container):
        return []
    definition = ecs.describe_task_definition(failure.task_definition) or {}
    container: Json = next(
        (each for each in definition.get("containerDefinitions", []) if each["name"] == failure.container), {}
    )
    options = container.get("logConfiguration", {}).get("options", {})
    if "awslogs-group" not in options or "awslogs-stream-prefix" not in options:
        return []
    stream = f"{options['awslogs-stream-prefix']}/{failure.container}/{short_name(failure.task_arn)}"
    lines = neighbours.last_log_lines(options["awslogs-group"], stream, _LOG_LINES)
    # The lines are searched together, since a value may run over several.
    text = _BETWEEN_EVENTS.join(line[:_SEARCHED_LENGTH] for line in lines)
    shown = Redactor(environment_values([definition, request], reveal)).hide_all(text)
    return [line.rstrip()[:_LINE_LENGTH] for line in shown.split(_BETWEEN_EVENTS) if lines]
