"""Judging a rollout by its deployment id. A stable service proves nothing: it is stable after a rollback too."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from ebbtide.decisions import live
from ebbtide.decisions._service_health import has_recurred, is_counted, is_quiet, says_steady
from ebbtide.decisions.diagnosis import RULE_BY_CODE, UNKNOWN, Patience, diagnose, event_problems, patience_of
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Deployment, Service, ServiceDeployment
from ebbtide.model.journal import Failure, Rollout
from ebbtide.model.result import Problem

_RECORD_FAILED = ("ROLLBACK_IN_PROGRESS", "ROLLBACK_SUCCESSFUL", "ROLLBACK_FAILED", "STOPPED")
_RECORD_OPEN = ("PENDING", "IN_PROGRESS", "STOP_REQUESTED", "ROLLBACK_REQUESTED")
_IAM_SECONDS = 240
_HEALTHY_SECONDS = 40


@dataclass
class Verdict:
    state: Literal["open", "succeeded", "failed", "superseded"]
    problems: list[Problem] = field(default_factory=list)


def needs_record(service: Service) -> bool:
    """Return whether `deployments[]` alone cannot tell how far the deployment is, or why it ended."""
    configuration = service.get("deploymentConfiguration", {})
    return bool(
        configuration.get("strategy", "ROLLING") != "ROLLING"
        or configuration.get("lifecycleHooks")
        or configuration.get("alarms", {}).get("enable")
    )


def is_displaced(rollout: Rollout, service: Service) -> bool:
    return rollout.deployment_id is not None and live.deployment_ids(service)[:1] != [rollout.deployment_id]


def judge(rollout: Rollout, service: Service, record: ServiceDeployment | None, now: float) -> Verdict:
    """Return the verdict on a rollout, from one read of its service.

    `service` is ACTIVE, is the stack's own, and is no older than the last write to it.
    """
    ours = _deployment_of(rollout, service)
    status = (record or {}).get("status")
    if is_displaced(rollout, service):
        return _judge_displaced(rollout, service, record, now)
    if ours.get("rolloutState") == "FAILED":
        return _failed(rollout, service, record, ours.get("rolloutStateReason", "The deployment FAILED."))
    if "Replaced by a new" in (record or {}).get("statusReason", ""):
        return Verdict("open")  # The record is ahead of the service, whose next read names the newer deployment.
    if status in _RECORD_FAILED and rollout.is_new_deployment:
        return _failed(rollout, service, record, f"The service deployment is {status}.")
    if _has_failed_too_often(rollout, service) or _is_emptied(rollout, service) or _has_no_room(rollout, service):
        return Verdict("failed", causes(rollout, service))
    if status in _RECORD_OPEN or not _is_complete(rollout, ours, service, now):
        return Verdict("open")
    return Verdict("succeeded" if _is_quiet(rollout, service, now) else "open")


def overtaken(resource: str, service: Service) -> Problem:
    deployment = live.primary(service) or {}
    return Problem(
        code=Code.NEWER_DEPLOYMENT,
        resource=resource,
        evidence=f"Something else started the deployment {deployment.get('id')}, "
        f"of {live.short_name(deployment.get('taskDefinition', ''))}, during this run.",
        remedy="Ebbtide left that deployment alone. Find out what started it, then deploy again if you want to.",
    )


def tries_allowed(service: Service) -> int:
    """Return how many tasks may fail: the circuit breaker's threshold, so that Ebbtide is no more hasty than ECS."""
    breaker = service.get("deploymentConfiguration", {}).get("deploymentCircuitBreaker", {})
    threshold = breaker.get("thresholdConfiguration", {})
    kind = threshold.get("type", "BOUNDED_PERCENT")
    value = threshold.get("value", 50)
    if kind == "COUNT":
        return max(1, int(value))
    share = math.ceil(service["desiredCount"] * value / 100)
    return int(max(1, share) if kind == "UNBOUNDED_PERCENT" else min(max(share, 3), 200))


def has_run_out_of_tries(failures: Iterable[Failure], service: Service, *, has_run: bool = False) -> bool:
    """Return whether enough tasks have failed to fail the rollout.

    Once a task of the deployment has run, no cause is sure to hit every task, so each gets the usual tries.
    """
    times: defaultdict[Patience, list[float]] = defaultdict(list)
    for failure in failures:
        if failure.is_certain:
            times[patience_of(failure.problem)].append(failure.at)
    lasted = max(times["minutes"], default=0) - min(times["minutes"], default=0)
    tries = len(times["first"]) + len(times["second"]) + len(times["tries"])
    tries += len(times["minutes"]) if lasted >= _IAM_SECONDS else 0
    # A few pulls that time out say little while many more are still under way.
    is_unreachable = len(times["second"]) >= max(2, service.get("pendingCount", 0))
    return tries >= tries_allowed(service) or (not has_run and (bool(times["first"]) or is_unreachable))


def launch_failures(rollout: Rollout, service: Service) -> dict[str, Failure]:
    """Return, by event id, the launches that failed before there was a task, since the last one that worked."""
    events = live.events_since(service, rollout.watched_from)
    unforgiven = list(takewhile(lambda event: ") has started " not in event["message"], events))
    return {
        event["id"]: Failure(at=event["createdAt"], problem=problem)
        for event, problem in event_problems(rollout.resource, unforgiven)
        if patience_of(problem) == "minutes"
    }


def hindrances(rollout: Rollout, service: Service) -> list[Problem]:
    """Return the newest problem of each kind that the service's events report."""
    found = event_problems(rollout.resource, live.events_since(service, rollout.watched_from))
    return list({problem.code: problem for _, problem in reversed(found)}.values())


def causes(rollout: Rollout, service: Service) -> list[Problem]:
    """Return one problem of each kind for the rollout. A stopped task says more than an event, so its problem wins."""
    failures = sorted(rollout.failures.values(), key=lambda failure: failure.at)
    by_code = {failure.problem.code: failure.problem for failure in failures if failure.is_certain}
    found = [*by_code.values(), *(problem for problem in hindrances(rollout, service) if problem.code not in by_code)]
    # That tasks keep failing is news only while nothing says why.
    return [problem for problem in found if problem.code != Code.TASKS_KEEP_FAILING] or found


def out_of_time(rollout: Rollout, service: Service | None, seconds: int) -> list[Problem]:
    said = "".join(f" ECS last said: {event['message']}" for event in (service or {}).get("events", [])[:1])
    deadline = Problem(
        code=Code.DEADLINE_EXCEEDED,
        resource=rollout.resource,
        evidence=f"The rollout had not finished after {seconds} s ({rollout.status or rollout.phase}).{said}",
        remedy="If it was only slow, raise timeoutSeconds.",
    )
    return [*(causes(rollout, service) if service else []), deadline]


def progress_text(rollout: Rollout, service: Service, record: ServiceDeployment | None) -> str:
    ours = _deployment_of(rollout, service) or service
    state = (record or {}).get("lifecycleStage") or ours.get("rolloutState", "IN_PROGRESS")
    state = "IN_PROGRESS" if state == "COMPLETED" and ours["runningCount"] < service["desiredCount"] else state
    text = f"{state}: {ours['runningCount']} of {service['desiredCount']} running"
    extras = {"pending": ours["pendingCount"], "old": service["runningCount"] - ours["runningCount"]}
    text += "".join(f", {count} {label}" for label, count in extras.items() if count > 0)
    paused = [
        hook for hook in (record or {}).get("lifecycleHookDetails", []) if hook.get("status") == "AWAITING_ACTION"
    ]
    return text + "".join(f"; hook {hook.get('hookId')} awaits ContinueServiceDeployment" for hook in paused)


def _deployment_of(rollout: Rollout, service: Service) -> Deployment:
    matches = (each for each in service.get("deployments", []) if each["id"] == rollout.deployment_id)
    return next(matches, Deployment())


def _judge_displaced(rollout: Rollout, service: Service, record: ServiceDeployment | None, now: float) -> Verdict:
    """Judge a rollout whose deployment is no longer PRIMARY.

    ECS's rollback revives an earlier deployment id, and anyone else's deployment has a new one.
    """
    newest = next(iter(live.deployment_ids(service)), None)
    is_rollback_recorded = (record or {}).get("status", "").startswith("ROLLBACK_")
    if newest and newest not in rollout.found_deployments and not _rolled_back_to(newest, record):
        return Verdict("superseded", [overtaken(rollout.resource, service)])
    # An earlier PRIMARY alone may be a stale read: it keeps changing while its tasks come and go.
    is_rollback_seen = bool(_deployment_of(rollout, service)) or any(
        "rolling back to" in event["message"] for event in live.events_since(service, rollout.watched_from)
    )
    may_be_stale = rollout.write is not None and now - rollout.write.at < live.STALE_SECONDS
    if may_be_stale and not is_rollback_recorded and not is_rollback_seen:
        return Verdict("open")
    reason = _deployment_of(rollout, service).get("rolloutStateReason")
    return _failed(rollout, service, record, reason or f"ECS rolled {rollout.deployment_id} back to {newest}.")


def _rolled_back_to(deployment_id: str, record: ServiceDeployment | None) -> bool:
    revision = (record or {}).get("rollback", {}).get("serviceRevisionArn", "")
    return live.short_name(revision) == live.short_name(deployment_id)


def _failed(rollout: Rollout, service: Service, record: ServiceDeployment | None, fallback: str) -> Verdict:
    record = record or {}
    reason = record.get("rollback", {}).get("reason") or record.get("statusReason") or fallback
    if alarms := record.get("alarms", {}).get("triggeredAlarmNames"):
        ending = diagnose(rollout.resource, f"{reason} ({', '.join(alarms)})", rule=RULE_BY_CODE[Code.ALARM_TRIGGERED])
    else:
        ending = diagnose(rollout.resource, reason)
    problems = {problem.code: problem for problem in causes(rollout, service)}
    if ending.code != UNKNOWN.code or not problems:
        problems[ending.code] = ending
    return Verdict("failed", list(problems.values()))


def _has_failed_too_often(rollout: Rollout, service: Service) -> bool:
    """Return whether the rollout's tasks have failed too often to go on waiting.

    Failures from before the run count only once the service shows that they go on.
    """
    failures = list(rollout.failures.values())
    # In a bad minute every task that starts times out at once. A network that serves already gets several minutes.
    timeouts = [each for each in failures if patience_of(each.problem) == "second"]
    is_network_proven = rollout.found_healthy and "networkConfiguration" not in rollout.fields
    if not has_recurred(timeouts, _IAM_SECONDS if is_network_proven or rollout.restores else 0):
        failures = [each for each in failures if patience_of(each.problem) != "second"]
    goes_on = any(each.at >= rollout.watched_from and is_counted(each) for each in failures)
    goes_on |= rollout.kind == "keep" and service["runningCount"] + service["pendingCount"] < service["desiredCount"]
    has_run = rollout.has_run or any(each.container for each in failures if each.at >= rollout.watched_from)
    return goes_on and service["desiredCount"] > 0 and has_run_out_of_tries(failures, service, has_run=has_run)


def _is_emptied(rollout: Rollout, service: Service) -> bool:
    """Return whether the count fell to zero while tasks were failing. The silence that follows proves nothing."""
    if service["desiredCount"] or not (rollout.is_new_deployment or rollout.least_count):
        return False
    since = rollout.served_at or rollout.watched_from
    return any(each.is_certain and is_counted(each) and each.at >= since for each in rollout.failures.values())


def _has_no_room(rollout: Rollout, service: Service) -> bool:
    """Return whether the service's percentages let ECS neither start a new task nor stop an old one.

    ECS also sends its event for this while it merely waits for old tasks to stop, so the arithmetic must agree.
    """
    configuration = service.get("deploymentConfiguration", {})
    desired = service["desiredCount"]
    floor = math.ceil(desired * configuration.get("minimumHealthyPercent", 100) / 100)
    cap = math.floor(desired * configuration.get("maximumPercent", 200) / 100)
    return bool(cap <= desired <= floor) and any(
        each.code == Code.NO_ROOM_TO_ROLL for each in hindrances(rollout, service)
    )


def _is_complete(rollout: Rollout, ours: Deployment, service: Service, now: float) -> bool:
    if rollout.restores is not None and len(service.get("deployments", [])) > 1:
        return False  # Tasks of the failed deployment may still take traffic.
    if "rolloutState" in ours:
        # Without a new deployment, COMPLETED is old news and only the count can show that the change took.
        is_count_news = rollout.kind != "keep" and not rollout.is_new_deployment
        has_tasks = live.is_at_count(service) or (
            not is_count_news and ours["runningCount"] >= _tasks_needed(rollout, service)
        )
        return bool(ours["rolloutState"] == "COMPLETED" and has_tasks)
    if not live.is_settled(service):
        return False
    # A task counts as running before it has passed any health check.
    is_steady = any(map(says_steady, live.events_since(service, rollout.watched_from)[:1]))
    has_held = rollout.at_count_since is not None and now - rollout.at_count_since >= _HEALTHY_SECONDS
    return is_steady or has_held or service["desiredCount"] == 0 or live.controller(service) == "EXTERNAL"


def _tasks_needed(rollout: Rollout, service: Service) -> int:
    early = service.get("deploymentConfiguration", {}).get("earlySuccessCriteria", {})
    percent = early.get("healthyPercent", 100) if early.get("enable") else 100
    share: float = (rollout.least_count or 1) * percent / 100
    return max(1, math.ceil(share) - int(share) // 10)  # On Spot, a large service is seldom whole.


def _is_quiet(rollout: Rollout, service: Service, now: float) -> bool:
    failures = list(rollout.failures.values())
    if service["desiredCount"] == 0:  # No task is left to outlive anything, but one may not have stopped yet.
        return all(each.is_certain for each in failures)
    return is_quiet(failures, service, now, rollout.watched_from if rollout.is_new_deployment else 0)
