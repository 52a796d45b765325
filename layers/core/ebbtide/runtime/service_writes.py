"""Moving one service towards its target, forwards or back. Each function may run twice."""

from contextlib import suppress

from ebbtide.aws import ecs
from ebbtide.decisions import live, ownership, undo
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.service_changes import create_arguments, plan_update, replacement
from ebbtide.decisions.verdict import overtaken
from ebbtide.model.base import Json
from ebbtide.model.errors import Failed, Gone, NameTaken, NotYetVisible, Superseded
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline, Write
from ebbtide.runtime.ecs_rollback import leave_to_ecs
from ebbtide.runtime.rollouts import deleted_meanwhile, forward_of, set_status
from ebbtide.runtime.run import Run
from ebbtide.runtime.service_records import record_found, record_rolling, record_write


def prepare(run: Run, rollout: Rollout, service: Json | None) -> bool:
    """Record what a write is about to change. False if the service must be looked at again first."""
    if not live.reflects(service, _last_write(run, rollout), run.now):
        return False
    if service is not None and live.is_active(service):
        _take_up(run, rollout, service)
    elif rollout.kind == "update":
        raise deleted_meanwhile(rollout, service)
    elif live.is_gone(service):
        owned = run.state.services[rollout.name]
        owned.created_at, owned.unconfirmed_at = None, None if rollout.kind == "delete" else run.now
    else:
        rollout.phase, rollout.deleted_at = "draining", rollout.deleted_at or run.now
        set_status(run, rollout, "DRAINING")
        return False
    if rollout.begun_at is None:
        rollout.begun_at = run.state.services[rollout.name].unconfirmed_at = run.now
    if revision := run.journal.revisions.get(rollout.desired.get("taskDefinition", "")):
        rollout.desired = rollout.desired | {"taskDefinition": revision.arn}
    return True


def write(run: Run, rollout: Rollout, service: Json | None) -> None:
    forward = forward_of(run, rollout)
    if service is None or live.is_gone(service):
        if rollout.kind == "delete":
            rollout.phase = "done"
            run.note(rollout.resource, "removed, as it did not exist before")
        else:
            _create(run, rollout)
    elif not _is_found(rollout, service):
        record_rolling(run, rollout, service, list(rollout.desired))  # Created by a call whose reply was lost.
    elif rollout.kind in ("delete", "replace"):
        _delete(run, rollout)
    elif not (forward and leave_to_ecs(run, rollout, forward, service)):
        _update(run, rollout, service)


def _last_write(run: Run, rollout: Rollout) -> Write | None:
    forward = forward_of(run, rollout)
    if forward and forward.begun_at and not (forward.write or forward.deleted_at or rollout.begun_at):
        return Write(at=forward.begun_at, activity=forward.begun_at)  # It may have been made, and its reply lost.
    return run.state.services[rollout.name].write


def _take_up(run: Run, rollout: Rollout, service: Json) -> None:
    """Make sure that an ACTIVE service is the stack's, and that nothing else has deployed to it meanwhile."""
    forward, is_first_look = forward_of(run, rollout), rollout.begun_at is None
    if not _is_ours(run, forward or rollout, service):
        raise Failed(ownership.not_owned(rollout.resource, was_owned=rollout.kind != "create"))
    if forward is None:
        if is_first_look and rollout.kind == "create":
            rollout.kind = "update"  # The plan's read was stale.
        elif _is_newer_than_the_plan(run, rollout, service) and (is_first_look or _is_anothers(rollout, service)):
            raise Superseded(overtaken(rollout.resource, service))
    else:
        if is_first_look and forward.kind == "replace" and _is_found(forward, service):
            rollout.kind, rollout.desired = "update", {}  # It was never deleted.
        if (is_first_look or rollout.kind == "update") and undo.is_overtaken(rollout, forward, service):
            raise Superseded(overtaken(rollout.resource, service))
    if is_first_look:
        record_found(run, rollout, service)


def _is_ours(run: Run, forward: Rollout, service: Json) -> bool:
    owned = run.state.services[forward.name]
    if forward.adopt and owned.created_at is not None:  # Its tags may not be written, or visible, yet.
        return ownership.is_same_service(service, owned.created_at)
    return ownership.is_own_service(service, owned, run.owner)


def _is_newer_than_the_plan(run: Run, rollout: Rollout, service: Json) -> bool:
    deployment = live.primary(service) or {}
    is_planned_for = deployment.get("id") in rollout.found_deployments
    return not is_planned_for and deployment.get("createdAt", 0) > (run.journal.locked_at or 0)


def _is_anothers(rollout: Rollout, service: Json) -> bool:
    """After a write whose reply was lost, a new deployment is this run's unless its revision says otherwise."""
    found = rollout.found.settings if rollout.found else {}
    return service.get("taskDefinition") not in (rollout.desired.get("taskDefinition"), found.get("taskDefinition"))


def _is_found(rollout: Rollout, service: Json) -> bool:
    """Whether this is the service that was there before the rollout, and not one that it created."""
    return rollout.found_created_at is not None and ownership.is_same_service(service, rollout.found_created_at)


def _create(run: Run, rollout: Rollout) -> None:
    settings = rollout.desired
    if rollout.found and rollout.restores is None:
        settings = replacement(settings, rollout.found, preserve=rollout.preserve)
    arguments = create_arguments(settings)
    arguments["tags"] = arguments.get("tags", []) + run.owner.tags
    token = digest([run.id, rollout.name, rollout.restores is None])
    try:
        reply = ecs.call("CreateService", cluster=run.cluster, serviceName=rollout.name, clientToken=token, **arguments)
    except NameTaken:
        return  # Ours from a lost reply, or someone else's: the next look tells.
    except Gone as error:
        raise NotYetVisible(error.operation, error.code, error.message) from None
    service = reply["service"]
    if live.is_active(service) and ("tags" not in service or ownership.tagged_owner(service) == run.owner):
        record_rolling(run, rollout, service, list(rollout.desired))


def _delete(run: Run, rollout: Rollout) -> None:
    with suppress(Gone):
        ecs.call("DeleteService", cluster=run.cluster, service=rollout.name, force=True)
    rollout.phase, rollout.deleted_at = "draining", run.now
    owned = run.state.services[rollout.name]
    owned.write, owned.unconfirmed_at = Write(at=run.now, deleted=True), None
    set_status(run, rollout, "DRAINING")


def _update(run: Run, rollout: Rollout, service: Json) -> None:
    forward, preserve = forward_of(run, rollout), rollout.preserve
    baseline = Baseline(settings=live.settings_of(service), applied=rollout.applied, echo=rollout.echo)
    update = plan_update(rollout.desired, baseline, preserve=preserve, autoscaled=rollout.autoscaled)
    arguments = dict(update.arguments)
    if _must_restart(rollout, forward, service) or "capacityProviderStrategy" in arguments:
        arguments["forceNewDeployment"] = True
    if rollout.found and not forward:
        # An earlier try may have changed some already, and a rollback must know of them all.
        planned = plan_update(rollout.desired, rollout.found, preserve=preserve, autoscaled=rollout.autoscaled)
        rollout.fields = sorted({*rollout.fields, *planned.fields, *update.fields})

    if rollout.adopt and ownership.tagged_owner(service) != run.owner:
        ecs.retag(service["serviceArn"], run.owner.tags, [])
    if arguments:
        service = ecs.call("UpdateService", cluster=run.cluster, service=rollout.name, **arguments)["service"]
    if update.put_tags or update.remove_tags:
        record_write(run, rollout, service, list(arguments))
        ecs.retag(service["serviceArn"], update.put_tags, update.remove_tags)
    record_rolling(run, rollout, service, sorted({*rollout.fields, *arguments}))


def _must_restart(rollout: Rollout, forward: Rollout | None, service: Json) -> bool:
    deployment = live.primary(service) or {}
    if forward is None:
        return rollout.force and deployment.get("id") in rollout.found_deployments
    is_the_failed_one = forward.is_new_deployment and deployment.get("id") == forward.deployment_id
    return is_the_failed_one or deployment.get("rolloutState") == "FAILED"
