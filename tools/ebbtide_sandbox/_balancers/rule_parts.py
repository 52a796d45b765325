"""A rule's conditions and actions: what may be written, and how it reads back."""

from collections.abc import Iterable
from typing import Any

from moto.elbv2.models import FakeAction

from ebbtide_sandbox._balancers.held import INVALID, elb
from ebbtide_sandbox.calls import AwsFault, Json

MOST_VALUES = 5
MOST_GROUPS = 5
MOST_WEIGHT = 999

_PLAIN = {"host-header": "HostHeaderConfig", "path-pattern": "PathPatternConfig"}
_TYPED = _PLAIN | {
    "http-header": "HttpHeaderConfig",
    "http-request-method": "HttpRequestMethodConfig",
    "query-string": "QueryStringConfig",
    "source-ip": "SourceIpConfig",
}
_FINAL = ("forward", "redirect", "fixed-response")


def values_of(condition: Json) -> list[Any]:
    return list(condition.get(_TYPED[condition["Field"]], condition).get("Values", []))


def check_conditions(conditions: list[Json]) -> None:
    fields = [each.get("Field", "") for each in conditions]
    if not fields:
        raise AwsFault(INVALID, "A condition must be specified")
    for field, condition in zip(fields, conditions, strict=True):
        if field not in _TYPED:
            raise AwsFault(INVALID, f"Condition field '{field}' must be one of [{', '.join(_TYPED)}]")
        if condition.get("Values") and _TYPED[field] in condition:
            message = f"You cannot provide both Values and '{_TYPED[field]}' for a condition of type '{field}'"
            raise AwsFault(INVALID, message)
        if fields.count(field) > 1 and field not in ("http-header", "query-string"):
            raise AwsFault(INVALID, f"A rule can only have one '{field}' condition")
        if not values_of(condition):
            raise AwsFault(INVALID, "A condition value must be specified")
    if sum(len(values_of(each)) for each in conditions) > MOST_VALUES:
        raise AwsFault(INVALID, f"A rule can only have '{MOST_VALUES}' condition values")
    elb()._validate_conditions(conditions)


def condition_view(condition: Json) -> Json:
    if (field := condition["Field"]) not in _PLAIN:
        return condition
    return {"Field": field, "Values": values_of(condition), _PLAIN[field]: {"Values": values_of(condition)}}


def weights_of(actions: Iterable[Json]) -> dict[str, int]:
    """Return the weight of each group that the actions forward to."""
    forward = next((each for each in actions if each["Type"] == "forward"), {})
    groups = forward.get("ForwardConfig", {}).get("TargetGroups") or [forward]
    return {each["TargetGroupArn"]: int(each.get("Weight", 1)) for each in groups if "TargetGroupArn" in each}


def check_actions(actions: list[Json]) -> None:
    if sum(each["Type"] in _FINAL for each in actions) != 1:
        raise AwsFault("InvalidLoadBalancerAction", f"Exactly one action must be of a type in [{', '.join(_FINAL)}]")
    for action in (each for each in actions if each["Type"] == "forward"):
        weights = weights_of([action])
        if not weights:
            raise AwsFault(INVALID, "A target group ARN must be specified")
        if "TargetGroupArn" in action and list(weights) != [action["TargetGroupArn"]]:
            raise AwsFault(INVALID, "TargetGroupArn and ForwardConfig must name the same single target group")
        if len(weights) > MOST_GROUPS or not all(0 <= each <= MOST_WEIGHT for each in weights.values()):
            message = f"An action can have {MOST_GROUPS} target groups, with weights from 0 to {MOST_WEIGHT}"
            raise AwsFault(INVALID, message)
    elb()._validate_actions([FakeAction(each) for each in actions if each["Type"] == "fixed-response"])


def action_view(action: Json) -> Json:
    return forwarding(action, weights_of([action])) if action["Type"] == "forward" else action


def forwarding(action: Json, weights: dict[str, int]) -> Json:
    """Return the action with these weights. Only one with a single group has `TargetGroupArn`."""
    groups = [{"TargetGroupArn": arn, "Weight": weight} for arn, weight in weights.items()]
    config = {"TargetGroupStickinessConfig": {"Enabled": False}} | action.get("ForwardConfig", {})
    view = {key: value for key, value in action.items() if key != "TargetGroupArn"}
    view["ForwardConfig"] = config | {"TargetGroups": groups}
    return view | ({"TargetGroupArn": next(iter(weights))} if len(weights) == 1 else {})


def actions_of(rule: Any) -> list[Json]:
    return [each.data for each in rule.actions]
