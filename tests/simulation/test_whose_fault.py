"""The platform's faults are not the release's, and the container that is blamed is the one that ended the task."""

import pytest

from tests.driver import codes
from tests.stacks import definition, ec2_definition, ec2_service, logging_to, service, stack, task, web_stack

LEAVE = {"onFailure": "leave"}
LOGGED = {"logConfiguration": logging_to("/shop/web")}


def test_a_release_outlasts_the_platforms_faults_which_are_shown_meanwhile(sandbox):
    sandbox.ecs.set_image("example/web:v1", "storage-timeout", times=4, after_seconds=20)

    result = sandbox.deploy(web_stack())

    assert (result.outcome, result.problems, sandbox.images()) == ("SUCCEEDED", [], {"example/web:v1"})
    assert any("Timeout waiting for" in line for line in sandbox.timeline(result))


def test_a_platform_fault_that_lasts_is_the_only_cause_at_the_deadline(sandbox):
    sandbox.ecs.set_image("example/web:v1", "storage-timeout", after_seconds=5)

    result = sandbox.deploy(web_stack(options=LEAVE | {"timeoutSeconds": 600}, desiredCount=1))

    assert any("unable to consistently" in event["message"] for event in sandbox.service()["events"])
    assert codes(result.problems) == ["PlatformFault", "DeadlineExceeded"]


def test_protection_that_holds_old_tasks_is_named(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.ecs.protect("web", 3600)

    result = sandbox.deploy(web_stack("v2", options=LEAVE | {"timeoutSeconds": 120}))

    assert "ScaleInProtected" in codes(result.problems + result.warnings)


@pytest.mark.parametrize("distraction", ["injected sidecar", "cached image"])
def test_a_pull_that_did_not_end_the_task_does_not_hide_the_crash(sandbox, distraction):
    sandbox.scenario.guard_duty_unpullable = distraction == "injected sidecar"
    reason = "CannotPullContainerError: Error: image web:v1 not found" if distraction == "cached image" else None
    sandbox.ecs.set_image("example/web:v1", "crash", reason=reason, log_lines=["panic: no such table"])

    (problem,) = sandbox.deploy(web_stack(options=LEAVE, container=LOGGED)).problems

    assert problem.code == "ContainerCrashed"
    assert problem.evidence.endswith("Last log lines of app:\n  panic: no such table")


def test_a_volume_that_fails_is_named_from_the_tasks_attachment(sandbox):
    sandbox.ecs.set_image("example/web:v1", "volume-failure", reason="ECS failed to set up the EBS volume. Bad key.")

    (problem,) = sandbox.deploy(web_stack(options=LEAVE)).problems

    assert problem.code == "VolumeAttachmentFailed"
    assert "Bad key." in problem.evidence


@pytest.mark.parametrize(
    ("define", "keys", "code"),
    [
        (definition, {"services": [service()]}, "ContainerCrashed"),
        (ec2_definition, {"services": [ec2_service()]}, "ContainerCrashed"),
        (definition, {"tasks": [task(taskDefinition="web")]}, "TaskFailed"),
    ],
    ids=["fargate", "ec2", "one-off"],
)
def test_a_failed_init_container_is_the_culprit_and_its_logs_are_shown(sandbox, define, keys, code):
    sandbox.ecs.add_instances("shop")
    sandbox.ecs.set_image("example/init:v1", "crash", exit_code=3, log_lines=["no such bucket"])
    web = define(container=LOGGED | {"dependsOn": [{"containerName": "init", "condition": "SUCCESS"}]})
    web["containerDefinitions"].append({"name": "init", "image": "example/init:v1", "essential": False, "memory": 64})
    web["containerDefinitions"][1] |= LOGGED

    (problem,) = sandbox.deploy(stack(options=LEAVE, taskDefinitions=[web], **keys)).problems

    assert problem.code == code
    assert "container init, exit code 3" in problem.evidence
    assert problem.evidence.endswith("Last log lines of init:\n  no such bucket")


def test_tasks_that_run_and_then_die_without_an_exit_code_fail_the_release(sandbox):
    sandbox.ecs.set_image("example/web:v1", "no-exit-code", after_seconds=5)

    result = sandbox.deploy(web_stack(options=LEAVE | {"timeoutSeconds": 300}))

    assert (result.outcome, codes(result.problems)) == ("FAILED", ["ContainerLost"])


def test_a_success_names_the_new_tasks_that_crashed_on_the_way(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.ecs.set_image("example/web:v2", "crash", times=1)

    result = sandbox.deploy(web_stack("v2"))

    [warning] = result.warnings
    assert (result.outcome, warning.code) == ("SUCCEEDED", "TasksReplaced")
    assert "1 of its new tasks" in warning.evidence and "ContainerCrashed" in warning.evidence
