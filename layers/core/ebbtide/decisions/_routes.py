"""What follows from a service's `route` without asking AWS: names, its container's port, and its URL."""

import re

from ebbtide.decisions.comparison import digest
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json

_STANDARD_PORTS = {("HTTP", 80), ("HTTPS", 443)}


def balancer_of(listener_arn: str) -> str:
    return listener_arn.replace(":listener/", ":loadbalancer/").rpartition("/")[0]


def group_name(group_arn: str) -> str:
    return group_arn.partition("/")[2].partition("/")[0]


def new_group_name(stack: str, service: str, identity: object) -> str:
    """Return a name that says whose the group is. It leaves room for the alternate's ending, in AWS's 32 characters."""
    readable = re.sub(r"^internal-", "internal", f"{stack}-{service}".replace("_", "-"))
    return f"{readable[:19].rstrip('-')}-{digest([stack, service, identity])[:8]}"


def alternate_name(name: str) -> str:
    return f"{name}-alt" if len(name) <= 28 else f"{name[:19].rstrip('-')}-{digest(name)[:8]}-alt"


def swaps_groups(service: Json) -> bool:
    return bool(service.get("deploymentConfiguration", {}).get("strategy", "ROLLING") != "ROLLING")


def target_type(definition: Json) -> str:
    return "ip" if definition.get("networkMode") == "awsvpc" else "instance"


def possible_targets(route: Json, definition: Json) -> list[Json]:
    """Return each container and port that the route could mean."""
    named = {key: route[key] for key in ("containerName", "containerPort") if key in route}
    targets = []
    for container in definition.get("containerDefinitions", []):
        mappings = [each for each in container.get("portMappings", []) if each.get("protocol", "tcp") == "tcp"]
        ports = {each["containerPort"] for each in mappings if "containerPort" in each}
        targets += [{"containerName": container.get("name"), "containerPort": port} for port in sorted(ports)]
    return [target for target in targets if named.items() <= target.items()]


def url_of(route: Json, listener: Json) -> str | None:
    """Return the route's first plain host and its first path, as far as that is plain. None if all are wildcards."""
    hosts = route.get("hosts") or [listener["dnsName"]]
    host = next((each for each in hosts if not re.search(r"[*?]", each)), None)
    path = re.split(r"[*?]", next(iter(route.get("paths", [])), ""))[0]
    port = "" if (listener["protocol"], listener["port"]) in _STANDARD_PORTS else f":{listener['port']}"
    return host and f"{listener['protocol'].lower()}://{host}{port}{'' if path == '/' else path}"


def groups_of(balancers: list[Json]) -> set[str]:
    """Return the names of the target groups in a service's `loadBalancers`, alternates included."""
    arns = [each.get("targetGroupArn") for each in balancers]
    arns += [each.get("advancedConfiguration", {}).get("alternateTargetGroupArn") for each in balancers]
    return {group_name(arn) for arn in arns if arn}


def still_swapping(balancers: list[Json], service: Service) -> list[Json]:
    """Return `balancers` with the `advancedConfiguration` that the service has now.

    ECS may have moved the traffic to the alternate group. Without this it would start tasks in the other one.
    """
    swapping = [each for each in service.get("loadBalancers", []) if "advancedConfiguration" in each]
    kept = {each["targetGroupArn"]: {"advancedConfiguration": each["advancedConfiguration"]} for each in swapping}
    return [kept.get(each.get("targetGroupArn"), {}) | each for each in balancers]
