"""Capacity providers."""

from ebbtide_sandbox.ecs import limits
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.calls.clusters import providers_in_use
from ebbtide_sandbox.ecs.resources import FARGATE_PROVIDERS, CapacityProvider, arn_of, name_in
from ebbtide_sandbox.ecs.shapes import only_members
from ebbtide_sandbox.ecs.tags import read_tags, tag_list
from ebbtide_sandbox.ecs.views import as_requested
from ebbtide_sandbox.ecs.world import EcsError, Json, client_error, invalid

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
        taken = [each.get("autoScalingGroupProvider", {}).get("autoScalingGroupArn") for each in live]
        if group["autoScalingGroupArn"] in taken:
            raise client_error(
                "The specified Auto Scaling group ARN is already being used by another capacity provider. Specify a "
                "unique Auto Scaling group ARN and try again."
            )
        fields |= {"type": "EC2_AUTOSCALING", "autoScalingGroupProvider": _settle_group({}, group)}
    elif managed := params.get("managedInstancesProvider"):
        cluster = account.live_cluster(params)
        fields |= {"type": "MANAGED_INSTANCES", "cluster": cluster.name}
        fields["managedInstancesProvider"] = only_members("ManagedInstancesProvider", managed)
        cluster.fields["capacityProviders"] = [*cluster.fields["capacityProviders"], name]
        account.touch(cluster)
    else:
        raise invalid("Specify an autoScalingGroupProvider or a managedInstancesProvider.")
    account.providers[name] = CapacityProvider(fields, tags)
    return {"capacityProvider": _view(account.providers[name])}


def update_capacity_provider(account: Account, params: Json) -> Json:
    provider = _own_provider(account, params["name"])
    fields = provider.fields
    if "autoScalingGroupProvider" in fields:
        given = params.get("autoScalingGroupProvider", {})
        fields["autoScalingGroupProvider"] = _settle_group(fields["autoScalingGroupProvider"], given)
    else:
        given = only_members("ManagedInstancesProvider", params.get("managedInstancesProvider", {}))
        fields["managedInstancesProvider"] = fields["managedInstancesProvider"] | given
    fields["updateStatus"] = "UPDATE_COMPLETE"
    return {"capacityProvider": _view(provider)}


def delete_capacity_provider(account: Account, params: Json) -> Json:
    provider = _own_provider(account, params["capacityProvider"])
    name = provider.fields["name"]
    holders = [cluster for cluster in account.clusters.values() if name in cluster.fields["capacityProviders"]]
    for cluster in holders:
        if "cluster" not in provider.fields:
            raise invalid(
                f"The capacity provider cannot be deleted because it is associated with cluster: {cluster.name}. "
                "Remove the capacity provider from the cluster and try again."
            )
        if name in providers_in_use(cluster):
            raise EcsError("ResourceInUseException", "The specified capacity provider is in use and cannot be removed.")

    def finish() -> None:
        provider.fields |= {"status": "INACTIVE", "updateStatus": "DELETE_COMPLETE"}
        for cluster in holders:
            cluster.fields["capacityProviders"] = [each for each in cluster.fields["capacityProviders"] if each != name]
            account.touch(cluster)

    provider.fields["updateStatus"] = "DELETE_IN_PROGRESS"
    account.later(account.scenario.attachment_seconds, finish)
    return {"capacityProvider": _view(provider)}


def describe_capacity_providers(account: Account, params: Json) -> Json:
    if params.get("capacityProviders"):
        names = [name_in(each) for each in limits.batch(account, params, "capacityProviders", 100)]
    elif params.get("cluster"):
        names = account.cluster(params).fields["capacityProviders"]
    else:
        names = [name for name, each in account.providers.items() if each.fields["status"] != "INACTIVE"]
    views = [as_requested(_view(account.providers[name]), params) for name in names if name in account.providers]
    failures = [limits.missing(arn_of("capacity-provider", name)) for name in names if name not in account.providers]
    return limits.page(params, "capacityProviders", enumerate(views), default=10, most=10) | {"failures": failures}


def _view(provider: CapacityProvider) -> Json:
    return provider.fields | {"tags": tag_list(provider.tags)}


def _own_provider(account: Account, reference: str) -> CapacityProvider:
    name = name_in(reference)
    if name in FARGATE_PROVIDERS:
        raise invalid("The FARGATE and FARGATE_SPOT capacity providers are reserved and cannot be changed or deleted.")
    if name not in account.providers or account.providers[name].fields["status"] == "INACTIVE":
        raise client_error("The specified capacity provider does not exist. Specify a valid name or ARN and try again.")
    return account.providers[name]


def _settle_group(current: Json, given: Json) -> Json:
    group = {"managedTerminationProtection": "DISABLED", "managedDraining": "ENABLED", **current, **given}
    return group | {"managedScaling": MANAGED_SCALING | group.get("managedScaling", {})}
