"""Deleting simple resources or giving them up: in a teardown, a prune or a disown."""

from contextlib import suppress

from ebbtide.decisions import ownership
from ebbtide.decisions.refusals import refusal
from ebbtide.model._resource_work import Removal
from ebbtide.model.base import to_camel
from ebbtide.model.errors import AwsError, Denied, Gone
from ebbtide.model.journal import Deletion
from ebbtide.model.result import Change, Problem, Released
from ebbtide.resources import change_list
from ebbtide.resources.simple import comparing, kinds, records
from ebbtide.resources.terms import Found
from ebbtide.runtime.run import Run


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
            changes.append(removal.change)
            if not removal.keeps and (obstacle := kind.obstacle(name, found)):
                blockers.append(obstacle)
    return removals, changes, blockers


def remove_all(run: Run) -> None:
    """What a blocked service or task may need stays the stack's, for a repeat to remove.

    What a service needs that is no longer the stack's is given up with it, unless a repeat is still to come.
    """
    journal = run.journal
    is_blocked = bool(journal.problems)
    has_lingering_tasks = any(each.resource.startswith("task/") for each in journal.problems)
    for removal in (each for each in journal.removals if not each.is_over):
        is_logged_to = has_lingering_tasks and not kinds.service_of(removal.resource)
        is_left = _is_needed(removal.resource, journal.deletions, "left")
        if is_logged_to or _is_needed(removal.resource, journal.deletions, "blocked") or (is_left and is_blocked):
            change_list.drop_from_changes(run, removal.resource)
        else:
            if is_left and not removal.keeps:
                change_list.drop_from_changes(run, removal.resource)
                removal.keeps = True
            try:
                with run.working_on(removal.resource):
                    _remove(run, removal)
            except AwsError as error:
                run.work_on_stack()
                change_list.report_blocker(run, refusal(error, removal.resource))
        removal.is_over = True
        run.note_progress()


def disown_all(run: Run) -> None:
    """Each leaves the record at once, so a step that pauses goes on from there."""
    for resource in kinds.known(run.state.resources):
        with run.working_on(resource):
            found = kinds.describe(records.place_of(run), resource)
            # One without the tags may be the work of a step that died.
            if found and comparing.tagged_owner(found) in (run.owner, None):
                _give_up(run, resource, found)
            else:
                change_list.drop_from_changes(run, resource)
        records.forget(run, resource)


def _is_needed(resource: str, deletions: list[Deletion], phase: str) -> bool:
    """Return whether a service whose deletion is in this phase may use the resource."""
    service = kinds.service_of(resource)
    return any(each.phase == phase and service in (None, each.name) for each in deletions)


def _remove(run: Run, removal: Removal) -> None:
    resource = removal.resource
    kind, name = kinds.parse(resource)
    place = records.place_of(run)
    found = kind.describe(place, name)
    is_planned = removal.change in run.journal.changes
    if found is None:
        if is_planned and not removal.keeps:  # It has gone with its service, or by a call whose reply was lost.
            _note_deleted(run, resource)
        else:
            change_list.drop_from_changes(run, resource)
    elif removal.keeps and records.record_for(run, resource, found):
        _keep(run, resource, found)
    elif not records.is_own(run, resource, found):
        run.warn(ownership.not_owned(resource, was_owned=True))
        change_list.drop_from_changes(run, resource)
    elif obstacle := kind.obstacle(name, found):
        change_list.report_blocker(run, obstacle)
        return
    else:
        with suppress(Gone):
            kind.delete(place, name)
        _note_deleted(run, resource)
    records.forget(run, resource)


def _keep(run: Run, resource: str, found: Found) -> None:
    if owned := run.state.resources.get(resource):
        run.state.kept[resource] = owned.model_copy(update={"created_at": found.created_at})
        run.save()  # Once the tags are off, only this says that the stack may take it again.
    _give_up(run, resource, found)
    kind, name = kinds.parse(resource)
    if kind.ATTACHES_TO_SERVICE:  # Its service still uses it.
        return
    released = Released.model_validate({"type": to_camel(kind.PREFIX.replace("-", "_")), "id": name})
    if released not in run.journal.kept:
        run.journal.kept.append(released)


def _give_up(run: Run, resource: str, found: Found) -> None:
    kind, name = kinds.parse(resource)
    if comparing.tagged_owner(found):
        kind.put(records.place_of(run), name, dict.fromkeys(comparing.OWNER_FIELDS), found)
    change_list.mark_done(run, resource, "disown")
    run.note(resource, "given up, and left as it is")


def _note_deleted(run: Run, resource: str) -> None:
    change_list.mark_done(run, resource)
    run.note(resource, "deleted")
