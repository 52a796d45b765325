"""The permissions that a call to Elastic Load Balancing v2 needs."""

from collections.abc import Iterator

from ebbtide_sandbox._balancers import tags
from ebbtide_sandbox._balancers.held import ARN_PREFIX
from ebbtide_sandbox._balancers.rules import arn_under
from ebbtide_sandbox.calls import Call, Json
from ebbtide_sandbox.iam.needs import Need, request_tags, resource_tags

_PREFIX = "elasticloadbalancing"
_NAMING = ("RuleArn", "ListenerArn", "TargetGroupArn", "LoadBalancerArn")


def balancer_needs(call: Call) -> Iterator[Need]:
    action, params = f"{_PREFIX}:{call.operation}", call.params
    if call.operation.startswith("Describe"):
        yield Need(action)
        return
    requested = request_tags(tags.given(params), params.get("TagKeys"))
    created = _created(call.operation, params)
    for arn in _named(params) or [created or "*"]:
        yield Need(action, arn, requested | resource_tags(tags.of(arn)))
    if created and params.get("Tags"):
        yield Need(f"{_PREFIX}:AddTags", created, requested | {f"{_PREFIX}:CreateAction": call.operation})


def _named(params: Json) -> list[str]:
    several = params.get("ResourceArns") or [each.get("RuleArn", "*") for each in params.get("RulePriorities", [])]
    return several or [params[key] for key in _NAMING if key in params]


def _created(operation: str, params: Json) -> str | None:
    return {
        "CreateTargetGroup": f"{ARN_PREFIX}targetgroup/{params.get('Name')}/*",
        "CreateLoadBalancer": f"{ARN_PREFIX}loadbalancer/app/{params.get('Name')}/*",
        "CreateListener": params.get("LoadBalancerArn", "").replace(":loadbalancer/", ":listener/") + "/*",
        "CreateRule": arn_under(params.get("ListenerArn", ""), "*"),
    }.get(operation)
