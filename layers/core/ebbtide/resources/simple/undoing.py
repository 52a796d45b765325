"""Taking back what a failed run did to simple resources."""

from contextlib import suppress

from ebbtide.decisions.refusals import refusal
from ebbtide.model._codes import Code
from ebbtide.model._resource_work import Removal, ResourceWork
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Busy, Gone, NotYetVisible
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
        each for each in works if each.is_begun or (each.is_replaced and kinds.deleted_with(each.resource) in deleted)
    ]


def to_delete_last(run: Run) -> list[Removal]:
    """Return what the run has created, and can delete only once the services and the cluster have let go of it."""
    created = (each.resource for each in to_undo(run) if each.found is None)
    return [Removal(resource=each, keeps=False) for each in created if _is_deleted_last(each)]


def undo_attached(run: Run) -> None:
    """Go first, since a service cannot return under a minimum that it cannot reach, or a health check that it fails."""
    for work in to_undo(run):
        if work.is_begun and kinds.service_of(work.resource) and not work.is_undone_early:
            # What AWS refuses now is tried again once the services are back.
            with suppress(AwsError), run.working_on(work.resource):
                _undo(run, work, is_early=True)
            run.work_on_stack()
            work.is_undone_early = True
            run.note_progress()


def undo_all(run: Run) -> None:
    """One resource's failure does not keep the others from returning."""
    for work in (each for each in to_undo(run) if each.undo_outcome is None):
        try:
            with run.working_on(work.resource):
                _undo(run, work, is_early=False)
                _restore_record(run, work)
        except AwsError as error:
            if isinstance(error, NotYetVisible) or (isinstance(error, Busy) and not run.past_deadline):
                raise
            run.work_on_stack()
            work.undo_outcome = "failed"
            evidence = "It could not be returned to its earlier state."
            remedy = "Look at it with `ebbtide status`. Deploying again brings it up to date."
            failure = Problem(code=Code.ROLLBACK_FAILED, resource=work.resource, evidence=evidence, remedy=remedy)
            run.report(refusal(error, work.resource), failure)
        run.note_progress()


def _is_deleted_last(resource: str) -> bool:
    return kinds.traits(resource).undoing_creation == "delete last"


def _undo(run: Run, work: ResourceWork, *, is_early: bool) -> None:
    kind, name = kinds.parse(work.resource)
    place = records.place_of(run, work.resource, work.location)
    found = kind.describe(place, name)
    allowed = (run.owner, None) if work.adopt else (run.owner,)
    if found and comparing.tagged_owner(found) not in allowed:
        return
    if found and found.is_busy:
        raise Busy("Describe", "UpdateInProgress", f"AWS is still changing {work.resource}.")
    if work.found is None:
        if kind.TRAITS.undoing_creation == "delete":  # Even if it does not show: it may be too new.
            with suppress(Gone):
                kind.delete(place, name)
        elif found and is_early and work.is_done:
            putting.write(run, work, kind.TRAITS.withdrawal, found)
    elif found and not work.is_created_again:
        _put_back(run, work, found, is_early=is_early)
    elif work.is_replaced and not is_early and not records.is_service_lost(run, work.resource):
        work.is_created_again = True
        run.save()
        # It is created with the stack's tags, and an adoption that is undone loses them afterwards.
        target = _as_found(work) | comparing.owner_fields(run.owner)
        putting.write(run, work, putting.missing_from(work.resource, target, found), found)
        if work.adopt:
            putting.write(run, work, dict.fromkeys(comparing.OWNER_FIELDS), kind.describe(place, name))


def _as_found(work: ResourceWork) -> Json:
    return after(work.found or {}, work.displaced)


def _put_back(run: Run, work: ResourceWork, found: Found, *, is_early: bool) -> None:
    """Only what the run wrote goes back, and not even that where an operator has tuned it since."""
    kind, name = kinds.parse(work.resource)
    live = comparing.live_settings(found, work.written)
    changes = {
        field: earlier
        for field, earlier in work.displaced.items()
        if live.get(field) != earlier
        and (field not in kind.TRAITS.tuned_fields or comparing.holds(live.get(field), work.written[field]))
    }
    if is_early and "beforeServices" in kind.TRAITS.stages:  # The service may still use what the run has added.
        changes = after({}, changes)
    comparison = kind.compare(Proposal(name, changes, live, _as_found(work), "undo"))
    for warning in comparison.warnings:
        run.warn(warning)
    putting.write(run, work, comparison.changes, found)


def _restore_record(run: Run, work: ResourceWork) -> None:
    reason = _why_it_stays(run, work) if work.found is None else None
    found = records.describe(run, work.resource, work.location) if reason else None
    work.undo_outcome = "undone"
    if reason and found and records.is_own(run, work.resource, found):
        _record_left(run, work, found, reason)
    elif work.found is not None or not _is_deleted_last(work.resource):
        if work.record_before:
            run.state.resources[work.resource] = work.record_before
        else:
            records.forget(run, work.resource)
        run.note(work.resource, "removed, as it did not exist before" if work.found is None else "put back")


def _why_it_stays(run: Run, work: ResourceWork) -> str | None:
    """Return why a resource that the run has created is not deleted."""
    journal = run.journal
    traits = kinds.traits(work.resource)
    if traits.undoing_creation != "delete last":
        return "a rollback does not delete it" if traits.undoing_creation == "keep" else None
    if traits.is_attached_to_cluster:
        cluster = journal.cluster_work
        is_attached = cluster and cluster.restores is None and (cluster.created_at or cluster.fields)
        return "it stays with the cluster" if is_attached else None
    service = kinds.service_of(work.resource)
    is_changed = any(each.name == service and each.begun_at for each in journal.rollouts)
    has_returned = any(back.name == service and back.phase == "done" for back in journal.undo or [])
    return "its service may still use it" if is_changed and not has_returned else None


def _record_left(run: Run, work: ResourceWork, found: Found, reason: str) -> None:
    live = comparing.live_settings(found, work.desired)
    applied = {name: value for name, value in work.desired.items() if comparing.holds(live.get(name), value)}
    service = kinds.service_of(work.resource)
    run.state.resources[work.resource] = _OwnedResource(
        service=service, location=work.location, applied=applied, verified=True
    )
    for removal in (each for each in run.journal.removals if each.resource == work.resource):
        removal.is_over = True
    evidence = f"This run created it, and {reason}."
    remedy = "Nothing. The stack owns it, so the next deploy uses it and a teardown deals with it."
    run.warn(Problem(code=Code.NOT_UNDONE, resource=work.resource, evidence=evidence, remedy=remedy))
