"""Target groups and their attributes."""

import copy
from typing import Any

from botocore import xform_name

from ebbtide_sandbox._balancers import held, tags
from ebbtide_sandbox._balancers.held import INVALID, elb
from ebbtide_sandbox.calls import AwsFault, Json

DELAY = "deregistration_delay.timeout_seconds"

_HTTP = ("HTTP", "HTTPS")
_FIXED = ("Protocol", "ProtocolVersion", "Port", "VpcId", "TargetType", "IpAddressType")
_HEALTH = (
    *("HealthCheckProtocol", "HealthCheckPort", "HealthCheckPath", "HealthCheckEnabled", "Matcher"),
    *("HealthCheckIntervalSeconds", "HealthCheckTimeoutSeconds", "HealthyThresholdCount", "UnhealthyThresholdCount"),
)
_GRPC = {"HealthCheckPath": "/AWS.ALB/healthcheck", "Matcher": {"GrpcCode": "12"}}
_ATTRIBUTES = {
    DELAY: "300",
    "stickiness.enabled": "false",
    "load_balancing.cross_zone.enabled": "use_load_balancer_configuration",
    "target_group_health.dns_failover.minimum_healthy_targets.count": "1",
    "target_group_health.dns_failover.minimum_healthy_targets.percentage": "off",
    "target_group_health.unhealthy_state_routing.minimum_healthy_targets.count": "1",
    "target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage": "off",
}
_HTTP_ATTRIBUTES = {
    "stickiness.type": "lb_cookie",
    "stickiness.lb_cookie.duration_seconds": "86400",
    "stickiness.app_cookie.cookie_name": "",
    "stickiness.app_cookie.duration_seconds": "86400",
    "slow_start.duration_seconds": "0",
    "load_balancing.algorithm.type": "round_robin",
    "load_balancing.algorithm.anomaly_mitigation": "off",
}
_NETWORK_ATTRIBUTES = {
    "stickiness.type": "source_ip",
    "deregistration_delay.connection_termination.enabled": "false",
    "preserve_client_ip.enabled": "false",
    "proxy_protocol_v2.enabled": "false",
}
_RANGES = {
    DELAY: (0, 3600),
    "slow_start.duration_seconds": (0, 900),
    "stickiness.lb_cookie.duration_seconds": (1, 604_800),
    "stickiness.app_cookie.duration_seconds": (1, 604_800),
}
_CHOICES = {
    "stickiness.enabled": ("true", "false"),
    "load_balancing.algorithm.type": ("round_robin", "least_outstanding_requests", "weighted_random"),
}


def create(params: Json) -> Json:
    wanted_tags = tags.checked(params)
    defaults = {"TargetType": "instance"} | ({"HealthCheckProtocol": "HTTP"} if params.get("Protocol") in _HTTP else {})
    settings = defaults | (_GRPC if params.get("ProtocolVersion") == "GRPC" else {}) | params
    # moto checks the name and fills in defaults, on a copy that has no group to clash with.
    scratch = copy.copy(elb())
    scratch.target_groups = {}
    fixed = {xform_name(key): settings.get(key) for key in _FIXED}
    group = scratch.create_target_group(params["Name"], **fixed)
    group.healthy_threshold_count, group.health_check_enabled = 5, group.target_type != "lambda"
    _set_health(group, settings)
    if existing := next((each for each in elb().target_groups.values() if each.name == group.name), None):
        if _settings(existing) != _settings(group):
            message = f"A target group with the same name '{group.name}' exists, but with different settings"
            raise AwsFault("DuplicateTargetGroupName", message)
        return {"TargetGroups": [existing]}
    elb().target_groups[group.arn] = group
    elb().tagging_service.tag_resource(group.arn, wanted_tags)
    return {"TargetGroups": [group]}


def modify(params: Json) -> Json:
    group = held.group(params["TargetGroupArn"])
    _set_health(group, params)
    return {"TargetGroups": [group]}


def delete(params: Json) -> Json:
    arn = params["TargetGroupArn"]
    if arn in elb().target_groups:
        if held.group(arn).load_balancer_arns:
            raise AwsFault("ResourceInUse", f"Target group '{arn}' is currently in use by a listener or a rule")
        del elb().target_groups[arn]
        elb().tagging_service.delete_all_tags_for_resource(arn)
    return {}


def describe(params: Json) -> Json:
    arns, names, balancer = params.get("TargetGroupArns"), params.get("Names"), params.get("LoadBalancerArn")
    if balancer and not (arns or names):
        held.balancer(balancer)
        found = [each for each in elb().target_groups.values() if balancer in each.load_balancer_arns]
    else:
        found = elb().describe_target_groups(balancer, arns, names)
    return held.paged("TargetGroups", {each.name: each for each in found}, params)


def attributes_of(group: Any) -> dict[str, str]:
    if group.target_type == "lambda":
        known = {"lambda.multi_value_headers.enabled": "false"}
    else:
        known = _ATTRIBUTES | (_HTTP_ATTRIBUTES if group.protocol in _HTTP else _NETWORK_ATTRIBUTES)
    return {key: str(group.attributes.get(key, default)) for key, default in known.items()}


def describe_attributes(params: Json) -> Json:
    return {"Attributes": attributes_of(held.group(params["TargetGroupArn"]))}


def modify_attributes(params: Json) -> Json:
    group = held.group(params["TargetGroupArn"])
    given = {each.get("Key", ""): each.get("Value") or "" for each in params["Attributes"]}
    for key, value in given.items():
        if key not in attributes_of(group):
            raise AwsFault(INVALID, f"Target group attribute key '{key}' is not recognized")
        if key in _RANGES and not (value.isdecimal() and _RANGES[key][0] <= int(value) <= _RANGES[key][1]):
            least, most = _RANGES[key]
            raise AwsFault(INVALID, f"'{key}' value '{value}' must be between '{least}-{most}' inclusive")
        if value not in _CHOICES.get(key, [value]):
            raise AwsFault(INVALID, f"'{key}' must be one of [{', '.join(_CHOICES[key])}]")
    # moto knows which stickiness suits which protocol, but refuses the longest delay.
    elb().modify_target_group_attributes(group.arn, {key: given[key] for key in given if key != DELAY})
    group.attributes.update(given)
    return describe_attributes(params)


def _settings(group: Any) -> Json:
    return {key: getattr(group, xform_name(key), None) for key in (*_FIXED, *_HEALTH)}


def _set_health(group: Any, params: Json) -> None:
    given = {key: params[key] for key in _HEALTH if key in params}
    settings = _settings(group) | given
    timeout, interval = int(settings["HealthCheckTimeoutSeconds"]), int(settings["HealthCheckIntervalSeconds"])
    if timeout > interval or (timeout == interval and group.protocol in _HTTP):
        raise AwsFault(INVALID, f"Health check timeout '{timeout}' must be smaller than the interval '{interval}'")
    if not settings["HealthCheckEnabled"] and group.target_type != "lambda":
        message = f"Health check enabled must be true for target groups with target type '{group.target_type}'"
        raise AwsFault(INVALID, message)
    if not given.get("HealthCheckPath", "/").startswith("/"):
        raise AwsFault(INVALID, f"Health check path '{given['HealthCheckPath']}' must begin with a '/' character")
    for key, value in given.items():
        setattr(group, xform_name(key), value)
