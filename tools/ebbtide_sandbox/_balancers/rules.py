"""Listener rules, and the quotas of their balancer."""

from collections import Counter
from typing import Any

from moto.elbv2.models import FakeAction, FakeListenerRule
from moto.moto_api._internal import mock_random

from ebbtide_sandbox._balancers import held, rule_parts, tags
from ebbtide_sandbox._balancers.held import INVALID, elb
from ebbtide_sandbox._balancers.rule_parts import actions_of, weights_of
from ebbtide_sandbox.calls import AwsFault, Json

RULE_QUOTA = 100
GROUP_QUOTA = 100


def arn_under(listener_arn: str, rule_id: str) -> str:
    return f"{listener_arn.replace(':listener/', ':listener-rule/')}/{rule_id}"


def create(params: Json, quota: int) -> Json:
    listener, priority = held.listener(params["ListenerArn"]), params["Priority"]
    balancer, wanted_tags = held.balancer(listener.load_balancer_arn), tags.checked(params)
    if balancer.type != "application":
        raise AwsFault("InvalidConfigurationRequest", "Only an Application Load Balancer's listeners have rules")
    rule_parts.check_conditions(params["Conditions"])
    if any(str(each.priority) == str(priority) for each in listener.rules.values()):
        raise _priority_in_use(priority)
    if sum(not each.is_default for each in held.rules([balancer]).values()) >= quota:
        raise AwsFault("TooManyRules", "You've reached the limit on the number of rules per load balancer")
    _check_forwarding(balancer, params["Actions"])
    arn = arn_under(listener.arn, mock_random.get_random_hex(16))
    actions = list(map(FakeAction, params["Actions"]))
    rule = FakeListenerRule(listener.arn, arn, params["Conditions"], priority, actions)  # type: ignore[abstract]
    listener.register(arn, rule)
    elb().tagging_service.tag_resource(arn, wanted_tags)
    return {"Rules": [_view(rule)]}


def modify(params: Json) -> Json:
    rule, conditions, actions = _changeable(params["RuleArn"]), params.get("Conditions"), params.get("Actions")
    if not conditions and not actions:
        raise AwsFault(INVALID, "Either conditions or actions must be specified")
    if conditions:
        rule_parts.check_conditions(conditions)
    if actions:
        _check_forwarding(held.balancer(held.listener(rule.listener_arn).load_balancer_arn), actions, rule)
        rule.actions = list(map(FakeAction, actions))
    rule.conditions = conditions or rule.conditions
    return {"Rules": [_view(rule)]}


def set_priorities(params: Json) -> Json:
    wanted = {_changeable(each["RuleArn"]): each["Priority"] for each in params["RulePriorities"]}
    taken = Counter((each.listener_arn, str(wanted.get(each, each.priority))) for each in held.rules().values())
    for rule, priority in wanted.items():
        if taken[rule.listener_arn, str(priority)] > 1:
            raise _priority_in_use(priority)
    for rule, priority in wanted.items():
        rule.priority = priority
    return {"Rules": list(map(_view, wanted))}


def delete(params: Json) -> Json:
    rule = _changeable(params["RuleArn"])
    held.listener(rule.listener_arn).remove_rule(rule.arn)
    elb().tagging_service.delete_all_tags_for_resource(rule.arn)
    return {}


def describe(params: Json) -> Json:
    listener, arns = params.get("ListenerArn"), params.get("RuleArns")
    if bool(listener) == bool(arns):
        raise AwsFault(INVALID, "You must specify either listener rule ARNs or a listener ARN")
    found = map(held.rule, arns) if arns else held.listener(params["ListenerArn"]).rules.values()
    return held.paged("Rules", {f"{rank(each)} {each.arn}": _view(each) for each in found}, params)


def rank(rule: Any) -> str:
    """Return a key that sorts rules as they are tried. "default" comes after every number."""
    return f"{rule.priority:0>5}"


def check_listener(params: Json) -> None:
    """Hold a listener's default actions to the same limits, before moto writes them."""
    if actions := params.get("DefaultActions"):
        listener = held.listener(params["ListenerArn"]) if "ListenerArn" in params else None
        balancer = held.balancer(listener.load_balancer_arn if listener else params["LoadBalancerArn"])
        _check_forwarding(balancer, actions, listener and listener.rules[0])


def _check_forwarding(balancer: Any, actions: list[Json], replaced: Any = None) -> None:
    rule_parts.check_actions(actions)
    arns = set(weights_of(actions))
    for group in map(held.group, sorted(arns)):
        if set(group.load_balancer_arns) - {balancer.arn}:
            message = f"The following target groups cannot be associated with more than one load balancer: {group.arn}"
            raise AwsFault("TargetGroupAssociationLimit", message)
        if group.vpc_id not in (None, balancer.vpc_id):
            where = f"a different VPC than load balancer '{balancer.arn}'"
            raise AwsFault("InvalidConfigurationRequest", f"The following target groups are in {where}: {group.arn}")
        if balancer.type == "application" and group.protocol not in (None, "HTTP", "HTTPS"):
            message = f"The listener and the following target groups have incompatible protocols: {group.arn}"
            raise AwsFault("IncompatibleProtocols", message)
    others = (each for each in held.rules([balancer]).values() if each is not replaced)
    if len(arns.union(*(weights_of(actions_of(each)) for each in others))) > GROUP_QUOTA:
        message = f"You've reached the limit of {GROUP_QUOTA} unique target groups per load balancer"
        raise AwsFault("TooManyUniqueTargetGroupsPerLoadBalancer", message)


def _changeable(arn: str) -> Any:
    rule = held.rule(arn)
    if rule.is_default:
        raise AwsFault("OperationNotPermitted", f"Default rule '{arn}' cannot be modified or deleted")
    return rule


def _priority_in_use(priority: int) -> AwsFault:
    return AwsFault("PriorityInUse", f"Priority '{priority}' is currently in use")


def _view(rule: Any) -> Json:
    return {
        "RuleArn": rule.arn,
        "Priority": str(rule.priority),
        "Conditions": list(map(rule_parts.condition_view, rule.conditions)),
        "Actions": list(map(rule_parts.action_view, actions_of(rule))),
        "IsDefault": rule.is_default,
    }
