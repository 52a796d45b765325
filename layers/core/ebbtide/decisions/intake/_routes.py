"""Checks a service's `route`."""

import re
from collections.abc import Callable

from ebbtide.decisions._listener_rules import addresses_of
from ebbtide.decisions._routes import swaps_groups
from ebbtide.decisions.intake.findings import Findings, each, shown
from ebbtide.decisions.intake.launches import controller
from ebbtide.decisions.intake.tags import _check_tag_map, _with_tag_map
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_MOST_VALUES = 5
_PATTERNS = {
    "hosts": (r"[a-z0-9*?.-]*\.[a-z*?]+", "Write a name such as pr-1.example.com, without a scheme, port or path."),
    "paths": (r"[/*][\w.$/~\"'@:+&*?-]*", "Write a pattern such as /api/*, without spaces, % or a query."),
}
_NOT_INPUT = ("targetgrouparn", "loadbalancerarns")


def route_as_input(service: object) -> object:
    """Return the service's entry with its route's `targetGroup` as a request has it, if it came from an export."""
    return _with(service, "route", lambda route: _with(route, "targetgroup", _group_as_input))


def _with(holder: object, name: str, convert: Callable[[Json], object]) -> object:
    if not isinstance(holder, dict):
        return holder
    is_meant = {key: str(key).lower() == name and isinstance(value, dict) for key, value in holder.items()}
    return {key: convert(value) if is_meant[key] else value for key, value in holder.items()}


def _group_as_input(group: Json) -> Json:
    converted = {}
    for key, value in group.items():
        if str(key).lower() in ("attributes", "targetgroupattributes"):
            converted["attributes"] = _with_tag_map({"tags": value})["tags"]
        elif str(key).lower() not in _NOT_INPUT:
            converted["name" if str(key).lower() == "targetgroupname" else key] = value
    return _with_tag_map(converted)


def check_route(service: Json, service_path: str, findings: Findings) -> None:
    route = service["route"]
    path = f"{service_path}.route"
    arn = route.get("listenerArn", "")
    if arn and not re.fullmatch(r"arn:[^:]+:elasticloadbalancing:[^:]+:\d+:listener/app/[^/]+/\w+/\w+", arn):
        evidence = f"{shown(arn)} is not the ARN of an Application Load Balancer's listener."
        remedy = "Write arn:...:listener/app/NAME/ID/ID. For any other balancer, use loadBalancers."
        findings.add(Code.INVALID_ARN, f"{path}.listenerArn", evidence, remedy)
    if controller(service) != "ECS":
        evidence = f"With the {controller(service)} controller, ECS does not decide which group gets the tasks."
        findings.add(Code.INVALID_VALUE, path, evidence, "Use loadBalancers, or the ECS controller.")
    if swaps_groups(service) and "roleArn" not in route:
        evidence = "With this strategy ECS shifts the rule's traffic, and needs a role for that."
        remedy = "Name a role that trusts ECS and has AmazonECSInfrastructureRolePolicyForLoadBalancers."
        findings.add(Code.MISSING_FIELD, f"{path}.roleArn", evidence, remedy)
    if "hosts" in route:
        route["hosts"] = [host.lower() for host in route["hosts"]]
    is_sticky = route.get("targetGroup", {}).get("attributes", {}).get("stickiness.enabled") == "true"
    if is_sticky and swaps_groups(service):
        evidence = "AWS refuses sticky targets behind a rule with two groups, unless the rule is sticky too."
        findings.add(Code.INVALID_VALUE, f"{path}.targetGroup.attributes", evidence, "Use ROLLING, or loadBalancers.")
    _check_conditions(route, path, findings)
    _check_group(route.get("targetGroup", {}), f"{path}.targetGroup", findings)


def check_routes_differ(services: list[tuple[str, Json]], findings: Findings) -> None:
    routes = [(f"{at}.route", service["route"]) for at, service in services if "route" in service]
    names = ((f"{at}.targetGroup.name", route.get("targetGroup", {}).get("name")) for at, route in routes)
    findings.repeats("target group", names, "Give each route its own, or leave the name out.")
    for listener in {route.get("listenerArn") for _, route in routes}:
        on_it = [(at, route) for at, route in routes if route.get("listenerArn") == listener and findings.is_whole(at)]
        priorities = ((f"{at}.priority", str(route.get("priority", ""))) for at, route in on_it)
        findings.repeats("priority", priorities, "Give each route its own, or leave it out.")
        addresses = ((at, "".join(address)) for at, route in on_it for address in sorted(addresses_of(route)))
        findings.repeats("host and path", addresses, "Only one rule can get these requests. Narrow one of them.")


def _check_conditions(route: Json, path: str, findings: Findings) -> None:
    for key, (pattern, remedy) in _PATTERNS.items():
        for at, value in each(route, key, path):
            if len(value) > 128 or not re.fullmatch(pattern, value, re.ASCII):
                findings.add(Code.INVALID_VALUE, at, f"A rule cannot match {shown(value)}.", remedy)
        findings.repeats(key[:-1], each(route, key, path), "Keep one.")
    values = route.get("hosts", []) + route.get("paths", [])
    if not values and findings.is_whole(path):
        findings.lose(Code.MISSING_FIELD, path, "The route matches no request.", "Set hosts, paths or both.")
    if len(values) > _MOST_VALUES:
        evidence = f"There are {len(values)} hosts and paths, and a rule takes {_MOST_VALUES}."
        findings.add(Code.TOO_LARGE, path, evidence, "Use a wildcard.")


def _check_group(group: Json, path: str, findings: Findings) -> None:
    name = group.get("name")
    if name and not re.fullmatch(r"(?!-|internal-)[A-Za-z0-9-]{1,32}(?<!-)", name):
        remedy = "Use up to 32 letters, digits and inner hyphens, or leave it out."
        findings.add(Code.INVALID_NAME, f"{path}.name", f"{shown(name)} cannot name a target group.", remedy)
    for field in ("protocol", "healthCheckProtocol"):
        if group.get(field, "HTTP") not in ("HTTP", "HTTPS"):
            evidence = f"An Application Load Balancer does not speak {group[field]}."
            findings.add(Code.INVALID_VALUE, f"{path}.{field}", evidence, "Use HTTP or HTTPS.")
    if group.get("protocolVersion", "HTTP1") not in ("HTTP1", "HTTP2", "GRPC"):
        evidence = f"{shown(group['protocolVersion'])} is not a protocol version."
        findings.add(Code.INVALID_VALUE, f"{path}.protocolVersion", evidence, "Use HTTP1, HTTP2 or GRPC.")
    if not group.get("healthCheckEnabled", True):
        evidence = "Only a group of Lambda functions can do without health checks."
        findings.add(Code.INVALID_VALUE, f"{path}.healthCheckEnabled", evidence, "Remove it.")
    if not group.get("healthCheckPath", "/").startswith("/"):
        findings.add(Code.INVALID_VALUE, f"{path}.healthCheckPath", "It does not start with /.", "Write /health.")
    if group.get("healthCheckTimeoutSeconds", 0) >= group.get("healthCheckIntervalSeconds", 301):
        evidence = "A check must time out before the next one is due."
        findings.add(
            Code.INVALID_VALUE, f"{path}.healthCheckTimeoutSeconds", evidence, "Make it less than the interval."
        )
    _check_tag_map(group, path, findings, allows_blank=True)
