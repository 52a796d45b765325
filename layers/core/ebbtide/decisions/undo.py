"""What rolling back means for each service that a run changed."""

from ebbtide.decisions.service_changes import CAPACITY, plan_update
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


def _undo(rollout: Rollout, owned: OwnedService) -> Rollout | None:
    target = rollout.found if rollout.found and rollout.found_healthy else owned.last_success or rollout.found
    if rollout.found is None or target is None:
        return Rollout(name=rollout.name, kind="delete")
    if rollout.kind == "replace":
        return Rollout(name=rollout.name, kind="replace", desired=target.settings, restores=target)
    fields = set(rollout.fields)
    if target is not rollout.found:
        # Back to the last success, with what was applied since. The count that was found stays.
        found = Baseline(settings=rollout.found.settings, applied=rollout.found.applied | rollout.desired)
        wanted = {name: value for name, value in target.settings.items() if name in found.applied | target.applied}
        fields |= set(plan_update(wanted, found).fields) - {"desiredCount"}
    elif not fields and not rollout.found_healthy:
        return None
    if fields & set(CAPACITY):
        fields |= set(CAPACITY)
    settings = target.settings | {key: value for key, value in rollout.found.settings.items() if key == "desiredCount"}
    return Rollout(
        name=rollout.name,
        kind="update",
        desired={name: settings[name] for name in fields if name in settings},
        applied={name: value for name, value in (rollout.found.applied | rollout.desired).items() if name in fields},
        autoscaled=rollout.autoscaled,
        restores=target,
    )
