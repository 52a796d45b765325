"""One row for each simple kind: how to ask for one, see it in AWS, and change it behind Ebbtide's back.

A row varies one plain setting, which `VALUES` has three values for, and the resource's tags.
"""

from ebbtide_sandbox import AwsFault
from tests.kinds import routed
from tests.stacks import LISTENER, ec2_definition, ec2_service, like, logging_to, provider, stack, web_stack

OURS = {"ebbtide:installation": "ebbtide", "ebbtide:stack": "shop"}
TARGET = {"ServiceNamespace": "ecs", "ResourceId": "service/shop/web", "ScalableDimension": "ecs:service:DesiredCount"}


def tracking(metric, value, **more):
    specification = {"PredefinedMetricType": metric}
    configuration = {"TargetValue": value, "PredefinedMetricSpecification": specification} | more
    return {"PolicyType": "TargetTrackingScaling", "TargetTrackingScalingPolicyConfiguration": configuration}


class Row:
    SURVIVES_ROLLBACK = False
    TAGGING = "TagResource"
    ADOPTING = ("TagResource",)
    TAKES_TAGS = True

    def holding(self, value, tags=None):
        """What `read` gives for the stack's own resource."""
        return value, OURS | (tags or {}) if self.TAKES_TAGS else None

    def prepare(self, sandbox):
        """Create what the resource takes for granted."""

    def without(self, tag="v1", **keys):
        return web_stack(tag, **keys)

    def in_use(self, value, tags):
        """A request whose service leads an import to the resource."""
        return self.request(value, tags, container={"logConfiguration": logging_to("shop-logs")})


class LogGroup(Row):
    RESOURCE = "log-group/shop-logs"
    FIELD = "retentionInDays"
    VALUES = (7, 14, 30)
    IMPORT_AS = "log-groups"
    LAST_WRITE = "PutRetentionPolicy"
    SURVIVES_ROLLBACK = True

    def request(self, value, tags=None, tag="v1", **keys):
        entry = {"logGroupName": "shop-logs", "retentionInDays": value, "onTeardown": "delete"}
        return self.without(tag, **keys) | {"logGroups": [entry | ({"tags": tags} if tags else {})]}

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


class Scaling(Row):
    RESOURCE = "scaling/web"
    FIELD = "policies.cpu"
    VALUES = (50, 60, 70)
    IMPORT_AS = "scaling"
    LAST_WRITE = "PutScalingPolicy"

    def request(self, value, tags=None, tag="v1", **keys):
        scaling = {"minCapacity": 2, "maxCapacity": 20, "cpu": value} | ({"tags": tags} if tags else {})
        return web_stack(tag, scaling=scaling, **keys)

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


class CapacityProvider(Row):
    RESOURCE = "capacity-provider/spot"
    FIELD = "managedScaling.targetCapacity"
    VALUES = (70, 80, 90)
    IMPORT_AS = "capacity-providers"
    LAST_WRITE = "UpdateCapacityProvider"
    LAST_WRITE_OF_CREATION = "PutClusterCapacityProviders"

    def prepare(self, sandbox):
        sandbox.ecs.add_auto_scaling_group("spot", cluster="shop")

    def request(self, value, tags=None, tag="v1", **keys):
        listed = {"tags": [{"key": key, "value": text} for key, text in tags.items()]} if tags else {}
        return self.without(tag, **keys) | {"capacityProviders": [provider(targetCapacity=value) | listed]}

    def in_use(self, value, tags):
        on_spot = ec2_service(launchType=None, capacityProviderStrategy=[{"capacityProvider": "spot", "weight": 1}])
        return self.request(value, tags) | stack(taskDefinitions=[ec2_definition()], services=[on_spot])

    def read(self, sandbox):
        found = self._described(sandbox)
        tags = found and {tag["key"]: tag["value"] for tag in found["tags"]}
        return found and (found["autoScalingGroupProvider"]["managedScaling"]["targetCapacity"], tags)

    def create(self, sandbox, value):
        sandbox.client("ecs").create_capacity_provider(**provider(targetCapacity=value))

    def set(self, sandbox, value):
        scaling = {"managedScaling": {"status": "ENABLED", "targetCapacity": value}}
        sandbox.client("ecs").update_capacity_provider(name="spot", autoScalingGroupProvider=scaling)
        sandbox.advance(30)

    def tag(self, sandbox, tags):
        listed = [{"key": key, "value": value} for key, value in tags.items()]
        sandbox.client("ecs").tag_resource(resourceArn=self._described(sandbox)["capacityProviderArn"], tags=listed)

    def delete(self, sandbox):
        ecs = sandbox.client("ecs")
        ecs.put_cluster_capacity_providers(cluster="shop", capacityProviders=[], defaultCapacityProviderStrategy=[])
        sandbox.advance(30)
        ecs.delete_capacity_provider(capacityProvider="spot")
        sandbox.advance(30)

    def _described(self, sandbox):
        listed = sandbox.client("ecs").describe_capacity_providers(capacityProviders=["spot"], include=["TAGS"])
        return next((each for each in listed["capacityProviders"] if each["status"] == "ACTIVE"), None)


class Route(Row):
    RESOURCE = "route/web"
    FIELD = "targetGroup.healthCheckPath"
    VALUES = ("/a", "/b", "/c")
    IMPORT_AS = "routes"
    LAST_WRITE = "ModifyTargetGroup"
    LAST_WRITE_OF_CREATION = "CreateRule"
    TAGGING = "AddTags"
    ADOPTING = ("AddTags", "AddTags")

    def prepare(self, sandbox):
        sandbox.balancers.make_up_listener(LISTENER)

    def request(self, value, tags=None, tag="v1", **keys):
        group = {"name": "shop-web", "healthCheckPath": value} | ({"tags": tags} if tags else {})
        return routed.routed(tag, targetGroup=group, **keys)

    def read(self, sandbox):
        group = routed.groups(sandbox).get("shop-web")
        assert group or not routed.rules(sandbox)
        return group and (group["HealthCheckPath"], routed.tags(sandbox, group["TargetGroupArn"]))

    def create(self, sandbox, value):
        routed.add_rule(sandbox, 10, group=routed.add_group(sandbox, "shop-web", HealthCheckPath=value))

    def set(self, sandbox, value):
        sandbox.client("elbv2").modify_target_group(TargetGroupArn=self._arn(sandbox), HealthCheckPath=value)

    def tag(self, sandbox, tags):
        listed = [{"Key": key, "Value": value} for key, value in tags.items()]
        sandbox.client("elbv2").add_tags(ResourceArns=[self._arn(sandbox)], Tags=listed)

    def delete(self, sandbox):
        sandbox.client("elbv2").delete_rule(RuleArn=routed.rules(sandbox)[0]["RuleArn"])
        sandbox.client("elbv2").delete_target_group(TargetGroupArn=self._arn(sandbox))

    def _arn(self, sandbox):
        return routed.groups(sandbox)["shop-web"]["TargetGroupArn"]


class Schedule(Row):
    """It takes no tags, so it is never foreign, adopted or imported, and it goes with its task."""

    RESOURCE = "schedule/report"
    FIELD = "schedule"
    VALUES = ("rate(1 day)", "rate(2 days)", "cron(0 3 1 6 ? *)")
    IMPORT_AS = "schedules"
    LAST_WRITE = "UpdateSchedule"
    LAST_WRITE_OF_CREATION = "CreateSchedule"
    TAKES_TAGS = False

    def request(self, value, tags=None, tag="v1", **keys):
        return self.without(tag, **keys) | {"tasks": [like("report", schedule=value)]}

    def read(self, sandbox):
        found = sandbox.schedules.all().get("shop.report")
        return found and (found["ScheduleExpression"], None)

    def set(self, sandbox, value):
        found = sandbox.client("scheduler").get_schedule(GroupName="ebbtide", Name="shop.report")
        kept = {key: found[key] for key in ("Name", "GroupName", "Target", "FlexibleTimeWindow")}
        sandbox.client("scheduler").update_schedule(**kept, ScheduleExpression=value, StartDate=found["StartDate"])

    def delete(self, sandbox):
        sandbox.client("scheduler").delete_schedule(GroupName="ebbtide", Name="shop.report")


ROWS = [LogGroup(), CapacityProvider(), Route(), Scaling(), Schedule()]


def is_write(call):
    """Whether this is a call of Ebbtide's that could change a simple resource."""
    is_read = call.operation.startswith(("Describe", "List", "Get"))
    is_provider = call.operation.endswith("CapacityProvider") or ":capacity-provider/" in call.params.get(
        "resourceArn", ""
    )
    is_simple = is_provider or call.service in ("logs", "application-autoscaling", "elbv2", "scheduler")
    return is_simple and call.caller != "client" and not is_read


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
