"""Finds what moto holds, or refuses as AWS does."""

from collections.abc import Iterable
from typing import Any

from ebbtide_sandbox._paging import page
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault, Json

ARN_PREFIX = f"arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:"
INVALID = "ValidationError"
LARGEST_PAGE = 400


def elb() -> Any:
    return backend("elbv2")


def listeners(balancers: Iterable[Any] | None = None) -> dict[str, Any]:
    balancers = elb().load_balancers.values() if balancers is None else balancers
    return {arn: listener for each in balancers for arn, listener in each.listeners.items()}


def rules(balancers: Iterable[Any] | None = None) -> dict[str, Any]:
    return {rule.arn: rule for each in listeners(balancers).values() for rule in each.rules.values()}


def balancer(arn: str) -> Any:
    return _found(elb().load_balancers.get(arn), "LoadBalancerNotFound", "load balancers")


def listener(arn: str) -> Any:
    return _found(listeners().get(arn), "ListenerNotFound", "listeners")


def rule(arn: str) -> Any:
    return _found(rules().get(arn), "RuleNotFound", "rules")


def group(arn: str) -> Any:
    return _found(elb().target_groups.get(arn), "TargetGroupNotFound", "target groups")


def paged(key: str, items: dict[str, Any], params: Json) -> Json:
    found, marker = page(items, params.get("PageSize", LARGEST_PAGE), params.get("Marker"), INVALID)
    return {key: found, "NextMarker": marker}


def _found(resource: Any, code: str, plural: str) -> Any:
    if resource is None:
        raise AwsFault(code, f"One or more {plural} not found")
    return resource
