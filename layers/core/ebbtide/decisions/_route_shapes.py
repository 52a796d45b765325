"""A route's vocabulary, from botocore's model of Elastic Load Balancing, and what its settings are by default."""

from functools import cache

from botocore.loaders import Loader
from botocore.model import StructureShape

from ebbtide.decisions._camel_case import from_aws, resolver_of
from ebbtide.model.base import Json

PREFIX = "Route."
"""Starts the name of each shape here, to tell it from ECS's."""
DRAIN = "deregistration_delay.timeout_seconds"
QUICK_ROLLOUTS = {
    "targetGroup.healthCheckIntervalSeconds": 10,
    "targetGroup.healthyThresholdCount": 2,
    f"targetGroup.attributes.{DRAIN}": "60",
}
"""Where a new group differs from AWS's defaults."""
AWS_ATTRIBUTES = {
    "load_balancing.algorithm.anomaly_mitigation": "off",
    "load_balancing.algorithm.type": "round_robin",
    "load_balancing.cross_zone.enabled": "use_load_balancer_configuration",
    "slow_start.duration_seconds": "0",
    "stickiness.app_cookie.cookie_name": "",
    "stickiness.app_cookie.duration_seconds": "86400",
    "stickiness.enabled": "false",
    "stickiness.lb_cookie.duration_seconds": "86400",
    "stickiness.type": "lb_cookie",
    "target_group_health.dns_failover.minimum_healthy_targets.count": "1",
    "target_group_health.dns_failover.minimum_healthy_targets.percentage": "off",
    "target_group_health.unhealthy_state_routing.minimum_healthy_targets.count": "1",
    "target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage": "off",
}
FIXED_DEFAULTS = {
    "targetGroup.protocol": "HTTP",
    "targetGroup.protocolVersion": "HTTP1",
    "targetGroup.ipAddressType": "ipv4",
}


@cache
def _shapes() -> Json:
    return dict(Loader().load_service_model("elbv2", "service-2")["shapes"])


@cache
def route_shape() -> StructureShape:
    """Return what a service's `route` takes."""
    shapes = dict(_shapes())
    # What AWS does not show could never be compared. It is all for Network Load Balancers.
    shown = {"Name", *shapes["TargetGroup"]["members"]}
    members = {name: each for name, each in shapes["CreateTargetGroupInput"]["members"].items() if name in shown}
    members |= {"Tags": {"shape": "TextMap"}, "Attributes": {"shape": "TextMap"}}
    own = {"ListenerArn": "ListenerArn", "Hosts": "ListOfString", "Paths": "ListOfString", "Priority": "RulePriority"}
    own |= {"ContainerName": "StringValue", "ContainerPort": "Port", "RoleArn": "StringValue", "TargetGroup": "Group"}
    shapes["TextMap"] = {"type": "map", "key": {"shape": "StringValue"}, "value": {"shape": "StringValue"}}
    shapes["Group"] = {"type": "structure", "members": members}
    route = {name: {"shape": shape} for name, shape in own.items()}
    shapes["Entry"] = {"type": "structure", "members": route, "required": ["ListenerArn"]}
    return resolver_of(shapes, PREFIX).get_shape_by_name(f"{PREFIX}Entry")


@cache
def fixed_fields() -> frozenset[str]:
    """Return the settings that only a new target group can have. A group belongs to one load balancer."""
    changeable = {"tags", "attributes", *from_aws(_shapes()["ModifyTargetGroupInput"]["members"])}
    fixed = route_shape().members["targetGroup"].members.keys() - changeable
    return frozenset({"listenerArn", *(f"targetGroup.{name}" for name in fixed)})


def defaults_for(settings: Json) -> Json:
    """Return what a field that is no longer named returns to."""
    is_grpc = settings.get("targetGroup.protocolVersion") == "GRPC"
    group = {
        "healthCheckEnabled": True,
        "healthCheckProtocol": "HTTP",
        "healthCheckPort": "traffic-port",
        "healthCheckPath": "/AWS.ALB/healthcheck" if is_grpc else "/",
        "healthCheckTimeoutSeconds": 5,
        "unhealthyThresholdCount": 2,
    }
    group |= {"matcher.grpcCode": "12"} if is_grpc else {"matcher.httpCode": "200"}
    group |= {f"attributes.{name}": value for name, value in AWS_ATTRIBUTES.items()}
    return {f"targetGroup.{name}": value for name, value in group.items()} | QUICK_ROLLOUTS | {"hosts": [], "paths": []}
