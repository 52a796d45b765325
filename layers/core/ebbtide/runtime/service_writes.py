"""Moving one service towards its target, forwards or back. Each function may run twice."""

from contextlib import suppress

from ebbtide.aws import ecs
from ebbtide.decisions import live, ownership
from ebbtide.decisions.comparison import covers, digest
from ebbtide.decisions.service_changes import create_arguments, plan_update, replacement
from ebbtide.decisions.verdict import overtaken
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Failed, Gone, NameTaken, NotYetVisible, Superseded
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline, Write
from ebbtide.runtime.rollouts import deleted_meanwhile, set_status
from ebbtide.runtime.run import Run

_ECS_ROLLBACK_SECONDS = 120
_LOOK_BACK_SECONDS = 300


def prepare(run: Run, rollout: Rollout, service: Json | None) -> bool:
    """Record what a write is about to change. False if the service must be looked at again first."""
    owned, forward = run.state.services[rollout.name], _forward_of(run, rollout)
    write = owned.write
    if forward and forward.write is None and forward.begun_at and not forward.deleted_at and not rollout.begun_at:
        write = Write(at=forward.begun_at, activity=forward.begun_at)  # Its reply was lost.
    if not live.reflects(service, write, run.now):
        return False
    if service is None or not live.is_active(service):
        if rollout.kind == "update":
            raise deleted_meanwhile(rollout, service)
        if not live.is_gone(service):
            rollout.phase, rollout.deleted_at = "draining", rollout.deleted_at or run.now
            set_status(run, rollout, "DRAINING")
            return False
        owned.created_at = None
    elif not _is_ours(run, rollout, service):
        raise Failed(ownership.not_owned(rollout.resource, was_owned=rollout.kind != "create"))
    elif rollout.begun_at is None:
        _record_found(run, rollout, service, forward)
    rollout.begun_at = rollout.begun_at or run.now
    reference = rollout.desired.get("taskDefinition", "")
    if revision := run.journal.revisions.get(reference):
        rollout.desired = rollout.desired | {"taskDefinition": revision.arn}
    return True


def write(run: Run, rollout: Rollout, service: Json | None) -> None:
    if service is None or live.is_gone(service):
        if rollout.kind == "delete":
            rollout.phase = "done"
            run.note(rollout.resource, "removed, as it did not exist before")
        else:
            _create(run, rollout)
    elif rollout.kind in ("delete", "replace") and _is_found(rollout, service):
        with suppress(Gone):
            ecs.call("DeleteService", cluster=run.cluster, service=rollout.name, force=True)
        rollout.phase, rollout.deleted_at = "draining", run.now
        run.state.services[rollout.name].write = Write(at=run.now, deleted=True)
        set_status(run, rollout, "DRAINING")
    elif not _is_ecs_rolling_back(run, rollout, service):
        _update(run, rollout, service)


def _forward_of(run: Run, rollout: Rollout) -> Rollout | None:
    if run.journal.undo is None:
        return None
    return next(each for each in run.journal.rollouts if each.name == rollout.name)


def _is_found(rollout: Rollout, service: Json) -> bool:
    return rollout.found_created_at is not None and ownership.is_same_service(service, rollout.found_created_at)


def _is_ours(run: Run, rollout: Rollout, service: Json) -> bool:
    owned, forward = run.state.services[rollout.name], _forward_of(run, rollout)
    if (forward or rollout).adopt and owned.created_at is not None:  # Its tags may not be written, or visible, yet.
        return ownership.is_same_service(service, owned.created_at)
    return ownership.is_own_service(service, owned, run.owner)


def _record_found(run: Run, rollout: Rollout, service: Json, forward: Rollout | None) -> None:
    owned, deployment = run.state.services[rollout.name], live.primary(service) or {}
    settings, newest = live.settings_of(service), deployment.get("id")
    if forward is None:
        is_planned_for = newest in rollout.found_deployments or rollout.kind == "create"
        if not is_planned_for and deployment.get("createdAt", 0) > (run.journal.locked_at or 0):
            raise Superseded(overtaken(rollout.resource, service))
        rollout.kind = "update" if rollout.kind == "create" else rollout.kind  # The plan's read was stale.
    elif forward.kind == "replace" and _is_found(forward, service):
        rollout.kind, rollout.desired = "update", {}  # It was never deleted.
    owned.created_at = rollout.found_created_at = service["createdAt"]
    rollout.found = Baseline(settings=settings, applied=owned.applied, echo=owned.echo)
    rollout.found_deployments = live.deployment_ids(service)
    rollout.found_healthy = live.is_settled(service) and newest != (owned.failed_deployment or "")
    if forward and rollout.kind != "update":
        _check_not_overtaken(rollout, forward, service)


def _check_not_overtaken(rollout: Rollout, forward: Rollout, service: Json) -> None:
    """Never roll back over what another tool deployed."""
    newest = live.deployment_ids(service)[:1]
    is_known = not newest or forward.write is None or newest[0] in (forward.deployment_id, *forward.found_deployments)
    target = rollout.restores.settings.get("taskDefinition") if rollout.restores else None
    is_the_way_back = rollout.kind == "update" and target != forward.desired.get("taskDefinition")
    if not is_known and not (is_the_way_back and service.get("taskDefinition") == target):
        raise Superseded(overtaken(rollout.resource, service))


def _is_ecs_rolling_back(run: Run, rollout: Rollout, service: Json) -> bool:
    """ECS's own rollback keeps the old tasks and their image digests, so it gets the first try."""
    forward, deployment = _forward_of(run, rollout), live.primary(service) or {}
    if forward is None or rollout.kind != "update":
        return False
    _check_not_overtaken(rollout, forward, service)
    if not forward.is_new_deployment or deployment.get("id") != forward.deployment_id:
        return False
    if rollout.stopped_at is not None:
        return run.now - rollout.stopped_at < _ECS_ROLLBACK_SECONDS
    revision = rollout.desired.get("taskDefinition")
    was_copied = (
        revision is not None and forward.found is not None and revision != forward.found.settings.get("taskDefinition")
    )
    if was_copied or not forward.found_healthy or not {*forward.found_deployments} & {*live.deployment_ids(service)}:
        return False
    if deployment.get("rolloutState") == "FAILED":
        configuration = service.get("deploymentConfiguration", {})
        monitors = (configuration.get(name, {}) for name in ("deploymentCircuitBreaker", "alarms"))
        if not any(monitor.get("enable") and monitor.get("rollback") for monitor in monitors):
            return False
    elif not _stop_deployment(run, forward, deployment):
        return False
    rollout.phase, rollout.stopped_at = "stopping", run.now
    set_status(run, rollout, "ECS is returning to the earlier deployment")
    return True


def _stop_deployment(run: Run, forward: Rollout, deployment: Json) -> bool:
    if deployment.get("rolloutState") != "IN_PROGRESS":
        return False
    with suppress(AwsError):  # It has finished meanwhile, or ECS keeps no record of it. An update goes back instead.
        arn = forward.record_arn or ecs.find_deployment_record(run.cluster, forward.name, deployment["id"])
        return bool(arn and ecs.call("StopServiceDeployment", serviceDeploymentArn=arn, stopType="ROLLBACK"))
    return False


def _create(run: Run, rollout: Rollout) -> None:
    settings = rollout.desired
    if rollout.found and rollout.restores is None:
        settings = replacement(settings, rollout.found, preserve=run.options.preserve)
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
        _follow(run, rollout, service, list(rollout.desired))


def _update(run: Run, rollout: Rollout, service: Json) -> None:
    forward, settings = _forward_of(run, rollout), live.settings_of(service)
    is_own_creation = not _is_found(rollout, service)
    baseline = Baseline(settings=settings, applied=rollout.applied, echo=rollout.echo)
    preserve = run.options.preserve if forward is None else []
    update = plan_update(rollout.desired, baseline, preserve=preserve, autoscaled=rollout.autoscaled)
    deployment = live.primary(service) or {}
    if forward is None:
        must_restart = rollout.force and deployment.get("id") in rollout.found_deployments
    else:
        is_still_ours = forward.is_new_deployment and deployment.get("id") == forward.deployment_id
        must_restart = is_still_ours or deployment.get("rolloutState") == "FAILED"
    arguments = {} if is_own_creation else dict(update.arguments)
    if (must_restart and not is_own_creation) or "capacityProviderStrategy" in arguments:
        arguments["forceNewDeployment"] = True
    if rollout.found and forward is None:
        planned = plan_update(rollout.desired, rollout.found, preserve=preserve, autoscaled=rollout.autoscaled)
        rollout.fields = sorted({*rollout.fields, *planned.fields, *update.fields})

    if rollout.adopt and ownership.tagged_owner(service) != run.owner:
        ecs.retag(service["serviceArn"], run.owner.tags, [])
    if arguments:
        service = ecs.call("UpdateService", cluster=run.cluster, service=rollout.name, **arguments)["service"]
    if update.put_tags or update.remove_tags:
        _remember_write(run, rollout, service, list(arguments))
        ecs.retag(service["serviceArn"], update.put_tags, update.remove_tags)
    _follow(run, rollout, service, list(rollout.desired) if is_own_creation else list({*rollout.fields, *arguments}))


def _remember_write(run: Run, rollout: Rollout, service: Json, fields: list[str]) -> Json:
    owned, settings = run.state.services[rollout.name], live.settings_of(service)
    echo = {name: settings.get(name) for name in fields if name not in ("tags", "forceNewDeployment")}
    rollout.deployment_id = (live.primary(service) or {}).get("id") if live.controller(service) == "ECS" else None
    # Only plain values tell a stale read: ECS may answer a read with a list in another order.
    plain = {
        name: value for name, value in echo.items() if isinstance(value, int | str) or name == "deploymentConfiguration"
    }
    rollout.write = owned.write = Write(at=run.now, activity=live.last_activity(service), echo=plain)
    owned.created_at, owned.verified = service["createdAt"], False
    owned.deployments = list(dict.fromkeys(live.deployment_ids(service) + owned.deployments))[:10]
    return echo


def _follow(run: Run, rollout: Rollout, service: Json, written: list[str]) -> None:
    owned = run.state.services[rollout.name]
    was_sound = rollout.found_healthy and (owned.verified or rollout.adopt)
    echo = _remember_write(run, rollout, service, written)
    if rollout.restores is None:
        # An echo stands in for a value only if it is a respelling, and not a field that ECS ignored or left out.
        respelled = {
            name: value for name, value in echo.items() if value and not covers(value, rollout.desired.get(name), name)
        }
        earlier = {name: value for name, value in owned.echo.items() if name not in echo}
        owned.echo = {name: value for name, value in (earlier | respelled).items() if name in rollout.desired}
        owned.applied, owned.depends_on = rollout.desired, rollout.depends_on
    else:
        owned.applied, owned.echo = dict(rollout.restores.applied), rollout.restores.echo
        if "taskDefinition" in owned.applied and (copy := run.journal.revisions.get(owned.applied["taskDefinition"])):
            owned.applied["taskDefinition"] = copy.arn
    is_fresh = rollout.is_new_deployment or was_sound or rollout.restores is not None
    rollout.watched_from = (rollout.begun_at or run.now) if is_fresh else run.now - _LOOK_BACK_SECONDS
    rollout.phase = "rolling"
    verb = "started" if rollout.is_new_deployment else "following"
    revision = live.short_name(service.get("taskDefinition", ""))
    set_status(run, rollout, f"{verb} {rollout.deployment_id} of {revision}" if rollout.deployment_id else "applied")
