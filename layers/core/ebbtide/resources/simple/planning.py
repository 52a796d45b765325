"""What a deploy will do to each simple resource: those that it lists, and those that it no longer does."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ebbtide.decisions import ownership
from ebbtide.model._codes import Code
from ebbtide.model._resource_work import Removal, ResourceWork
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.records import _OwnedResource
from ebbtide.model.result import Change, FieldChange, Problem
from ebbtide.resources.plan_draft import Draft, Placement
from ebbtide.resources.simple import comparing, kinds, records
from ebbtide.resources.terms import Comparison, Found, Proposal, after
from ebbtide.runtime.run import Run


@dataclass
class ResourcePlan:
    works: list[ResourceWork] = field(default_factory=list)
    removals: list[Removal] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """Resources on record that the request does not list, and that are gone or no longer the stack's."""
    altered: set[str] = field(default_factory=set)
    """Those in which this request differs from the last one, whether or not AWS needs a call for that."""


def plan_resources(draft: Draft, replaced: set[str], definitions: list[Json]) -> ResourcePlan:
    """`replaced` names the services that will be deleted and created again."""
    run = draft.run
    plan = ResourcePlan()
    requested: dict[str, Json] = {}
    for kind in kinds.KINDS:
        try:
            named = kind.requested(draft.request, records.place_of(run))
        except Rejected as rejected:
            draft.problems += rejected.problems
            return plan
        requested |= {f"{kind.PREFIX}/{name}": settings for name, settings in named.items()}
    placements = {resource: draft.placements.get(resource, Placement(resource)) for resource in requested}
    for resource, placement in placements.items():
        settings = requested[resource] | placement.settings
        found = records.describe_once(run, placement.resource, placement.location)
        if problem := _refusal(draft, placement, settings, found):
            draft.problems.append(problem)
        else:
            _plan_listed(draft, plan, placement, settings, found, kinds.deleted_with(resource) in replaced)
    listed = {each.resource for each in placements.values()}
    for resource in (each for each in kinds.known(run.state.resources) if each not in listed):
        if (usual := kinds.usual_name(resource)) in placements:
            _plan_replaced(draft, plan, resource, is_left_over=placements[usual].replaces is None)
        else:
            _plan_unlisted(draft, plan, resource, kinds.deleted_with(resource) in replaced, definitions)
    for work in (each for each in plan.works if each.is_replaced and each.is_needed):
        found = records.describe_once(run, work.resource)
        draft.warnings += found.replacement_warnings if found else []
    return plan


def compare(run: Run, work: ResourceWork, live: Json) -> Comparison:
    """Return the changes that take the resource from these settings to what the request says."""
    if not work.is_listed:
        return Comparison({})
    kind, name = kinds.parse(work.resource)
    changes = comparing.changes_for(work.desired, work.applied, live, work.standing)
    action: Literal["deploy", "rollback"] = "rollback" if run.record.action == "rollback" else "deploy"
    return kind.compare(Proposal(name, changes, live, work.desired, action))


def _refusal(draft: Draft, placement: Placement, settings: Json, found: Found | None) -> Problem | None:
    run = draft.run
    resource = placement.resource
    for name, scope in records.claims_of(resource, settings, placement.location).items():
        if (claim := run.store.claims.get(scope, name)) and claim.stack != run.stack:
            return ownership._claimed_by_other(resource, name, claim.stack)
    if other := ownership._other_stack(comparing.tagged_owner(found) if found else None, None, run.owner):
        return ownership.owned_by_other(resource, other)
    if found is None or run.options.adopt or records.record_for(run, resource, found):
        return None
    problem = ownership.not_owned(resource, was_owned=resource in run.state.resources)
    problem.remedy = "It was left alone. Deploy with `adopt` to take it over, or leave it out of the request."
    return problem


def _plan_listed(
    draft: Draft, plan: ResourcePlan, placement: Placement, settings: Json, found: Found | None, is_replaced: bool
) -> None:
    run = draft.run
    resource = placement.resource
    tuned_fields = kinds.traits(resource).tuned_fields
    record = records.record_for(run, resource, found)
    owned = record or _OwnedResource()
    desired = settings | comparing.owner_fields(run.owner)
    if found:
        applied = comparing.applied_by(owned, found)
        live = comparing.live_settings(found, applied)
    else:  # A replacement that was cut off has left what the resource held.
        applied = owned.applied if owned.saved else {}
        live = owned.saved or placement.initial
    standing = comparing.standing_fields(tuned_fields, desired, applied, owned)
    work = ResourceWork(
        resource=resource,
        desired=desired,
        applied=applied,
        standing=list(tuned_fields) if run.record.action == "rollback" else standing,
        location=placement.location | (found.location if found else {}),
        record_before=records.copy_of(run, resource),
        found=live if found else None,
        follows_removals=placement.follows_removals,
        adopt=found is not None and not records.is_own(run, resource, found),
        is_replaced=is_replaced and found is not None,
    )
    comparison = compare(run, work, live)
    draft.problems += comparison.problems
    draft.warnings += comparison.warnings
    work.target = after(live, comparison.changes)
    work.has_changes = found is None or bool(comparison.changes)
    plan.works.append(work)
    change = _replacement(work, placement.replaces) if placement.replaces else _change(work, comparison.changes)
    draft.add(kinds.usual_name(resource), change)
    if record and not work.adopt:
        for drift in comparing.drift_of(resource, owned, found):
            drift.kept = found is not None and drift.field not in comparison.changes
            draft.drift.append(drift)
    if (change and change.details) or (not work.adopt and desired != applied):
        plan.altered.add(resource)


def _change(work: ResourceWork, changes: Json) -> Change | None:
    found = work.found or {}
    shown = comparing.without_owner(work.target if work.found is None else changes)
    details = [each for name, value in shown.items() for each in _differences(name, found.get(name), value)]
    if work.found is None:
        return Change(resource=work.resource, change="create", details=details)
    if work.is_replaced:
        return Change(resource=work.resource, change="replace", fields=list(shown), details=details)
    if work.adopt or details:
        verb: Literal["adopt", "update"] = "adopt" if work.adopt else "update"
        return Change(resource=work.resource, change=verb, fields=list(shown), details=details)
    return None


def _replacement(work: ResourceWork, earlier: Json) -> Change:
    shown = comparing.without_owner(work.target)
    details = [FieldChange(field=name, before=earlier.get(name), after=value) for name, value in shown.items()]
    details = [each for each in details if each.before != each.after]
    fields = [each.field for each in details]
    return Change(resource=kinds.usual_name(work.resource), change="replace", fields=fields, details=details)


def _differences(path: str, old: Any, new: Any) -> Iterator[FieldChange]:
    if not isinstance(old, dict) or not isinstance(new, dict):
        yield FieldChange(field=path, before=old, after=new)
        return
    for key in (each for each in old | new if old.get(each) != new.get(each)):
        yield from _differences(f"{path}.{key}", old.get(key), new.get(key))


def _plan_replaced(draft: Draft, plan: ResourcePlan, resource: str, *, is_left_over: bool) -> None:
    """Remove what this run replaces, or what is left of a replacement that was cut off."""
    found = records.describe_once(draft.run, resource)
    if found is None or not records.is_own(draft.run, resource, found):
        plan.lost.append(resource)
        return
    kind, name = kinds.parse(resource)
    removal = Removal(resource=resource, keeps=False, is_replaced=True)
    plan.removals.append(removal)
    if is_left_over:
        draft.changes.append(removal.change)
    elif obstacle := kind.obstacle(name, found):
        draft.problems.append(obstacle)


def _plan_unlisted(draft: Draft, plan: ResourcePlan, resource: str, is_replaced: bool, definitions: list[Json]) -> None:
    run = draft.run
    kind, name = kinds.parse(resource)
    owned = run.state.resources[resource]
    found = records.describe_once(run, resource)
    plan.altered.add(resource)
    is_service_listed = any(each["serviceName"] == name for each in draft.request.services)
    if found is None and owned.saved and is_service_listed and not run.options.prune:
        _plan_restoration(draft, plan, resource, None)
    elif found is None and owned.saved and name in run.state.services and not run.options.prune:
        return  # It is restored once its service is listed again.
    elif found is None or not records.is_own(run, resource, found):
        plan.lost.append(resource)
        draft.warnings += [ownership.not_owned(resource, was_owned=True)] if found else []
    elif (run.options.prune or kind.TRAITS.sends_requests) and not (
        kind.TRAITS.undoing_creation == "keep" and run.record.action == "rollback"
    ):
        removal = Removal(resource=resource, keeps=kind.is_kept(owned.applied))
        plan.removals.append(removal)
        draft.changes.append(removal.change)
        if is_replaced:
            plan.works.append(_restoration(run, resource, found).model_copy(update={"is_pruned": True}))
        is_used = not kind.TRAITS.belongs_to_service and name in kind.discover(draft.request.services, definitions)
        if not removal.keeps and (problem := _still_used(resource) if is_used else kind.obstacle(name, found)):
            draft.problems.append(problem)
    elif is_replaced and _becomes_daemon(draft, name):
        evidence = "The stack owns this, and would restore it on a DAEMON service, which has no count to scale."
        remedy = "Deploy with `prune` to remove it."
        draft.problems.append(Problem(code=Code.SCALING_CONFLICT, resource=resource, evidence=evidence, remedy=remedy))
    else:
        evidence = "The stack owns this, and the request no longer lists it. It stays as it is."
        remedy = "Deploy with `prune` to remove it, or list it again."
        draft.warnings.append(Problem(code=Code.NO_LONGER_LISTED, resource=resource, evidence=evidence, remedy=remedy))
        if is_replaced:
            _plan_restoration(draft, plan, resource, found)


def _plan_restoration(draft: Draft, plan: ResourcePlan, resource: str, found: Found | None) -> None:
    work = _restoration(draft.run, resource, found)
    plan.works.append(work)
    draft.add(resource, _change(work, {}))


def _restoration(run: Run, resource: str, found: Found | None) -> ResourceWork:
    """Return the work that restores an unlisted resource, whose service this run or one that was cut off replaces."""
    owned = run.state.resources[resource]
    applied = comparing.applied_by(owned, found) if found else owned.applied
    return ResourceWork(
        resource=resource,
        desired=applied,
        applied=applied,
        is_listed=False,
        record_before=records.copy_of(run, resource),
        found=found.settings if found else None,
        target=found.settings if found else owned.saved or {},
        is_replaced=found is not None,
        has_changes=found is None,
    )


def _becomes_daemon(draft: Draft, name: str) -> bool:
    strategies = {each["serviceName"]: each.get("schedulingStrategy") for each in draft.request.services}
    return strategies.get(name) == "DAEMON"


def _still_used(resource: str) -> Problem:
    evidence = "`prune` would delete this, and the request's services or task definitions still use it."
    remedy = "List it again, or stop using it."
    return Problem(code=Code.STILL_IN_USE, resource=resource, evidence=evidence, remedy=remedy)
