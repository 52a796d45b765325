"""Application Auto Scaling's vocabulary, from botocore's model, in the camelCase of the rest of a request."""

from collections.abc import Callable
from functools import cache
from typing import Any

from botocore.loaders import Loader
from botocore.model import ShapeResolver, StructureShape

from ebbtide.model.base import Json

PREFIX = "Scaling."
"""Starts the name of each shape here, to tell it from ECS's."""
TRACKING = "targetTrackingScalingPolicyConfiguration"
SUSPENSIONS = ("dynamicScalingInSuspended", "dynamicScalingOutSuspended", "scheduledScalingSuspended")
SHORT_FORMS = {
    "cpu": "ECSServiceAverageCPUUtilization",
    "memory": "ECSServiceAverageMemoryUtilization",
    "requestsPerTarget": "ALBRequestCountPerTarget",
}
"""Each stands for a target-tracking policy of the same name, on this metric."""

_SET_BY_EBBTIDE = ("ServiceNamespace", "ResourceId", "ScalableDimension", "RoleARN")


@cache
def scaling_shape() -> StructureShape:
    """Return what a service's `scaling` takes."""
    shapes = dict(Loader().load_service_model("application-autoscaling", "service-2")["shapes"])
    for name, operation in (("Policies", "PutScalingPolicy"), ("Actions", "PutScheduledAction")):
        shapes[name] = {"type": "list", "member": {"shape": f"{operation}Request"}}
    target = shapes["RegisterScalableTargetRequest"]
    own = {"Policies": {"shape": "Policies"}, "ScheduledActions": {"shape": "Actions"}}
    own |= {name: {"shape": "MetricScale"} for name in SHORT_FORMS}
    shapes["Target"] = target | {"members": target["members"] | own, "required": ["MinCapacity", "MaxCapacity"]}
    resolver = ShapeResolver({PREFIX + name: _renamed(shape) for name, shape in shapes.items()})
    return resolver.get_shape_by_name(f"{PREFIX}Target")


def to_aws(value: Json) -> Json:
    """Respell the keys at every depth. Tags, whose keys are the user's own, must not be in it."""
    return dict(_with_keys(value, lambda key: key[0].upper() + key[1:]))


def from_aws(value: Json) -> Json:
    return dict(_with_keys(value, _camel))


def _camel(key: str) -> str:
    return key[0].lower() + key[1:]


def _with_keys(value: Any, respell: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {respell(key): _with_keys(member, respell) for key, member in value.items()}
    return [_with_keys(item, respell) for item in value] if isinstance(value, list) else value


def _renamed(shape: Json) -> Json:
    renamed = shape | {
        key: {"shape": PREFIX + shape[key]["shape"]} for key in ("member", "key", "value") if key in shape
    }
    if "members" in shape:
        members = {name: member for name, member in shape["members"].items() if name not in _SET_BY_EBBTIDE}
        renamed["members"] = {_camel(name): {"shape": PREFIX + member["shape"]} for name, member in members.items()}
        renamed["required"] = [_camel(name) for name in shape.get("required", []) if name in members]
    return renamed
