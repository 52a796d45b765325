import math
import re

import pytest

from tests.ecs_model.rig import BALANCER, BREAKER, TARGET_GROUP, Rig


def test_a_new_service_completes_when_its_tasks_are_healthy_and_then_all_is_quiet(rig):
    deployment = rig.create(desiredCount=2)["deployments"][0]

    assert re.fullmatch(r"ecs-svc/\d{19}", deployment["id"])
    assert rig.until(lambda: rig.rollout() == [("PRIMARY", "COMPLETED")]) == 20
    assert [(task["group"], task["startedBy"]) for task in rig.tasks()] == [("service:web", deployment["id"])] * 2
    assert rig.record()["status"] == "SUCCESSFUL"
    assert rig.record()["targetServiceRevision"]["arn"].endswith(deployment["id"].removeprefix("ecs-svc"))
    assert rig.service()["events"][0]["message"] == "(service web) has reached a steady state."
    assert rig.world.timers == []


def test_an_update_answers_with_an_empty_primary_above_a_completed_old_deployment(rig):
    rig.serve()
    new, old = rig.update("app:2")["deployments"]

    assert (new["status"], new["rolloutState"], new["desiredCount"]) == ("PRIMARY", "IN_PROGRESS", 0)
    assert (old["status"], old["rolloutState"], old["runningCount"]) == ("ACTIVE", "COMPLETED", 1)


@pytest.mark.parametrize(
    ("desired", "least", "most"), [(1, 100, 200), (4, 50, 100), (4, 100, 125), (3, 0, 100), (7, 60, 150)]
)
def test_a_rollout_keeps_between_the_floor_and_the_cap(rig, desired, least, most):
    rig.serve(desiredCount=desired, deploymentConfiguration={"minimumHealthyPercent": least, "maximumPercent": most})
    rig.update("app:2")

    def done():
        tasks = [task for task in rig.ecs.tasks() if task["lastStatus"] != "STOPPED"]
        healthy = [t for t in tasks if t["lastStatus"] == "RUNNING" and rig.world.time >= t["createdAt"] + 20]
        assert len(tasks) <= desired * most // 100
        assert len(healthy) >= math.ceil(desired * least / 100)
        return rig.rollout() == [("PRIMARY", "COMPLETED")]

    rig.until(done)
    assert [task["containers"][0]["image"] for task in rig.tasks()] == ["app:2"] * desired


def test_percentages_that_leave_no_room_stall_with_only_an_event_to_say_so(rig):
    rig.serve(desiredCount=2, deploymentConfiguration={"minimumHealthyPercent": 75, "maximumPercent": 125})
    rig.update("app:2")
    rig.advance(3600)

    assert rig.rollout() == [("PRIMARY", "IN_PROGRESS"), ("ACTIVE", "COMPLETED")]
    assert rig.said("was unable to stop or start tasks during a deployment")
    rig.update(deploymentConfiguration={"maximumPercent": 200})
    rig.advance(60)
    assert rig.rollout() == [("PRIMARY", "COMPLETED")]


def test_the_breaker_rolls_back_to_the_old_deployment_under_its_own_id(rig):
    good = rig.serve(deploymentConfiguration=BREAKER)["deployments"][0]
    bad = rig.update("app:missing")["deployments"][0]

    assert rig.until(lambda: rig.rollout()[0] == ("PRIMARY", "FAILED")) == 180
    assert rig.service()["deployments"][0]["rolloutStateReason"].endswith("circuit breaker: tasks failed to start.")
    rig.until(lambda: rig.rollout() == [("PRIMARY", "IN_PROGRESS"), ("ACTIVE", "FAILED")], limit=10)
    assert rig.service()["deployments"][0]["rolloutStateReason"].endswith(f"back to deploymentId {good['id']}.")
    rig.until(lambda: rig.rollout() == [("PRIMARY", "COMPLETED")], limit=80)

    service, record = rig.service(), rig.record()
    assert (service["deployments"][0]["id"], service["deployments"][0]["createdAt"]) == (good["id"], good["createdAt"])
    assert service["taskDefinition"] == good["taskDefinition"]
    assert record["status"] == "ROLLBACK_SUCCESSFUL"
    assert record["statusReason"].endswith("rolled back because the circuit breaker threshold was exceeded.")
    assert record["deploymentCircuitBreaker"] == {"status": "TRIGGERED", "failureCount": 3, "threshold": 3}
    assert [event["deploymentId"] for event in rig.published("SERVICE_DEPLOYMENT_FAILED")] == [bad["id"]]
    assert rig.published("SERVICE_DEPLOYMENT_COMPLETED")[-1]["deploymentId"] == good["id"]


@pytest.mark.parametrize(
    ("desired", "chosen", "threshold"),
    [(1, None, 3), (25, None, 13), (800, None, 200), (9, ("COUNT", 2), 2), (3, ("UNBOUNDED_PERCENT", 50), 2)],
)
def test_the_breaker_threshold_follows_the_desired_count(rig, desired, chosen, threshold):
    custom = {"thresholdConfiguration": {"type": chosen[0], "value": chosen[1]}} if chosen else {}
    breaker = {"enable": True, "rollback": True, **custom}
    rig.create(desiredCount=desired, deploymentConfiguration={"deploymentCircuitBreaker": breaker})

    assert rig.record()["deploymentCircuitBreaker"]["threshold"] == threshold


def test_without_rollback_a_failed_deployment_stays_primary_and_launches_nothing(rig):
    rig.serve(deploymentConfiguration={"deploymentCircuitBreaker": {"enable": True, "rollback": False}})
    rig.update("app:crash")
    rig.advance(1800)

    assert rig.rollout() == [("PRIMARY", "FAILED"), ("ACTIVE", "COMPLETED")]
    assert (rig.record()["status"], rig.service()["runningCount"], len(rig.tasks("STOPPED"))) == ("STOPPED", 1, 3)
    assert rig.world.timers == []


def test_a_failed_first_deployment_has_nothing_to_roll_back_to(rig):
    rig.create("app:crash", deploymentConfiguration=BREAKER)
    rig.advance(600)

    assert rig.rollout() == [("PRIMARY", "FAILED")]
    assert rig.record()["status"] == "ROLLBACK_FAILED"
    assert rig.record()["statusReason"] == "No rollback candidate was found to run the rollback."


def test_a_bad_deployment_during_a_rollback_has_no_target(rig):
    rig.serve(deploymentConfiguration=BREAKER)
    rig.update("app:missing")
    rig.until(lambda: rig.record()["status"] == "ROLLBACK_IN_PROGRESS")
    rig.update("app:crash")
    rig.advance(900)

    assert (rig.record()["status"], rig.service()["runningCount"]) == ("ROLLBACK_FAILED", 1)


def test_without_a_breaker_retries_never_end_but_slow_down(rig):
    rig.create("app:missing")
    rig.advance(6 * 3600)

    *_, earlier, later = rig.tasks("STOPPED")
    assert later["createdAt"] - earlier["stoppedAt"] == 900
    assert rig.rollout() == [("PRIMARY", "IN_PROGRESS")]
    assert rig.said("is unable to consistently start tasks successfully.")


def test_a_slow_crash_loop_reaches_completed(rig):
    rig.ecs.set_image("app:1", "crash", after_seconds=90)
    rig.create(deploymentConfiguration=BREAKER)
    rig.advance(1200)

    assert rig.rollout() == [("PRIMARY", "COMPLETED")]
    assert len(rig.tasks("STOPPED")) > 3


def test_a_tag_pushed_again_reaches_only_a_new_deployment(rig):
    rig.serve(deploymentConfiguration=BREAKER)
    rig.ecs.set_image("app:1", "crash")
    rig.update(desiredCount=2)
    rig.advance(60)
    assert (rig.service()["runningCount"], rig.tasks("STOPPED")) == (2, [])

    rig.update(forceNewDeployment=True)
    rig.advance(900)
    assert (rig.record()["status"], rig.service()["runningCount"]) == ("ROLLBACK_SUCCESSFUL", 2)
    digests = [{task["containers"][0]["imageDigest"] for task in rig.tasks(s)} for s in ("RUNNING", "STOPPED")]
    assert digests[0].isdisjoint(digests[1])


def test_a_newer_deployment_stops_the_open_one(rig):
    rig.serve()
    rig.update("app:2")
    rig.advance(3)
    rig.update("app:3")
    rig.advance(90)

    records = rig.shop("ListServiceDeployments", service="web")["serviceDeployments"]
    assert [each["status"] for each in records] == ["SUCCESSFUL", "STOPPED", "SUCCESSFUL"]
    assert records[1]["statusReason"] == "Replaced by a new service deployment."
    assert [task["containers"][0]["image"] for task in rig.tasks()] == ["app:3"]


def test_no_tasks_succeeds_at_once_whatever_the_image(rig):
    rig.create("app:missing", desiredCount=0)
    rig.advance(0)

    assert rig.rollout() == [("PRIMARY", "COMPLETED")]


def test_the_old_deployment_replaces_a_task_it_loses_while_the_new_one_fails(rig):
    rig.serve()
    old = rig.tasks()[0]["taskArn"]
    rig.update("app:missing")
    rig.advance(20)
    rig.ecs.interrupt_task(old)
    rig.advance(30)

    assert [task["containers"][0]["image"] for task in rig.tasks() if task["lastStatus"] == "RUNNING"] == ["app:1"]


def test_a_spot_interruption_is_not_counted_as_a_failure(rig):
    rig.create(deploymentConfiguration=BREAKER)
    for _ in range(4):
        rig.advance(12)
        rig.ecs.interrupt_task("web")
    rig.advance(60)

    assert rig.record()["status"] == "SUCCESSFUL"
    assert [task["stopCode"] for task in rig.tasks("STOPPED")] == ["SpotInterruption"] * 4


def test_early_success_can_complete_before_the_old_tasks_have_gone(rig):
    rig.serve(desiredCount=2)
    early = {"enable": True, "healthyPercent": 100, "sourceServiceRevisionCleanup": "DEFERRED"}
    rig.update("app:2", deploymentConfiguration={"earlySuccessCriteria": early})
    rig.advance(21)

    assert rig.rollout() == [("PRIMARY", "COMPLETED"), ("ACTIVE", "COMPLETED")]


def test_targets_follow_the_life_of_a_task(rig):
    rig.create(loadBalancers=[BALANCER])
    states = []
    for seconds in (10, 10, 0, 60):
        if len(states) == 2:
            rig.delete()
        rig.advance(seconds)
        states.append(rig.world.targets[TARGET_GROUP, "10.0.0.11", 80])

    assert states == ["initial", "healthy", "draining", None]


def test_task_events_carry_rising_versions_and_iso_times(rig):
    rig.serve()
    rig.delete()
    rig.advance(60)

    events = [event for event in rig.world.events if event["type"] == "ECS Task State Change"]
    assert [e["lastStatus"] for e in events] == ["PROVISIONING", "RUNNING", "DEACTIVATING", "STOPPING", "STOPPED"]
    assert [event["version"] for event in events] == [1, 2, 3, 4, 5]
    assert (events[0]["createdAt"], rig.tasks("STOPPED")[0]["version"]) == ("2027-01-15T08:00:00.000Z", 5)


def test_a_day_of_crashing_keeps_the_latest_hundred_events_and_an_hour_of_tasks(rig):
    rig.create("app:crash")
    rig.advance(86400)

    times = [event["createdAt"] for event in rig.service()["events"]]
    assert (len(times), times) == (100, sorted(times, reverse=True))
    assert 50 < len(rig.ecs.tasks()) < 60


def test_work_grows_in_step_with_the_number_of_services():
    def timers_fired(count):
        rig = Rig(rateLimits=False)
        for index in range(count):
            rig.create(name=f"s{index}")
        rig.advance(86400)
        assert [each["runningCount"] for each in rig.ecs.services()] == [1] * count
        return rig.world.fired

    assert timers_fired(500) == 10 * timers_fired(50)
