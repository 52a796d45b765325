"""What a restart or a scale will do. Neither makes a release, supersedes a request or touches the expiry."""

from collections.abc import Collection
from itertools import takewhile

from ebbtide.aws import ecs, neighbours
from ebbtide.aws._failures import current_failures
from ebbtide.decisions import _plan_notices as notices
from ebbtide.decisions import live, ownership
from ebbtide.decisions.intake.findings import listed, nearest
from ebbtide.decisions.order import superseded
from ebbtide.lifecycle import reviewed_plans
from ebbtide.lifecycle.deadlines import plan_bake_seconds
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.errors import Failed, Pause, Rejected
from ebbtide.model.journal import Rollout
from ebbtide.model.result import Change, FieldChange, Outcome, Problem
from ebbtide.resources import absence, change_list
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.services import resizing
from ebbtide.resources.services.serving import note_serving
from ebbtide.runtime.run import Run


def plan_restart(run: Run) -> None:
    services = _own_services(run, run.options.only or list(run.state.services))
    draft = Draft(run, run.request, services, {})
    rollouts = []
    for name, service in services.items():
        needed = [each for each in run.state.services[name].depends_on if each in services]
        rollout = Rollout(name=name, kind="update", force=True, depends_on=needed)
        rollout.found_deployments = live.deployment_ids(service)
        rollouts.append(rollout)
        draft.changes.append(
            Change(resource=rollout.resource, change="update", fields=["forceNewDeployment"], restarts_tasks=True)
        )
        draft.problems += _restart_refusals(run, rollout.resource, service)
        draft.warnings += notices.room_to_roll(rollout.resource, live.settings_of(service))[1]
    bake_seconds = plan_bake_seconds(draft, rollouts)
    if draft.problems:
        raise Rejected(*draft.problems)
    _report(run, services, draft.changes, draft.warnings)
    if not run.options.dry_run:
        run.journal.rollouts = rollouts
        run.journal.target_deployments = {each.name: each.found_deployments[0] for each in rollouts}
        run.set_deadline(bake_seconds)
        run.journal.schedule("services")


def plan_scale(run: Run) -> None:
    counts = run.request.counts
    services = _own_services(run, counts)
    if problems := [problem for service in services.values() for problem in _scale_refusals(service)]:
        raise Rejected(*problems)
    if not run.options.dry_run:
        _check_is_newest(run)
    scaled = neighbours.autoscaled_services(run.cluster, services)
    changes = []
    warnings = []
    for name, count in counts.items():
        scaling = resizing.own_scaling(run, name) if name in scaled else None
        if scaling:
            changes += _update(f"scaling/{name}", scaling.settings, resizing.bounds_for(count, scaling))
        elif name in scaled:
            warnings.append(_under_others_scaling(name))
        changes += _update(f"service/{name}", dict(services[name]), {"desiredCount": count})
    _report(run, services, changes, warnings)
    if not run.options.dry_run:
        run.journal.rollouts = [
            Rollout(name=name, kind="update", desired={"desiredCount": counts[name]}) for name in counts
        ]
        for rollout in (each for each in run.journal.rollouts if counts[each.name]):
            rollout.earlier_failures = current_failures(run.cluster, services[rollout.name], run.now)
        run.journal.may_undo = False
        run.set_deadline(since=run.now)


def check_still_own(run: Run) -> None:
    """A scale holds no lock, so a service may have left the stack since the last step."""
    if left := [each.name for each in run.journal.rollouts if each.name not in run.state.services]:
        raise Failed(*(_unknown(run, name) for name in left))
    if unwritten := [each.name for each in run.journal.rollouts if each.phase == "waiting"]:
        try:
            _own_services(run, unwritten)
        except Rejected as refusal:  # Another count may have been set already.
            raise Failed(*refusal.problems) from None


def _check_is_newest(run: Run) -> None:
    """The queue keeps no order, and a late `web=0` must not undo a later `web=8`."""
    sent_at = run.record.requested_at
    for other in takewhile(lambda each: each.started_at >= sent_at, run.store.runs.history(run.stack)):
        is_later = other.action == "scale" and other.requested_at > sent_at and not other.is_dry_run
        request = run.store.documents.request(other.run_id) if is_later and other.outcome != Outcome.REJECTED else None
        if request and request.counts.keys() & run.request.counts.keys():
            raise superseded(run.record, f"The run {other.run_id}, which was sent later, has set this count.")


def _own_services(run: Run, names: Collection[str]) -> dict[str, Service]:
    owned = run.state.services
    if unknown := [name for name in names if name not in owned] if owned else ["*"]:
        raise Rejected(*(_unknown(run, name) for name in unknown))
    if run.head.is_torn_down:
        evidence = "The stack's teardown has begun."
        raise Rejected(
            Problem(code=Code.STACK_TORN_DOWN, resource=run.resource, evidence=evidence, remedy="Deploy it first.")
        )
    run.journal.cluster = run.state.cluster
    services = ecs.describe_services(run.cluster, names)
    if not absence.shows_own_services(run, services, names):
        raise Pause("DescribeServices: ECS may not show the stack's services as they are.")
    active = {name: service for name, service in services.items() if live.is_active(service)}
    if gone := [name for name in names if name not in active]:
        raise Rejected(*(_unknown(run, name) for name in gone))
    if lost := [name for name in names if not ownership.is_own_service(active[name], owned[name], run.owner)]:
        raise Rejected(*(ownership.not_owned(f"service/{name}", was_owned=True) for name in lost))
    return active


def _report(run: Run, services: dict[str, Service], changes: list[Change], warnings: list[Problem]) -> None:
    reviewed_plans.settle(run, changes)
    change_list.record_planned(run, changes)
    run.replace_warnings(warnings)
    for service in services.values():
        note_serving(run, service)


def _update(resource: str, found: dict[str, object], wanted: dict[str, int]) -> list[Change]:
    details = [FieldChange(field=key, before=found[key], after=new) for key, new in wanted.items() if new != found[key]]
    fields = [each.field for each in details]
    return [Change(resource=resource, change="update", fields=fields, details=details)] if details else []


def _restart_refusals(run: Run, resource: str, service: Service) -> list[Problem]:
    """A restart starts the service's newest revision, which must be the one that serves."""
    running = {each["taskDefinition"] for each in service.get("deployments", []) if each["runningCount"]}
    if (controller := live.controller(service)) != "ECS":
        evidence = f"With the {controller} deployment controller, ECS does not start new tasks on request."
        remedy = "Start a deployment with that controller."
    elif others := running - {service["taskDefinition"]}:
        newest = live.short_name(service["taskDefinition"])
        evidence = f"It still runs {listed(map(live.short_name, sorted(others)))}, and a restart would start {newest}."
        remedy = f"Let that rollout finish, or run `ebbtide rollback {run.stack}`."
    else:
        return []
    return [Problem(code=Code.CANNOT_RESTART, resource=resource, evidence=evidence, remedy=remedy)]


def _scale_refusals(service: Service) -> list[Problem]:
    evidence = "A DAEMON service has no count: it runs one task on each instance."
    resource = f"service/{service['serviceName']}"
    problem = Problem(code=Code.CANNOT_SCALE, resource=resource, evidence=evidence, remedy="Add or remove instances.")
    return [problem] if service.get("schedulingStrategy") == "DAEMON" else []


def _unknown(run: Run, name: str) -> Problem:
    owned = run.state.services
    if not owned:
        evidence = "The stack has no services."
        return Problem(code=Code.UNKNOWN_SERVICE, resource=run.resource, evidence=evidence, remedy="Check its name.")
    if name in owned:
        evidence, remedy = "The service has been deleted.", "Deploying again creates it."
    else:
        meant = nearest(name, owned)
        evidence = "The stack has no service of this name."
        remedy = f"Did you mean {meant}?" if meant else f"It has: {listed(owned)}."
    return Problem(code=Code.UNKNOWN_SERVICE, resource=f"service/{name}", evidence=evidence, remedy=remedy)


def _under_others_scaling(name: str) -> Problem:
    evidence = "The service has scaling that the stack does not own, which may move the count again at any time."
    remedy = "To make the count last, change that scalable target's bounds."
    return Problem(code=Code.COUNT_LEFT_TO_AUTOSCALING, resource=f"service/{name}", evidence=evidence, remedy=remedy)
