"""Works out the calls that change a service from what was last applied, what is requested and what is live."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ebbtide.decisions._capacity import CAPACITY as CAPACITY
from ebbtide.decisions._capacity import capacity_in, is_fargate, providers_of
from ebbtide.decisions.comparison import DEFAULTS, covers, is_equivalent, tag_changes, three_way
from ebbtide.decisions.live import controller, known_settings
from ebbtide.decisions.shapes import input_shape, named_shape, revision_fields
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.records import Baseline, OwnedService
from ebbtide.model.result import Drift, FieldChange

_REBALANCING = "availabilityZoneRebalancing"
_ZONE = "attribute:ecs.availability-zone"
_AT_LAUNCH = (
    "enableExecuteCommand",
    "enableECSManagedTags",
    "propagateTags",
    "placementConstraints",
    "placementStrategy",
)
_EXTERNAL_ALLOWS = frozenset(
    {
        "desiredCount",
        "placementConstraints",
        "placementStrategy",
        "healthCheckGracePeriodSeconds",
        "enableECSManagedTags",
        "propagateTags",
        "deploymentController",
    }
)
# AWS's own lists for CodeDeploy leave out the last two, which other tools send. ECS decides.
_CODE_DEPLOY_ALLOWS = _EXTERNAL_ALLOWS | {"deploymentConfiguration", "enableExecuteCommand", _REBALANCING}
_CONTROLLER_ALLOWS = {"EXTERNAL": _EXTERNAL_ALLOWS, "CODE_DEPLOY": _CODE_DEPLOY_ALLOWS}
_DAEMON_PERCENTS = {"maximumPercent": 100, "minimumHealthyPercent": 0}


@dataclass
class ServiceUpdate:
    arguments: Json = field(default_factory=dict)
    """For UpdateService."""
    immutable: list[str] = field(default_factory=list)
    """Fields that differ and that only a new service can have."""
    details: list[FieldChange] = field(default_factory=list)
    put_tags: list[Json] = field(default_factory=list)
    remove_tags: list[str] = field(default_factory=list)
    not_reset: list[str] = field(default_factory=list)
    """Fields that are no longer named, and that ECS has no way to reset."""
    at_launch: list[str] = field(default_factory=list)
    """Fields that change, and that a task gets only when it starts."""
    needs_force: bool = False
    """ECS starts no deployment for the change, which is of no use without one."""

    @property
    def fields(self) -> list[str]:
        return [detail.field for detail in self.details]

    @property
    def restarts_tasks(self) -> bool:
        return bool(self.immutable or self.needs_force or revision_fields() & self.arguments.keys())

    def applied_to(self, settings: Json) -> Json:
        """Return the settings as they will be after the update."""
        name = "deploymentConfiguration"
        return settings | self.arguments | {name: settings.get(name, {}) | self.arguments.get(name, {})}


def plan_update(
    desired: Json,
    baseline: Baseline,
    *,
    preserve: Collection[str] = (),
    autoscaled: bool = False,
    paused_rebalancing: bool = False,
) -> ServiceUpdate:
    applied = baseline.applied
    update = ServiceUpdate()
    live = _with_unreported(baseline.settings, applied)
    for name in sorted((desired.keys() | applied.keys()) - {"launchType"}):
        current = live.get(name, DEFAULTS.get(("service", name)))
        is_same_request = name in desired and desired[name] == applied.get(name)
        if is_same_request and (name in preserve or _is_as_echoed(name, live, baseline.echo)):
            continue
        if name == "desiredCount" and (autoscaled or name not in desired):
            update.not_reset += [name] if not autoscaled and current not in (None, 1) else []
            continue
        if name == "tags":
            _plan_tags(update, desired.get(name, []), applied.get(name, []), current or [])
            continue
        if name == "platformVersion" and not _stays_on_fargate(desired, applied, live):
            continue  # ECS takes a platform version only for Fargate.
        if name == "schedulingStrategy" and name not in desired:
            update.not_reset += [name] if current == "DAEMON" else []
            continue
        wanted = desired[name] if name in desired else _reset_value(name)
        if wanted is None:
            update.not_reset += [name] if current and name != _REBALANCING else []
        elif name == "deploymentConfiguration":
            _plan_deployment_configuration(update, wanted, applied.get(name, {}), live)
        elif not is_equivalent(target := three_way(wanted, applied.get(name), current, name), current, name):
            _set(update, name, live.get(name), target)
    _plan_capacity(update, desired, applied, live)
    _plan_leaving_awsvpc(update, desired, live)
    if _REBALANCING not in desired:
        _plan_rebalancing(update, applied, live, paused_rebalancing)
    _note_what_needs_new_tasks(update, live)
    return update


def preservable(preserve: list[str], owned: OwnedService) -> list[str]:
    """Return the fields of `preserve` whose live value can be taken for an operator's choice.

    Where a value was applied and never seen to serve, a different live one may come from ECS's rollback.
    """
    proven = owned.last_success.applied if owned.last_success else {}
    doubtful = (
        set() if owned.verified else {name for name in revision_fields() if owned.applied.get(name) != proven.get(name)}
    )
    return [name for name in preserve if name not in doubtful]


def create_arguments(desired: Json) -> Json:
    arguments = {name: value for name, value in desired.items() if value != []}
    if arguments.get("schedulingStrategy") == "DAEMON":
        return arguments
    if controller(arguments) != "EXTERNAL":
        arguments.setdefault("desiredCount", 1)
    if arguments.get("deploymentConfiguration", {}).get("maximumPercent", 200) <= 100:
        arguments.setdefault("availabilityZoneRebalancing", "DISABLED")
    return arguments


def replacement(desired: Json, baseline: Baseline, *, preserve: Collection[str]) -> Json:
    """Return the settings of a service's replacement: the request, and those operators' changes that can carry over."""
    applied = baseline.applied
    live = baseline.settings
    tuned = ("enableExecuteCommand", "enableECSManagedTags", "propagateTags")
    settings = {name: live[name] for name in tuned if name in live and name not in applied} | desired
    named_tags = {tag["key"] for tag in applied.get("tags", []) + desired.get("tags", [])}
    settings["tags"] = desired.get("tags", []) + [tag for tag in live.get("tags", []) if tag["key"] not in named_tags]
    if desired.get("schedulingStrategy", "REPLICA") == live.get("schedulingStrategy", "REPLICA"):
        if "desiredCount" in live:
            settings.setdefault("desiredCount", live["desiredCount"])
        name = "deploymentConfiguration"
        members = {key: value for key, value in live.get(name, {}).items() if key not in applied.get(name, {})}
        members |= desired.get(name, {})
        settings[name] = {key: members[key] for key in members if _fits(key, members.get("strategy", "ROLLING"))}
    same = (name for name in preserve if name in live and name in desired and desired[name] == applied.get(name))
    return settings | {name: live[name] for name in same}


def forbidden_by_controller(update: ServiceUpdate, settings: Mapping[str, Any]) -> list[str]:
    allowed = _CONTROLLER_ALLOWS.get(controller({**settings, **update.arguments}))
    return [] if allowed is None else sorted(update.arguments.keys() - allowed)


def drift_of(name: str, owned: OwnedService, service: Service) -> list[Drift]:
    live = _with_unreported(known_settings(service, owned.applied), owned.applied)
    drift = []
    for setting, applied in owned.applied.items():
        current = live.get(setting, DEFAULTS.get(("service", setting)))
        if setting == "tags":
            differs = bool(tag_changes(applied, [], current or [])[0])
        else:
            differs = not covers(current, applied, setting) and not _is_as_echoed(setting, live, owned.echo)
        if differs:
            drift.append(Drift(resource=f"service/{name}", field=setting, applied=applied, live=current))
    return drift


def _is_as_echoed(name: str, live: Json, echo: Json) -> bool:
    """Return whether the live value is the one that ECS replied with when the field was last written.

    ECS may respell a value in ways that we do not know, as it turns a namespace's name into an ARN.
    """
    return name in echo and is_equivalent(live.get(name), echo[name], name)


def _with_unreported(settings: Json, applied: Json) -> Json:
    """Return the settings with the fields that ECS takes and never shows, assumed to be as they were applied."""
    unreported = {name for name in applied if not _is_reported(name)}
    if controller(settings) == "EXTERNAL":  # There only task sets say how tasks are launched.
        unreported |= applied.keys() & {*revision_fields(), "launchType"}
    return {name: applied[name] for name in unreported} | settings


def _is_reported(name: str) -> bool:
    return name == "role" or any(
        name in named_shape(shape).members for shape in ("Service", "Deployment", "ServiceRevision")
    )


def _stays_on_fargate(desired: Json, applied: Json, live: Json) -> bool:
    is_cleared = bool(applied.get("capacityProviderStrategy"))
    return is_fargate(capacity_in(desired) or ({} if is_cleared else live))


def _fits(member: str, strategy: str) -> bool:
    """Return whether this member suits the deployment strategy. ECS refuses the settings of any other strategy."""
    return {"linearConfiguration": "LINEAR", "canaryConfiguration": "CANARY"}.get(member, strategy) == strategy


def _reset_value(name: str) -> Any:
    by_type = {"list": [], "boolean": False}.get(input_shape("CreateService").members[name].type_name)
    return DEFAULTS.get(("service", name), by_type)


def _set(update: ServiceUpdate, name: str, before: Any, after: Any) -> None:
    update.details.append(FieldChange(field=name, before=before, after=after))
    if name in input_shape("UpdateService").members:
        update.arguments[name] = after
    else:
        update.immutable.append(name)


def _plan_tags(update: ServiceUpdate, wanted: list[Json], applied: list[Json], live: list[Json]) -> None:
    update.put_tags, update.remove_tags = tag_changes(wanted, applied, live)
    if touched := {tag["key"] for tag in update.put_tags} | set(update.remove_tags):
        before = [tag for tag in live if tag["key"] in touched]
        update.details.append(FieldChange(field="tags", before=before, after=update.put_tags))


def _plan_deployment_configuration(update: ServiceUpdate, wanted: Json, applied: Json, live: Json) -> None:
    """Plan the changes to `deploymentConfiguration`. ECS merges its members, so only those that change are sent."""
    name = "deploymentConfiguration"
    current = live.get(name, {})
    if live.get("schedulingStrategy") == "DAEMON":
        wanted = {key: value for key, value in _DAEMON_PERCENTS.items() if key in applied} | wanted
    target = three_way(wanted, applied, current, name)
    strategy = target.get("strategy", "ROLLING")
    bake = "bakeTimeInMinutes"
    # Only a rolling deployment without alarms bakes for 0 minutes by default. No value brings another default back.
    stops_baking = strategy == "ROLLING" != current.get("strategy", "ROLLING")
    stops_baking &= not target.get("alarms", {}).get("enable")
    if bake in applied and bake not in wanted and bake in current and not stops_baking:
        target[bake] = current[bake]
        update.not_reset.append(bake)
    changed = {
        key: value
        for key, value in target.items()
        if not is_equivalent(value, current.get(key, DEFAULTS.get((name, key))), key) and _fits(key, strategy)
    }
    if changed:
        _set(update, name, {key: current[key] for key in changed if key in current}, changed)
        if changed.keys() & {"strategy", "linearConfiguration", "canaryConfiguration", "bakeTimeInMinutes"}:
            together = {
                key: wanted[key] for key in ("bakeTimeInMinutes", f"{strategy.lower()}Configuration") if key in wanted
            }
            update.arguments[name] = {"strategy": strategy, **together, **changed}


def _plan_capacity(update: ServiceUpdate, desired: Json, applied: Json, live: Json) -> None:
    """Plan a change of launch type, or a move to one from a provider strategy.

    An empty strategy returns a service to the launch type that it was created with. The caller knows which.
    """
    wanted = desired.get("launchType")
    if wanted is None:
        is_dropped = "launchType" in applied and not desired.get("capacityProviderStrategy")
        if is_dropped and live.get("launchType", "EC2") != "EC2":
            update.not_reset.append("launchType")
    elif not providers_of(live):
        if wanted != live.get("launchType", "EC2") and controller(live) != "EXTERNAL":
            _set(update, "launchType", live.get("launchType"), wanted)
    elif "capacityProviderStrategy" not in update.arguments:
        _set(update, "capacityProviderStrategy", live["capacityProviderStrategy"], [])


def _plan_leaving_awsvpc(update: ServiceUpdate, desired: Json, live: Json) -> None:
    """Mark the loss of a network configuration as a change that needs a new service.

    No documented value removes a network configuration, and ECS refuses any other network mode beside one.
    """
    name = "networkConfiguration"
    if name in live and name not in desired and "taskDefinition" in update.arguments and controller(live) != "EXTERNAL":
        update.details.append(FieldChange(field=name, before=live[name]))
        update.immutable.append(name)
        update.not_reset = [each for each in update.not_reset if each != name]


def _plan_rebalancing(update: ServiceUpdate, applied: Json, live: Json, is_paused: bool) -> None:
    """Plan Availability Zone rebalancing for a request that does not name it.

    It is switched off for the settings that rule it out, and on again if only those settings had switched it off.
    """
    current = live.get(_REBALANCING)
    may_rebalance = _may_rebalance(update.applied_to(live))
    is_ours_to_set = controller(live | update.arguments) != "EXTERNAL"
    if is_ours_to_set and current == "ENABLED" and not _may_rebalance(update.arguments):
        _set(update, _REBALANCING, current, "DISABLED")
    elif current == "DISABLED" and may_rebalance and is_ours_to_set and is_paused:
        _set(update, _REBALANCING, current, "ENABLED")
    elif _REBALANCING in applied and current not in (None, "ENABLED" if may_rebalance else "DISABLED"):
        update.not_reset.append(_REBALANCING)


def _may_rebalance(settings: Json) -> bool:
    first = next(iter(settings.get("placementStrategy", [])), {"type": "spread", "field": _ZONE})
    return bool(
        settings.get("schedulingStrategy") != "DAEMON"
        and settings.get("deploymentConfiguration", {}).get("maximumPercent", 200) > 100
        and not any("loadBalancerName" in each for each in settings.get("loadBalancers", []))
        and not any(_ZONE in each.get("expression", "") for each in settings.get("placementConstraints", []))
        and (first.get("type"), first.get("field")) == ("spread", _ZONE)
    )


def _note_what_needs_new_tasks(update: ServiceUpdate, live: Json) -> None:
    after = live | update.arguments
    update.at_launch = [name for name in _AT_LAUNCH if name in update.arguments]
    if "tags" in update.fields and after.get("propagateTags") == "SERVICE":
        update.at_launch.append("tags")
    update.needs_force = "enableExecuteCommand" in update.arguments and controller(after) == "ECS"
