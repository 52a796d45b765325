"""Scaling and log groups: how requests draw them, how an operator tunes them, and what AWS holds of them.

No request names a value in `TUNED`, so a value alone says who set it.
"""

from contextlib import suppress

from botocore.exceptions import ClientError

from ebbtide_sandbox import AwsFault

APIS = ("application-autoscaling", "logs")
TUNED = {"MinCapacity": (4, 5), "MaxCapacity": (9,), "SuspendedState": ({"DynamicScalingInSuspended": True},)}
TUNINGS = ("raise the minimum", "suspend", "add a policy")
OPERATORS_POLICY = "by-hand"
TRACKING = "TargetTrackingScalingPolicyConfiguration"
NEW_YEAR = "cron(0 0 1 1 ? 2099)"
_OWNER_TAGS = ("ebbtide:stack", "ebbtide:installation")


def scheduled(name, schedule=NEW_YEAR, **more):
    return {"scheduledActionName": name, "schedule": schedule, "scalableTargetAction": {"maxCapacity": 9}} | more


def draw_scaling(random, schedules=(NEW_YEAR,)):
    zone = random.choice([{}, {"timezone": "Europe/Oslo"}])
    optional = {
        "cpu": random.choice([50, 70]),
        "memory": random.choice([60, 80]),
        "scheduledActions": [scheduled(random.choice(["peak", "sale"]), random.choice(schedules), **zone)],
        "suspendedState": {"dynamicScalingOutSuspended": random.random() < 0.7},
        "tags": draw_tags(random),
    }
    bounds = {"minCapacity": random.choice([1, 2, 2, 3]), "maxCapacity": random.choice([6, 6, 8])}
    return bounds | some(random, optional)


def draw_groups(random, names):
    def draw(name):
        optional = {"retentionInDays": random.choice([7, 30]), "tags": draw_tags(random)}
        return {"logGroupName": name} | some(random, optional | {"onTeardown": "delete"})

    return [draw(name) for name in names if random.random() < 0.7]


def with_kinds(random, request, names, schedules=(NEW_YEAR,)):
    """Return the request with some of these log groups, and with scaling for most services that can have it."""
    services = [
        entry | {"scaling": draw_scaling(random, schedules)}
        if entry.get("schedulingStrategy") != "DAEMON" and random.random() < 0.75
        else entry
        for entry in request["services"]
    ]
    return request | {"services": services, "logGroups": draw_groups(random, names)}


def tune(sandbox, cluster, name, tuning, minimum=4):
    """Change a service's scaling as an operator does. One that has none gets a target of the operator's own."""
    client = sandbox.client("application-autoscaling")
    key = {"ServiceNamespace": "ecs", "ScalableDimension": "ecs:service:DesiredCount"}
    key["ResourceId"] = f"service/{cluster}/{name}"
    with suppress(ClientError):  # There may be no such service.
        if not sandbox.scaling.target(cluster, name):
            client.register_scalable_target(**key, MinCapacity=minimum, MaxCapacity=9)
        if tuning == "raise the minimum":
            client.register_scalable_target(**key, MinCapacity=minimum)
        elif tuning == "suspend":
            client.register_scalable_target(**key, SuspendedState=TUNED["SuspendedState"][0])
        else:
            steps = [{"MetricIntervalLowerBound": 0, "ScalingAdjustment": 1}]
            configuration = {"AdjustmentType": "ChangeInCapacity", "StepAdjustments": steps}
            policy = {"PolicyType": "StepScaling", "StepScalingPolicyConfiguration": configuration}
            client.put_scaling_policy(**key, PolicyName=OPERATORS_POLICY, **policy)


def refuse_action(sandbox, name):
    """Have AWS refuse this scheduled action, which a run writes last, after its rollout and its bounds."""

    def refuse(call):
        if call.operation == "PutScheduledAction" and call.params["ScheduledActionName"] == name:
            raise AwsFault("ValidationException", "AWS does not take this.")

    sandbox.intercept(before=refuse)


def held(sandbox, cluster, prefix):
    """Values by (resource, field) of the cluster's scaling and of the groups under `prefix`. No ARNs or times."""
    resources = {}
    for target in sandbox.scaling.targets():
        _, its_cluster, name = target["ResourceId"].split("/")
        if its_cluster == cluster:
            fields = {key: target[key] for key in TUNED} | tag_fields(target["Tags"])
            for each, policy in sandbox.scaling.policies(cluster, name).items():
                fields[f"policy {each}"] = {key: policy[key] for key in policy if key.endswith("Configuration")}
            for each, action in sandbox.scaling.actions(cluster, name).items():
                fields[f"action {each}"] = [action.get(key) for key in ("Schedule", "Timezone", "ScalableTargetAction")]
            resources[f"scaling/{name}"] = fields
    for name in sandbox.log_groups.names():
        if name.startswith(prefix):
            group = sandbox.log_groups.group(name)
            resources[f"log-group/{name}"] = {"retention": group.get("retentionInDays", 0)} | tag_fields(group["tags"])
    return {(resource, field): value for resource, fields in resources.items() for field, value in fields.items()}


def tag_fields(tags):
    others = {f"tag {key}": value for key, value in tags.items() if key not in _OWNER_TAGS}
    return others | {"owner's tags": len(tags) - len(others)}


def draw_tags(random):
    return {random.choice(["team", "tier"]): random.choice(["a", "b"])}


def some(random, optional):
    return {key: value for key, value in optional.items() if random.random() < 0.5}
