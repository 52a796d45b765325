"""What each type of scaling policy may say."""

import itertools
import math
import re

from ebbtide_sandbox._scaling.account import invalid
from ebbtide_sandbox.calls import AwsFault, Json

MOST_STEPS = 20

_LABEL = re.compile(r"app/[^/]+/[^/]+/(targetgroup/[^/]+/[^/]+)")


def check(kind: str, configuration: Json, service: Json) -> None:
    if kind == "TargetTrackingScaling":
        _check_tracking(configuration, service)
    elif kind == "StepScaling":
        _check_steps(configuration)
    else:
        _check_predictive(configuration, service)


def _check_tracking(configuration: Json, service: Json) -> None:
    if ("PredefinedMetricSpecification" in configuration) == ("CustomizedMetricSpecification" in configuration):
        raise invalid("Specify either a predefined or a customized metric.")
    if configuration["TargetValue"] <= 0:
        raise invalid("The target value must be greater than 0.")
    if metric := configuration.get("PredefinedMetricSpecification"):
        if not metric["PredefinedMetricType"].startswith(("ECS", "ALB")):
            raise invalid(f"The metric type {metric['PredefinedMetricType']} is not supported for ECS services.")
        _check_label(metric, service)
        return
    metric = configuration["CustomizedMetricSpecification"]
    if not metric.get("Metrics") and not {"MetricName", "Namespace", "Statistic"} <= metric.keys():
        raise invalid("A customized metric needs either Metrics, or MetricName, Namespace and Statistic.")


def _check_label(metric: Json, service: Json) -> None:
    kind = metric["PredefinedMetricType"]
    if "ALB" not in kind:
        if "ResourceLabel" in metric:
            raise invalid(f"A resource label cannot be specified for the predefined metric type {kind}.")
        return
    label = _LABEL.fullmatch(metric.get("ResourceLabel", ""))
    if label is None:
        raise invalid(f"{kind} needs a resource label of the form app/NAME/ID/targetgroup/NAME/ID.")
    attached = {
        arn.rpartition(":")[2]
        for each in service.get("loadBalancers", [])
        for arn in (each.get("targetGroupArn"), each.get("advancedConfiguration", {}).get("alternateTargetGroupArn"))
        if arn
    }
    if label[1] not in attached:
        raise invalid(f"The resource label's {label[1]} is not attached to the service.")


def _check_steps(configuration: Json) -> None:
    steps = configuration.get("StepAdjustments")
    if not steps or "AdjustmentType" not in configuration:
        raise invalid("A step scaling policy needs an adjustment type and at least one step adjustment.")
    if len(steps) > MOST_STEPS:
        raise AwsFault("LimitExceededException", f"A scaling policy can have {MOST_STEPS} step adjustments.")
    ranges = sorted(
        (step.get("MetricIntervalLowerBound", -math.inf), step.get("MetricIntervalUpperBound", math.inf))
        for step in steps
    )
    if any(lower >= upper or (lower, upper) == (-math.inf, math.inf) for lower, upper in ranges):
        raise invalid("A step adjustment needs a bound, and its lower bound must be less than its upper bound.")
    if any(below[1] != above[0] for below, above in itertools.pairwise(ranges)):
        raise invalid("The ranges of step adjustments cannot overlap or have a gap.")
    if -math.inf < ranges[0][0] < 0 or 0 < ranges[-1][1] < math.inf:
        raise invalid("The step adjustment that is furthest from the threshold must have an open end.")


def _check_predictive(configuration: Json, service: Json) -> None:
    if len(configuration["MetricSpecifications"]) != 1:
        raise invalid("A predictive scaling policy takes exactly one metric specification.")
    for key, metric in configuration["MetricSpecifications"][0].items():
        if key.startswith("Predefined"):
            _check_label(metric, service)
    may_exceed = configuration.get("MaxCapacityBreachBehavior") == "IncreaseMaxCapacity"
    if may_exceed != ("MaxCapacityBuffer" in configuration):
        raise invalid("MaxCapacityBuffer is required with IncreaseMaxCapacity, and cannot be used otherwise.")
