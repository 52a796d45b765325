from datetime import UTC, datetime

import pytest

from ebbtide_sandbox import AwsFault, LostReply, SandboxError
from ebbtide_sandbox._scaling import schedules
from ebbtide_sandbox.sandbox import EPOCH
from ebbtide_sandbox.scheduler import Scheduler
from tests.sandbox.probe import refused
from tests.sandbox.test_ecs_neighbours import GROUP, TARGET, create_service

HOUR = 3600
LABEL = "app/front/fedcba9876543210/targetgroup/web/0123456789abcdef"
STEP = {"MetricIntervalLowerBound": 0, "ScalingAdjustment": 1}
PAIR = {"TargetValue": 50, "PredefinedMetricPairSpecification": {"PredefinedMetricType": "ECSServiceCPUUtilization"}}


def tracking(metric="ECSServiceAverageCPUUtilization", label=None, **more):
    specification = {"PredefinedMetricType": metric} | ({"ResourceLabel": label} if label else {})
    configuration = {"TargetValue": 70, "PredefinedMetricSpecification": specification, **more}
    return {"PolicyType": "TargetTrackingScaling", "TargetTrackingScalingPolicyConfiguration": configuration}


def stepping(*steps):
    configuration = {"AdjustmentType": "ChangeInCapacity", "StepAdjustments": list(steps)}
    return {"PolicyType": "StepScaling", "StepScalingPolicyConfiguration": configuration}


def predictive(**more):
    configuration = {"MetricSpecifications": [PAIR], **more}
    return {"PolicyType": "PredictiveScaling", "PredictiveScalingPolicyConfiguration": configuration}


@pytest.fixture
def api(probe):
    create_service(probe, loadBalancers=[{"targetGroupArn": GROUP, "containerName": "web", "containerPort": 80}])
    return probe.client("application-autoscaling")


@pytest.fixture
def arn(api):
    reply = api.register_scalable_target(**TARGET, MinCapacity=1, MaxCapacity=4, Tags={"owner": "shop"})
    return reply["ScalableTargetARN"]


def bounds_and_count(probe):
    target = probe.scaling.target("shop", "web")
    return target["MinCapacity"], target["MaxCapacity"], probe.ecs.service("shop", "web")["desiredCount"]


def alarms(probe):
    found = probe.client("cloudwatch").describe_alarms(AlarmNamePrefix="TargetTracking-service/shop/web-")
    return {alarm["AlarmName"] for alarm in found["MetricAlarms"]}


def schedule(api, expression, low=6, high=8, name="busy", **more):
    bounds = {"MinCapacity": low, "MaxCapacity": high}
    api.put_scheduled_action(
        **TARGET, ScheduledActionName=name, Schedule=expression, ScalableTargetAction=bounds, **more
    )


def test_registering_again_patches_the_target(probe, api, arn):
    api.register_scalable_target(**TARGET, SuspendedState={"DynamicScalingInSuspended": True})
    api.register_scalable_target(**TARGET, MaxCapacity=9, SuspendedState={"ScheduledScalingSuspended": True})

    (target,) = api.describe_scalable_targets(ServiceNamespace="ecs")["ScalableTargets"]
    assert (target["ScalableTargetARN"], target["MinCapacity"], target["MaxCapacity"]) == (arn, 1, 9)
    assert list(target["SuspendedState"].values()) == [True, False, True]
    assert target["RoleARN"] == probe.client("iam").get_role(RoleName=target["RoleARN"].split("/")[-1])["Role"]["Arn"]


def test_a_refused_registration_changes_nothing(probe, api):
    bounds = {"MinCapacity": 1, "MaxCapacity": 4}
    for wrong in (
        {"MinCapacity": 1},
        {"MinCapacity": 5, "MaxCapacity": 4},
        {"MinCapacity": -1, "MaxCapacity": 4},
        bounds | {"Tags": {"owner": ""}},
        bounds | {"Tags": {"aws:owner": "shop"}},
        bounds | {"ResourceId": "shop/web"},
        bounds | {"ScalableDimension": "dynamodb:table:ReadCapacityUnits"},
    ):
        with refused("ValidationException"):
            api.register_scalable_target(**TARGET | wrong)
    assert probe.scaling.targets() == []

    api.register_scalable_target(**TARGET, **bounds)
    for wrong in ({"MinCapacity": 5}, {"MaxCapacity": 9, "Tags": {"owner": "shop"}}):
        with refused("ValidationException"):
            api.register_scalable_target(**TARGET, **wrong)
    assert bounds_and_count(probe) == (1, 4, 2)


def test_every_registration_pulls_the_count_into_the_bounds_without_a_call_to_ecs(probe, api):
    probe.ecs.fail("UpdateService", "ServerException")
    api.register_scalable_target(**TARGET, MinCapacity=3, MaxCapacity=4)
    probe.advance(120)
    assert probe.ecs.service("shop", "web")["runningCount"] == 3
    assert "UpdateService" not in {call.operation for call in probe.calls}

    probe.client("ecs").update_service(cluster="shop", service="web", desiredCount=9)
    assert bounds_and_count(probe) == (3, 4, 9)
    api.register_scalable_target(**TARGET, SuspendedState={"DynamicScalingInSuspended": True})
    assert bounds_and_count(probe) == (3, 4, 4)


def test_tags_change_through_their_own_calls(probe, api, arn):
    api.tag_resource(ResourceARN=arn, Tags={"team": "a"})
    api.untag_resource(ResourceARN=arn, TagKeys=["owner"])
    with refused("ValidationException"):
        api.tag_resource(ResourceARN=arn, Tags={"team": " "})
    with refused("TooManyTagsException"):
        api.tag_resource(ResourceARN=arn, Tags={f"k{number}": "v" for number in range(50)})
    with refused("ResourceNotFoundException"):
        api.list_tags_for_resource(ResourceARN=arn + "0")
    assert api.list_tags_for_resource(ResourceARN=arn)["Tags"] == probe.scaling.targets()[0]["Tags"] == {"team": "a"}


def test_describes_filter_and_page(api, arn):
    names = [f"step-{number:02}" for number in range(12)]
    for name in names:
        api.put_scaling_policy(**TARGET, PolicyName=name, **stepping(STEP))

    pages = [page["ScalingPolicies"] for page in api.get_paginator("describe_scaling_policies").paginate(**TARGET)]
    assert [[policy["PolicyName"] for policy in page] for page in pages] == [names[:10], names[10:]]
    assert len(api.describe_scaling_policies(**TARGET, PolicyNames=names[:2])["ScalingPolicies"]) == 2
    assert api.describe_scalable_targets(ServiceNamespace="ecs", ResourceIds=["service/a/b"])["ScalableTargets"] == []
    with refused("ValidationException"):
        api.describe_scalable_targets(ServiceNamespace="ecs", ResourceIds=[f"service/a/{n}" for n in range(51)])
    with refused("InvalidNextTokenException"):
        api.describe_scheduled_actions(**TARGET, NextToken="made up")


def test_target_tracking_keeps_its_arn_and_replaces_its_alarms(probe, api, arn):
    first = api.put_scaling_policy(**TARGET, PolicyName="cpu", **tracking())
    assert len(alarms(probe)) == 2
    second = api.put_scaling_policy(**TARGET, PolicyName="cpu", **tracking(DisableScaleIn=True))
    assert second["PolicyARN"] == first["PolicyARN"]
    assert alarms(probe) == {second["Alarms"][0]["AlarmName"]}
    api.delete_scaling_policy(**TARGET, PolicyName="cpu")
    assert alarms(probe) == set()


def test_a_step_policys_alarm_is_listed_and_outlives_it(probe, api, arn):
    policy = api.put_scaling_policy(**TARGET, PolicyName="up", **stepping(STEP))["PolicyARN"]
    cloudwatch = probe.client("cloudwatch")
    cloudwatch.put_metric_alarm(AlarmName="queue", EvaluationPeriods=1, AlarmActions=[policy])
    assert [alarm["AlarmName"] for alarm in probe.scaling.policies("shop", "web")["up"]["Alarms"]] == ["queue"]
    api.delete_scaling_policy(**TARGET, PolicyName="up")
    assert cloudwatch.describe_alarms(AlarmNames=["queue"])["MetricAlarms"]


def test_policies_that_aws_refuses(probe, api, arn):
    api.put_scaling_policy(**TARGET, PolicyName="cpu", **tracking())
    api.put_scaling_policy(**TARGET, PolicyName="requests", **tracking("ALBRequestCountPerTarget", LABEL))
    for wrong in (
        {},
        tracking(),
        tracking("NoSuchMetric"),
        tracking("DynamoDBReadCapacityUtilization"),
        tracking("ECSServiceAverageMemoryUtilization", LABEL),
        tracking("ALBRequestCountPerTarget"),
        tracking("ALBRequestCountPerTarget", GROUP),
        tracking("ALBRequestCountPerTarget", LABEL.replace("/web/", "/other/")),
        stepping(STEP) | {"PolicyType": "TargetTrackingScaling"},
        stepping(),
        stepping({"ScalingAdjustment": 1}),
        stepping(STEP | {"MetricIntervalUpperBound": 5}),
        stepping(STEP | {"MetricIntervalUpperBound": 5}, STEP | {"MetricIntervalLowerBound": 6}),
        predictive(MaxCapacityBuffer=10),
    ):
        with refused("ValidationException"):
            api.put_scaling_policy(**TARGET, PolicyName="wrong", **wrong)
    assert list(probe.scaling.policies("shop", "web")) == ["cpu", "requests"]


def test_reads_echo_a_policys_defaults_only_when_switched_to(probe, api, arn):
    def read():
        return api.describe_scaling_policies(**TARGET)["ScalingPolicies"][0]["PredictiveScalingPolicyConfiguration"]

    api.put_scaling_policy(**TARGET, PolicyName="ahead", **predictive(SchedulingBufferTime=60))
    assert "Mode" not in read()
    probe.scaling.echo_defaults()
    assert (read()["Mode"], read()["SchedulingBufferTime"]) == ("ForecastOnly", 60)


@pytest.mark.parametrize("removal", ["deregister", "delete the service"])
def test_policies_alarms_and_actions_go_with_their_target(probe, api, arn, removal):
    api.put_scaling_policy(**TARGET, PolicyName="cpu", **tracking())
    schedule(api, "rate(1 minute)")
    if removal == "deregister":
        api.deregister_scalable_target(**TARGET)
    else:
        probe.client("ecs").delete_service(cluster="shop", service="web", force=True)
    probe.advance(120)

    assert (probe.scaling.target("shop", "web"), alarms(probe)) == (None, set())
    assert probe.scaling.policies("shop", "web") == probe.scaling.actions("shop", "web") == {}
    assert probe.ecs.service("shop", "web")["desiredCount"] <= 2
    for call in (
        lambda: api.deregister_scalable_target(**TARGET),
        lambda: api.put_scaling_policy(**TARGET, PolicyName="cpu", **tracking()),
        lambda: api.delete_scaling_policy(**TARGET, PolicyName="cpu"),
        lambda: schedule(api, "rate(1 minute)"),
        lambda: api.delete_scheduled_action(**TARGET, ScheduledActionName="busy"),
    ):
        with refused("ObjectNotFoundException"):
            call()


def test_a_fresh_target_can_lag(probe, api):
    probe.scaling.lag(5)
    api.register_scalable_target(**TARGET, MinCapacity=1, MaxCapacity=4)
    assert probe.scaling.target("shop", "web")
    assert api.describe_scalable_targets(ServiceNamespace="ecs")["ScalableTargets"] == []
    with refused("ObjectNotFoundException"):
        api.put_scaling_policy(**TARGET, PolicyName="cpu", **tracking())
    with refused("ObjectNotFoundException"):
        schedule(api, "rate(1 hour)")

    probe.advance(5)
    api.register_scalable_target(**TARGET, MaxCapacity=5)
    assert api.put_scaling_policy(**TARGET, PolicyName="cpu", **tracking())["Alarms"]


def test_an_action_overwrites_the_bounds_in_its_own_time_zone(probe, api, arn):
    schedule(api, "cron(0 8 ? * MON-FRI *)", Timezone="America/New_York")
    schedule(api, "at(2026-01-05T15:00:00)", 0, 1, name="quiet")
    probe.advance(HOUR - 1)
    assert bounds_and_count(probe) == (1, 4, 2)
    probe.advance(1)
    assert bounds_and_count(probe) == (6, 8, 6)
    probe.advance(23 * HOUR)
    assert bounds_and_count(probe) == (0, 1, 1)
    probe.advance(HOUR)
    assert bounds_and_count(probe) == (6, 8, 6)


def test_an_action_missed_while_suspended_is_not_made_up(probe, api, arn):
    schedule(api, "rate(1 hour)")
    api.register_scalable_target(**TARGET, SuspendedState={"ScheduledScalingSuspended": True})
    probe.advance(1.5 * HOUR)
    api.register_scalable_target(**TARGET, SuspendedState={"ScheduledScalingSuspended": False})
    probe.advance(60)
    assert bounds_and_count(probe) == (1, 4, 2)
    probe.advance(HOUR / 2)
    assert bounds_and_count(probe) == (6, 8, 6)


def test_an_action_runs_only_between_its_start_and_end(probe, api, arn):
    schedule(api, "rate(10 minutes)", StartTime=EPOCH + HOUR, EndTime=EPOCH + 2 * HOUR)
    assert probe.until(lambda: bounds_and_count(probe) == (6, 8, 6))
    assert probe.now == EPOCH + HOUR
    probe.advance(HOUR)
    api.register_scalable_target(**TARGET, MinCapacity=1)
    probe.advance(HOUR)
    assert bounds_and_count(probe) == (1, 8, 6)


def test_putting_an_action_again_patches_it_but_erases_its_start_and_end(probe, api, arn):
    schedule(api, "rate(1 minute)", Timezone="Europe/Paris", StartTime=EPOCH + 60, EndTime=EPOCH + HOUR)
    before = probe.scaling.actions("shop", "web")["busy"]
    api.put_scheduled_action(**TARGET, ScheduledActionName="busy", Schedule="rate(1 day)")
    probe.advance(HOUR)

    del before["StartTime"], before["EndTime"]
    assert probe.scaling.actions("shop", "web") == {"busy": before | {"Schedule": "rate(1 day)"}}
    assert bounds_and_count(probe) == (1, 4, 2)
    api.delete_scheduled_action(**TARGET, ScheduledActionName="busy")
    probe.advance(24 * HOUR)
    assert bounds_and_count(probe) == (1, 4, 2)


def test_actions_that_aws_refuses(probe, api, arn):
    expressions = ["0 8 * * *", "rate(0 days)", "rate(1 week)", "at(2026-13-01T00:00:00)", "at(2026-02-01T00:00:00Z)"]
    expressions += [f"cron({fields})" for fields in ("0 8 * * ?", "0 8 * * * *", "0 24 * * ? *", "0 8 ? * 0 *")]
    for wrong in (
        *({"expression": expression} for expression in expressions),
        *({"name": name} for name in ("a:b", "a/b", "a|b", " a", "a" * 257)),
        {"Timezone": "Mars/Olympus"},
        {"low": 9},
        {"StartTime": EPOCH + 60, "EndTime": EPOCH},
    ):
        with refused("ValidationException"):
            schedule(api, **{"expression": "rate(1 day)"} | wrong)
    assert probe.scaling.actions("shop", "web") == {}


@pytest.mark.parametrize(
    ("fields", "first"),
    [
        ("0/20 * * * ? *", "2026-01-05 12:20"),
        ("0 8 ? * 1 *", "2026-01-11 08:00"),
        ("0 8 ? * 2-6 *", "2026-01-06 08:00"),
        ("0 8 ? * FRI-MON *", "2026-01-09 08:00"),
        ("0 8 ? * 6L *", "2026-01-30 08:00"),
        ("0 8 ? * 3#2 *", "2026-01-13 08:00"),
        ("0 8 L FEB ? *", "2026-02-28 08:00"),
        ("0 8 10W * ? *", "2026-01-09 08:00"),
        ("0 8 1 1 ? 2028", "2028-01-01 08:00"),
        ("0 8 1 1 ? 2020", None),
    ],
)
def test_cron_fields_are_read_as_aws_reads_them(fields, first):
    due = schedules.read(f"cron({fields})", "UTC", EPOCH)(EPOCH)
    assert (due and f"{datetime.fromtimestamp(due, UTC):%F %H:%M}") == first


def test_a_recurring_timer_in_the_background_does_not_hide_an_endless_wait():
    scheduler, fired = Scheduler(0, None, lambda _: None), []

    def recur():
        fired.append(scheduler.now)
        scheduler.timer(60, recur, background=True)

    recur()
    scheduler.wait(150)
    with pytest.raises(SandboxError, match="Nothing is left to happen"):
        scheduler.wait(None)
    assert fired == [0, 60, 120]


def test_faults_and_the_call_log_see_scaling_calls_but_not_the_read_outs(probe, api):
    faults = [AwsFault("ConcurrentUpdateException"), LostReply()]

    def interfere(_):
        if faults:
            raise faults.pop(0)

    probe.intercept(before=interfere)
    since = len(probe.calls)
    for code in ("ConcurrentUpdateException", "ValidationException"):
        with refused(code):
            api.register_scalable_target(**TARGET, MinCapacity=1, MaxCapacity=4, Tags={"owner": "shop"})

    assert probe.scaling.target("shop", "web")["Tags"] == {"owner": "shop"}
    errors = [call.error for call in probe.calls[since:]]
    assert errors == ["ConcurrentUpdateException", "LostReply", "ValidationException"]
