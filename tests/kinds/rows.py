"""One row for each simple kind: how to ask for one, see it in AWS, and change it behind Ebbtide's back.

A row varies one plain setting, which `VALUES` has three values for, and the resource's tags.
"""

from ebbtide_sandbox import AwsFault
from tests.stacks import web_stack

TARGET = {"ServiceNamespace": "ecs", "ResourceId": "service/shop/web", "ScalableDimension": "ecs:service:DesiredCount"}


def tracking(metric, value, **more):
    specification = {"PredefinedMetricType": metric}
    configuration = {"TargetValue": value, "PredefinedMetricSpecification": specification} | more
    return {"PolicyType": "TargetTrackingScaling", "TargetTrackingScalingPolicyConfiguration": configuration}


class LogGroup:
    RESOURCE = "log-group/shop-logs"
    FIELD = "retentionInDays"
    VALUES = (7, 14, 30)
    IMPORT_AS = "log-groups"
    LAST_WRITE = "PutRetentionPolicy"
    SURVIVES_ROLLBACK = True

    def request(self, value, tags=None, tag="v1", **keys):
        entry = {"logGroupName": "shop-logs", "retentionInDays": value, "onTeardown": "delete"}
        return self.without(tag, **keys) | {"logGroups": [entry | ({"tags": tags} if tags else {})]}

    def without(self, tag="v1", **keys):
        return web_stack(tag, **keys)

    def read(self, sandbox):
        """The setting and the tags, or None if AWS has no such resource."""
        group = sandbox.log_groups.group("shop-logs")
        return group and (group.get("retentionInDays"), group["tags"])

    def create(self, sandbox, value):
        sandbox.client("logs").create_log_group(logGroupName="shop-logs")
        self.set(sandbox, value)

    def set(self, sandbox, value):
        sandbox.client("logs").put_retention_policy(logGroupName="shop-logs", retentionInDays=value)

    def tag(self, sandbox, tags):
        arn = sandbox.log_groups.group("shop-logs")["logGroupArn"]
        sandbox.client("logs").tag_resource(resourceArn=arn, tags=tags)

    def delete(self, sandbox):
        sandbox.client("logs").delete_log_group(logGroupName="shop-logs")


class Scaling:
    RESOURCE = "scaling/web"
    FIELD = "policies.cpu"
    VALUES = (50, 60, 70)
    IMPORT_AS = "scaling"
    LAST_WRITE = "PutScalingPolicy"
    SURVIVES_ROLLBACK = False

    def request(self, value, tags=None, tag="v1", **keys):
        scaling = {"minCapacity": 2, "maxCapacity": 20, "cpu": value} | ({"tags": tags} if tags else {})
        return web_stack(tag, scaling=scaling, **keys)

    def without(self, tag="v1", **keys):
        return web_stack(tag, **keys)

    def read(self, sandbox):
        if not (target := sandbox.scaling.target("shop", "web")):
            return None
        policy = sandbox.scaling.policies("shop", "web").get("cpu", {})
        return policy.get("TargetTrackingScalingPolicyConfiguration", {}).get("TargetValue"), target["Tags"]

    def create(self, sandbox, value):
        sandbox.client("application-autoscaling").register_scalable_target(**TARGET, MinCapacity=2, MaxCapacity=20)
        self.set(sandbox, value)

    def set(self, sandbox, value):
        policy = tracking("ECSServiceAverageCPUUtilization", value)
        sandbox.client("application-autoscaling").put_scaling_policy(**TARGET, PolicyName="cpu", **policy)

    def tag(self, sandbox, tags):
        arn = sandbox.scaling.target("shop", "web")["ScalableTargetARN"]
        sandbox.client("application-autoscaling").tag_resource(ResourceARN=arn, Tags=tags)

    def delete(self, sandbox):
        sandbox.client("application-autoscaling").deregister_scalable_target(**TARGET)


ROWS = [LogGroup(), Scaling()]


def is_write(call):
    """Whether this is a call of Ebbtide's that could change a simple resource."""
    is_read = call.operation.startswith(("Describe", "List", "Get"))
    return call.service in ("logs", "application-autoscaling") and call.caller != "client" and not is_read


def writes(sandbox, since):
    return [call.operation for call in sandbox.calls[since:] if is_write(call)]


def refuse(sandbox, operation, times=1, *, after=0):
    """Have AWS refuse this operation for good reason, once it has been let through `after` times."""
    seen = []

    def before(call):
        if call.operation == operation and call.caller != "client":
            seen.append(call)
            if after < len(seen) <= after + times:
                raise AwsFault("ValidationException", "AWS does not take this.")

    return sandbox.intercept(before=before)
