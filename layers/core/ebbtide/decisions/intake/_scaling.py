"""Checks a service's `scaling`, and spells out its short forms."""

import math
import re
from itertools import pairwise

from ebbtide.decisions._routes import swaps_groups
from ebbtide.decisions._scaling_shapes import SHORT_FORMS, TRACKING
from ebbtide.decisions.intake._schedules import check_schedule, check_time_zone
from ebbtide.decisions.intake.findings import Findings, each, shown
from ebbtide.decisions.intake.tags import _check_tag_map, _with_tag_map
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_TYPES = {
    TRACKING: "TargetTrackingScaling",
    "stepScalingPolicyConfiguration": "StepScaling",
    "predictiveScalingPolicyConfiguration": "PredictiveScaling",
}
# For ECS, AWS uses its service-linked role whichever role is named.
_NOT_INPUT = {
    *("servicenamespace", "resourceid", "scalabledimension", "rolearn", "creationtime", "predictedcapacity"),
    *("scalabletargetarn", "policyarn", "scheduledactionarn", "alarms"),
}


def scaling_as_input(service: object) -> object:
    """Return the service's entry with its `scaling` rid of what AWS's exports add, and of what Ebbtide sets."""
    if not isinstance(service, dict):
        return service
    return {key: _as_input(value) if str(key).lower() == "scaling" else value for key, value in service.items()}


def _as_input(part: object) -> object:
    if isinstance(part, list):
        return [_as_input(item) for item in part]
    if not isinstance(part, dict):
        return part
    kept = {key: value for key, value in part.items() if str(key).lower() not in _NOT_INPUT}
    nested = ("policies", "scheduledactions")
    return _with_tag_map(
        {key: _as_input(value) if str(key).lower() in nested else value for key, value in kept.items()}
    )


def read_scaling(service: Json, service_path: str, findings: Findings) -> None:
    """Rewrite the clean entry's `scaling` in its long form."""
    scaling = service["scaling"]
    path = f"{service_path}.scaling"
    if service.get("schedulingStrategy") == "DAEMON":
        findings.add(Code.INVALID_VALUE, path, "A DAEMON service has no count to scale.", "Remove scaling.")
    _check_bounds(scaling, path, findings)
    _check_tag_map(scaling, path, findings, allows_blank=False)
    for name in ("cpu", "memory"):
        if not 1 <= scaling.get(name, 1) <= 100:
            findings.lose(
                Code.INVALID_VALUE,
                f"{path}.{name}",
                f"{scaling[name]:g} is no percentage.",
                "Write 1 to 100, such as 70.",
            )
    policies = list(each(scaling, "policies", path))
    policies += [(f"{path}.{name}", _tracking(name, scaling.pop(name))) for name in SHORT_FORMS if name in scaling]
    for at, policy in policies:
        _check_policy(policy, service, at, findings)
    if policies:
        scaling["policies"] = [policy for _, policy in policies]
    remedy = "Give each its own name. A short form, such as cpu, is a policy of that name."
    findings.repeats("policy", ((at, policy.get("policyName")) for at, policy in policies), remedy)
    actions = list(each(scaling, "scheduledActions", path))
    for at, action in actions:
        _check_action(action, at, findings)
    names = ((at, action.get("scheduledActionName")) for at, action in actions)
    findings.repeats("scheduled action", names, "Give each its own name.")


def _tracking(name: str, value: float) -> Json:
    metric = {"predefinedMetricType": SHORT_FORMS[name]}
    return {"policyName": name, TRACKING: {"targetValue": value, "predefinedMetricSpecification": metric}}


def _check_bounds(bounds: Json, path: str, findings: Findings) -> None:
    for bound in ("minCapacity", "maxCapacity"):
        if bounds.get(bound, 0) < 0:
            findings.lose(Code.INVALID_VALUE, f"{path}.{bound}", "A count cannot be negative.", "Write 0 or more.")
    if "maxCapacity" in bounds and bounds.get("minCapacity", 0) > bounds["maxCapacity"] >= 0:
        evidence = f"The minimum, {bounds['minCapacity']}, is above the maximum, {bounds['maxCapacity']}."
        findings.add(Code.INVALID_VALUE, f"{path}.minCapacity", evidence, "Lower the minimum, or raise the maximum.")


def _check_policy(policy: Json, service: Json, path: str, findings: Findings) -> None:
    if not findings.is_whole(path):
        return
    types = [kind for key, kind in _TYPES.items() if key in policy]
    if len(types) != 1 or policy.setdefault("policyType", types[0]) != types[0]:
        evidence = "A policy needs one configuration, that of its policyType."
        findings.add(Code.INVALID_VALUE, path, evidence, f"Set one of: {', '.join(_TYPES)}.")
    elif TRACKING in policy:
        _check_tracking(policy[TRACKING], service, path, findings)
    elif (steps := policy.get("stepScalingPolicyConfiguration")) is not None:
        _check_steps(steps, path, findings)


def _check_steps(configuration: Json, path: str, findings: Findings) -> None:
    ranges = sorted(
        (step.get("metricIntervalLowerBound", -math.inf), step.get("metricIntervalUpperBound", math.inf))
        for step in configuration.get("stepAdjustments", [])
    )
    if not ranges or "adjustmentType" not in configuration:
        evidence = "A step policy needs adjustmentType and at least one of stepAdjustments."
        findings.add(Code.MISSING_FIELD, path, evidence, "Set both.")
    elif ranges == [(-math.inf, math.inf)] or any(below[1] != above[0] for below, above in pairwise(ranges)):
        evidence = "Each step needs a bound, and the steps may neither overlap nor leave a gap."
        findings.add(Code.INVALID_VALUE, path, evidence, "Start each step at the upper bound of the one below.")


def _check_tracking(configuration: Json, service: Json, path: str, findings: Findings) -> None:
    if sum(key.endswith("MetricSpecification") for key in configuration) != 1:
        remedy = "Set predefinedMetricSpecification or customizedMetricSpecification."
        findings.add(Code.INVALID_VALUE, path, "Target tracking needs exactly one metric.", remedy)
    metric = configuration.get("predefinedMetricSpecification", {})
    value = configuration["targetValue"]
    if metric and value <= 0:
        findings.add(Code.INVALID_VALUE, path, f"The target is {value:g}.", "Write a number above 0, such as 70.")
    if metric != {"predefinedMetricType": SHORT_FORMS["requestsPerTarget"]}:
        return
    balancers = service.get("loadBalancers", [])
    if "route" in service:
        balancers = [
            *balancers,
            {"targetGroupArn": ""} | ({"advancedConfiguration": {}} if swaps_groups(service) else {}),
        ]
    if len(balancers) != 1 or "targetGroupArn" not in balancers[0]:
        evidence = "Scaling by requests needs a service with exactly one target group."
        findings.add(
            Code.INVALID_VALUE, path, evidence, "With several, write a policy whose metric has a resourceLabel."
        )
    elif "advancedConfiguration" in balancers[0]:
        evidence = "The service swaps two target groups, and this metric would watch the idle one half of the time."
        remedy = "Write a policy whose customizedMetricSpecification adds up both groups."
        findings.add(Code.INVALID_VALUE, path, evidence, remedy)


def _check_action(action: Json, path: str, findings: Findings) -> None:
    name = action.get("scheduledActionName", "")
    if re.search(r"^ | $|[\x00-\x1f:/|]", name):
        remedy = "Leave out colons, slashes, bars, and spaces at either end."
        findings.add(Code.INVALID_NAME, f"{path}.scheduledActionName", f"{shown(name)} cannot name an action.", remedy)
    check_schedule(action.get("schedule", ""), f"{path}.schedule", findings)
    check_time_zone(action.get("timezone", "UTC"), f"{path}.timezone", findings)
    at = f"{path}.scalableTargetAction"
    if not action.get("scalableTargetAction") and findings.is_whole(at):
        findings.add(Code.MISSING_FIELD, at, "The action changes nothing.", "Set minCapacity, maxCapacity or both.")
    _check_bounds(action.get("scalableTargetAction", {}), at, findings)
    if "endTime" in action and action.get("startTime", "") >= action["endTime"]:
        findings.add(Code.INVALID_VALUE, f"{path}.endTime", "It is not after startTime.", "Correct one of the two.")
