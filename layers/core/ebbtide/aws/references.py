"""Look up what a request refers to outside ECS. Each answer is a few facts, and never a secret's value."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from botocore.exceptions import ParamValidationError

from ebbtide.aws._alarms import describe_alarms
from ebbtide.aws._balancers import attributes_of
from ebbtide.aws.calls import call, pages
from ebbtide.decisions.preflight import Kind
from ebbtide.decisions.preflight.roles import trusted_principals
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Denied, Pause

_NOT_FOUND = {
    "ImageNotFoundException": {"missing": True},
    "RepositoryNotFoundException": {"missing": True, "noRepository": True},
    "NoSuchEntity": {"missing": True},
    "ResourceNotFoundException": {"missing": True},
    "TargetGroupNotFound": {"missing": True},
}
_ENDPOINT_SERVICE = r".*\.(ecr\.api|ecr\.dkr|s3)"
_ROUTE_TARGETS = (
    "NatGatewayId",
    "TransitGatewayId",
    "GatewayId",
    "EgressOnlyInternetGatewayId",
    "NetworkInterfaceId",
    "InstanceId",
    "VpcPeeringConnectionId",
    "LocalGatewayId",
    "CarrierGatewayId",
    "CoreNetworkArn",
)


def batch_size(kind: Kind) -> int:
    return _LOOK_UPS[kind].batch_size


def look_up(kind: Kind, names: list[str]) -> dict[str, Json]:
    """Return the facts about each name. A refusal by AWS is a fact too, so only a `Pause` is raised."""
    try:
        found = _LOOK_UPS[kind].fetch(names)
    except Pause:
        if _LOOK_UPS[kind].is_worth_waiting_for:
            raise
        return {name: {"unchecked": "AWS is not answering for now"} for name in names}
    except (AwsError, ParamValidationError) as error:
        if len(names) > 1 and not isinstance(error, Denied):
            # One bad name fails the whole call, and the error does not reliably say which.
            return {name: look_up(kind, [name])[name] for name in names}
        return {name: _refusal(error) for name in names}
    return {name: found.get(name, {"missing": True}) for name in names}


def _refusal(error: Exception) -> Json:
    if not isinstance(error, AwsError):
        return {"unchecked": "its name is not one that AWS can be asked about"}
    if error.code in _NOT_FOUND:
        return dict(_NOT_FOUND[error.code])
    # AWS's message stays out: it repeats the input, and for a denial is long enough to swell the journal.
    verb = "the installation may not call" if isinstance(error, Denied) else "AWS refused"
    return {"unchecked": f"{verb} {error.operation} ({error.code})"}


def _image(name: str) -> Json:
    repository, _, version = name.partition("@" if "@" in name else ":")
    image_id = {"imageDigest" if "@" in name else "imageTag": version}
    details = call("ecr", "DescribeImages", repositoryName=repository, imageIds=[image_id])["imageDetails"]
    return {"archived": details[0].get("imageStatus") == "ARCHIVED"} if details else {"missing": True}


def _cache_rules(_: str) -> Json:
    rules = pages("ecr", "DescribePullThroughCacheRules", "pullThroughCacheRules")
    return {"prefixes": [rule["ecrRepositoryPrefix"].rstrip("/") for rule in rules]}


def _role(name: str) -> Json:
    role = call("iam", "GetRole", RoleName=name)["Role"]
    return {"arn": role["Arn"], "trusts": trusted_principals(role["AssumeRolePolicyDocument"])}


def _secret(name: str) -> Json:
    secret = call("secretsmanager", "DescribeSecret", SecretId=name)
    stages = {stage for stages in secret.get("VersionIdsToStages", {}).values() for stage in stages}
    return {"deleted": "DeletedDate" in secret, "stages": sorted(stages)}


def _parameters(names: list[str]) -> dict[str, Json]:
    # An ARN does not tell `token` from `/token`, so a name at the top level is sought both ways.
    spellings = [f"/{name}" for name in names] + [name for name in names if "/" not in name]
    filters = [{"Key": "Name", "Option": "Equals", "Values": spellings}]
    found = pages("ssm", "DescribeParameters", "Parameters", token="NextToken", ParameterFilters=filters, MaxResults=50)
    return {parameter["Name"].removeprefix("/"): {} for parameter in found}


def _log_group(name: str) -> Json:
    groups = pages("logs", "DescribeLogGroups", "logGroups", logGroupNamePrefix=name)
    return {} if any(group["logGroupName"] == name for group in groups) else {"missing": True}


def _ec2(operation: str, key: str, field: str, values: list[str]) -> list[Json]:
    """Describe EC2 resources through a filter, which leaves out an unknown id. Naming the id would fail the call."""
    return list(pages("ec2", operation, key, token="NextToken", Filters=[{"Name": field, "Values": values}]))


def _subnets(ids: list[str]) -> dict[str, Json]:
    return {
        found["SubnetId"]: {"vpc": found["VpcId"], "owner": found["OwnerId"], "ipv6Only": bool(found.get("Ipv6Native"))}
        for found in _ec2("DescribeSubnets", "Subnets", "subnet-id", ids)
    }


def _security_groups(ids: list[str]) -> dict[str, Json]:
    groups = _ec2("DescribeSecurityGroups", "SecurityGroups", "group-id", ids)
    return {group["GroupId"]: {"vpc": group.get("VpcId")} for group in groups}


def _target_groups(arns: list[str]) -> dict[str, Json]:
    return {
        group["TargetGroupArn"]: {
            "type": group["TargetType"],
            "vpc": group.get("VpcId"),
            "attached": bool(group.get("LoadBalancerArns")),
            "checkSeconds": group.get("HealthCheckIntervalSeconds", 0),
            "passes": group.get("HealthyThresholdCount", 0),
            "drainSeconds": int(attributes_of(group["TargetGroupArn"]).get("deregistration_delay.timeout_seconds", 0)),
        }
        for group in call("elbv2", "DescribeTargetGroups", TargetGroupArns=arns)["TargetGroups"]
    }


def _routes(vpc: str) -> Json:
    """Return where the default routes lead, by subnet id, and under `main` for every other subnet."""
    tables = {}
    for table in _ec2("DescribeRouteTables", "RouteTables", "vpc-id", [vpc]):
        summary = {"id": table["RouteTableId"], **_default_routes(table.get("Routes", []))}
        for association in table.get("Associations", []):
            user = "main" if association.get("Main") else association.get("SubnetId")
            if user and association.get("AssociationState", {}).get("State") not in ("disassociated", "failed"):
                tables[user] = summary
    return tables


def _default_routes(routes: list[Json]) -> Json:
    targets = {}
    for route in routes:
        destination = route.get("DestinationCidrBlock") or route.get("DestinationIpv6CidrBlock") or ""
        version = {"0.0.0.0/0": "ipv4", "::/0": "ipv6"}.get(destination)
        if version and route.get("State") != "blackhole":
            targets[version] = next((route[key] for key in _ROUTE_TARGETS if route.get(key)), "")
    return targets


def _endpoints(_: str) -> Json:
    """Return the working endpoints that a pull from ECR needs, by VPC."""
    by_vpc: Json = {}
    for endpoint in pages("ec2", "DescribeVpcEndpoints", "VpcEndpoints", token="NextToken"):
        service = re.fullmatch(_ENDPOINT_SERVICE, endpoint.get("ServiceName", ""))
        if service and endpoint["State"].lower() == "available":
            gateway = endpoint["VpcEndpointType"] == "Gateway"
            tables = endpoint.get("RouteTableIds", [])
            summary = {"service": service[1], "gateway": gateway, "tables": tables}
            by_vpc.setdefault(endpoint["VpcId"], []).append(summary)
    return by_vpc


def _alarms(names: list[str]) -> dict[str, Json]:
    return {name: {"firing": alarm.get("StateValue") == "ALARM"} for name, alarm in describe_alarms(names).items()}


def _namespaces(names: list[str]) -> dict[str, Json]:
    known = set()
    for found in pages("servicediscovery", "ListNamespaces", "Namespaces", token="NextToken"):
        # ECS shows a namespace under its HTTP name, which differs where two namespaces have one name.
        http_name = found.get("Properties", {}).get("HttpProperties", {}).get("HttpName", "")
        known |= {name.lower() for name in (found["Arn"], found["Name"], http_name)}
    return {name: {} for name in names if name.lower() in known}


@dataclass(frozen=True)
class _LookUp:
    fetch: Callable[[list[str]], dict[str, Json]]
    batch_size: int
    is_worth_waiting_for: bool = True
    """Whether throttling or an outage pauses the plan. Otherwise it only warns."""


def _singly(fetch: Callable[[str], Json]) -> _LookUp:
    return _LookUp(lambda names: {name: fetch(name) for name in names}, 1)


_LOOK_UPS = {
    Kind.IMAGE: _singly(_image),
    Kind.CACHE_RULES: _singly(_cache_rules),
    Kind.ROLE: _singly(_role),
    Kind.SECRET: _singly(_secret),
    Kind.PARAMETER: _LookUp(_parameters, 25),  # A filter takes 50 values, and a name may have two spellings.
    Kind.LOG_GROUP: _singly(_log_group),
    Kind.SUBNET: _LookUp(_subnets, 200),
    Kind.SECURITY_GROUP: _LookUp(_security_groups, 200),
    Kind.TARGET_GROUP: _LookUp(_target_groups, 20),
    Kind.ROUTES: _singly(_routes),
    Kind.ENDPOINTS: _singly(_endpoints),
    Kind.ALARM: _LookUp(_alarms, 100, is_worth_waiting_for=False),
    Kind.NAMESPACE: _LookUp(_namespaces, 1000, is_worth_waiting_for=False),
}
