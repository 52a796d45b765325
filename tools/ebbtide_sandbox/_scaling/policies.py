"""Scaling policies, and the alarms that target tracking keeps in CloudWatch."""

from ebbtide_sandbox._scaling import policy_rules
from ebbtide_sandbox._scaling.account import Account, Target, identity, invalid, not_found
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault, Json

MOST_POLICIES = 50

_DEFAULTS: dict[str, Json] = {
    "TargetTrackingScaling": {"ScaleOutCooldown": 300, "ScaleInCooldown": 300, "DisableScaleIn": False},
    "StepScaling": {"Cooldown": 300, "MetricAggregationType": "Average"},
    "PredictiveScaling": {
        "Mode": "ForecastOnly",
        "SchedulingBufferTime": 300,
        "MaxCapacityBreachBehavior": "HonorMaxCapacity",
    },
}
_TRACKING = "TargetTrackingScalingPolicyConfiguration"


def put(account: Account, params: Json) -> Json:
    name = params["PolicyName"]
    if not (name.isascii() and name.isprintable()):
        raise invalid("A policy's name must consist of printable characters.")
    target = account.visible_target(params)
    earlier = target.policies.get(name, {})
    kind = params.get("PolicyType") or earlier.get("PolicyType")
    if kind is None:
        raise invalid("PolicyType is required when creating a scaling policy.")
    key = _configuration_key(kind)
    configuration = params.get(key, earlier.get(key))
    if configuration is None or any(_configuration_key(other) in params for other in _DEFAULTS if other != kind):
        raise invalid(f"A {kind} policy needs {key}, and no other configuration.")
    policy_rules.check(kind, configuration, account.service(target.id))
    if key == _TRACKING:
        _check_metric_is_free(target, name, configuration)
    if not earlier and len(target.policies) >= MOST_POLICIES:
        raise AwsFault("LimitExceededException", f"A scalable target can have {MOST_POLICIES} scaling policies.")

    resource = f"scalingPolicy:{account.uuid()}:resource/ecs/{target.id}:policyName/{name}"
    policy = target.policies[name] = identity(params) | {
        "PolicyARN": earlier.get("PolicyARN", f"arn:aws:autoscaling:{REGION}:{ACCOUNT}:{resource}"),
        "PolicyName": name,
        "PolicyType": kind,
        "CreationTime": earlier.get("CreationTime", account.scheduler.now),
        key: configuration,
    }
    delete_alarms(earlier)
    policy["Alarms"] = _create_alarms(account, policy) if key == _TRACKING else []
    return {"PolicyARN": policy["PolicyARN"], "Alarms": policy["Alarms"]}


def delete(account: Account, params: Json) -> Json:
    policy = account.visible_target(params).policies.pop(params["PolicyName"], None)
    if policy is None:
        raise not_found(f"scaling policy named {params['PolicyName']} found", params)
    delete_alarms(policy)
    return {}


def view(account: Account, policy: Json) -> Json:
    kind = policy["PolicyType"]
    shown = dict(policy)
    if account.scenario.scaling.echoes_defaults:
        shown[_configuration_key(kind)] = _DEFAULTS[kind] | policy[_configuration_key(kind)]
    if kind == "StepScaling":
        alarms = backend("cloudwatch").alarms.values()
        callers = [alarm for alarm in alarms if policy["PolicyARN"] in (alarm.alarm_actions or [])]
        shown["Alarms"] = [{"AlarmName": alarm.name, "AlarmARN": alarm.alarm_arn} for alarm in callers]
    return shown


def delete_alarms(policy: Json) -> None:
    """Delete the alarms that the policy made. A step policy's alarm is its user's, and stays."""
    if names := [alarm["AlarmName"] for alarm in policy.get("Alarms", [])]:
        backend("cloudwatch").delete_alarms(names)


def _configuration_key(kind: str) -> str:
    return f"{kind}PolicyConfiguration"


def _metric(configuration: Json) -> Json:
    return {key: value for key, value in configuration.items() if key.endswith("MetricSpecification")}


def _check_metric_is_free(target: Target, name: str, configuration: Json) -> None:
    others = [policy.get(_TRACKING, {}) for other, policy in target.policies.items() if other != name]
    if _metric(configuration) in map(_metric, others):
        raise invalid("Only one TargetTrackingScaling policy for a given metric specification is allowed.")


def _create_alarms(account: Account, policy: Json) -> list[Json]:
    configuration = policy[_TRACKING]
    (metric,) = _metric(configuration).values()
    sides = [("High", "GreaterThanThreshold", 3, 1.0)]
    if not configuration.get("DisableScaleIn"):
        sides.append(("Low", "LessThanThreshold", 15, 0.9))
    alarms = [
        backend("cloudwatch").put_metric_alarm(
            name=f"TargetTracking-{policy['ResourceId']}-Alarm{side}-{account.uuid()}",
            namespace=metric.get("Namespace", "AWS/ECS"),
            metric_name=metric.get("PredefinedMetricType") or metric.get("MetricName"),
            comparison_operator=comparison,
            evaluation_periods=periods,
            period=60,
            threshold=configuration["TargetValue"] * share,
            statistic="Average",
            description=f"DO NOT EDIT OR DELETE. For TargetTrackingScaling policy {policy['PolicyARN']}.",
            dimensions=[],
            alarm_actions=[policy["PolicyARN"]],
        )
        for side, comparison, periods, share in sides
    ]
    return [{"AlarmName": alarm.name, "AlarmARN": alarm.alarm_arn} for alarm in alarms]
