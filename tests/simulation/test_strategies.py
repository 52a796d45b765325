"""ECS's own blue/green, canary and linear deployments, with their hooks and alarms."""

import pytest

from tests.driver import codes
from tests.stacks import ACCOUNT, behind, role, target_group, web_stack

BLUE_GREEN = {"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 2}
CANARY = BLUE_GREEN | {"strategy": "CANARY", "canaryConfiguration": {"canaryPercent": 10, "canaryBakeTimeInMinutes": 1}}
LINEAR = BLUE_GREEN | {"strategy": "LINEAR", "linearConfiguration": {"stepPercent": 50, "stepBakeTimeInMinutes": 1}}
SMOKE_TEST = {
    "hookTargetArn": f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:smoke-test",
    "roleArn": role("hooks"),
    "lifecycleStages": ["POST_SCALE_UP"],
}


def shifting(tag, configuration=None):
    advanced = {
        "alternateTargetGroupArn": target_group("web-green"),
        "productionListenerRule": f"arn:aws:elasticloadbalancing:us-east-1:{ACCOUNT}:listener-rule/app/shop/1/2/3",
        "roleArn": role("traffic"),
    }
    balancers = [behind("web")[0] | {"advancedConfiguration": advanced}]
    return web_stack(tag, loadBalancers=balancers, deploymentConfiguration=configuration)


def record(sandbox):
    ecs = sandbox.client("ecs")
    newest = ecs.list_service_deployments(cluster="shop", service="web")["serviceDeployments"][0]
    return ecs.describe_service_deployments(serviceDeploymentArns=[newest["serviceDeploymentArn"]])[
        "serviceDeployments"
    ][0]


def deployment_ids(sandbox):
    return [each["id"] for each in sandbox.service()["deployments"]]


@pytest.mark.parametrize("configuration", [BLUE_GREEN, CANARY, LINEAR], ids=lambda each: each["strategy"])
def test_the_run_follows_the_stages_and_succeeds_only_after_the_bake(sandbox, configuration):
    sandbox.given(shifting("v1"))
    sandbox.ecs.switch(blue_green_reads_completed_while_baking=True)

    result = sandbox.deploy(shifting("v2", configuration))

    assert (result.outcome, result.warnings, record(sandbox)["status"]) == ("SUCCEEDED", [], "SUCCESSFUL")
    assert configuration.items() <= sandbox.service()["deploymentConfiguration"].items()
    assert any("BAKE_TIME" in line for line in sandbox.timeline(result))
    assert sandbox.images() == {"example/web:v2"}
    assert sandbox.deploy(shifting("v2", configuration)).outcome == "UNCHANGED"


def test_a_failed_hook_is_named_and_the_earlier_tasks_keep_serving(sandbox):
    sandbox.given(shifting("v1"))
    earlier = deployment_ids(sandbox)
    sandbox.ecs.set_hook("smoke-test", "IN_PROGRESS", "FAILED")

    result = sandbox.deploy(shifting("v2", BLUE_GREEN | {"lifecycleHooks": [SMOKE_TEST]}))

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["LifecycleHookFailed"])
    assert "POST_SCALE_UP" in result.problems[0].evidence
    assert deployment_ids(sandbox) == earlier
    configuration = sandbox.service()["deploymentConfiguration"]
    assert (configuration["strategy"], configuration.get("lifecycleHooks", [])) == ("ROLLING", [])


def test_a_pause_hook_is_shown_and_awaited(sandbox):
    pause = {"targetType": "PAUSE", "lifecycleStages": ["POST_SCALE_UP"]}
    sandbox.given(shifting("v1"))
    arn = sandbox.send(shifting("v2", BLUE_GREEN | {"bakeTimeInMinutes": 0, "lifecycleHooks": [pause]}))
    sandbox.advance(90)
    assert not sandbox.has_ended(arn)

    paused = record(sandbox)
    hook = paused["lifecycleHookDetails"][0]["hookId"]
    sandbox.client("ecs").continue_service_deployment(
        serviceDeploymentArn=paused["serviceDeploymentArn"], hookId=hook, action="CONTINUE"
    )
    result = sandbox.result(arn)

    assert result.outcome == "SUCCEEDED"
    assert any(f"hook {hook} awaits" in line for line in sandbox.timeline(result))


@pytest.mark.parametrize(
    ("strategy", "ecs_rolls_back"), [({}, True), ({}, False), (CANARY, True)], ids=["rolling", "alarm only", "canary"]
)
def test_an_alarm_during_the_bake_is_named_and_rolled_back(sandbox, strategy, ecs_rolls_back):
    cloudwatch = sandbox.client("cloudwatch")
    cloudwatch.put_metric_alarm(
        AlarmName="web-5xx",
        Namespace="Shop",
        MetricName="Errors",
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        Threshold=1,
        ComparisonOperator="GreaterThanThreshold",
    )
    sandbox.given(shifting("v1"))
    alarms = {"alarms": {"alarmNames": ["web-5xx"], "enable": True, "rollback": ecs_rolls_back}}
    arn = sandbox.send(shifting("v2", strategy | alarms))

    sandbox.advance(70)
    cloudwatch.set_alarm_state(AlarmName="web-5xx", StateValue="ALARM", StateReason="Errors")
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["AlarmTriggered"])
    assert "web-5xx" in result.problems[0].evidence
    assert sandbox.images() == {"example/web:v1"}


def test_a_cancel_during_the_bake_returns_traffic_to_the_tasks_that_still_run(sandbox):
    sandbox.given(shifting("v1"))
    earlier = deployment_ids(sandbox)
    sandbox.ecs.switch(blue_green_reads_completed_while_baking=True)
    arn = sandbox.send(shifting("v2", BLUE_GREEN))
    sandbox.advance(70)
    assert record(sandbox)["lifecycleStage"] == "BAKE_TIME"

    sandbox.act("cancel")

    assert (sandbox.result(arn).outcome, deployment_ids(sandbox)) == ("CANCELLED", earlier)
