"""Finding a stack's stopped tasks, at a cost that grows with the stack and not with its cluster."""

from itertools import islice

from ebbtide.aws import calls, ecs
from ebbtide.decisions import live
from ebbtide.decisions._service_health import may_have_lost_tasks
from ebbtide.model._ecs import Service, Task
from ebbtide.model.errors import Gone
from ebbtide.model.journal import Rollout
from ebbtide.runtime.run import Run

LISTING_LAG_SECONDS = 60
"""How long a listing is suspected of missing a task that the service's description has given away."""
_FEW_SERVICES = 5
_MOST_LISTINGS = 40
_MOST_PAGES = 25


def unexamined_tasks(run: Run, watched: list[Rollout], services: dict[str, Service]) -> list[Task]:
    """Return stopped and stopping tasks that the run has not dealt with. Some may be other services'."""
    listed = watched
    arns = _list_whole_cluster(run, len(watched)) if len(watched) > _FEW_SERVICES else None
    if arns is None:
        if len(watched) > _FEW_SERVICES:
            suspects = [each for each in watched if _is_worth_listing(each, services[each.name])]
            listed = sorted(suspects, key=lambda each: each.listed_at)[:_MOST_LISTINGS]
        elif run.head.troubled_at < run.record.started_at:
            listed = [each for each in watched if not _is_uneventful(each, services[each.name])]
        listings = (ecs.list_tasks(run.cluster, desiredStatus="STOPPED", serviceName=each.name) for each in listed)
        arns = [arn for listing in listings for arn in listing]
    examined = set(run.journal.examined_tasks)
    tasks = ecs.describe_tasks(run.cluster, [arn for arn in arns if live.short_name(arn) not in examined])
    for rollout in listed:
        rollout.listed_at = run.now
    return tasks


def forget_examined(run: Run) -> None:
    run.journal.examined_tasks = []


def awaits_listing(rollout: Rollout, service: Service) -> bool:
    """Return whether the service may have lost a task that no listing can have shown yet."""
    return rollout.listed_at < live.last_activity(service) and is_suspect(rollout, service)


def is_suspect(rollout: Rollout, service: Service) -> bool:
    """Return whether the service may have lost a task during the rollout.

    A service that is scaled to zero replaces no task, so its events would not show that one had crashed.
    """
    is_emptied = service["desiredCount"] == 0 and rollout.least_count is not None
    return is_emptied or may_have_lost_tasks(service, rollout.watched_from)


def _is_uneventful(rollout: Rollout, service: Service) -> bool:
    """Return whether the listing can wait for the deployment's end, which always has one."""
    return live.is_rolling_quietly(service) and not is_suspect(rollout, service)


def _is_worth_listing(rollout: Rollout, service: Service) -> bool:
    has_news = rollout.listed_at < live.last_activity(service) + LISTING_LAG_SECONDS or not live.is_at_count(service)
    return has_news and is_suspect(rollout, service)


def _list_whole_cluster(run: Run, services: int) -> list[str] | None:
    """Return the cluster's stopped tasks from one listing, or None if there are too many for that to be cheap."""
    if run.journal.is_cluster_crowded:
        return None
    most = 100 * min(2 + services // 10, _MOST_PAGES)
    listing = calls.pages("ecs", "ListTasks", "taskArns", cluster=run.cluster, desiredStatus="STOPPED", maxResults=100)
    try:
        arns = list(islice(listing, most))
    except Gone:
        return []
    run.journal.is_cluster_crowded = len(arns) == most
    return None if run.journal.is_cluster_crowded else arns
