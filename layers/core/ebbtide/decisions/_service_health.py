"""What a service's events and failed tasks say about it over time."""

import re
from collections.abc import Collection

from ebbtide.decisions import live
from ebbtide.decisions.diagnosis import patience_of
from ebbtide.model._ecs import Service, ServiceEvent
from ebbtide.model.journal import Failure

_QUIET_SECONDS = 60
_LONGEST_LIFETIME_SECONDS = 300
LONGEST_QUIET_SECONDS = _QUIET_SECONDS + 2 * _LONGEST_LIFETIME_SECONDS
LONGEST_LOOP_SECONDS = 1800
"""A task that fails after a longer life than this is no part of a crash loop."""
_MOST_EVENTS = 100


def says_steady(event: ServiceEvent) -> bool:
    """Return whether the event reports a steady state. ECS also uses those two words when it cannot reach one."""
    return "has reached a steady state" in event["message"]


def task_starts(service: Service, since: float) -> list[tuple[float, int]]:
    """Return when ECS started tasks for the service, and how many. The newest come first."""
    events = live.events_since(service, since)
    matches = ((event["createdAt"], re.search(r"\) has started (\d+) ", event["message"])) for event in events)
    return [(at, int(match[1])) for at, match in matches if match]


def may_have_lost_tasks(service: Service, since: float) -> bool:
    """Return whether the service's stopped tasks are worth listing, judging by its description alone."""
    deployment = live.primary(service)
    if deployment is None:
        return False
    if deployment.get("failedTasks") or len(live.events_since(service, since)) >= _MOST_EVENTS:
        return True
    started = sum(count for _, count in task_starts(service, max(since, deployment["createdAt"])))
    if deployment["createdAt"] >= since:
        return bool(started > deployment["runningCount"] + deployment["pendingCount"])
    return started > 0 or not live.is_at_count(service)


def is_counted(failure: Failure) -> bool:
    """Return whether the failure counts against the release. Platform faults and routine replacements do not."""
    return patience_of(failure.problem) not in ("deadline", "never")


def is_quiet(failures: Collection[Failure], service: Service, now: float, since: float = 0) -> bool:
    """Return whether the tasks have outlived those that failed, counting from `since` at the earliest.

    A slow crash loop is at its count between crashes, and ECS calls it COMPLETED.
    """
    recurring = [each for each in failures if each.container or patience_of(each.problem) == "tries"]
    if not (recurring := [each for each in recurring if is_counted(each)]):
        return True
    last = max(recurring, key=lambda each: each.at)
    lifetime = min(max(each.lifetime for each in recurring), _LONGEST_LIFETIME_SECONDS)
    if has_recurred(recurring):
        lifetime = max(lifetime, min(last.lifetime, LONGEST_LOOP_SECONDS))
    return live.is_at_count(service) and now - max(since, last.at) >= _QUIET_SECONDS + 2 * lifetime


def has_recurred(failures: Collection[Failure], seconds: float = 0) -> bool:
    """Return whether a failed task was started after another had failed, and `seconds` or more after the first was."""
    if len(failures) < 2:
        return False
    starts = [each.at - each.lifetime for each in failures]
    return max(starts) >= max(min(each.at for each in failures), min(starts) + seconds)
