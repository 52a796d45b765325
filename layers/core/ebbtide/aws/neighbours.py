"""Reads of the services around ECS: scaling, load balancing and logs."""

from collections.abc import Iterable

from ebbtide.aws.calls import batches, call, pages
from ebbtide.model.base import Json


def autoscaled_services(cluster: str, names: Iterable[str]) -> set[str]:
    return {
        target["ResourceId"].rpartition("/")[2]
        for batch in batches(names, 50)
        for target in pages(
            "application-autoscaling",
            "DescribeScalableTargets",
            "ScalableTargets",
            token="NextToken",
            ServiceNamespace="ecs",
            ResourceIds=[f"service/{cluster}/{name}" for name in batch],
        )
    }


def target_health(target_group_arn: str) -> list[Json]:
    return list(call("elbv2", "DescribeTargetHealth", TargetGroupArn=target_group_arn)["TargetHealthDescriptions"])


def load_balancers_of(target_group_arn: str) -> list[str]:
    groups = call("elbv2", "DescribeTargetGroups", TargetGroupArns=[target_group_arn])["TargetGroups"]
    return [arn for group in groups for arn in group.get("LoadBalancerArns", [])]


def last_log_lines(group: str, stream: str, count: int) -> list[str]:
    params = {"logGroupName": group, "logStreamName": stream, "limit": count, "startFromHead": False}
    reply = call("logs", "GetLogEvents", **params)
    if not reply["events"] and reply.get("nextBackwardToken"):
        # A page may be empty although the stream is not.
        reply = call("logs", "GetLogEvents", **params, nextToken=reply["nextBackwardToken"])
    return [event["message"] for event in reply["events"]]
