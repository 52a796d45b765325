"""The checks that services and one-off tasks share: revision, capacity and network."""

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.placement import is_fargate
from ebbtide_sandbox.ecs.resources import FARGATE_PROVIDERS, Cluster, TaskDefinition
from ebbtide_sandbox.ecs.world import EcsError, Json, client_error, invalid

PLATFORM_VERSIONS = ("LATEST", "1.4.0", "1.0.0")


def usable_definition(account: Account, reference: str, inactive_code: str) -> TaskDefinition:
    definition = account.task_definition(reference)
    if definition is None:
        raise client_error("TaskDefinition not found.")
    if definition.status != "ACTIVE":
        raise EcsError(inactive_code, "TaskDefinition is inactive")
    return definition


def settle_strategy(strategy: list[Json], attached: list[str]) -> list[Json]:
    items = [{"weight": 0, "base": 0, **item} for item in strategy]
    if any(item["capacityProvider"] not in attached for item in items):
        raise invalid(
            "The specified capacity provider strategy cannot contain a capacity provider that is not associated with "
            "the cluster. Associate the capacity provider with the cluster or specify a valid capacity provider and "
            "try again."
        )
    if items and not any(item["weight"] for item in items):
        raise invalid("At least one capacity provider in the strategy must have a weight greater than zero.")
    if sum(item["base"] > 0 for item in items) > 1:
        raise invalid("Only one capacity provider in a capacity provider strategy can have a base defined.")
    if len({item["capacityProvider"] in FARGATE_PROVIDERS for item in items}) > 1:
        raise invalid("A capacity provider strategy cannot mix Fargate and Auto Scaling group capacity providers.")
    return items


def settle_capacity(cluster: Cluster, params: Json) -> Json:
    """Exactly one of `launchType` and `capacityProviderStrategy`."""
    launch_type, strategy = params.get("launchType"), params.get("capacityProviderStrategy")
    if launch_type and strategy:
        raise invalid(
            "Specifying both a launch type and capacity provider strategy is not supported. Remove one and try again."
        )
    strategy = strategy or cluster.fields["defaultCapacityProviderStrategy"]
    if launch_type or not strategy:
        return {"launchType": launch_type or "EC2"}
    return {"capacityProviderStrategy": settle_strategy(strategy, cluster.fields["capacityProviders"])}


def settle_network(network: Json) -> Json:
    if "awsvpcConfiguration" not in network:
        return network
    vpc = {"securityGroups": [], "assignPublicIp": "DISABLED", **network["awsvpcConfiguration"]}
    if not vpc["subnets"]:
        raise invalid("subnets can not be empty.")
    for key, most in (("subnets", 16), ("securityGroups", 5)):
        if len(vpc[key]) > most:
            raise invalid(f"{key} can have at most {most} items.")
    return {"awsvpcConfiguration": vpc}


def check_launch(definition: TaskDefinition, request: Json) -> None:
    vpc = request.get("networkConfiguration", {}).get("awsvpcConfiguration")
    if is_fargate(request):
        if "FARGATE" not in definition.fields["compatibilities"]:
            raise invalid("Task definition does not support launch_type FARGATE.")
        for key, what in (("placementConstraints", "constraints"), ("placementStrategy", "strategies")):
            if request.get(key):
                raise invalid(f"Placement {what} are not supported with FARGATE launch type.")
        if (request.get("platformVersion") or "LATEST") not in PLATFORM_VERSIONS:
            raise EcsError("PlatformUnknownException", "The specified platform does not exist.")
    elif request.get("platformVersion"):
        raise invalid("The platform version must be null when specifying an EC2 launch type.")
    elif vpc and vpc.get("assignPublicIp") == "ENABLED":
        raise invalid("Assign public IP is not supported for this launch type.")
    if definition.uses_awsvpc and not vpc:
        raise invalid("Network Configuration must be provided when networkMode 'awsvpc' is specified.")
    if vpc and not definition.uses_awsvpc:
        raise invalid("Network Configuration is not valid for the given networkMode of this task definition.")
