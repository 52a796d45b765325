"""Limits, injected faults and the model's own guarantees."""

import random
from contextlib import suppress

import pytest
from pydantic import ValidationError

from ebbtide_sandbox.ecs import EcsError, check_reply
from ebbtide_sandbox.scenario import Scenario, Switches
from tests.ecs_model.rig import BREAKER, Rig, invalid, refused


def test_a_bucket_is_shared_by_its_category_and_refills():
    rig = Rig()
    arn, *_ = [rig.register() for _ in range(20)]
    with refused("ThrottlingException", "Rate exceeded"):
        rig.call("DeregisterTaskDefinition", taskDefinition=arn)

    rig.advance(1)
    rig.register()
    with refused("ThrottlingException"):
        rig.register()


def test_services_come_ten_at_a_time_and_a_deletion_between_pages_skips_none(rig):
    arns = [rig.create(name=f"s{index}")["serviceArn"] for index in range(12)]
    first = rig.shop("ListServices")
    rig.delete("s0")

    assert first["serviceArns"] == arns[:10]
    assert rig.shop("ListServices", nextToken=first["nextToken"]) == {"serviceArns": arns[10:]}
    with invalid("at most 10"):
        rig.shop("DescribeServices", services=arns)
    with invalid("Invalid nextToken"):
        rig.shop("ListServices", nextToken="?")


def test_an_injected_error_lasts_as_often_as_asked_and_spares_inspection():
    rig = Rig(errors=[{"operation": "ListClusters", "code": "ServerException", "message": "oops", "times": 2}])
    for _ in range(2):
        expected = rig.ecs.peek("ListClusters", {})
        with refused("ServerException", "oops") as raised:
            rig.call("ListClusters")

    assert (raised.value.status, rig.call("ListClusters")) == (500, expected)


def test_stale_reads_show_the_past_while_inspection_shows_the_present(rig):
    rig.ecs.stale_reads(10, exact=True)
    rig.create()
    rig.advance(9)
    assert (rig.service(), rig.shop("ListServices")["serviceArns"]) == (None, [])
    assert rig.ecs.service("shop", "web")["status"] == "ACTIVE"

    assert rig.until(lambda: rig.service() and rig.record()["status"] == "SUCCESSFUL") == 21
    rig.update("app:2")
    rig.advance(9)
    assert rig.service()["taskDefinition"].endswith(":1")
    rig.advance(1)
    assert rig.service()["taskDefinition"].endswith(":2")


def test_a_reply_is_the_callers_own_copy(rig):
    rig.create()["deploymentConfiguration"]["maximumPercent"] = 1

    assert rig.service()["deploymentConfiguration"]["maximumPercent"] == 200


@pytest.mark.parametrize("service", [{"colour": "red"}, {"desiredCount": "1"}, {"launchType": "MOON"}])
def test_the_shape_check_catches_a_wrong_reply(service):
    with pytest.raises(AssertionError, match=next(iter(service))):
        check_reply("CreateService", {"service": service})


@pytest.mark.parametrize("scenario", [{"startSecond": 1}, {"events": {"drop": 2}}, {"switches": {"nope": True}}])
def test_a_mistyped_scenario_is_refused(scenario):
    with pytest.raises(ValidationError):
        Scenario.model_validate(scenario)


def random_history(seed):
    dice = random.Random(seed)
    rig = Rig(seed, rateLimits=False, switches={name: dice.random() < 0.5 for name in Switches.names()})
    rig.ecs.add_instances("shop", 2)
    rig.ecs.stale_reads(dice.choice([0, 20]))
    fargate = dice.random() < 0.5

    def settings():
        least, most = dice.choice([(100, 200), (50, 150), (0, 150)])
        strategy = dice.choice(["ROLLING", "ROLLING", "BLUE_GREEN"])
        shape = {"minimumHealthyPercent": least, "maximumPercent": most, "strategy": strategy}
        return {"desiredCount": dice.randrange(5), "deploymentConfiguration": shape | dice.choice([{}, BREAKER])}

    moves = [
        lambda: rig.create(fargate=fargate, **settings()),
        lambda: rig.update(f"app:{dice.choice(['2', 'crash', 'missing', 'unhealthy'])}", fargate, **settings()),
        lambda: rig.update(**settings()),
        lambda: rig.call("StopServiceDeployment", serviceDeploymentArn=rig.record()["serviceDeploymentArn"]),
        lambda: rig.ecs.interrupt_task("web"),
    ]
    for move in dice.choices([*moves, rig.delete], [3, 6, 2, 1, 1, 1], k=25):
        with suppress(EcsError, IndexError):
            if move is not moves[-1] or any(task["desiredStatus"] == "RUNNING" for task in rig.ecs.tasks()):
                move()
        rig.advance(dice.choice([0, 3, 15, 60, 300]))
    rig.advance(30)
    if not rig.ecs.services():
        rig.create(fargate=fargate)
    rig.update("app:good", fargate, **settings() | {"desiredCount": 3})
    rig.advance(7200)
    return rig


@pytest.mark.parametrize("seed", range(30))
def test_after_any_history_a_good_deployment_settles_and_all_goes_quiet(seed):
    rig = random_history(seed)

    assert (rig.rollout(), rig.record()["status"]) == ([("PRIMARY", "COMPLETED")], "SUCCESSFUL")
    assert [task["containers"][0]["image"] for task in rig.ecs.tasks()] == ["app:good"] * 3
    assert rig.world.timers == []


def test_a_seed_repeats_exactly():
    assert random_history(3).world.events == random_history(3).world.events
