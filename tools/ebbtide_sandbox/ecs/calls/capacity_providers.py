"""Capacity providers."""

from ebbtide_sandbox.ecs import limits
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.calls.clusters import providers_in_use
from ebbtide_sandbox.ecs.history import Reader
from ebbtide_sandbox.ecs.resources import FARGATE_PROVIDERS, CapacityProvider, arn_of, name_in
from ebbtide_sandbox.ecs.shapes import only_members
from ebbtide_sandbox.ecs.tags import read_tags
from ebbtide_sandbox.ecs.views import as_requested, provider_view
from ebbtide_sandbox.ecs.world import EcsError, Json, client_error, invalid

IN_USE = "The specified capacity provider is in use and cannot be removed."
BAD_PROTECTION = (
    "The managed termination protection setting for the capacity provider is invalid. To enable managed termination "
    "protection for a capacity provider,"
)
MANAGED_SCALING = {
    "status": "DISABLED",
    "targetCapacity": 100,
    "minimumScalingStepSize": 1,
    "maximumScalingStepSize": 10000,
    "instanceWarmupPeriod": 300,
}


def create_capacity_provider(account: Account, params: Json) -> Json:
    name, tags = params["name"], read_tags(params)
    limits.check_name("Capacity provider name", name)
    if name.lower().startswith(("aws", "ecs", "fargate")):
        raise invalid("The capacity provider name cannot be prefixed with aws, ecs or fargate.")
    live = [each.fields for each in account.providers.values() if each.fields["status"] != "INACTIVE"]
    if any(each["name"] == name for each in live):
        raise client_error(
            "The specified capacity provider already exists. To change the configuration of an existing capacity "
            "provider, update the capacity provider."
        )
    fields = {"capacityProviderArn": arn_of("capacity-provider", name), "name": name, "status": "ACTIVE"}
    if group := params.get("autoScalingGroupProvider"):
        if known := account.group(group["autoScalingGroupArn"]):
            group["autoScalingGroupArn"] = known.arn
        taken = [each.get("autoScalingGroupProvider", {}).get("autoScalingGroupArn") for each in live]
        if group["autoScalingGroupArn"] in taken:
            raise client_error(
                "The specified Auto Scaling group ARN is already being used by another capacity provider. Specify a "
                "unique Auto Scaling group ARN and try again."
            )
        fields |= {"type": "EC2_AUTOSCALING", "autoScalingGroupProvider": _settle_group(account, {}, group)}
    elif managed := params.get("managedInstancesProvider"):
        cluster = account.live_cluster(params)
        fields |= {"type": "MANAGED_INSTANCES", "cluster": cluster.name}
        fields["managedInstancesProvider"] = only_members("ManagedInstancesProvider", managed)
        cluster.fields["capacityProviders"] = [*cluster.fields["capacityProviders"], name]
        account.touch(cluster)
    else:
        raise invalid("Specify an autoScalingGroupProvider or a managedInstancesProvider.")
    account.providers[name] = CapacityProvider(fields, tags)
    account.touch(account.providers[name])
    return {"capacityProvider": provider_view(account.providers[name])}


def update_capacity_provider(account: Account, params: Json) -> Json:
    provider = _own_provider(account, params["name"])
    fields = provider.fields
    if fields.get("updateStatus") == "DELETE_IN_PROGRESS":
        raise client_error("The specified capacity provider is being deleted and cannot be updated.")
    if "autoScalingGroupProvider" in fields:
        given = params.get("autoScalingGroupProvider", {})
        change = {"autoScalingGroupProvider": _settle_group(account, fields["autoScalingGroupProvider"], given)}
    else:
        given = only_members("ManagedInstancesProvider", params.get("managedInstancesProvider", {}))
        change = {"managedInstancesProvider": fields["managedInstancesProvider"] | given}
    failure = account.failing_provider_updates.pop(fields["name"], None)

    def finish() -> None:
        provider.updates_under_way -= 1
        if failure is None:
            fields.update(change)
            account.review_groups()
        if not provider.updates_under_way:
            _report(account, provider, "UPDATE_COMPLETE" if failure is None else "UPDATE_FAILED", failure)

    provider.updates_under_way += 1
    _report(account, provider, "UPDATE_IN_PROGRESS")
    account.later(account.scenario.attachment_seconds, finish)
    return {"capacityProvider": provider_view(provider)}


def delete_capacity_provider(account: Account, params: Json) -> Json:
    provider = _own_provider(account, params["capacityProvider"])
    name = provider.fields["name"]
    if provider.updates_under_way:
        raise EcsError("UpdateInProgressException", "The specified capacity provider is being updated. Try again.")
    owner = account.clusters.get(provider.fields.get("cluster", ""))
    if owner and name in providers_in_use(owner):
        raise EcsError("ResourceInUseException", IN_USE)
    refusal = _deletion_refusal(account, provider)
    if refusal is not None and account.switches.refused_provider_delete_raises:
        raise invalid(refusal)

    def finish() -> None:
        reason = _deletion_refusal(account, provider) if refusal is None else refusal
        if reason is not None:
            _report(account, provider, "DELETE_FAILED", reason)
            return
        provider.fields["status"] = "INACTIVE"
        _report(account, provider, "DELETE_COMPLETE")
        if owner:
            owner.fields["capacityProviders"] = [each for each in owner.fields["capacityProviders"] if each != name]
            account.touch(owner)

    if provider.fields.get("updateStatus") != "DELETE_IN_PROGRESS":
        _report(account, provider, "DELETE_IN_PROGRESS")
        account.later(account.scenario.attachment_seconds, finish)
    return {"capacityProvider": provider_view(provider)}


def describe_capacity_providers(reader: Reader, params: Json) -> Json:
    account = reader.account
    if params.get("capacityProviders"):
        names = [name_in(each) for each in limits.batch(account, params, "capacityProviders", 100)]
    elif params.get("cluster"):
        names = account.cluster(params).fields["capacityProviders"]
    else:
        names = [name for name in account.providers if (view := reader.provider(name)) and view["status"] != "INACTIVE"]
    views = [as_requested(view, params) for view in map(reader.provider, names) if view]
    failures = [limits.missing(arn_of("capacity-provider", name)) for name in names if not reader.provider(name)]
    return limits.page(params, "capacityProviders", enumerate(views), default=10, most=10) | {"failures": failures}


def _report(account: Account, provider: CapacityProvider, status: str, reason: str | None = None) -> None:
    provider.fields.pop("updateStatusReason", None)
    provider.fields |= {"updateStatus": status} | ({"updateStatusReason": reason} if reason else {})
    account.touch(provider)


def _deletion_refusal(account: Account, provider: CapacityProvider) -> str | None:
    name = provider.fields["name"]
    for cluster in account.clusters.values():
        if name in cluster.fields["capacityProviders"] and "cluster" not in provider.fields:
            return (
                f"The capacity provider cannot be deleted because it is associated with cluster: {cluster.name}. "
                "Remove the capacity provider from the cluster and try again."
            )
        if cluster.status != "INACTIVE" and name in providers_in_use(cluster):
            return IN_USE
    return account.refused_provider_deletions.get(name)


def _own_provider(account: Account, reference: str) -> CapacityProvider:
    name = name_in(reference)
    if name in FARGATE_PROVIDERS:
        raise invalid("The FARGATE and FARGATE_SPOT capacity providers are reserved and cannot be changed or deleted.")
    if name not in account.providers or account.providers[name].fields["status"] == "INACTIVE":
        raise client_error("The specified capacity provider does not exist. Specify a valid name or ARN and try again.")
    return account.providers[name]


def _settle_group(account: Account, current: Json, given: Json) -> Json:
    group = {"managedTerminationProtection": "DISABLED", "managedDraining": "ENABLED", **current, **given}
    group["managedScaling"] = MANAGED_SCALING | group.get("managedScaling", {})
    if group["managedTerminationProtection"] == "ENABLED":
        known = account.group(group["autoScalingGroupArn"])
        if group["managedScaling"]["status"] != "ENABLED":
            raise client_error(f"{BAD_PROTECTION} managed scaling must be enabled.")
        if known and not known.protects_instances:
            raise client_error(
                f"{BAD_PROTECTION} the Auto Scaling group must have instance protection from scale in enabled."
            )
    return group
