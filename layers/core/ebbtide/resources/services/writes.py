"""Moving one service towards its target, forwards or back. Each function may run twice."""

from contextlib import suppress

from ebbtide.aws import ecs
from ebbtide.decisions import _plan_notices as notices
from ebbtide.decisions import live, ownership, undo
from ebbtide.decisions._others_changes import dropped_changes, keep_others_count
from ebbtide.decisions._resets import with_resets
from ebbtide.decisions._routes import still_swapping
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.service_changes import (
    ServiceUpdate,
    create_arguments,
    forbidden_by_controller,
    plan_update,
    replacement,
)
from ebbtide.decisions.verdict import overtaken
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Failed, Gone, NameTaken, NotYetVisible, Superseded
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline, Write
from ebbtide.resources.services.ecs_rollback import leave_to_ecs
from ebbtide.resources.services.records import record_found, record_rolling, record_write
from ebbtide.resources.services.rollouts import deleted_meanwhile, forward_of, set_status
from ebbtide.runtime.run import Run

_TASK_SWITCHES = ("enableExecuteCommand", "enableECSManagedTags", "propagateTags")

_CLOCK_SKEW_SECONDS = 2


def prepare(run: Run, rollout: Rollout, service: Service | None) -> bool:
    """Record what a write is about to change. Return False if the service must be looked at again first."""
    if not live.reflects(service, _last_write(run, rollout), run.now) or _is_predecessor(run, rollout, service):
        return False
    if service is not None and live.is_active(service):
        if rollout.adopt or rollout.kind == "replace" or live.needs_revision(rollout.desired, rollout.applied):
            ecs.add_service_revisions([service])
        _check_before_write(run, rollout, service)
    elif rollout.kind == "update":
        raise deleted_meanwhile(rollout, service)
    elif live.is_gone(service):
        owned = run.state.services[rollout.name]
        owned.created_at = None
        owned.unconfirmed_at = None if rollout.kind == "delete" else run.now
    else:
        rollout.wait_for_drain(rollout.deleted_at or run.now)
        set_status(run, rollout, "DRAINING")
        return False
    if rollout.begun_at is None:
        rollout.begun_at = run.state.services[rollout.name].unconfirmed_at = run.now
    if revision := run.journal.revisions.get(rollout.desired.get("taskDefinition", "")):
        rollout.desired = rollout.desired | {"taskDefinition": revision.arn}
    return True


def write(run: Run, rollout: Rollout, service: Service | None) -> None:
    forward = forward_of(run, rollout)
    was_left_to_ecs = rollout.stopped_at is not None
    if service is None or live.is_gone(service):
        if rollout.kind == "delete":
            rollout.mark_removed()
            run.note(rollout.resource, "removed, as it did not exist before")
        else:
            _create(run, rollout)
    elif not _is_found(rollout, service):
        record_rolling(run, rollout, service, list(rollout.desired))  # Created by a call whose reply was lost.
    elif rollout.kind in ("delete", "replace"):
        _delete(run, rollout)
    elif not (forward and leave_to_ecs(run, rollout, forward, service)):
        _update(run, rollout, service)
    elif not was_left_to_ecs:
        _restore_task_settings(run, rollout, service)


def _is_predecessor(run: Run, rollout: Rollout, service: Service | None) -> bool:
    """Return whether this is the stack's earlier service of the same name.

    A stale read may show it after a create whose reply was lost.
    """
    if service is None or rollout.kind != "create" or rollout.begun_at is None or not live.is_active(service):
        return False
    is_older = service["createdAt"] < rollout.begun_at - _CLOCK_SKEW_SECONDS
    return is_older and ownership.tagged_owner(service) == run.owner and run.now - rollout.begun_at < live.STALE_SECONDS


def _last_write(run: Run, rollout: Rollout) -> Write | None:
    forward = forward_of(run, rollout)
    if forward and forward.begun_at and not (forward.write or forward.deleted_at or rollout.begun_at):
        return Write(at=forward.begun_at, activity=forward.begun_at)  # It may have been made, and its reply lost.
    return run.state.services[rollout.name].write


def _check_before_write(run: Run, rollout: Rollout, service: Service) -> None:
    """Make sure that an ACTIVE service is the stack's, and that nothing else has deployed to it meanwhile."""
    forward = forward_of(run, rollout)
    is_first_look = rollout.begun_at is None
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
        keep_others_count(rollout, forward, service)
        if is_first_look and (dropped := dropped_changes(rollout, forward)):
            run.warn(notices.changes_dropped(rollout.resource, dropped))
    if is_first_look:
        record_found(run, rollout, service)


def _is_ours(run: Run, forward: Rollout, service: Service) -> bool:
    owned = run.state.services[forward.name]
    if forward.adopt and owned.created_at is not None:  # Its tags may not be written, or visible, yet.
        return ownership.is_same_service(service, owned.created_at)
    return ownership.is_own_service(service, owned, run.owner)


def _is_newer_than_the_plan(run: Run, rollout: Rollout, service: Service) -> bool:
    deployment = live.primary(service) or {}
    is_planned_for = deployment.get("id") in rollout.found_deployments
    return not is_planned_for and deployment.get("createdAt", 0) > (run.journal.locked_at or 0)


def _is_anothers(rollout: Rollout, service: Service) -> bool:
    """Return whether someone else made the service's new deployment.

    After a write whose reply was lost, a new deployment is this run's unless its revision says otherwise.
    """
    found = rollout.found.settings if rollout.found else {}
    return service.get("taskDefinition") not in (rollout.desired.get("taskDefinition"), found.get("taskDefinition"))


def _is_found(rollout: Rollout, service: Service) -> bool:
    """Return whether this is the service that was there before the rollout, and not one that it created."""
    return rollout.found_created_at is not None and ownership.is_same_service(service, rollout.found_created_at)


def _create(run: Run, rollout: Rollout) -> None:
    settings = rollout.desired
    if rollout.found and rollout.restores is None:
        scheduling = {name: value for name, value in rollout.resets.items() if name == "schedulingStrategy"}
        settings = replacement(scheduling | settings, rollout.found, preserve=rollout.preserve)
    arguments = create_arguments(settings)
    if rollout.first_count is not None:
        arguments["desiredCount"] = rollout.first_count
    elif rollout.autoscaled and rollout.found and "desiredCount" in arguments:  # The count is the scaler's.
        arguments["desiredCount"] = rollout.found.settings.get("desiredCount", arguments["desiredCount"])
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
    rollout.wait_for_drain(run.now)
    owned = run.state.services[rollout.name]
    owned.write = Write(at=run.now, deleted=True)
    owned.unconfirmed_at = None
    set_status(run, rollout, "DRAINING")


def _plan(run: Run, rollout: Rollout, baseline: Baseline) -> ServiceUpdate:
    wanted = with_resets(rollout.desired, rollout.resets)
    is_paused = run.state.services[rollout.name].paused_rebalancing
    return plan_update(
        wanted, baseline, preserve=rollout.preserve, autoscaled=rollout.autoscaled, paused_rebalancing=is_paused
    )


def _baseline(rollout: Rollout, service: Service) -> Baseline:
    return Baseline(settings=live.known_settings(service, rollout.applied), applied=rollout.applied, echo=rollout.echo)


def _restore_task_settings(run: Run, back: Rollout, service: Service) -> None:
    """Restore the service's switches and tags at once, since ECS's own rollback starts tasks with the present ones."""
    update = _plan(run, back, _baseline(back, service))
    switches = {name: update.arguments[name] for name in update.at_launch if name in _TASK_SWITCHES}
    with suppress(AwsError):  # The update that follows ECS's rollback sends them again.
        if switches:
            ecs.call("UpdateService", cluster=run.cluster, service=back.name, **switches)
        ecs.retag(service["serviceArn"], update.put_tags, update.remove_tags)


def _arguments_to_return(run: Run, back: Rollout, update: ServiceUpdate, service: Service) -> Json:
    """Return the UpdateService arguments for a rollback, and warn of what cannot be restored.

    No plan can refuse a rollback, so it sends as much as ECS may take.
    """
    if "deploymentController" in update.arguments and forbidden_by_controller(update, service):
        del update.arguments["deploymentController"]
        run.warn(notices.controller_not_returned(back.resource))
    for setting in update.not_reset:
        run.warn(notices.not_reset(back.resource, setting))
    if "loadBalancers" in update.arguments and f"route/{back.name}" in run.state.resources:
        update.arguments["loadBalancers"] = still_swapping(update.arguments["loadBalancers"], service)
    # An empty network configuration is not documented, but without it ECS is sure to refuse the earlier revision.
    leaves_awsvpc = "networkConfiguration" in update.immutable and "networkConfiguration" in back.applied
    return update.arguments | ({"networkConfiguration": {}} if leaves_awsvpc else {})


def _update(run: Run, rollout: Rollout, service: Service) -> None:
    forward = forward_of(run, rollout)
    update = _plan(run, rollout, _baseline(rollout, service))
    arguments = _arguments_to_return(run, rollout, update, service) if forward else dict(update.arguments)
    is_forced = _must_restart(rollout, forward, service) and live.controller(service | arguments) == "ECS"
    if is_forced or update.needs_force or "capacityProviderStrategy" in arguments:
        arguments["forceNewDeployment"] = True
    elif forward and update.at_launch and not update.restarts_tasks:
        run.warn(notices.new_tasks_only(rollout.resource, update.at_launch))
    if rollout.found and not forward:
        # An earlier try may have changed some already, and a rollback must know of them all.
        rollout.fields = sorted({*rollout.fields, *_plan(run, rollout, rollout.found).fields, *update.fields})

    if rollout.adopt and ownership.tagged_owner(service) != run.owner:
        ecs.retag(service["serviceArn"], run.owner.tags, [])
    if arguments:
        service = ecs.call("UpdateService", cluster=run.cluster, service=rollout.name, **arguments)["service"]
    if update.put_tags or update.remove_tags:
        record_write(run, rollout, service, list(arguments))
        ecs.retag(service["serviceArn"], update.put_tags, update.remove_tags)
    record_rolling(run, rollout, service, sorted({*rollout.fields, *arguments}))


def _must_restart(rollout: Rollout, forward: Rollout | None, service: Service) -> bool:
    deployment = live.primary(service) or {}
    if forward is None:
        return rollout.force and deployment.get("id") in rollout.found_deployments
    is_the_failed_one = forward.is_new_deployment and deployment.get("id") == forward.deployment_id
    return is_the_failed_one or deployment.get("rolloutState") == "FAILED"
