"""From last applied, requested and live to the changes of an owned cluster."""

from ebbtide.decisions.comparison import DEFAULTS, is_equivalent, tag_changes, three_way
from ebbtide.model.base import Json
from ebbtide.model.journal import ClusterWork

PROVIDER_FIELDS = ("capacityProviders", "defaultCapacityProviderStrategy")


def cluster_changes(work: ClusterWork, live: Json) -> Json:
    """The new value of each field that must change. For `tags`, the tags to put."""
    changes: Json = {}
    for name in sorted((work.desired.keys() | work.applied.keys()) - {"clusterName", "tags"}):
        default = DEFAULTS.get(("cluster", name))
        wanted, applied, current = work.desired.get(name, default), work.applied.get(name), live.get(name, default)
        is_as_echoed = wanted == applied and name in work.echo and is_equivalent(live.get(name), work.echo[name], name)
        if wanted is None or is_as_echoed:
            continue
        if not is_equivalent(target := three_way(wanted, applied, current, name), current, name):
            changes[name] = target
    put, remove = cluster_tag_changes(work, live)
    return changes | ({"tags": put} if put or remove else {})


def cluster_tag_changes(work: ClusterWork, live: Json) -> tuple[list[Json], list[str]]:
    return tag_changes(work.desired.get("tags", []), work.applied.get("tags", []), live.get("tags", []))


def provider_arguments(changes: Json, live: Json, *, keep_attached: bool) -> Json | None:
    """For PutClusterCapacityProviders, which replaces both fields at once. None if it would change nothing."""
    arguments: Json = {name: changes.get(name, live.get(name, [])) for name in PROVIDER_FIELDS}
    if keep_attached:  # A provider cannot leave while tasks run on it, so it stays until the services have moved.
        arguments["capacityProviders"] = sorted({*arguments["capacityProviders"], *live.get("capacityProviders", [])})
    return None if all(is_equivalent(value, live.get(name), name) for name, value in arguments.items()) else arguments
