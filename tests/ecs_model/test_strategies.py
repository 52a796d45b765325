from itertools import groupby

import pytest

from tests.ecs_model.rig import invalid, refused

FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:check"
ALARMS = {"alarms": {"alarmNames": ["errors"], "enable": True, "rollback": True}}


def deploy(rig, hook=None, stage="POST_SCALE_UP", **configuration):
    rig.serve()
    hooks = {"lifecycleHooks": [hook | {"lifecycleStages": [stage]}]} if hook else {}
    rig.update("app:2", deploymentConfiguration={"strategy": "BLUE_GREEN", **hooks, **configuration})


def images(rig):
    return [task["containers"][0]["image"] for task in rig.tasks()]


def test_an_alarm_during_the_bake_rolls_back(rig):
    deploy(rig, strategy="ROLLING", **ALARMS)
    rig.advance(100)
    assert (rig.rollout(), images(rig)) == ([("PRIMARY", "IN_PROGRESS"), ("ACTIVE", "COMPLETED")], ["app:2"])

    rig.world.alarms.add("errors")
    rig.advance(120)

    assert (rig.record()["status"], images(rig)) == ("ROLLBACK_SUCCESSFUL", ["app:1"])
    assert rig.record()["alarms"]["triggeredAlarmNames"] == ["errors"]
    assert rig.world.timers == []


def test_an_alarm_that_already_fires_is_ignored(rig):
    rig.world.alarms.add("errors")
    deploy(rig, strategy="ROLLING", **ALARMS)
    rig.advance(30)

    assert (rig.record()["status"], rig.record()["alarms"]["status"]) == ("SUCCESSFUL", "DISABLED")


def test_blue_keeps_running_until_the_bake_ends(rig):
    deploy(rig, bakeTimeInMinutes=5)
    rig.advance(320)
    assert (rig.record()["lifecycleStage"], images(rig)) == ("BAKE_TIME", ["app:1", "app:2"])

    rig.advance(120)
    assert (rig.record()["status"], images(rig), rig.world.timers) == ("SUCCESSFUL", ["app:2"], [])


@pytest.mark.parametrize(
    ("configuration", "weights"),
    [
        ({"strategy": "CANARY"}, [0, 5, 100]),
        ({"strategy": "LINEAR", "linearConfiguration": {"stepPercent": 40.0}}, [0, 40, 80, 100]),
    ],
)
def test_traffic_moves_in_steps(rig, configuration, weights):
    deploy(rig, **configuration)
    seen = []
    for _ in range(30):
        seen.append(rig.record()["targetServiceRevision"]["requestedProductionTrafficWeight"])
        rig.advance(30)

    assert ([weight for weight, _ in groupby(seen)], rig.record()["status"]) == (weights, "SUCCESSFUL")


def test_a_hook_is_asked_again_until_it_decides(rig):
    rig.ecs.set_hook("check", "IN_PROGRESS", "IN_PROGRESS", "FAILED")
    deploy(rig, {"hookTargetArn": FUNCTION, "roleArn": "role"})

    assert rig.until(lambda: rig.record()["status"] != "IN_PROGRESS") == 80
    rig.advance(90)
    assert (rig.record()["status"], images(rig)) == ("ROLLBACK_SUCCESSFUL", ["app:1"])
    assert "because POST_SCALE_UP lifecycle hook(s) failed." in rig.record()["statusReason"]


def test_a_traffic_hook_runs_again_when_the_user_rolls_back(rig):
    calls = []
    rig.world.functions[FUNCTION] = lambda payload: calls.append(payload) or {"hookStatus": "SUCCEEDED"}
    deploy(rig, {"hookTargetArn": FUNCTION, "roleArn": "role"}, "PRODUCTION_TRAFFIC_SHIFT", bakeTimeInMinutes=10)
    rig.advance(100)
    arn, green = rig.record()["serviceDeploymentArn"], rig.record()["targetServiceRevision"]["arn"]

    for _ in range(2):
        rig.call("StopServiceDeployment", serviceDeploymentArn=arn, stopType="ROLLBACK")
    rig.advance(90)

    assert [call["executionDetails"]["productionTrafficWeights"][green] for call in calls] == [100, 0]
    assert (rig.record()["rollback"]["reason"], images(rig)) == ("Service deployment rolled back by user.", ["app:1"])
    with refused("ConflictException", "has already finished"):
        rig.call("StopServiceDeployment", serviceDeploymentArn=arn, stopType="ROLLBACK")


@pytest.mark.parametrize(
    ("action", "status"),
    [("CONTINUE", "SUCCESSFUL"), ("ROLLBACK", "ROLLBACK_SUCCESSFUL"), (None, "ROLLBACK_SUCCESSFUL")],
)
def test_a_pause_waits_for_an_answer_or_its_time_out(rig, action, status):
    deploy(rig, {"targetType": "PAUSE"})
    rig.advance(3600)
    record = rig.record()
    (hook,) = record["lifecycleHookDetails"]
    assert hook["status"] == "AWAITING_ACTION"

    if action:
        arn = record["serviceDeploymentArn"]
        rig.call("ContinueServiceDeployment", serviceDeploymentArn=arn, hookId=hook["hookId"], action=action)
    rig.advance(120 if action else 86400)

    assert rig.record()["status"] == status


def test_a_strategy_block_needs_its_own_strategy(rig):
    with invalid("Linear configuration can only be present with LINEAR deployment strategy"):
        deploy(rig, linearConfiguration={})
