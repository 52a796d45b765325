"""Taking back what a failed run did to simple resources."""

from contextlib import suppress

from ebbtide.decisions.refusals import refusal
from ebbtide.model._codes import Code
from ebbtide.model._resource_work import ResourceWork
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Gone, NotYetVisible
from ebbtide.model.records import _OwnedResource
from ebbtide.model.result import Problem
from ebbtide.resources.simple import comparing, kinds, putting, records
from ebbtide.resources.terms import Found, Proposal, after
from ebbtide.runtime.run import Run


def to_undo(run: Run) -> list[ResourceWork]:
    """Return those that the run has written, or has lost by replacing their service, last first."""
    deleted = {each.name for each in run.journal.rollouts if each.begun_at is not None}
    works = reversed(run.journal.resources)
    return [
        each for each in works if each.is_begun or (each.is_replaced and kinds.service_of(each.resource) in deleted)
    ]


def undo_attached(run: Run) -> None:
    """Go first, since a service cannot return while a raised minimum holds it at a count that it cannot reach."""
    for work in to_undo(run):
        if work.is_begun and kinds.service_of(work.resource) and not work.is_undone_early:
            # What AWS refuses now is tried again once the services are back.
            with suppress(AwsError), run.working_on(work.resource):
                _undo(run, work, may_create=False)
            run.work_on_stack()
            work.is_undone_early = True
            run.note_progress()


def undo_all(run: Run) -> None:
    """One resource's failure does not keep the others from returning."""
    for work in (each for each in to_undo(run) if each.undo_outcome is None):
        try:
            with run.working_on(work.resource):
                _undo(run, work, may_create=True)
                _restore_record(run, work)
        except NotYetVisible:
            raise
        except AwsError as error:
            run.work_on_stack()
            work.undo_outcome = "failed"
            evidence = "It could not be returned to its earlier state."
            remedy = "Look at it with `ebbtide status`. Deploying again brings it up to date."
            failure = Problem(code=Code.ROLLBACK_FAILED, resource=work.resource, evidence=evidence, remedy=remedy)
            run.report(refusal(error, work.resource), failure)
        run.note_progress()


def _undo(run: Run, work: ResourceWork, *, may_create: bool) -> None:
    kind, name = kinds.parse(work.resource)
    place = records.place_of(run)
    found = kind.describe(place, name)
    allowed = (run.owner, None) if work.adopt else (run.owner,)
    if found and comparing.tagged_owner(found) not in allowed:
        return
    if work.found is None:
        if not kind.SURVIVES_ROLLBACK:  # Even if it does not show: it may be too new.
            with suppress(Gone):
                kind.delete(place, name)
    elif found and not work.is_created_again:
        _put_back(run, work, found)
    elif work.is_replaced and may_create and not records.is_service_lost(run, work.resource):
        work.is_created_again = True
        run.save()
        # It is created with the stack's tags, and an adoption that is undone loses them afterwards.
        putting.write(
            run,
            work.resource,
            putting.missing_from(work.resource, _as_found(work) | comparing.owner_fields(run.owner), found),
            found,
        )
        if work.adopt:
            putting.write(run, work.resource, dict.fromkeys(comparing.OWNER_FIELDS), kind.describe(place, name))


def _as_found(work: ResourceWork) -> Json:
    return after(work.found or {}, work.displaced)


def _put_back(run: Run, work: ResourceWork, found: Found) -> None:
    """Only what the run wrote goes back, and not even that where an operator has tuned it since."""
    kind, name = kinds.parse(work.resource)
    live = comparing.live_settings(found, work.written)
    changes = {
        field: earlier
        for field, earlier in work.displaced.items()
        if live.get(field) != earlier
        and (field not in kind.TUNED_FIELDS or comparing.holds(live.get(field), work.written[field]))
    }
    comparison = kind.compare(Proposal(name, changes, live, _as_found(work), "undo"))
    for warning in comparison.warnings:
        run.warn(warning)
    putting.write(run, work.resource, comparison.changes, found)


def _restore_record(run: Run, work: ResourceWork) -> None:
    is_left = work.found is None and kinds.parse(work.resource)[0].SURVIVES_ROLLBACK
    found = kinds.describe(records.place_of(run), work.resource) if is_left else None
    work.undo_outcome = "undone"
    if found and records.is_own(run, work.resource, found):
        _record_left(run, work, found)
        return
    if work.record_before:
        run.state.resources[work.resource] = work.record_before
    else:
        records.forget(run, work.resource)
    run.note(work.resource, "removed, as it did not exist before" if work.found is None else "put back")


def _record_left(run: Run, work: ResourceWork, found: Found) -> None:
    live = comparing.live_settings(found, work.desired)
    applied = {name: value for name, value in work.desired.items() if comparing.holds(live.get(name), value)}
    run.state.resources[work.resource] = _OwnedResource(applied=applied, verified=True)
    evidence = "This run created it, and a rollback does not delete it."
    remedy = "Nothing. The stack owns it, so the next deploy uses it and a teardown deals with it."
    run.warn(Problem(code=Code.NOT_UNDONE, resource=work.resource, evidence=evidence, remedy=remedy))
