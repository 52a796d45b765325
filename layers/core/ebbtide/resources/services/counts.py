"""A service's count, when a run changes the bounds of its scaling. AWS pulls the count inside the new ones."""

import math

from ebbtide.aws import ecs
from ebbtide.aws.calls import batches
from ebbtide.decisions import live, ownership
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError
from ebbtide.model.journal import Rollout
from ebbtide.model.result import Problem
from ebbtide.resources import scaling
from ebbtide.resources.terms import Place
from ebbtide.runtime.run import Run

_PULL_SECONDS = 60


def note_counts(run: Run) -> None:
    """Record the counts before any bound is written, for a rollback to return to."""
    scaled = {work.resource for work in run.journal.resources if work.is_needed}
    unread = [each for each in run.journal.rollouts if f"scaling/{each.name}" in scaled and each.unscaled_count is None]
    for batch in batches(unread, 10):
        run.check_time()
        services = ecs.describe_services(run.cluster, [each.name for each in batch])
        for rollout in (each for each in batch if each.name in services):
            rollout.unscaled_count = services[rollout.name]["desiredCount"]
        run.note_progress()


def watch_raised_counts(run: Run) -> bool:
    """Watch each service again whose minimum now asks for more tasks. False while ECS does not show that yet."""
    raised = [
        (each, count) for each, count in _pulled(run) if count > (each.unscaled_count or 0) and not each.is_excused
    ]
    services = ecs.describe_services(run.cluster, [each.name for each, _ in raised])
    is_shown = all(each.name in services and services[each.name]["desiredCount"] >= count for each, count in raised)
    if not is_shown and run.seconds_waited() < _PULL_SECONDS:
        return False
    for rollout, count in raised:
        rollout.watch_for_count(count, since=run.now)
    run.journal.schedule_needed({"rollout": raised})
    return True


def restore_counts(run: Run) -> None:
    """Putting the bounds back moves no count, so one that they had pulled is put back too, unless it has moved on."""
    # A service that the undo has made again has the count of the one that the run found.
    made_again = {back.name for back in run.journal.undo or [] if back.kind != "update" and back.begun_at}
    pulled = [(each, count) for each, count in _pulled(run) if each.name not in made_again]
    services = ecs.describe_services(run.cluster, [each.name for each, _ in pulled])
    for rollout, count in pulled:
        service = services.get(rollout.name)
        is_own = service and ownership.is_own_service(service, run.state.services.get(rollout.name), run.owner)
        if service and is_own and live.is_active(service) and service["desiredCount"] == count:
            run.check_time()
            _restore_count(run, rollout, count)


def _restore_count(run: Run, rollout: Rollout, count: int) -> None:
    try:
        found = scaling.describe(Place(run.cluster), rollout.name)
        earlier = _within(rollout.unscaled_count or 0, found.settings if found else {})
        if earlier != count:
            ecs.call("UpdateService", cluster=run.cluster, service=rollout.name, desiredCount=earlier)
    except AwsError as error:  # The services must still return.
        evidence = f"This run's bounds moved the count from {rollout.unscaled_count} to {count}. {error}"
        remedy = "Look at the count with `ebbtide status`, and set it by hand if it has stayed."
        run.warn(Problem(code=Code.NOT_UNDONE, resource=rollout.resource, evidence=evidence, remedy=remedy))


def _pulled(run: Run) -> list[tuple[Rollout, int]]:
    """Return the services whose count the written bounds move, each with its new count."""
    written = {work.resource: work.written for work in run.journal.resources}
    counts = (
        (each, _within(each.unscaled_count, written[f"scaling/{each.name}"]))
        for each in run.journal.rollouts
        if each.unscaled_count is not None
    )
    return [(each, count) for each, count in counts if count != each.unscaled_count]


def _within(count: int, bounds: Json) -> int:
    return int(min(max(count, bounds.get("minCapacity", 0)), bounds.get("maxCapacity", math.inf)))
