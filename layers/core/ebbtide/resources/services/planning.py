"""What a deploy will do to each service: those that it lists, and those that it no longer does."""

from ebbtide.aws import ecs, neighbours
from ebbtide.decisions import _plan_notices as notices
from ebbtide.decisions import live, ownership
from ebbtide.decisions.intake.references import check_service
from ebbtide.decisions.service_plan import ServicePlan, plan_service
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.journal import Deletion, Rollout
from ebbtide.model.request import Options
from ebbtide.model.result import Change, Problem
from ebbtide.resources import launch_checks
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.simple import records
from ebbtide.resources.task_definitions.resolving import Resolved


def plan_services(draft: Draft, revisions: dict[str, Resolved]) -> list[Rollout]:
    rollouts = []
    run = draft.run
    entries = draft.request.services
    existing = [entry["serviceName"] for entry in entries if entry["serviceName"] in draft.services]
    with_own_scaling = {entry["serviceName"] for entry in entries if _owns_scaling(draft, entry)}
    scaled = with_own_scaling & {
        name for name in existing if draft.services[name].get("schedulingStrategy") != "DAEMON"
    }
    scaled |= neighbours.autoscaled_services(run.cluster, [name for name in existing if name not in scaled])
    listing_scaling = {entry["serviceName"] for entry in entries if "scaling" in entry}
    unscaled = with_own_scaling - listing_scaling if run.options.prune else set()
    ecs.add_service_revisions(draft.services[each["serviceName"]] for each in entries if _needs_revision(draft, each))
    for index, entry in enumerate(entries):
        name = entry["serviceName"]
        resolved = revisions.get(entry.get("taskDefinition", ""))
        resource = f"service/{name}"
        service = draft.services.get(name)
        is_own = _is_own(draft, name)
        if other := ownership.other_owner(service, draft.claims.get(resource), run.owner):
            draft.problems.append(ownership.owned_by_other(resource, other))
        elif service and not is_own and live.is_managed_by_ecs(service):
            draft.problems.append(notices.managed_by_ecs(resource))
        elif service and not is_own and not run.options.adopt:
            draft.problems.append(ownership.not_owned(resource, was_owned=name in run.state.services))
        elif resolved or "taskDefinition" not in entry:
            owned = run.state.services[name] if is_own else None
            plan = plan_service(
                entry,
                resolved.label if resolved else None,
                service,
                owned,
                _without_scaler(run.options, entry, service) if name in unscaled else run.options,
                name in scaled - unscaled,
                cluster=draft.cluster,
                cluster_found=draft.cluster_found,
                is_rollback=run.record.action == "rollback",
                owns_scaling=name in with_own_scaling,
            )
            rollouts.append(plan.rollout)
            draft.add(resource, plan.change)
            draft.problems += plan.problems + _hotfix_in_the_way(draft, plan)
            draft.warnings += plan.warnings
            draft.drift += [each for each in plan.drift if name not in with_own_scaling or each.field != "desiredCount"]
            _check_service(draft, plan, entry, resolved, f"services[{index}]")
    return rollouts


def plan_unlisted_services(draft: Draft) -> tuple[list[Deletion], list[str]]:
    """Return those to prune, and the names of those that are gone or no longer the stack's."""
    deletions = []
    lost = []
    run = draft.run
    listed = {entry["serviceName"] for entry in draft.request.services}
    unlisted = {name: owned for name, owned in run.state.services.items() if name not in listed}
    for name, owned in unlisted.items():
        resource = f"service/{name}"
        if not _is_own(draft, name):
            lost.append(name)
            draft.warnings += [ownership.not_owned(resource, was_owned=True)] if name in draft.services else []
        elif run.options.prune:
            after = [other for other, dependant in unlisted.items() if name in dependant.depends_on]
            deletions.append(Deletion(name=name, created_at=owned.created_at, after=after))
            draft.changes.append(Change(resource=resource, change="delete"))
        else:
            evidence = "The stack owns this service, and the request no longer lists it. It keeps running."
            remedy = "Deploy with `prune` to delete it, or list it again."
            draft.warnings.append(
                Problem(code=Code.NO_LONGER_LISTED, resource=resource, evidence=evidence, remedy=remedy)
            )
    return deletions, lost


def _hotfix_in_the_way(draft: Draft, plan: ServicePlan) -> list[Problem]:
    """A rollback comes to a whole stack, so with `only` it would also undo a revision that was deployed by hand."""
    only = draft.run.options.only
    undone = [each for each in plan.drift if each.field == "taskDefinition" and not each.kept]
    if not only or plan.rollout.name in only or not undone:
        return []
    evidence = f"It runs {live.short_name(undone[0].live)}, which was deployed outside Ebbtide. This would undo that."
    remedy = "Deploy the images that you want for both services, or name this one in `only` too."
    return [Problem(code=Code.OTHERS_LEFT_CHANGED, resource=plan.rollout.resource, evidence=evidence, remedy=remedy)]


def _owns_scaling(draft: Draft, entry: Json) -> bool:
    """Return whether the stack owns the service's scaling, or is about to. It can then restore that."""
    run = draft.run
    resource = f"scaling/{entry['serviceName']}"
    is_on_record = resource in run.state.resources
    return "scaling" in entry or (is_on_record and records.is_own(run, resource, records.describe_once(run, resource)))


def _without_scaler(options: Options, entry: Json, service: Service | None) -> Options:
    """Once its scaling is pruned, nothing would raise a count that the scaler had lowered, so the request's applies."""
    if service is None or service["desiredCount"] >= entry.get("desiredCount", 0):
        return options
    return options.model_copy(update={"preserve": [name for name in options.preserve if name != "desiredCount"]})


def _needs_revision(draft: Draft, entry: Json) -> bool:
    """Return whether to read the service's revision.

    That costs a call, so it is done only for what nothing else reports.
    """
    name = entry["serviceName"]
    if not _is_own(draft, name):
        return name in draft.services and draft.run.options.adopt
    return live.needs_revision(entry, draft.run.state.services[name].applied)


def _check_service(draft: Draft, plan: ServicePlan, entry: Json, resolved: Resolved | None, path: str) -> None:
    resource = plan.rollout.resource
    change = plan.change
    if resolved and not resolved.revision.in_request:
        draft.problems += check_service(entry, resolved.as_ecs_judges, path)
    if change:
        draft.problems += launch_checks.service_refusals(entry, path, change, plan.capacity, draft.cluster)
    starts_tasks = bool(change and (change.restarts_tasks or change.change == "create"))
    if draft.cluster:
        found = draft.services.get(plan.rollout.name, {})
        draft.problems += notices.unattached_providers(
            resource, plan.capacity, found, draft.cluster, draft.cluster_found
        )
    if change and resolved and (starts_tasks or change.fields):
        draft.problems += notices.unfit_for_capacity(entry, resolved.as_ecs_judges, plan.capacity, path)
    if starts_tasks:
        definition = resolved.definition if resolved else {}
        is_registered = bool(resolved and resolved.revision.arn)
        draft.add_launch(resource, entry, definition, plan.capacity, is_registered=is_registered)
        return
    if change:
        draft.check_roles(resource, {name: entry.get(name) for name in change.fields})
    if resolved and draft.run.record.action == "deploy" and not plan.rollout.adopt:
        draft.warnings += notices.moving_tags(resource, resolved.definition)
    if resolved and resolved.revision.retag and entry.get("propagateTags") == "TASK_DEFINITION":
        draft.warnings.append(notices.new_tasks_only(resource, ["the task definition's tags"]))


def _is_own(draft: Draft, name: str) -> bool:
    run = draft.run
    service = draft.services.get(name)
    is_claimed = draft.claims.get(f"service/{name}") == run.stack
    return bool(service and is_claimed and ownership.is_own_service(service, run.state.services.get(name), run.owner))
