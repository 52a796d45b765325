"""What rolling back means for each service that a run changed."""

from ebbtide.decisions import live
from ebbtide.decisions.service_changes import CAPACITY, plan_update
from ebbtide.decisions.shapes import revision_only_fields
from ebbtide.model._ecs import Service
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline, OwnedService


def plan_undo(rollouts: list[Rollout], services: dict[str, OwnedService]) -> list[Rollout]:
    undo = [back for each in rollouts if each.begun_at is not None and (back := _undo(each, services[each.name]))]
    dependants: dict[str, list[str]] = {back.name: [] for back in undo}
    for rollout in rollouts:
        for needed in rollout.depends_on:
            if needed in dependants and rollout.name in dependants:
                dependants[needed].append(rollout.name)
    for back in undo:
        back.depends_on = dependants[back.name]  # A dependant returns before what it depends on.
    return undo


def is_overtaken(back: Rollout, forward: Rollout, service: Service) -> bool:
    """Return whether something else has deployed since the failure. That is never rolled back over."""
    newest = next(iter(live.deployment_ids(service)), None)
    known = (None, forward.deployment_id, back.deployment_id, *forward.found_deployments)
    if forward.write is None or newest in known:
        return False
    if forward.deployment_id is None:  # Another controller deploys it, so only its revision can tell.
        revisions = (forward.desired, forward.found.settings if forward.found else {})
        return service.get("taskDefinition") not in [each.get("taskDefinition") for each in revisions]
    # A deployment of the very revision to return to is this rollback's own, from a call whose reply was lost.
    target = back.restores.settings.get("taskDefinition") if back.restores and back.kind == "update" else None
    return not (target == service.get("taskDefinition") != forward.desired.get("taskDefinition"))


def can_ecs_return(back: Rollout, forward: Rollout, service: Service) -> bool:
    """Return whether ECS's own rollback would lead where this one must: to a healthy deployment that is still there."""
    found = forward.found.settings.get("taskDefinition") if forward.found else None
    is_same_revision = back.desired.get("taskDefinition", found) == found
    is_still_there = not {*forward.found_deployments}.isdisjoint(live.deployment_ids(service))
    return forward.found_healthy and is_same_revision and is_still_there


def rolls_back_unasked(service: Service) -> bool:
    """Return whether ECS may be about to roll a FAILED deployment back. After a failed hook it always does."""
    configuration = service.get("deploymentConfiguration", {})
    monitors = (configuration.get(name, {}) for name in ("deploymentCircuitBreaker", "alarms"))
    return bool(configuration.get("lifecycleHooks")) or any(
        monitor.get("enable") and monitor.get("rollback") for monitor in monitors
    )


def _undo(rollout: Rollout, owned: OwnedService) -> Rollout | None:
    target = rollout.found if rollout.found and rollout.found_healthy else owned.last_success or rollout.found
    if rollout.found is None or target is None:
        return Rollout(name=rollout.name, kind="delete")
    settings = target.settings
    if target is not rollout.found:  # A success may be on record without what only the service's revision reports.
        settings = {name: value for name, value in target.applied.items() if name in revision_only_fields()} | settings
    if rollout.kind == "replace":
        return Rollout(name=rollout.name, kind="replace", desired=settings, restores=target)
    fields = set(rollout.fields)
    if target is not rollout.found:
        # Back to the last success, with what was applied since. The count that was found stays.
        found = Baseline(settings=rollout.found.settings, applied=rollout.found.applied | rollout.desired)
        wanted = {name: value for name, value in settings.items() if name in found.applied | target.applied}
        fields |= set(plan_update(wanted, found).fields) - {"desiredCount"}
    elif not fields and not rollout.found_healthy:
        return None
    if fields & set(CAPACITY):
        fields |= set(CAPACITY)
    if fields & {"deploymentConfiguration", "loadBalancers", "placementConstraints", "placementStrategy"}:
        fields.add("availabilityZoneRebalancing")  # Unless it is named, it would follow those.
    settings = settings | {key: value for key, value in rollout.found.settings.items() if key == "desiredCount"}
    return Rollout(
        name=rollout.name,
        kind="update",
        desired={name: settings[name] for name in fields if name in settings},
        applied={name: value for name, value in (rollout.found.applied | rollout.desired).items() if name in fields},
        autoscaled=rollout.autoscaled,
        restores=target,
    )
