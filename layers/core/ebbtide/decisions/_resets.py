"""What a service's fields return to when a request no longer names them, where ECS's defaults do not say."""

from ebbtide.decisions._capacity import CAPACITY, capacity_in, default_capacity, is_same_capacity
from ebbtide.decisions.comparison import covers
from ebbtide.decisions.intake.findings import Findings
from ebbtide.decisions.intake.launches import check_lone_service
from ebbtide.model.base import Json
from ebbtide.model.records import OwnedService

_CONFIGURATION = "deploymentConfiguration"
# These follow from the task definition or have a rule of their own, so an earlier value is never put back.
_NEVER_DISPLACED = ("taskDefinition", "networkConfiguration", "desiredCount", "tags", _CONFIGURATION, *CAPACITY)


def with_resets(desired: Json, resets: Json) -> Json:
    """Return the settings to have: those that are named, over those that are returned to."""
    settings = resets | desired
    if _CONFIGURATION in resets:
        settings[_CONFIGURATION] = resets[_CONFIGURATION] | desired.get(_CONFIGURATION, {})
    return settings


def displaced_by(desired: Json, owned: OwnedService, found: Json) -> Json:
    """Return what each field held before a deploy began to name it, once `desired` is applied to `found`."""
    displaced = _newly_named(desired, owned.applied, found, owned.displaced, skip=_NEVER_DISPLACED)
    if capacity_in(desired) and not capacity_in(owned.applied):
        displaced = {name: value for name, value in displaced.items() if name not in CAPACITY} | capacity_in(found)
    configurations = (each.get(_CONFIGURATION, {}) for each in (desired, owned.applied, found, owned.displaced))
    members = _newly_named(*configurations, skip=())
    displaced.pop(_CONFIGURATION, None)
    return displaced | ({_CONFIGURATION: members} if members else {})


def resets_of_deploy(desired: Json, owned: OwnedService, cluster: Json) -> Json:
    """Return the values that a deploy gives to the fields which the request no longer names.

    A provider strategy is reset. A launch type stays, and so does DAEMON if it can.
    """
    resets: Json = {}
    if owned.applied.get("capacityProviderStrategy") and not capacity_in(desired):
        resets |= _unnamed_capacity(owned, cluster)
    is_daemon_dropped = owned.applied.get("schedulingStrategy") == "DAEMON" and "schedulingStrategy" not in desired
    if is_daemon_dropped and _count_refusals(desired | {"schedulingStrategy": "DAEMON"}) > _count_refusals(desired):
        resets["schedulingStrategy"] = "REPLICA"
    return resets


def resets_of_rollback(desired: Json, owned: OwnedService, found: Json, cluster: Json, cluster_found: Json) -> Json:
    """Return, for each field that the earlier release did not name, the value that it had at that time."""
    applied = owned.applied
    resets = _no_longer_named(desired, applied, owned.displaced, skip=_NEVER_DISPLACED)
    configurations = (each.get(_CONFIGURATION, {}) for each in (desired, applied, owned.displaced))
    if members := _no_longer_named(*configurations, skip=()):
        resets[_CONFIGURATION] = members
    for name, default in (("role", ""), ("schedulingStrategy", "REPLICA")):
        if name in applied and name not in desired:
            resets.setdefault(name, default)
    if capacity_in(desired):
        return resets
    if capacity_in(applied):
        return resets | (capacity_in(owned.displaced) or _unnamed_capacity(owned, cluster))
    is_on_the_default = is_same_capacity(capacity_in(found), default_capacity(cluster_found))
    return resets | (default_capacity(cluster) if is_on_the_default else {})


def sparing(resets: Json, tuned: list[str], desired: Json, applied: Json, found: Json) -> tuple[Json, list[str]]:
    """Return the resets that leave an operator's values of the `tuned` fields alone, and the names of those spared."""
    resets = dict(resets)
    # The count has a rule of its own, and the network goes with the task definition's mode.
    spared = sorted({*tuned} - desired.keys() - {"desiredCount", "networkConfiguration", _CONFIGURATION})
    if capacity_in(desired):
        spared = [name for name in spared if name not in CAPACITY]
    for name in spared:
        names = CAPACITY if name in CAPACITY else (name,)
        resets = {key: value for key, value in resets.items() if key not in names}
        resets |= {key: found[key] for key in names if key in found}
    if _CONFIGURATION in tuned:
        wanted, earlier, current = (each.get(_CONFIGURATION, {}) for each in (desired, applied, found))
        dropped = sorted((earlier.keys() & current.keys()) - wanted.keys())
        members = {key: current[key] for key in dropped if not covers(current[key], earlier[key], key)}
        resets[_CONFIGURATION] = resets.get(_CONFIGURATION, {}) | members
        spared += members
    return resets, spared


def _unnamed_capacity(owned: OwnedService, cluster: Json) -> Json:
    if cluster.get("defaultCapacityProviderStrategy"):
        return default_capacity(cluster)
    return {"launchType": owned.launch_type} if owned.launch_type else {}


def _count_refusals(settings: Json) -> int:
    findings = Findings()
    check_lone_service(settings, "", findings)
    return len(findings.problems)


def _newly_named(desired: Json, applied: Json, found: Json, displaced: Json, *, skip: tuple[str, ...]) -> Json:
    names = desired.keys() - applied.keys() - set(skip)
    earlier = {name: value for name, value in displaced.items() if name not in names}
    return earlier | {name: found[name] for name in sorted(names) if name in found}


def _no_longer_named(desired: Json, applied: Json, displaced: Json, *, skip: tuple[str, ...]) -> Json:
    names = applied.keys() - desired.keys() - set(skip)
    return {name: value for name, value in displaced.items() if name in names}
