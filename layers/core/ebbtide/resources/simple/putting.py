"""Creating and updating simple resources."""

from ebbtide.aws.calls import batches
from ebbtide.decisions import ownership
from ebbtide.model._resource_work import ResourceWork
from ebbtide.model.base import Json
from ebbtide.model.errors import Failed, Gone, NameTaken, NotYetVisible
from ebbtide.model.records import _OwnedResource
from ebbtide.model.result import Change
from ebbtide.resources import change_list
from ebbtide.resources.simple import comparing, kinds, planning, records
from ebbtide.resources.terms import Found, after
from ebbtide.runtime.run import Run

_SAVED_AT_ONCE = 10


def open_works(run: Run) -> list[ResourceWork]:
    """Return those that the pending stage has yet to write."""
    works = (each for each in run.journal.resources if each.is_needed and not each.is_done)
    due = (each for each in works if run.journal.stage in kinds.traits(each.resource).stages)
    return [each for each in due if is_last_stage(run, each) or not each.is_half_done]


def is_last_stage(run: Run, work: ResourceWork) -> bool:
    return run.journal.stage == kinds.traits(work.resource).stages[-1]


def reopen_if_changed(run: Run, work: ResourceWork, found: Found) -> None:
    """Have a resource that was as requested written after all, if this read differs from the request."""
    if changes := planning.compare(run, work, comparing.live_settings(found, work.applied)).changes:
        work.has_changes = True
        work.is_done = False
        change_list.add_unforeseen(run, Change(resource=work.resource, change="update", fields=list(changes)))
    for warning in found.warnings:
        run.warn(warning)


def put_all(run: Run, works: list[ResourceWork]) -> None:
    """Write these one at a time, as AWS asks. One that AWS does not show yet holds up no other."""
    lagging = []
    for batch in batches(works, _SAVED_AT_ONCE):
        reads = [_read(run, work) for work in batch]
        writes = [_prepare(run, work, found) for work, found in zip(batch, reads, strict=True)]
        run.save()  # What is found must be stored before it is changed.
        for work, found, changes in zip(batch, reads, writes, strict=True):
            try:
                with run.working_on(work.resource):
                    change_list.mark_changed(run, kinds.usual_name(work.resource))
                    write(run, work, changes, found)
            except NotYetVisible as error:
                lagging.append(error)
                run.work_on_stack()
            else:
                _record_done(run, work)
    if lagging:
        raise lagging[0]


def write(run: Run, work: ResourceWork, changes: Json, found: Found | None) -> None:
    """Make the changes. Raise NotYetVisible until AWS shows a new resource, so that no later read can miss it."""
    resource = work.resource
    kind, name = kinds.parse(resource)
    place = records.place_of(run, resource, work.location)
    try:
        if changes:
            work.written_at = run.now
            kind.put(place, name, changes, found)
    except (Gone, NameTaken) as error:  # It is too new to show, or has just come or gone. The next look tells.
        raise NotYetVisible(error.operation, error.code, error.message) from None
    if found is None and kind.describe(place, name) is None:
        raise NotYetVisible("Describe", "NotFound", f"{resource} has been created, and AWS does not show it yet.")


def missing_from(resource: str, target: Json, found: Found | None) -> Json:
    """Return what a resource that is being created still lacks. Its tuned fields are set by the first call alone."""
    live = found.settings if found else {}
    already_set = (*kinds.traits(resource).tuned_fields, *found.unreported) if found else ()
    return {
        name: value
        for name, value in target.items()
        if name not in already_set and not comparing.holds(live.get(name), value)
    }


def read_before_replacement(run: Run, service: str) -> None:
    """Read again what will go with the service, since an operator or a schedule may have changed it after the plan."""
    for work in (
        each for each in run.journal.resources if each.is_replaced and kinds.service_of(each.resource) == service
    ):
        if found := _read(run, work):
            work.found = comparing.live_settings(found, work.applied)
            work.target = after(work.found, planning.compare(run, work, work.found).changes)
            # Once the service is deleted, even what was still to be adopted is the stack's to restore.
            tags = comparing.owner_fields(run.owner)
            owned = run.state.resources.setdefault(work.resource, _OwnedResource(service=service, applied=tags))
            owned.saved = work.found | tags


def _read(run: Run, work: ResourceWork) -> Found | None:
    with run.working_on(work.resource):
        found = records.describe(run, work.resource, work.location)
        if found is None and records.is_service_lost(run, work.resource):
            raise Failed(ownership.not_owned(f"service/{kinds.service_of(work.resource)}", was_owned=True))
    tagged = comparing.tagged_owner(found) if found else None
    is_as_planned = work.adopt and all(
        found and found.settings.get(name) == (work.found or {}).get(name) for name in comparing.OWNER_FIELDS
    )
    if found and tagged != run.owner and not is_as_planned:
        raise Failed(ownership.not_owned(work.resource, was_owned=work.found is not None and not work.adopt))
    return found


def _prepare(run: Run, work: ResourceWork, found: Found | None) -> Json:
    """Work out and record the changes. The read is fresh, so what an operator did during the rollout stays."""
    work.is_created |= found is None
    if found is None or work.is_created:
        live = work.found or {}
        changes = missing_from(work.resource, work.target, found)
    else:
        live = comparing.live_settings(found, work.applied)
        changes = _changes_now(run, work, live)
    if found and not is_last_stage(run, work):
        late = found.settings.keys() & kinds.traits(work.resource).late_fields
        changes = {field: value for field, value in changes.items() if field not in late}
    if changes:  # A write whose reply is lost needs its time too.
        work.written_at = run.now
    work.is_begun = True
    work.displaced = {field: live.get(field) for field in changes} | work.displaced
    work.written |= changes
    owned = run.state.resources.setdefault(work.resource, _OwnedResource(service=kinds.service_of(work.resource)))
    owned.location = work.location
    owned.applied = work.applied
    owned.attempted = {field: value for field, value in work.written.items() if field in work.desired | work.applied}
    owned.verified = False
    return changes


def _changes_now(run: Run, work: ResourceWork, live: Json) -> Json:
    # A tuned field that no longer holds its old value was written by an earlier try, and is not written again.
    tuned = (name for name in kinds.traits(work.resource).tuned_fields if name in work.written)
    landed = {name: work.written[name] for name in tuned if live.get(name) != work.displaced[name]}
    resumed = work.model_copy(update={"applied": work.applied | landed, "standing": [*work.standing, *landed]})
    comparison = planning.compare(run, resumed, live)
    if comparison.problems:
        raise Failed(*comparison.problems)
    for warning in comparison.warnings:
        run.warn(warning)
    return comparison.changes


def _record_done(run: Run, work: ResourceWork) -> None:
    run.note_progress()
    verb = "restored" if work.is_replaced else "created" if work.is_created else "adopted" if work.adopt else "updated"
    if not work.is_half_done:
        run.note(kinds.usual_name(work.resource), verb)
    if is_last_stage(run, work):
        records.mark_applied(run, work)
        work.is_done = True
    else:
        work.is_half_done = True
