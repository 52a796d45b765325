"""Finding the route of a service that runs, and writing it as a request's."""

from ebbtide.aws import _balancers as balancers
from ebbtide.decisions._listener_rules import CONDITIONS, is_plain, weights_of
from ebbtide.decisions._route_shapes import AWS_ATTRIBUTES
from ebbtide.decisions._routes import alternate_name, group_name, groups_of
from ebbtide.model.base import Json
from ebbtide.resources.routes.settings import group_in
from ebbtide.resources.terms import members


def discover(services: list[Json], definitions: list[Json]) -> dict[str, Json]:
    """A service has one route, so of several target groups the first that fits is taken."""
    locations = {}
    for service in services:
        entries = (each for each in service.get("loadBalancers", []) if "targetGroupArn" in each)
        if found := sorted(filter(None, map(_locate, entries)), key=lambda each: "unfit" in each):
            locations[service["serviceName"]] = found[0]
    return locations


def add_to_request(document: Json, name: str, settings: Json) -> None:
    entry = next((each for each in document.get("services", []) if each["serviceName"] == name), None)
    if entry is None or not any(settings.get(key) for key in CONDITIONS):  # An adopted group may have had no rule.
        return
    group = group_in(settings)
    attributes = {key: value for key, value in group.pop("attributes", {}).items() if AWS_ATTRIBUTES.get(key) != value}
    extras = {"attributes": attributes, "tags": members("tags", settings)}
    route = {key: settings[key] for key in ("listenerArn", *CONDITIONS, "priority") if settings.get(key)}
    others = []
    for each in entry.pop("loadBalancers", []):
        if group["name"] in groups_of([each]):
            both = each | each.get("advancedConfiguration", {})
            route |= {key: both[key] for key in ("containerName", "containerPort", "roleArn") if key in both}
        else:
            others.append(each)
    entry["route"] = route | {"targetGroup": group | {key: value for key, value in extras.items() if value}}
    entry |= {"loadBalancers": others} if others else {}


def _locate(entry: Json) -> Json | None:
    name = group_name(entry["targetGroupArn"])
    attached = (balancers.group(name) or {}).get("LoadBalancerArns", [])
    if not attached:
        return None
    if ":loadbalancer/app/" not in attached[0]:
        return {"unfit": "its load balancer is not an Application Load Balancer"}
    alternate = entry.get("advancedConfiguration", {}).get("alternateTargetGroupArn")
    groups = {entry["targetGroupArn"], alternate} - {None}
    users = [
        (listener, rule)
        for listener, rules in balancers.rules_of_balancer(attached[0]).items()
        for rule in rules
        if groups & weights_of(rule["Actions"]).keys()
    ]
    if len(users) != 1 or users[0][1]["IsDefault"]:
        return {"unfit": f"a route has one rule, and {name} is reached by a default action or by several rules"}
    listener, rule = users[0]
    if not is_plain(rule, groups):
        return {"unfit": f"the rule {rule['RuleArn']} does more than forward hosts and paths to the service"}
    names = [name, group_name(alternate) if alternate else alternate_name(name)]
    return {"listenerArn": listener, "groups": names, "ruleArn": rule["RuleArn"]}
