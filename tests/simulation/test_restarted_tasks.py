"""A one-off task that the platform kept from starting is started again. One that may have run never is."""

from itertools import pairwise

import pytest

from ebbtide.aws import ecs
from tests.driver import codes
from tests.stacks import definition, ec2_definition, stack, task

IMAGE = "example/migrate:v1"


def migration(seconds=600, **fields):
    return stack(options={"timeoutSeconds": seconds}, taskDefinitions=[definition("migrate")], tasks=[task(**fields)])


def launches(sandbox):
    return [call for call in sandbox.ecs_writes() if call.operation == "RunTask"]


def assert_ran_once_and_alone(sandbox):
    tasks = sandbox.ecs.tasks()
    assert ["startedAt" in each for each in tasks] == [False] * (len(tasks) - 1) + [True]
    assert all(earlier["stoppedAt"] <= later["createdAt"] for earlier, later in pairwise(tasks))


@pytest.mark.parametrize("behaviour", ["storage-timeout", "fargate-capacity"])
def test_a_task_that_the_platform_fails_three_times_runs_at_the_fourth(sandbox, behaviour):
    sandbox.ecs.set_image(IMAGE, behaviour, times=3)

    result = sandbox.deploy(migration(1800))

    assert (result.outcome, result.problems, result.warnings) == ("SUCCEEDED", [], [])
    assert len({call.params["clientToken"] for call in launches(sandbox)}) == 4
    assert_ran_once_and_alone(sandbox)


def test_a_task_waits_for_its_clusters_first_instance(sandbox):
    sandbox.call_later(40, lambda: sandbox.ecs.add_instances("shop"))
    entry = task(launchType="EC2", networkConfiguration=None)

    sandbox.given(stack(taskDefinitions=[ec2_definition("migrate")], tasks=[entry]))

    assert_ran_once_and_alone(sandbox)


@pytest.mark.parametrize(
    ("status", "stop_code", "outcome", "starts"),
    [
        ("PROVISIONING", "SpotInterruption", "SUCCEEDED", 2),
        ("PROVISIONING", "UserInitiated", "FAILED", 1),
        ("RUNNING", "SpotInterruption", "FAILED", 1),
    ],
)
def test_an_interrupted_task_is_started_again_only_if_it_had_not_run_and_nobody_meant_it(
    sandbox, status, stop_code, outcome, starts
):
    arn = sandbox.send(migration())
    assert sandbox.until(lambda: [each["lastStatus"] for each in sandbox.ecs.tasks()] == [status], 60)

    sandbox.ecs.interrupt_task(sandbox.ecs.tasks()[0]["taskArn"], stop_code)

    assert (sandbox.result(arn).outcome, len(sandbox.ecs.tasks())) == (outcome, starts)


def test_a_fault_that_lasts_is_the_cause_at_the_deadline_and_leaves_nothing_running(sandbox):
    sandbox.ecs.set_image(IMAGE, "storage-timeout", after_seconds=20)

    result = sandbox.deploy(migration(300))

    assert (result.outcome, result.problems[0].code, result.warnings) == ("FAILED", "PlatformFault", [])
    assert 300 <= (result.finished_at - result.started_at).total_seconds() < 330
    assert 3 <= len(launches(sandbox)) <= 10
    assert {each["desiredStatus"] for each in sandbox.ecs.tasks()} == {"STOPPED"}


def test_copies_are_not_started_again_once_one_of_them_has_run(sandbox):
    sandbox.ecs.set_image(IMAGE, "storage-timeout", times=1, after_seconds=1)

    result = sandbox.deploy(migration(count=2))

    assert (codes(result.problems), codes(result.warnings)) == (["PlatformFault"], ["TaskEffectsRemain"])
    assert len(launches(sandbox)) == 1


def test_copies_that_fail_at_different_moments_are_started_again_together(sandbox):
    arn = sandbox.send(migration(count=2))
    sandbox.ecs.set_image(IMAGE, "storage-timeout", times=2, after_seconds=90)
    assert sandbox.until(sandbox.ecs.tasks, 60)

    sandbox.ecs.interrupt_task(sandbox.ecs.tasks()[0]["taskArn"])

    assert sandbox.result(arn).outcome == "SUCCEEDED"
    _, slower, *again = sandbox.ecs.tasks()
    assert [each["createdAt"] >= slower["stoppedAt"] for each in again] == [True, True]


@pytest.mark.parametrize("when", ["during", "after"])
def test_repeated_steps_and_stale_reads_start_no_second_copy(sandbox, when):
    sandbox.ecs.set_image(IMAGE, "storage-timeout", times=2, after_seconds=200)
    sandbox.ecs.stale_reads(20, of=["tasks"])
    for moment in range(0, 600, 15):
        sandbox.call_later(moment, lambda: sandbox.lambdas.fail("RunTasks", "Lambda.ServiceException", when=when))

    sandbox.given(migration(1800))

    assert len(sandbox.ecs.tasks()) == 3
    assert_ran_once_and_alone(sandbox)


@pytest.mark.parametrize(("times", "problems"), [(2, []), (3, ["RegistryUnreachable"])])
def test_a_cause_that_may_be_the_releases_gets_two_more_starts(sandbox, times, problems):
    sandbox.ecs.set_image(IMAGE, "pull-timeout", times=times, after_seconds=1)

    result = sandbox.deploy(migration())

    assert (codes(result.problems), result.warnings, len(launches(sandbox))) == (problems, [], 3)


@pytest.mark.parametrize(("ending", "code"), [("lost host", "TaskFailed"), ("deadline", "TaskUnfinished")])
def test_a_task_whose_init_container_has_begun_is_neither_repeated_nor_cut_off(sandbox, monkeypatch, ending, code):
    def with_runtime_id(*arguments, describe=ecs.describe_tasks):
        """ECS gives a task no `startedAt` while only an init container runs."""
        tasks = describe(*arguments)
        for each in tasks:
            each["containers"][0]["runtimeId"] = "4c1f"
        return tasks

    monkeypatch.setattr(ecs, "describe_tasks", with_runtime_id)
    sandbox.ecs.set_image(IMAGE, "storage-timeout", after_seconds=300)
    arn = sandbox.send(migration(60))
    assert sandbox.until(sandbox.ecs.tasks, 60)

    if ending == "lost host":
        sandbox.ecs.interrupt_task(sandbox.ecs.tasks()[0]["taskArn"], "TerminationNotice")

    result = sandbox.result(arn)
    assert (codes(result.problems), codes(result.warnings)) == ([code], ["TaskEffectsRemain"])
    assert [call.operation for call in sandbox.ecs_writes() if call.operation.endswith("Task")] == ["RunTask"]
