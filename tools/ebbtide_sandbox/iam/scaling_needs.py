"""The permissions that a call to Application Auto Scaling needs."""

from collections.abc import Iterator

from ebbtide_sandbox._scaling import targets
from ebbtide_sandbox._scaling.account import NAMESPACE, Account
from ebbtide_sandbox.calls import Call
from ebbtide_sandbox.iam.needs import Need, arn, request_tags, resource_tags

_SERVICE = "application-autoscaling"
_KEYS = {"ServiceNamespace": f"{_SERVICE}:service-namespace", "ScalableDimension": f"{_SERVICE}:scalable-dimension"}
_PROBING = ("RegisterScalableTarget", "PutScalingPolicy", "PutScheduledAction")


def scaling_needs(account: Account, call: Call) -> Iterator[Need]:
    operation, params = call.operation, call.params
    if operation.startswith(("Describe", "Get")):
        yield Need(f"{_SERVICE}:{operation}")
        return
    named_arn = params.get("ResourceARN")
    target = account.target_with_arn(named_arn) if named_arn else account.targets.get(params.get("ResourceId", ""))
    resource = target.arn if target else named_arn or f"{targets.ARN_PREFIX}*"
    tags = request_tags(params.get("Tags"), params.get("TagKeys")) | resource_tags(target.tags if target else {})
    keys = {key: params[name] for name, key in _KEYS.items() if name in params}
    yield Need(f"{_SERVICE}:{operation}", resource, tags | keys)

    is_for_ecs = params.get("ServiceNamespace") == NAMESPACE
    if operation == "RegisterScalableTarget":
        if params.get("Tags"):
            yield Need(f"{_SERVICE}:TagResource", resource, tags)
        if role := params.get("RoleARN"):
            yield Need("iam:PassRole", role, {"iam:PassedToService": f"{_SERVICE}.amazonaws.com"})
        if is_for_ecs and not targets.has_linked_role():
            context = {"iam:AWSServiceName": targets.LINKED_SERVICE}
            yield Need("iam:CreateServiceLinkedRole", targets.LINKED_ROLE_ARN, context)
    if is_for_ecs and operation in _PROBING:
        yield from _probes(params.get("ResourceId", ""))


def _probes(resource_id: str) -> Iterator[Need]:
    """AWS tries these calls as the caller. Those to CloudWatch name no alarm, so only `*` grants them."""
    cluster = resource_id.removeprefix("service/").partition("/")[0]
    for action in ("ecs:DescribeServices", "ecs:UpdateService"):
        yield Need(action, arn("ecs", resource_id), {"ecs:cluster": arn("ecs", f"cluster/{cluster}")}, probed=True)
    for action in ("cloudwatch:PutMetricAlarm", "cloudwatch:DescribeAlarms", "cloudwatch:DeleteAlarms"):
        yield Need(action, probed=True)
