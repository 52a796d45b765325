"""Works out the changes to an owned cluster from what was last applied, what is requested and what is live."""

from ebbtide.decisions.comparison import DEFAULTS, covers, is_equivalent, tag_changes, three_way
from ebbtide.model.base import Json
from ebbtide.model.journal import ClusterWork
from ebbtide.model.result import Drift

PROVIDER_FIELDS = ("capacityProviders", "defaultCapacityProviderStrategy")


def cluster_changes(work: ClusterWork, live: Json) -> Json:
    """Return the new value of each field that must change. For `tags`, that is the tags to put."""
    changes: Json = {}
    desired = _named(work.desired)
    last_applied = _named(work.applied)
    for name in sorted((desired.keys() | last_applied.keys()) - {"tags"}):
        default = DEFAULTS.get(("cluster", name))
        wanted = desired.get(name, default)
        applied = last_applied.get(name)
        current = live.get(name, default)
        if wanted is None or (wanted == applied and _is_as_echoed(name, work, live)):
            continue
        if not is_equivalent(target := three_way(wanted, applied, current, name), current, name):
            changes[name] = target
    if work.attached or work.detached:
        found = live.get("capacityProviders", [])
        providers = {*changes.pop("capacityProviders", found), *work.attached} - {*work.detached}
        changes |= {"capacityProviders": sorted(providers)} if providers != {*found} else {}
    put, remove = cluster_tag_changes(work, live)
    return changes | ({"tags": put} if put or remove else {})


def _as_created(work: ClusterWork) -> Json:
    providers = sorted({*work.desired.get("capacityProviders", []), *work.attached})
    return work.desired | ({"capacityProviders": providers} if work.attached else {})


def cluster_drift(resource: str, work: ClusterWork, live: Json) -> list[Drift]:
    """Return the fields whose live value is not the one last applied."""
    changes = cluster_changes(work, live)
    drift = []
    for name, applied in _named(work.applied).items():
        current = live.get(name, DEFAULTS.get(("cluster", name)))
        if name == "capacityProviders" and (own := {*work.attached, *work.detached}):
            differs = {*applied} - own != {*(current or [])} - own
        elif name == "tags":
            differs = bool(tag_changes(applied, [], current or [])[0])
        else:
            differs = not covers(current, applied, name) and not _is_as_echoed(name, work, live)
        if differs:
            drift.append(Drift(resource=resource, field=name, applied=applied, live=current, kept=name not in changes))
    return drift


def cluster_tag_changes(work: ClusterWork, live: Json) -> tuple[list[Json], list[str]]:
    return tag_changes(work.desired.get("tags", []), work.applied.get("tags", []), live.get("tags", []))


def provider_arguments(changes: Json, live: Json, *, keep_attached: bool) -> Json | None:
    """Return the arguments for PutClusterCapacityProviders, or None if the call would change nothing.

    The call replaces both of its fields at once.
    """
    arguments: Json = {name: changes.get(name, live.get(name, [])) for name in PROVIDER_FIELDS}
    if keep_attached:  # A provider cannot leave while tasks run on it, so it stays until the services have moved.
        arguments["capacityProviders"] = sorted({*arguments["capacityProviders"], *live.get("capacityProviders", [])})
    return None if all(is_equivalent(value, live.get(name), name) for name, value in arguments.items()) else arguments


def _named(cluster: Json) -> Json:
    """Return the fields that a request sets on its cluster.

    An export has `settings: []` unless it asked for them. That names no setting, and ECS takes it as no change.
    """
    return {name: value for name, value in cluster.items() if name != "clusterName" and (value or name != "settings")}


def _is_as_echoed(name: str, work: ClusterWork, live: Json) -> bool:
    return name in work.echo and is_equivalent(live.get(name), work.echo[name], name)
