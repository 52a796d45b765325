"""Application Auto Scaling's vocabulary, from botocore's model, in the camelCase of the rest of a request."""

from functools import cache

from botocore.loaders import Loader
from botocore.model import StructureShape

from ebbtide.decisions._camel_case import resolver_of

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
    return resolver_of(shapes, PREFIX, _SET_BY_EBBTIDE).get_shape_by_name(f"{PREFIX}Target")
