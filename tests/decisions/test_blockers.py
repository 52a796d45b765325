from random import Random

import pytest

from ebbtide.decisions import blockers

DENIED = "failed to describe instance health on (elb front) with (error User: x is not authorized to perform: elb:Y)"
NO_GROUP = "failed to deregister targets in (target-group arn) with (error Target group 'arn' not found)"
NO_TRUST = "IAM trust relationship has been misconfigured or changed, and ECS can no longer maintain your service"
NOISE = [
    "has stopped 1 running tasks: (task 1).",
    "has begun draining connections on 2 tasks.",
    "failed to launch a task with (error ECS was unable to assume the role 'app' that was provided for this task.)",
    "was unable to place a task. Reason: ResourceInitializationError: x is not authorized to perform: ssm:Get",
]
RECOVERIES = ["deregistered 2 targets in (target-group arn)", "has reached a steady state."]


def draining(*events, name="web"):
    """Events are (time, text), oldest first."""
    said = [{"createdAt": at, "message": f"(service {name}) {text}"} for at, text in reversed(events)]
    return {"serviceName": name, "status": "DRAINING", "runningCount": 1, "roleArn": "arn:role/ecs-web", "events": said}


@pytest.mark.parametrize(("text", "restore"), [(DENIED, "ecs-web"), (NO_TRUST, "ecs-web"), (NO_GROUP, "target group")])
def test_a_complaint_is_quoted_with_what_to_restore(text, restore):
    problem = blockers.drain_obstacle(draining((0, text)))

    assert text in problem.evidence and restore in problem.remedy


def test_nobody_is_told_to_edit_the_service_linked_role():
    linked = "arn:aws:iam::1:role/aws-service-role/ecs.amazonaws.com/AWSServiceRoleForECS"

    remedy = blockers.drain_obstacle(draining((0, DENIED)) | {"roleArn": linked}).remedy

    assert "create-service-linked-role" in remedy and "Give the role" not in remedy


@pytest.mark.parametrize("text", NOISE + RECOVERIES)
def test_other_events_are_no_obstacle_whatever_the_service_is_called(text):
    assert blockers.drain_obstacle(draining((0, text), name="targetgroup-notfound")) is None


@pytest.mark.parametrize(("said_at", "stuck_at"), [(1010, 1040), (900, 1900), (1890, 1900)])
def test_ecs_gets_half_a_minute_after_a_new_complaint_and_fifteen_after_an_old_one(said_at, stuck_at):
    service = draining((said_at, DENIED))

    assert blockers.stuck_drain(service, 1000, stuck_at - 1) is None
    assert blockers.stuck_drain(service, 1000, stuck_at).code == "DrainStuck"


def test_complaints_that_differ_in_wording_do_not_restart_the_wait():
    service = draining(*((at, f"{DENIED} (request {at})") for at in (10, 20, 30, 40)))

    assert blockers.stuck_drain(service, 0, 40)


def test_a_drain_is_stuck_exactly_when_a_complaint_follows_the_last_recovery():
    random = Random(5)
    for _ in range(300):
        texts = random.choices([DENIED, NO_GROUP, *NOISE, *RECOVERIES], k=random.randrange(6))
        telling = [text for text in texts if text not in NOISE]

        problem = blockers.stuck_drain(draining(*enumerate(texts)), 0, 1000)

        assert bool(problem) == bool(telling and telling[-1] not in RECOVERIES), texts


def test_references_include_the_alternate_target_group_and_its_role():
    advanced = {"alternateTargetGroupArn": "green", "roleArn": "arn:aws:iam::1:role/switch"}
    settings = {
        "loadBalancers": [{"targetGroupArn": "blue", "advancedConfiguration": advanced}, {"loadBalancerName": "a"}]
    }

    found = blockers.references_of(settings, ["app"], "arn:aws:iam::1:role/")

    assert {(each.type, each.id) for each in found} == {
        ("targetGroup", "blue"),
        ("targetGroup", "green"),
        ("loadBalancer", "a"),
        ("role", "arn:aws:iam::1:role/switch"),
        ("role", "arn:aws:iam::1:role/app"),
    }
