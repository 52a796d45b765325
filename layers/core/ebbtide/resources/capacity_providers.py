"""Capacity providers on Auto Scaling groups, as a simple kind. `simple/kinds.py` says what each name here is for."""

from ebbtide.aws import ecs
from ebbtide.decisions import boundaries
from ebbtide.decisions._capacity import FARGATE_PROVIDERS, auto_scaling_group_name, providers_of
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.resources.terms import (
    Comparison,
    Found,
    Place,
    Proposal,
    Traits,
    after,
    grouped,
    members,
    tag_fields,
    tag_writes,
    with_defaults,
)

PREFIX = "capacity-provider"
IMPORT_AS = "capacity-providers"
TRAITS = Traits(is_attached_to_cluster=True, undoing_creation="delete last", settle_seconds=10)

_GROUP = "autoScalingGroupProvider"
_DEFAULTS = {
    "managedTerminationProtection": "DISABLED",
    "managedDraining": "ENABLED",
    "managedScaling.status": "DISABLED",
    "managedScaling.targetCapacity": 100,
    "managedScaling.minimumScalingStepSize": 1,
    "managedScaling.maximumScalingStepSize": 10000,
    "managedScaling.instanceWarmupPeriod": 300,
}


def requested(request: Request, place: Place) -> dict[str, Json]:
    entries = {entry["name"]: _settings(entry) for entry in request.capacity_providers}
    patterns = place.auto_scaling_group_patterns
    if problems := [
        problem
        for name, settings in entries.items()
        for problem in boundaries._auto_scaling_group_problems(
            f"{PREFIX}/{name}", settings["autoScalingGroup"], patterns
        )
    ]:
        raise Rejected(*problems)
    return entries


def add_to_request(document: Json, name: str, settings: Json) -> None:
    entry: Json = {"name": name, _GROUP: _group_provider(settings)}
    if tags := members("tags", settings):
        entry["tags"] = _tag_list(tags)
    others = [each for each in document.get("capacityProviders", []) if each["name"] != name]
    document["capacityProviders"] = [*others, entry]
    if isinstance(document["cluster"], str):  # Only a stack that owns its cluster can own a provider.
        document["cluster"] = {"clusterName": document["cluster"]}


def discover(services: list[Json], definitions: list[Json]) -> dict[str, Json]:
    used = {name for service in services for name in providers_of(service)}
    return {name: {} for name in sorted(used - FARGATE_PROVIDERS)}


def claims(name: str, settings: Json, location: Json) -> dict[str, str]:
    return {f"{PREFIX}/{name}": "region:capacity-providers"}


def describe(place: Place, name: str) -> Found | None:
    listed = ecs.call("DescribeCapacityProviders", capacityProviders=[name], include=["TAGS"])["capacityProviders"]
    provider = next((each for each in listed if each["status"] != "INACTIVE"), None)
    if provider is None:
        return None
    update = provider.get("updateStatus", "")
    return Found(
        arn=provider["capacityProviderArn"],
        created_at=0,
        settings=_settings(provider),
        is_busy=provider["status"] != "ACTIVE" or update.endswith("_IN_PROGRESS"),
        failure=f"{update}: {provider.get('updateStatusReason', 'no reason')}" if update.endswith("_FAILED") else None,
        unfit=None if _GROUP in provider else "it is a Managed Instances provider, which stays yours",
    )


def compare(proposal: Proposal) -> Comparison:
    comparison = Comparison(with_defaults(proposal.changes, _DEFAULTS, proposal.live))
    comparison.changes = {
        name: value for name, value in comparison.changes.items() if value is not None or "tags." in name
    }
    if proposal.live and comparison.changes.keys() & {"autoScalingGroup", "autoScalingGroupArn"}:
        group = proposal.live.get("autoScalingGroupArn")
        evidence = f"The provider is backed by {group or 'Managed Instances'}, and ECS cannot change that."
        remedy = "List a provider of another name, move the services to it, and `prune` this one."
        resource = f"{PREFIX}/{proposal.name}"
        comparison.problems = [Problem(code=Code.CANNOT_CHANGE, resource=resource, evidence=evidence, remedy=remedy)]
    return comparison


def put(place: Place, name: str, changes: Json, found: Found | None) -> None:
    tags, removed = tag_writes(changes)
    if found is None:
        ecs.call("CreateCapacityProvider", name=name, tags=_tag_list(tags), **{_GROUP: _group_provider(changes)})
        return
    # IAM lets only the installation's own be changed, so its tags come first and go last.
    ecs.retag(found.arn, _tag_list(tags), [key for key in removed if not key.startswith("ebbtide:")])
    if any(not field.startswith("tags.") for field in changes):
        whole = _group_provider(after(found.settings, changes))  # A member that is left out may be reset.
        del whole["autoScalingGroupArn"]
        ecs.call("UpdateCapacityProvider", name=name, **{_GROUP: whole})
    ecs.retag(found.arn, [], [key for key in removed if key.startswith("ebbtide:")])


def is_kept(applied: Json) -> bool:
    return False


def obstacle(name: str, found: Found) -> Problem | None:
    return None


def delete(place: Place, name: str) -> None:
    ecs.call("DeleteCapacityProvider", capacityProvider=name)


def _settings(provider: Json) -> Json:
    """ECS takes the group by name or ARN, and shows the ARN. So a name is compared always, and an ARN if given."""
    settings: Json = dict(provider.get(_GROUP, {}))
    if group := settings.pop("autoScalingGroupArn", None):
        settings["autoScalingGroup"] = auto_scaling_group_name(group)
        settings |= {"autoScalingGroupArn": group} if group.startswith("arn:") else {}
    scaling = grouped("managedScaling", settings.pop("managedScaling", {}))
    return settings | scaling | tag_fields({tag["key"]: tag.get("value", "") for tag in provider.get("tags", [])})


def _group_provider(settings: Json) -> Json:
    plain = {name: value for name, value in settings.items() if "." not in name and name != "autoScalingGroup"}
    scaling = members("managedScaling", settings)
    return (
        {"autoScalingGroupArn": settings["autoScalingGroup"]} | plain | ({"managedScaling": scaling} if scaling else {})
    )


def _tag_list(tags: Json) -> list[Json]:
    return [{"key": key, "value": value} for key, value in tags.items()]
