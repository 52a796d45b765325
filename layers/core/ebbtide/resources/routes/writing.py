"""Creating, changing and deleting a route's groups and rule. Each function may run twice."""

from contextlib import suppress

from ebbtide.aws import _balancers as balancers
from ebbtide.aws import ecs
from ebbtide.decisions import live
from ebbtide.decisions._camel_case import to_aws
from ebbtide.decisions._listener_rules import (
    CONDITIONS,
    Rule,
    addresses_of,
    choose_priority,
    fitting_priorities,
    other_conditions,
    priority_behind,
    priority_taken,
    weights_of,
)
from ebbtide.decisions._route_shapes import fixed_fields
from ebbtide.decisions._routes import group_name, groups_of
from ebbtide.decisions.ownership import OWNER_TAG_KEYS
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Busy, Failed, Gone, NotYetVisible
from ebbtide.model.result import Problem
from ebbtide.resources.routes.reading import Parts, describe, has_targets, is_ours
from ebbtide.resources.routes.settings import ALTERNATE, BEHIND, FORWARD, PREFIX, group_in
from ebbtide.resources.terms import Emptying, Found, Place, after, members, tag_writes


def put(place: Place, name: str, changes: Json, found: Found | None) -> None:
    parts = Parts.of(found)
    settings = after(found.settings if found else {}, changes)
    tags, removed = tag_writes(changes)
    # IAM lets only the installation's own be changed, so its tags come first and go last.
    _untag(parts, [key for key in removed if key not in OWNER_TAG_KEYS])
    _tag(parts, tags)
    for index, arn in enumerate(parts.groups):
        is_being_attached = arn == parts.alternate and changes.get(ALTERNATE)
        _update_group(arn, group_in(settings) if is_being_attached else group_in(changes, index))
    if parts.primary is None and "targetGroup.name" in changes:
        parts.primary = _create_group(place, name, place.location["groups"][0], settings)
    if parts.alternate is None and changes.get(ALTERNATE):
        parts.alternate = _create_group(place, name, place.location["groups"][1], settings)
    spare = parts.alternate if not changes.get(ALTERNATE, True) and not _is_swapping(place, name, parts) else None
    if "actions" in changes and changes["actions"] is None:  # The run that made the rule is being undone.
        _delete_rules(parts)
    elif parts.rules:
        _update_rule(place, name, parts, settings, changes, spare)
    elif changes.get("actions") == FORWARD:
        _create_rule(place, name, [arn for arn in parts.groups if arn != spare], settings)
    if spare:
        balancers.call("DeleteTargetGroup", TargetGroupArn=spare)
        parts.alternate = None
    _untag(parts, [key for key in removed if key in OWNER_TAG_KEYS])


def delete(place: Place, name: str) -> None:
    parts = Parts.of(describe(place, name))
    # ECS's use of a group does not protect it, and a service that loses its group drains for ever.
    for arn in (each for each in parts.groups if has_targets(each, "initial", "healthy", "draining")):
        if not has_targets(arn, "initial", "healthy"):  # A task can still be draining after its service has gone.
            raise Emptying("DeleteTargetGroup", "ResourceInUse", f"{group_name(arn)} still has draining targets.")
        message = f"{group_name(arn)} still has healthy targets. Another service may be registered in it."
        raise Busy("DeleteTargetGroup", "ResourceInUse", message)
    if not parts.foreign_groups:
        _delete_rules(parts)
    for arn in reversed(parts.groups):
        balancers.call("DeleteTargetGroup", TargetGroupArn=arn)


def not_its_group(resource: str, group: str) -> Problem:
    evidence = f"Someone else has made a target group named {group}."
    remedy = "Give the route another targetGroup.name. To take that group, name it there and deploy with `adopt`."
    return Problem(code=Code.NOT_OWNED, resource=resource, evidence=evidence, remedy=remedy)


def _delete_rules(parts: Parts) -> None:
    for arn in parts.rule_arns:
        with suppress(Gone):
            balancers.call("DeleteRule", RuleArn=arn)
    parts.rules = []


def _tag(parts: Parts, tags: dict[str, str]) -> None:
    """The first group comes last, so that it is the stack's only once all parts are."""
    owner = {key: value for key, value in tags.items() if key in OWNER_TAG_KEYS}
    for arn in [*parts.rule_arns, *reversed(parts.groups)]:
        if wanted := tags if arn in parts.groups else owner:
            balancers.call("AddTags", ResourceArns=[arn], Tags=_pairs(wanted))


def _untag(parts: Parts, keys: list[str]) -> None:
    rules = parts.rule_arns if {*keys} & {*OWNER_TAG_KEYS} else []
    for arn in [*rules, *reversed(parts.groups)] if keys else []:
        balancers.call("RemoveTags", ResourceArns=[arn], TagKeys=keys)


def _create_group(place: Place, name: str, group: str, settings: Json) -> str:
    """AWS answers with any group that has the same name and settings, whoever made it."""
    fields = group_in(settings) | {"name": group}
    attributes = fields.pop("attributes", {})
    tags = _pairs(members("tags", settings))
    found = (
        balancers.group(group) or balancers.call("CreateTargetGroup", **to_aws(fields), Tags=tags)["TargetGroups"][0]
    )
    arn: str = found["TargetGroupArn"]
    if not is_ours(place, balancers.tags_of([arn])[arn]):
        raise Failed(not_its_group(f"{PREFIX}/{name}", group))
    _update_group(arn, {"attributes": attributes})
    return arn


def _update_group(arn: str, group: Json) -> None:
    checks = {key: value for key, value in group.items() if f"targetGroup.{key}" not in fixed_fields()}
    attributes = checks.pop("attributes", {})
    if checks:
        balancers.call("ModifyTargetGroup", TargetGroupArn=arn, **to_aws(checks))
    if attributes:
        current = balancers.attributes_of(arn)
        if changed := {key: value for key, value in attributes.items() if current.get(key) != value}:
            balancers.call("ModifyTargetGroupAttributes", TargetGroupArn=arn, Attributes=_pairs(changed))


def _create_rule(place: Place, name: str, groups: list[str], settings: Json) -> None:
    """After a lost reply the same priority is chosen again, and AWS refuses it until a read shows the first rule."""
    listener = place.location["listenerArn"]
    listed = balancers.rules_of(listener)
    near = [each["RuleArn"] for each in listed if weights_of(each["Actions"]).keys() & {*groups}]
    if any(is_ours(place, tags) for tags in balancers.tags_of(near).values()):
        raise NotYetVisible("DescribeRules", "NotFound", "An earlier try has created the rule.")
    rules = list(map(Rule.read, listed))
    priority = _priority(place, name, settings, rules, None)
    if "priority" in settings:  # It is put again once the service serves, and takes other rules' requests only then.
        priority = priority_behind(priority, addresses_of(settings), rules, seed=place.location["groups"][0])
    balancers.call(
        "CreateRule",
        ListenerArn=listener,
        Priority=priority,
        Conditions=_conditions(settings),
        Actions=[_forward(_weights_for(groups))],
        Tags=_pairs({key: settings[f"tags.{key}"] for key in OWNER_TAG_KEYS}),
    )


def _update_rule(place: Place, name: str, parts: Parts, settings: Json, changes: Json, spare: str | None) -> None:
    """AWS replaces each list that it is given, so ECS's weights are safe only while the actions are not sent."""
    rule = parts.rules[0]
    arguments = {}
    if changes.keys() & CONDITIONS.keys():
        arguments["Conditions"] = _conditions(settings) + other_conditions(rule)
    if isinstance(changes.get("actions"), list):
        arguments["Actions"] = changes["actions"]
    elif "actions" in changes or changes.get(ALTERNATE) or spare:
        groups = [arn for arn in parts.groups if arn != spare]
        weights = {arn: weight for arn, weight in weights_of(rule["Actions"]).items() if arn != spare}
        is_served = "actions" not in changes and any(weights.get(arn) for arn in groups)
        first_actions = [each for each in rule["Actions"] if each["Type"].startswith(("authenticate", "jwt"))]
        forward = _forward(dict.fromkeys(groups, 0) | weights if is_served else _weights_for(groups))
        earlier = rule["Actions"][-1].get("ForwardConfig", {})
        if "ForwardConfig" in forward:  # It may hold an operator's group stickiness.
            forward["ForwardConfig"] = earlier | forward["ForwardConfig"]
        last = max((each.get("Order", 1) for each in first_actions), default=0) + 1
        arguments["Actions"] = [*first_actions, forward | {"Order": last}]
    if "Actions" in arguments:
        arguments["Actions"] = list(map(_with_its_secret, arguments["Actions"]))
    if arguments:
        balancers.call("ModifyRule", RuleArn=rule["RuleArn"], **arguments)
    if "priority" in changes:
        listed = balancers.rules_of(place.location["listenerArn"])
        rules = [Rule.read(each) for each in listed if each["RuleArn"] != rule["RuleArn"]]
        if (priority := _priority(place, name, settings, rules, int(rule["Priority"]))) != int(rule["Priority"]):
            balancers.call("SetRulePriorities", RulePriorities=[{"RuleArn": rule["RuleArn"], "Priority": priority}])


def _priority(place: Place, name: str, settings: Json, rules: list[Rule], current: int | None) -> int:
    """A named priority has to wait if a rule that the run will remove has it, or would hide the route there."""
    wanted = settings.get("priority")
    addresses = addresses_of(settings)
    seed = place.location["groups"][0]
    if wanted == BEHIND and current:
        return priority_behind(current, addresses, rules, seed)
    if isinstance(wanted, int):
        leaving = [each for each in rules if each.arn in place.location.get("leaving", [])]
        if holder := next((each for each in rules if each.priority == wanted and each not in leaving), None):
            raise Failed(priority_taken(f"{PREFIX}/{name}", holder))
        if not any(each.priority == wanted or (each.priority < wanted and each.shares(addresses)) for each in leaving):
            return wanted
    fitting = fitting_priorities(addresses, rules)
    chosen = choose_priority(addresses, rules, seed)
    return current if current and (current in fitting or chosen not in fitting) else chosen


def _conditions(settings: Json) -> list[Json]:
    return [
        {"Field": field, typed: {"Values": settings[key]}}
        for key, (field, typed) in CONDITIONS.items()
        if settings.get(key)
    ]


def _weights_for(groups: list[str]) -> dict[str, int]:
    """Of two groups, the one in which ECS has put the tasks gets the requests."""
    with_tasks = [arn for arn in groups if len(groups) > 1 and has_targets(arn, "unused", "initial", "healthy")]
    return dict.fromkeys(groups, 0) | {(with_tasks or groups)[0]: 1}


def _forward(weights: dict[str, int]) -> Json:
    if len(weights) == 1:
        return {"Type": "forward", "TargetGroupArn": next(iter(weights))}
    groups = [{"TargetGroupArn": arn, "Weight": weight} for arn, weight in weights.items()]
    return {"Type": "forward", "ForwardConfig": {"TargetGroups": groups}}


def _with_its_secret(action: Json) -> Json:
    """AWS never shows an identity provider's secret, and must be told to keep it."""
    key = "AuthenticateOidcConfig"
    return action | ({key: action[key] | {"UseExistingClientSecret": True}} if key in action else {})


def _is_swapping(place: Place, name: str, parts: Parts) -> bool:
    """Return whether the service may put tasks in the alternate group."""
    service_name = name.partition("/")[0]
    service = ecs.describe_services(place.cluster, [service_name]).get(service_name) if parts.alternate else None
    used = groups_of(service.get("loadBalancers", [])) if service and not live.is_gone(service) else set()
    return group_name(parts.alternate or "") in used


def _pairs(values: Json) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in values.items()]
