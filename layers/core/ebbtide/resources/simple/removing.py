"""Deleting simple resources or giving them up: in a teardown, a prune or a disown."""

from contextlib import suppress

from ebbtide.decisions import ownership
from ebbtide.decisions.refusals import refusal
from ebbtide.model._resource_work import Removal
from ebbtide.model.base import to_camel
from ebbtide.model.errors import AwsError, Busy, Denied, Gone
from ebbtide.model.journal import Deletion
from ebbtide.model.result import Change, Problem, Released
from ebbtide.resources import change_list
from ebbtide.resources.simple import comparing, kinds, putting, records, settling
from ebbtide.resources.terms import Emptying, Found
from ebbtide.runtime.run import Run

_LETTING_GO_SECONDS = 180
"""How long AWS may go on saying that a resource is in use, after its last user has gone."""


def plan_removals(run: Run, deletions: list[Deletion]) -> tuple[list[Removal], list[Change], list[Problem]]:
    """Return a teardown's removals, those among them that change anything, and what would block them."""
    removals = []
    changes = []
    blockers = []
    for resource in reversed(kinds.known(run.state.resources)):
        kind, name = kinds.parse(resource)
        keeps = kind.is_kept(run.state.resources[resource].applied) or _is_needed(resource, deletions, "left")
        removal = Removal(resource=resource, keeps=keeps)
        removals.append(removal)
        try:
            found = records.describe_once(run, resource)
        except Denied as error:  # The rest of the stack can still go.
            run.work_on_stack()
            blockers.append(refusal(error, resource))
            continue
        if found and records.is_own(run, resource, found):
            removal.found = found.settings
            changes.append(removal.change)
            if not removal.keeps and (obstacle := kind.obstacle(name, found)):
                blockers.append(obstacle)
    return removals, changes, blockers


def remove_all(run: Run) -> int:
    """Return how long to wait before going on, or 0 once every removal is over."""
    waits = [0]
    is_first = run.journal.stage == "removeFirst"
    due = (each for each in run.journal.removals if kinds.traits(each.resource).sends_requests or not is_first)
    for removal in (each for each in due if not each.is_over):
        try:
            with run.working_on(removal.resource):
                waits.append(0 if _must_stay(run, removal) else _remove(run, removal))
        except AwsError as error:
            run.work_on_stack()
            removal.tried_at = removal.tried_at or run.now
            may_pass = isinstance(error, Busy) and run.now - removal.tried_at < _LETTING_GO_SECONDS
            may_pass |= isinstance(error, Emptying) and not run.past_deadline
            # IAM goes by tags, so it denies deleting what a lagging read still shows.
            may_pass |= isinstance(error, Denied) and settling.seconds_left(run, removal.resource, removal.tried_at) > 0
            waits.append(settling.POLL_SECONDS if may_pass else 0)
            if not may_pass:
                _block(run, refusal(error, removal.resource))
        removal.is_over = not waits[-1]
        run.note_progress()
    return max(waits) or _finish_successors(run)


def disown_all(run: Run) -> None:
    """Each leaves the record at once, so a step that pauses goes on from there."""
    for resource in kinds.known(run.state.resources):
        with run.working_on(resource):
            found = records.describe(run, resource)
            if kinds.traits(resource).sends_requests:
                _delete_unowned(run, resource)
            elif found and comparing.tagged_owner(found) in (run.owner, None):  # A step that died took its tags.
                _give_up(run, resource, found)
            else:
                change_list.drop_from_changes(run, resource)
        records.forget(run, resource)


def _delete_unowned(run: Run, resource: str) -> None:
    kind, name = kinds.parse(resource)
    with suppress(Gone):
        kind.delete(records.place_of(run, resource), name)
    _note_deleted(run, resource)


def _is_needed(resource: str, deletions: list[Deletion], phase: str) -> bool:
    """Return whether a service whose deletion is in this phase may use the resource."""
    if kinds.traits(resource).sends_requests:
        return False
    service = kinds.service_of(resource)
    return any(each.phase == phase and service in (None, each.name) for each in deletions)


def _must_stay(run: Run, removal: Removal) -> bool:
    """What a blocked service, task or cluster may need stays the stack's, for a repeat to remove.

    What a service needs that is no longer the stack's is given up with it, unless a repeat is still to come.
    """
    journal = run.journal
    resource = removal.resource
    if journal.undo is not None or removal.deleted_at or removal.tried_at:
        return False
    has_lingering_tasks = any(each.resource.startswith("task/") for each in journal.problems)
    is_logged_to = has_lingering_tasks and not kinds.service_of(resource)
    is_cluster_left = run.record.action == "teardown" and f"cluster/{journal.cluster}" not in journal.carried_out
    is_attached = kinds.traits(resource).is_attached_to_cluster and is_cluster_left and run.state.owns_cluster
    is_left = _is_needed(resource, journal.deletions, "left")
    is_held = is_logged_to or _is_needed(resource, journal.deletions, "blocked")
    if is_held or ((is_left or is_attached) and journal.problems):
        change_list.drop_from_changes(run, resource)
        return True
    if is_left and not removal.keeps:
        change_list.drop_from_changes(run, resource)
        removal.keeps = True
    return False


def _remove(run: Run, removal: Removal) -> int:
    """Return how long to wait before looking again, or 0 if the removal is over."""
    resource = removal.resource
    kind, name = kinds.parse(resource)
    found = records.describe(run, resource)
    is_planned = removal.change in run.journal.changes or removal.deleted_at
    if found is None:
        removal.deleted_at = removal.deleted_at or run.now
        if is_planned and not removal.keeps:  # It has gone with its service, or by a call whose reply was lost.
            _note_deleted(run, resource)
        else:
            change_list.drop_from_changes(run, resource)
    elif removal.keeps and records.record_for(run, resource, found):
        _keep(run, resource, found)
    elif removal.deleted_at and (found.is_busy or found.failure):
        return _follow_deletion(run, removal, found)
    elif not records.is_own(run, resource, found):
        run.warn(ownership.not_owned(resource, was_owned=True))
        change_list.drop_from_changes(run, resource)
    elif obstacle := kind.obstacle(name, found):
        if removal.is_replaced:  # As much of it as can go must make way.
            removal.deleted_at = run.now
            with suppress(AwsError):
                kind.delete(records.place_of(run, resource), name)
        _block(run, obstacle)
        return 0
    else:
        with suppress(Gone):
            kind.delete(records.place_of(run, resource), name)
        removal.deleted_at = removal.deleted_at or run.now
        if kind.TRAITS.settle_seconds and (left := records.describe(run, resource)):
            return _follow_deletion(run, removal, left)
        _note_deleted(run, resource)
    records.forget(run, resource)
    return 0


def _follow_deletion(run: Run, removal: Removal, found: Found) -> int:
    """At first a read may still show why an earlier deletion failed."""
    since = removal.deleted_at or run.now
    if seconds := settling.seconds_left(run, removal.resource, since):
        return seconds
    has_time = not run.past_deadline or run.now - since < _LETTING_GO_SECONDS
    if has_time and (found.is_busy or not found.failure):
        return settling.POLL_SECONDS
    _block(run, settling.not_carried_out(removal.resource, found))
    return 0


def _block(run: Run, problem: Problem) -> None:
    change_list.report_blocker(run, problem)
    for work in (each for each in run.journal.resources if each.undo_outcome and each.resource == problem.resource):
        work.undo_outcome = "failed"


def _finish_successors(run: Run) -> int:
    """Give each resource that takes another's place what that one held. Return how long a take-over still needs."""
    for work in (each for each in run.journal.resources if each.follows_removals and run.journal.undo is None):
        with run.working_on(work.resource):
            found = records.describe(run, work.resource, work.location)
            if records.is_own(run, work.resource, found):
                putting.write(run, work, putting.missing_from(work.resource, work.target, found), found)
    is_taken_over = run.journal.undo is not None or any(each.follows_removals for each in run.journal.resources)
    deleted = (each for each in run.journal.removals if is_taken_over and kinds.service_of(each.resource))
    return max((settling.seconds_left(run, each.resource, each.deleted_at or 0) for each in deleted), default=0)


def _keep(run: Run, resource: str, found: Found) -> None:
    if owned := run.state.resources.get(resource):
        run.state.kept[resource] = owned.model_copy(update={"created_at": found.created_at})
        run.save()  # Once the tags are off, only this says that the stack may take it again.
    _give_up(run, resource, found)
    kind, name = kinds.parse(resource)
    if kind.TRAITS.belongs_to_service or kind.TRAITS.is_attached_to_cluster:  # It is still in use.
        return
    released = Released.model_validate({"type": to_camel(kind.PREFIX.replace("-", "_")), "id": name})
    if released not in run.journal.kept:
        run.journal.kept.append(released)


def _give_up(run: Run, resource: str, found: Found) -> None:
    kind, name = kinds.parse(resource)
    if comparing.tagged_owner(found):
        kind.put(records.place_of(run, resource), name, dict.fromkeys(comparing.OWNER_FIELDS), found)
    change_list.mark_done(run, resource, "disown")
    run.note(resource, "given up, and left as it is")


def _note_deleted(run: Run, resource: str) -> None:
    if run.journal.undo is None:
        change_list.mark_done(run, resource)
    run.note(resource, "deleted" if run.journal.undo is None else "removed, as it did not exist before")
