"""Waiting for writes that AWS carries out after it has answered them."""

import math

from ebbtide.model._codes import Code
from ebbtide.model._resource_work import ResourceWork
from ebbtide.model.base import Json
from ebbtide.model.errors import Failed
from ebbtide.model.result import Problem
from ebbtide.resources.simple import comparing, kinds, putting, records
from ebbtide.resources.terms import Found
from ebbtide.runtime.run import Run

POLL_SECONDS = 5


def seconds_to_wait(run: Run) -> int:
    """Return how long to wait before asking again, or 0 once the pending stage's writes have taken effect."""
    works = (each for each in run.journal.resources if kinds.traits(each.resource).settle_seconds)
    is_undone = run.journal.undo is not None
    return max((_look(run, each) for each in works if is_undone or putting.is_last_stage(run, each)), default=0)


def seconds_until_withdrawn(run: Run) -> int:
    """Return how long new resources that an undo has taken out of use may still be in use."""
    withdrawn = (each for each in run.journal.resources if each.found is None and each.is_done and each.is_undone_early)
    return max((seconds_left(run, each.resource, each.written_at or 0) for each in withdrawn), default=0)


def seconds_left(run: Run, resource: str, since: float) -> int:
    return max(0, math.ceil(since + kinds.traits(resource).settle_seconds - run.now))


def not_carried_out(resource: str, found: Found) -> Problem:
    if found.is_busy:
        evidence = "AWS was still working on it when the run's time was up."
        return Problem(code=Code.DEADLINE_EXCEEDED, resource=resource, evidence=evidence, remedy="Send it again later.")
    evidence = f"AWS answered with success, and then did not do it: {found.failure}"
    remedy = "Correct what AWS names, then send the request again."
    return Problem(code=Code.REFUSED_BY_AWS, resource=resource, evidence=evidence, remedy=remedy)


def _look(run: Run, work: ResourceWork) -> int:
    is_undone = run.journal.undo is not None
    if work.written_at is None or (is_undone and work.found is None):
        return 0
    if seconds := seconds_left(run, work.resource, work.written_at):
        return seconds
    with run.working_on(work.resource):
        found = records.describe(run, work.resource, work.location)
    if found and found.is_busy and not run.past_deadline:
        return POLL_SECONDS
    if found and is_undone:
        _check_undone(run, work, found)
    elif found:
        _check_written(run, work, found)
    work.written_at = None
    run.note_progress()
    return 0


def _check_written(run: Run, work: ResourceWork, found: Found) -> None:
    if found.is_busy or (found.failure and _lacking(found, work.desired | _set(work.written))):
        raise Failed(not_carried_out(work.resource, found))
    work.location |= found.location
    run.state.resources[work.resource].location = work.location
    for warning in found.warnings:
        run.warn(warning)


def _check_undone(run: Run, work: ResourceWork, found: Found) -> None:
    if work.undo_outcome == "undone" and (fields := _lacking(found, work.displaced)):
        evidence = f"These are not as they were before the run: {', '.join(fields)}. {found.failure or ''}".strip()
        remedy = "Look at it with `ebbtide status`. Deploying again brings it up to date."
        run.warn(Problem(code=Code.NOT_UNDONE, resource=work.resource, evidence=evidence, remedy=remedy))


def _set(changes: Json) -> Json:
    return {name: value for name, value in changes.items() if value is not None}


def _lacking(found: Found, wanted: Json) -> list[str]:
    reported = (name for name in wanted if name not in found.unreported)
    return [name for name in reported if not comparing.holds(found.settings.get(name), wanted[name])]
