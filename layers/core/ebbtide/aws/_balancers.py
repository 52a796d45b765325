"""Reading Elastic Load Balancing. What does not exist is None or empty."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ebbtide.aws import calls
from ebbtide.decisions._routes import balancer_of
from ebbtide.model.base import Json
from ebbtide.model.errors import Gone


def call(operation: str, /, **params: Any) -> Json:
    return calls.call("elbv2", operation, **params)


def listener(arn: str) -> Json | None:
    """Return what a route needs to know of a listener and its balancer."""
    with suppress(Gone):
        found = call("DescribeListeners", ListenerArns=[arn])["Listeners"][0]
        balancer = call("DescribeLoadBalancers", LoadBalancerArns=[balancer_of(arn)])["LoadBalancers"][0]
        return {
            "protocol": found["Protocol"],
            "port": found["Port"],
            "dnsName": balancer["DNSName"],
            "vpcId": balancer["VpcId"],
        }
    return None


def rules_of(listener_arn: str) -> list[Json]:
    """Return the listener's rules, without its default one."""
    return [each for each in _pages("DescribeRules", "Rules", ListenerArn=listener_arn) if not each["IsDefault"]]


def rules_of_balancer(arn: str) -> dict[str, list[Json]]:
    """Return the rules of each of the balancer's listeners, the default ones included."""
    listeners = [each["ListenerArn"] for each in _pages("DescribeListeners", "Listeners", LoadBalancerArn=arn)]
    return {each: list(_pages("DescribeRules", "Rules", ListenerArn=each)) for each in listeners}


def group(name: str) -> Json | None:
    return next(_pages("DescribeTargetGroups", "TargetGroups", Names=[name]), None)


def count_groups(balancer_arn: str) -> int:
    return sum(1 for _ in _pages("DescribeTargetGroups", "TargetGroups", LoadBalancerArn=balancer_arn))


def attributes_of(group_arn: str) -> dict[str, str]:
    attributes = call("DescribeTargetGroupAttributes", TargetGroupArn=group_arn)["Attributes"]
    return {each["Key"]: each.get("Value", "") for each in attributes}


def tags_of(arns: Iterable[str]) -> dict[str, dict[str, str]]:
    return {
        each["ResourceArn"]: {tag["Key"]: tag.get("Value", "") for tag in each.get("Tags", [])}
        for batch in calls.batches(arns, 20)
        for each in call("DescribeTags", ResourceArns=batch)["TagDescriptions"]
    }


def quotas() -> dict[str, int]:
    return {each["Name"]: int(each["Max"]) for each in _pages("DescribeAccountLimits", "Limits")}


def _pages(operation: str, key: str, **params: Any) -> Iterator[Json]:
    with suppress(Gone):
        while True:
            reply = call(operation, **params)
            yield from reply.get(key, [])
            if not reply.get("NextMarker"):
                return
            params["Marker"] = reply["NextMarker"]
