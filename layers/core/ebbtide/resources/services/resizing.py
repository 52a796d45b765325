"""Setting services' counts as an operator would, and seeing that the tasks come. A deploy may be running meanwhile."""

from ebbtide.aws import ecs
from ebbtide.decisions import live
from ebbtide.decisions._service_health import says_steady
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.errors import Superseded
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Write
from ebbtide.model.result import Problem
from ebbtide.resources import change_list, scaling
from ebbtide.resources.services.watching import watch
from ebbtide.resources.simple import records
from ebbtide.resources.terms import Found
from ebbtide.runtime.run import Run

_HEALTHY_SECONDS = 40
"""A task counts as running before it has passed any health check."""


def own_scaling(run: Run, name: str) -> Found | None:
    resource = f"{scaling.PREFIX}/{name}"
    found = records.describe(run, resource) if resource in run.state.resources else None
    return found if records.is_own(run, resource, found) else None


def bounds_for(count: int, found: Found) -> dict[str, int]:
    """A maximum that is high enough is left out, since a deploy may be changing it."""
    return {"minCapacity": count} | ({"maxCapacity": count} if count > found.settings["maxCapacity"] else {})


def write_counts(run: Run) -> None:
    for rollout in (each for each in run.journal.rollouts if each.phase == "waiting"):
        count = rollout.desired["desiredCount"]
        with run.working_on(rollout.resource):
            rollout.begun_at = rollout.begun_at or run.now
            if found := own_scaling(run, rollout.name):
                scaling.put(records.place_of(run), rollout.name, bounds_for(count, found), found)
                change_list.mark_changed(run, f"{scaling.PREFIX}/{rollout.name}")
            service = ecs.call("UpdateService", cluster=run.cluster, service=rollout.name, desiredCount=count)[
                "service"
            ]
        rollout.write = Write(at=run.now, activity=live.last_activity(service), echo={"desiredCount": count})
        rollout.watch_for_count(count, since=rollout.begun_at)
        run.note(rollout.resource, f"count set to {count}")


def are_serving(run: Run) -> bool:
    """Judge each service by whichever deployment is its newest, since the count is the service's."""
    rollouts = run.journal.rollouts
    services = ecs.describe_services(run.cluster, [each.name for each in rollouts])
    for rollout in (each for each in rollouts if each.name in services):
        _follow_newest(rollout, services[rollout.name])
        _check_count(run, rollout, services[rollout.name])
    is_deploying = run.head.is_locked(run.now) and any(len(live.deployment_ids(each)) > 1 for each in services.values())
    if is_deploying and not run.past_deadline:  # What becomes of those tasks is that run's verdict, not this one's.
        return False
    is_done = watch(run).is_done
    return is_done and all(each.name in services and _is_steady(run, each, services[each.name]) for each in rollouts)


def _follow_newest(rollout: Rollout, service: Service) -> None:
    rollout.found_deployments = live.deployment_ids(service)
    newest = next(iter(rollout.found_deployments), None) if live.controller(service) == "ECS" else None
    if newest != rollout.deployment_id:
        rollout.deployment_id = newest
        rollout.record_arn = None
        rollout.failures = {}


def _check_count(run: Run, rollout: Rollout, service: Service) -> None:
    """A scaler may add tasks, and the request still holds."""
    count = rollout.desired["desiredCount"]
    if live.is_active(service) and live.reflects(service, rollout.write, run.now) and service["desiredCount"] < count:
        evidence = f"Something else has since lowered the count from {count} to {service['desiredCount']}."
        remedy = "Find out what did, such as a scaler, a schedule or another request."
        raise Superseded(Problem(code=Code.SUPERSEDED, resource=rollout.resource, evidence=evidence, remedy=remedy))


def _is_steady(run: Run, rollout: Rollout, service: Service) -> bool:
    is_unchanged = all(each.resource != rollout.resource for each in run.journal.changes)
    has_held = run.now - (rollout.at_count_since or run.now) >= _HEALTHY_SECONDS
    says_so = any(map(says_steady, live.events_since(service, rollout.watched_from)[:1]))
    has_shed_tasks = service["runningCount"] <= service["desiredCount"]
    return run.past_deadline or (has_shed_tasks and (is_unchanged or has_held or says_so))
