"""What the journal and the stack's record keep of a service, before a write to it and after."""

from ebbtide.decisions import live
from ebbtide.decisions._resets import displaced_by
from ebbtide.decisions.comparison import covers
from ebbtide.decisions.service_changes import _REBALANCING, _may_rebalance
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline, Write
from ebbtide.resources.services.rollouts import set_status
from ebbtide.runtime.run import Run

_LOOK_BACK_SECONDS = 300
_KEPT_DEPLOYMENTS = 10


def record_found(run: Run, rollout: Rollout, service: Service) -> None:
    """Record the service as it was before the run's write, which is what a rollback would return to."""
    owned = run.state.services[rollout.name]
    owned.launch_type = service.get("launchType", owned.launch_type)
    owned.created_at = rollout.found_created_at = service["createdAt"]
    rollout.found = Baseline(
        settings=live.known_settings(service, owned.applied), applied=owned.applied, echo=owned.echo
    )
    rollout.found_deployments = live.deployment_ids(service)
    is_known_bad = rollout.found_deployments[:1] == [owned.failed_deployment]
    proven = owned.last_success.settings.get("taskDefinition") if owned.last_success else None
    is_known_bad |= proven != owned.unproven_revision == service.get("taskDefinition", "")
    # A service that scales out, or has lost a task to Spot, is still what to return to.
    is_serving = live.is_settled(service | {"desiredCount": min(service["desiredCount"], 1)})
    rollout.found_healthy = is_serving and not is_known_bad
    rollout.found_short = is_serving and not live.is_settled(service)


def record_write(run: Run, rollout: Rollout, service: Service, written: list[str]) -> None:
    """Record ECS's reply to a write, which is `service`. Later reads are compared with it to tell the stale ones."""
    owned = run.state.services[rollout.name]
    rollout.deployment_id = (live.primary(service) or {}).get("id") if live.controller(service) == "ECS" else None
    if "bake" in run.journal.pending and "taskDefinition" in written:
        owned.unproven_revision = service.get("taskDefinition")
    # Only plain values tell a stale read: ECS may answer a read with a list in another order.
    plain = {
        name: value
        for name, value in _echo(service, written).items()
        if isinstance(value, int | str) or name == "deploymentConfiguration"
    }
    rollout.write = owned.write = Write(at=run.now, activity=live.last_activity(service), echo=plain)
    if owned.created_at is None:
        owned.launch_type = service.get("launchType")
    owned.created_at = service["createdAt"]
    owned.verified &= run.record.action == "restart"
    owned.unconfirmed_at = None
    owned.deployments = list(dict.fromkeys(live.deployment_ids(service) + owned.deployments))[:_KEPT_DEPLOYMENTS]


def record_rolling(run: Run, rollout: Rollout, service: Service, written: list[str]) -> None:
    """Record that every write to the service is made. From here on the rollout is only watched."""
    was_settled = rollout.found_healthy and not rollout.found_short
    was_sound = was_settled and (run.state.services[rollout.name].verified or rollout.adopt)
    record_write(run, rollout, service, written)
    if rollout.restores is not None:
        _record_restored(run, rollout.name, rollout.restores)
    elif run.record.action != "restart":
        _record_applied(run, rollout, _echo(service, written))
    if rollout.is_new_deployment and rollout.deployment_id:
        run.note_deployment(rollout.name, rollout.deployment_id)
    _record_rebalancing(run, rollout, service)
    # A deployment that an earlier run left unverified also answers for its recent failures.
    is_inherited = rollout.restores is None and not rollout.is_new_deployment and not was_sound
    rollout.start_watching(since=run.now - _LOOK_BACK_SECONDS if is_inherited else rollout.begun_at or run.now)
    verb = "started" if rollout.is_new_deployment else "following"
    revision = live.short_name(service.get("taskDefinition", ""))
    set_status(run, rollout, f"{verb} {rollout.deployment_id} of {revision}" if rollout.deployment_id else "applied")


def _echo(service: Service, written: list[str]) -> Json:
    settings = live.settings_of(service)
    return {name: settings.get(name) for name in written if name not in ("tags", "forceNewDeployment")}


def _record_applied(run: Run, rollout: Rollout, echo: Json) -> None:
    owned = run.state.services[rollout.name]
    desired = rollout.desired
    # An echo stands in for a value only if it is a respelling, and not a field that ECS ignored or left out.
    respelled = {name: value for name, value in echo.items() if value and not covers(value, desired.get(name), name)}
    earlier = {name: value for name, value in owned.echo.items() if name not in echo}
    owned.echo = {name: value for name, value in (earlier | respelled).items() if name in desired}
    if rollout.found and not rollout.adopt and run.record.action == "deploy":
        owned.displaced = displaced_by(desired, owned, rollout.found.settings)
    owned.applied = desired
    owned.depends_on = rollout.depends_on


def _record_rebalancing(run: Run, rollout: Rollout, service: Service) -> None:
    """Record whether a later run may switch rebalancing on again.

    It may only if a run switched it off, or created the service without it.
    """
    owned = run.state.services[rollout.name]
    was_on = rollout.found is not None and rollout.found.settings.get(_REBALANCING) == "ENABLED"
    is_created = rollout.restores is None and rollout.kind != "update"
    is_ruled_out = _REBALANCING not in owned.applied and not _may_rebalance(owned.applied)
    is_off = service.get(_REBALANCING) == "DISABLED"
    owned.paused_rebalancing = is_off and is_ruled_out and (owned.paused_rebalancing or was_on or is_created)


def _record_restored(run: Run, name: str, restored: Baseline) -> None:
    owned = run.state.services[name]
    owned.applied = dict(restored.applied)
    owned.echo = restored.echo
    if copy := run.journal.revisions.get(owned.applied.get("taskDefinition", "")):
        owned.applied["taskDefinition"] = copy.arn
