"""Finding a route's groups and rule."""

from collections.abc import Iterator

from ebbtide.aws import _balancers as balancers
from ebbtide.aws import ecs, neighbours
from ebbtide.decisions import live
from ebbtide.decisions._camel_case import from_aws
from ebbtide.decisions._listener_rules import Rule, hidden_by, hosts_and_paths, weights_of
from ebbtide.decisions._route_shapes import route_shape
from ebbtide.decisions.ownership import OWNER_TAG_KEYS
from ebbtide.decisions.shapes import project
from ebbtide.model._codes import Code
from ebbtide.model.base import Document, Json
from ebbtide.model.errors import Gone, Pause
from ebbtide.model.result import Problem
from ebbtide.resources.routes.settings import ALTERNATE, FORWARD, PREFIX, group_fields
from ebbtide.resources.terms import Found, Place, tag_fields

_REGISTERED = ("unused", "initial", "healthy", "unhealthy")


class Parts(Document):
    """Those of a route's parts that exist. A run that was cut off, or an operator, may have left any of them."""

    primary: str | None = None
    alternate: str | None = None
    rules: list[Json] = []
    """More than one only if a listing has lagged behind a creation."""
    balancers: list[str] = []

    @classmethod
    def of(cls, found: Found | None) -> "Parts":
        return cls.model_validate(found.details if found else {})

    @property
    def groups(self) -> list[str]:
        return [arn for arn in (self.primary, self.alternate) if arn]

    @property
    def foreign_groups(self) -> list[str]:
        """Return the other groups that its rule forwards to."""
        return [arn for rule in self.rules for arn in weights_of(rule["Actions"]) if arn not in self.groups]

    @property
    def rule_arns(self) -> list[str]:
        return [rule["RuleArn"] for rule in self.rules]


def describe(place: Place, name: str) -> Found | None:
    try:
        return _describe(place, name) if place.location else None  # A step that died has removed it from the record.
    except Gone as error:
        raise Pause(f"{error.operation}: a part of {PREFIX}/{name} has just come or gone.") from None


def obstacle(name: str, found: Found) -> Problem | None:
    parts = Parts.of(found)
    if parts.foreign_groups:
        evidence = f"Its rule also forwards to {', '.join(parts.foreign_groups)}, which would lose those requests."
        remedy = "Take those groups out of the rule, then send the request again."
    elif users := list(_other_users(parts)):
        evidence = f"Its target group cannot be deleted, because these forward to it too: {', '.join(users)}."
        remedy = "Delete them or point them elsewhere, then send the request again."
    else:
        return None
    return Problem(code=Code.STILL_IN_USE, resource=f"{PREFIX}/{name}", evidence=evidence, remedy=remedy)


def has_targets(group: str, *states: str) -> bool:
    return any(each["TargetHealth"]["State"] in states for each in neighbours.target_health(group))


def is_ours(place: Place, tags: dict[str, str]) -> bool:
    return tuple(map(tags.get, OWNER_TAG_KEYS)) == place.owner


def _describe(place: Place, name: str) -> Found | None:
    location = place.location
    primary, alternate = map(balancers.group, location["groups"])
    groups = {each["TargetGroupArn"]: each for each in (primary, alternate) if each}
    if not groups and "ruleArn" not in location:
        return None
    listed = balancers.rules_of(location["listenerArn"])
    near = [
        each
        for each in listed
        if each["RuleArn"] == location.get("ruleArn") or groups.keys() & weights_of(each["Actions"]).keys()
    ]
    tags = balancers.tags_of([*groups, *(each["RuleArn"] for each in near)])
    parts = _choose_parts(place, primary, alternate, near, tags)
    arns = [*parts.groups, *parts.rule_arns]
    if not arns:
        return None
    settings = {"listenerArn": location["listenerArn"]} | _group_settings([groups[arn] for arn in parts.groups])
    settings = {key: value for key, value in settings.items() if parts.primary or key != "targetGroup.name"}
    for arn in arns[1:]:  # A part that is another stack's makes the whole that stack's.
        if not is_ours(place, tags[arn]):
            settings |= tag_fields({key: tags[arn][key] for key in OWNER_TAG_KEYS if key in tags[arn]})
    found = Found(arn=arns[0], created_at=0, settings=settings | tag_fields(tags[arns[0]]), details=parts.to_json())
    found.unreported = ["url"]
    if parts.alternate:
        found.settings[ALTERNATE] = "detached"
    if any(isinstance(value, list) for value in settings.values()):
        found.unfit = "its two target groups have different settings"
    if parts.rules:
        found.settings |= _rule_settings(place, name, parts)
        found.location = {"ruleArn": parts.rule_arns[0]}
        others = (Rule.read(each) for each in listed if each["RuleArn"] not in location.get("leaving", []))
        found.warnings = hidden_by(f"{PREFIX}/{name.partition('/')[0]}", Rule.read(parts.rules[0]), others)
    return found


def _choose_parts(
    place: Place, primary: Json | None, alternate: Json | None, rules: list[Json], tags: dict[str, dict[str, str]]
) -> Parts:
    """The first group says whose the route is. Beside the stack's own, only what has its tags belongs to it."""
    parts = Parts(primary=primary and primary["TargetGroupArn"], balancers=(primary or {}).get("LoadBalancerArns", []))
    if parts.primary and not is_ours(place, tags[parts.primary]):
        parts.rules = [each for each in rules if each["RuleArn"] == place.location.get("ruleArn")]
        swapped = {arn for rule in parts.rules for arn in weights_of(rule["Actions"])}
    else:
        parts.rules = [each for each in rules if is_ours(place, tags[each["RuleArn"]])]
        swapped = set()
    if alternate and (alternate["TargetGroupArn"] in swapped or is_ours(place, tags[alternate["TargetGroupArn"]])):
        parts.alternate = alternate["TargetGroupArn"]
    return parts


def _group_settings(groups: list[Json]) -> Json:
    shape = route_shape().members["targetGroup"]
    each_one = [
        group_fields(project(from_aws(group), shape) | {"attributes": balancers.attributes_of(group["TargetGroupArn"])})
        for group in groups
    ]
    if not groups:
        return {}
    first, last = each_one[0], each_one[-1]
    settings = {name: value if value == last.get(name) else [value, last.get(name)] for name, value in first.items()}
    return {"targetGroup.name": groups[0]["TargetGroupName"]} | settings


def _rule_settings(place: Place, name: str, parts: Parts) -> Json:
    rule = parts.rules[0]
    weights = weights_of(rule["Actions"])
    used = {arn for arn, weight in weights.items() if weight}
    forwards = parts.primary in weights and used and used <= {*parts.groups} and not _is_idle(place, name, parts, used)
    settings = hosts_and_paths(rule) | {"priority": int(rule["Priority"])}
    settings["actions"] = FORWARD if forwards else rule["Actions"]
    return settings | ({ALTERNATE: True} if parts.alternate in weights else {})


def _is_idle(place: Place, name: str, parts: Parts, used: set[str]) -> bool:
    """Return whether requests go to the one of two groups that has no tasks, although ECS is not deploying."""
    empty = [arn for arn in parts.groups if parts.alternate and not has_targets(arn, *_REGISTERED)]
    if len(empty) != 1 or empty[0] not in used:
        return False
    service = ecs.describe_services(place.cluster, [name.partition("/")[0]]).values()
    return any(len(each["deployments"]) == 1 and live.is_settled(each) for each in service)


def _other_users(parts: Parts) -> Iterator[str]:
    for balancer in parts.balancers:
        for listener, rules in balancers.rules_of_balancer(balancer).items():
            for rule in rules:
                if rule["RuleArn"] not in parts.rule_arns and {*parts.groups} & weights_of(rule["Actions"]).keys():
                    yield f"the default action of {listener}" if rule["IsDefault"] else rule["RuleArn"]
