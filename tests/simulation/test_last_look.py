"""A verdict says what ECS shows when it is given, whatever the run waited for before."""

import pytest

from tests.driver import codes
from tests.stacks import definition, service, stack, task, web_stack


def shop(web="v1", worker="v1", **options):
    definitions = [definition("web", web), definition("worker", worker)]
    return stack(options=options, taskDefinitions=definitions, services=[service("web"), service("worker")])


def start_pruning(sandbox):
    sandbox.given(shop())
    sandbox.ecs.drain("worker", seconds=330)
    arn = sandbox.send(web_stack("v2", options={"prune": True}))
    assert sandbox.until(lambda: sandbox.service("worker")["status"] == "DRAINING", 300)
    sandbox.advance(60)
    return arn


def begin_crash_loop(sandbox):
    sandbox.ecs.set_image("example/web:v1", "crash", after_seconds=60)
    sandbox.given(shop())
    sandbox.advance(330)


def between_crashes(sandbox):
    assert sandbox.until(lambda: sandbox.service()["runningCount"] == 0, 300)
    assert sandbox.until(lambda: sandbox.service()["runningCount"] == 2, 300)


def test_a_service_that_can_start_no_task_while_a_pruned_one_drains_fails_the_run(sandbox):
    arn = start_pruning(sandbox)

    sandbox.ecs.degrade("web", "missing")
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)) == ("FAILED", ["ImageNotFound"])
    assert [(each.service, each.running) for each in result.serving] == [("web", 0)]
    assert sandbox.act("rollback").outcome == "SUCCEEDED"
    assert sandbox.images("web") | sandbox.images("worker") == {"example/web:v1", "example/worker:v1"}


def test_a_spot_interruption_at_the_last_look_is_waited_out(sandbox):
    arn = start_pruning(sandbox)
    assert sandbox.until(lambda: sandbox.service("worker")["status"] == "INACTIVE", 400)
    sandbox.ecs.set_timing("web", start_seconds=200)

    sandbox.ecs.interrupt_task("web")
    result = sandbox.result(arn)

    assert (result.outcome, result.serving[0].running) == ("SUCCEEDED", 2)


def test_an_unchanged_service_that_begins_to_crash_during_a_migration_fails_the_run(sandbox):
    sandbox.given(web_stack())
    sandbox.scenario.task_seconds = 300
    arn = sandbox.send(web_stack() | {"tasks": [task(taskDefinition="web")]})
    sandbox.advance(30)

    sandbox.ecs.degrade("web", "crash", after_seconds=60)
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)) == ("FAILED", ["ContainerCrashed"])


def test_a_release_that_crashes_and_is_then_scaled_to_zero_is_rolled_back(sandbox):
    sandbox.given(web_stack("v1"))
    arn = sandbox.send(web_stack("crash"))
    assert sandbox.until(
        lambda: any(each.get("stopCode") == "EssentialContainerExited" for each in sandbox.ecs.tasks())
    )

    sandbox.client("ecs").update_service(cluster="shop", service="web", desiredCount=0)
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["ContainerCrashed"])
    assert sandbox.service()["taskDefinition"].endswith("web:1")


@pytest.mark.parametrize("force", [False, True])
def test_a_request_sent_again_during_a_crash_loop_fails_with_the_diagnosis(sandbox, force):
    begin_crash_loop(sandbox)

    for pause in (0, 25, 50):
        between_crashes(sandbox)
        sandbox.advance(pause * 2)
        result = sandbox.deploy(shop(force=force))

        assert (result.outcome, codes(result.problems)[0]) == ("FAILED", "ContainerCrashed")


def test_a_crash_loop_that_has_ended_is_watched_until_that_is_sure(sandbox):
    begin_crash_loop(sandbox)
    assert sandbox.until(lambda: sandbox.service()["runningCount"] == 0, 300)
    sandbox.ecs.degrade("web", "healthy")
    assert sandbox.until(lambda: sandbox.service()["runningCount"] == 2, 300)

    result = sandbox.deploy(shop())

    assert result.outcome == "UNCHANGED"
    assert (result.finished_at - result.started_at).total_seconds() > 60


@pytest.mark.parametrize("running", [0, 2])
def test_a_deploy_of_other_services_succeeds_beside_a_crash_loop_and_warns(sandbox, running):
    begin_crash_loop(sandbox)
    assert sandbox.until(lambda: sandbox.service()["runningCount"] == running, 300)
    assert sandbox.deploy(shop()).outcome == "FAILED"
    assert sandbox.until(lambda: sandbox.service()["runningCount"] == running, 300)

    result = sandbox.deploy(shop(worker="v2"))

    assert (result.outcome, sandbox.images("worker")) == ("SUCCEEDED", {"example/worker:v2"})
    assert (result.warnings[0].resource, result.warnings[0].code) == ("service/web", "AlreadyFailing")
    assert "ContainerCrashed" in result.warnings[0].evidence


def test_a_crash_loop_can_be_fixed_or_scaled_to_zero_without_a_wait(sandbox):
    begin_crash_loop(sandbox)
    stopped = shop()
    stopped["services"][0]["desiredCount"] = 0

    for request in (stopped, shop(web="v2")):
        result = sandbox.given(request)

        assert (result.finished_at - result.started_at).total_seconds() < 60


def test_a_way_back_that_only_ran_out_of_time_says_what_still_serves(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.ecs.set_image("example/web:v2", "stuck-pending")

    result = sandbox.deploy(web_stack("v2", options={"timeoutSeconds": 45}))

    problem = next(each for each in result.problems if each.code == "RollbackFailed")
    assert "2 of 2 tasks running: 2 of web:1" in problem.evidence
    assert "down" not in problem.remedy


def test_a_last_look_that_runs_twice_still_rolls_back_and_finds_every_family_whole(sandbox):
    def request(tag):
        definitions = [definition("web", tag), definition("cron", tag)]
        return web_stack(tag, options={"keepRevisions": 1}) | {"taskDefinitions": definitions}

    sandbox.given(request("v1"))
    sandbox.lambdas.throttle(200, function="FinishRun")
    arn = sandbox.send(request("v2"))
    sandbox.advance(100)

    sandbox.ecs.degrade("web", "crash")
    sandbox.lambdas.fail("FinishRun", "Lambda.ServiceException", when="after")

    assert (sandbox.result(arn).outcome, sandbox.revisions()) == ("ROLLED_BACK", ["cron:1", "web:1"])


def test_a_cancel_that_comes_while_the_run_prunes_says_that_nothing_was_undone(sandbox):
    arn = start_pruning(sandbox)

    sandbox.act("cancel")
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.warnings), sandbox.images()) == (
        "CANCELLED",
        ["NotUndone"],
        {"example/web:v2"},
    )


@pytest.mark.parametrize(
    ("action", "revision", "worker"), [("cancel", "web:2", "INACTIVE"), ("rollback", "web:1", "ACTIVE")]
)
def test_a_run_that_has_pruned_and_waits_for_its_service_again_can_be_stopped(sandbox, action, revision, worker):
    arn = start_pruning(sandbox)
    sandbox.ecs.degrade("web", "fargate-capacity")
    assert sandbox.until(lambda: sandbox.service("worker")["status"] == "INACTIVE", 400)
    sandbox.advance(120)

    assert sandbox.act(action).outcome == "SUCCEEDED"

    assert sandbox.result(arn).outcome == "CANCELLED"
    assert sandbox.service()["taskDefinition"].endswith(revision)
    assert sandbox.service("worker")["status"] == worker


def test_a_rollback_names_an_unchanged_service_that_has_gone_down(sandbox):
    sandbox.given(shop())
    arn = sandbox.send(shop(web="missing"))
    sandbox.advance(5)

    sandbox.ecs.degrade("worker", "missing")
    result = sandbox.result(arn)

    assert [(each.resource, each.code) for each in result.warnings] == [("service/worker", "BelowCount")]


def test_a_return_to_a_crash_loop_is_not_called_rolled_back(sandbox):
    sandbox.ecs.set_image("example/web:v1", "crash", after_seconds=60)
    sandbox.given(web_stack())
    sandbox.advance(407)  # Just before a crash, so that the last one before the run is as old as can be.

    result = sandbox.deploy(web_stack("missing"))

    assert (result.outcome, codes(result.problems)[-1]) == ("FAILED", "RollbackFailed")


def test_a_slow_crash_loop_is_seen_late_in_its_cycle(sandbox):
    sandbox.ecs.set_image("example/web:v1", "oom", after_seconds=900)
    sandbox.given(web_stack())
    sandbox.advance(2 * 955 + 800)

    result = sandbox.deploy(web_stack())

    assert (result.outcome, codes(result.problems)) == ("FAILED", ["OutOfMemory"])


@pytest.mark.parametrize(("crashes", "warnings"), [(1, []), (2, ["AlreadyFailing"])])
def test_crashes_from_before_the_run_never_fail_it_by_themselves(sandbox, crashes, warnings):
    sandbox.ecs.set_image("example/web:v1", "crash", times=crashes, after_seconds=400)
    sandbox.given(web_stack())
    sandbox.advance(480)

    result = sandbox.deploy(web_stack(desiredCount=3, options={"timeoutSeconds": 100}))

    assert (result.outcome, codes(result.warnings)) == ("SUCCEEDED", warnings)


def test_another_tools_deployment_of_one_service_does_not_abandon_a_failing_one(sandbox):
    sandbox.given(shop())
    sandbox.ecs.set_timing("web", start_seconds=200)
    arn = sandbox.send(shop(web="v2", worker="crash"))
    sandbox.advance(10)

    sandbox.client("ecs").update_service(cluster="shop", service="web", forceNewDeployment=True)
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)) == ("SUPERSEDED", ["NewerDeployment", "ContainerCrashed"])
    assert sandbox.service("worker")["taskDefinition"].endswith("worker:1")


def test_an_unchanged_service_that_crashes_and_is_scaled_to_zero_fails_the_run(sandbox):
    sandbox.given(shop())
    sandbox.advance(60)
    sandbox.ecs.switch(breaker_misses_exits=True)
    arn = sandbox.send(shop(web="v2"))
    sandbox.advance(5)

    sandbox.ecs.degrade("worker", "crash")
    sandbox.client("ecs").update_service(cluster="shop", service="worker", desiredCount=0)

    assert [(each.resource, each.code) for each in sandbox.result(arn).problems] == [
        ("service/worker", "ContainerCrashed")
    ]
