"""Tasks with `when: teardown`."""

from tests.driver import codes
from tests.stacks import definition, like, service, task, web_stack


def preview(tag="v1", **keys):
    tasks = [task("create"), task("drop", when="teardown"), like("notify", when="teardown")]
    definitions = [definition("web", tag), definition("create"), definition("drop")]
    return web_stack(**keys) | {"taskDefinitions": definitions, "tasks": tasks}


def ran(sandbox):
    return [image for image, _ in sandbox.started()]


def test_they_run_on_expiry_once_the_services_have_stopped(sandbox):
    sandbox.given(preview())
    sandbox.given(preview("v2", options={"expiresAfterSeconds": 3600}))
    beside = []

    def look(call):
        if call.operation == "RunTask":
            beside.extend(each for each in sandbox.ecs.tasks("shop") if each["lastStatus"] != "STOPPED")

    sandbox.intercept(before=look)

    assert sandbox.until(lambda: len(sandbox.published("Run Finished")) == 3, 7200)
    assert (ran(sandbox)[2:], beside) == (["drop:v1", "web:v2"], [])
    assert (sandbox.ecs.active_clusters(), sandbox.revisions()) == ([], [])


def test_a_failure_blocks_and_a_repeat_runs_only_what_has_not_succeeded(sandbox):
    sandbox.given(preview())
    sandbox.ecs.set_image("example/web:v1", "crash", times=1)

    blocked = sandbox.teardown()
    assert (blocked.outcome, [each.resource for each in blocked.problems]) == ("BLOCKED", ["task/notify"])
    assert ("skipTasks" in blocked.problems[0].remedy, sandbox.ecs.active_clusters()) == (True, ["shop"])
    sandbox.advance(7200)

    assert sandbox.teardown().outcome == "SUCCEEDED"
    assert (ran(sandbox), sandbox.revisions()) == (["create:v1", "drop:v1", "web:v1", "web:v1"], [])


def test_skip_tasks_gives_them_up_and_a_plan_runs_none(sandbox):
    sandbox.given(preview())

    planned = sandbox.teardown(dryRun=True)
    result = sandbox.teardown(skipTasks=True)

    assert [each.resource for each in planned.changes if each.change == "run"] == ["task/drop", "task/notify"]
    assert (result.outcome, codes(result.warnings), ran(sandbox)) == ("SUCCEEDED", ["TasksSkipped"] * 2, ["create:v1"])


def test_they_run_after_a_first_deploy_that_failed_behind_its_tasks(sandbox):
    sandbox.ecs.set_image("example/web:v1", "crash")
    assert not sandbox.deploy(preview()).outcome.is_green
    sandbox.ecs.set_image("example/web:v1")

    assert sandbox.teardown().outcome == "SUCCEEDED"
    assert (ran(sandbox), sandbox.revisions()) == (["create:v1", "drop:v1", "web:v1"], [])


def test_they_are_skipped_if_no_deploy_got_past_its_tasks(sandbox):
    sandbox.ecs.set_image("example/create:v1", "crash")
    assert sandbox.deploy(preview()).outcome == "FAILED"

    result = sandbox.teardown()

    assert (result.outcome, codes(result.warnings), ran(sandbox)) == ("SUCCEEDED", ["TasksSkipped"] * 2, ["create:v1"])


def test_one_that_an_aborted_teardown_started_is_waited_for_and_not_repeated(sandbox):
    sandbox.given(preview())
    sandbox.ecs.set_image("example/drop:v1", after_seconds=900)
    first = sandbox.send({"action": "teardown", "stack": "shop"})
    assert sandbox.until(lambda: "drop:v1" in ran(sandbox))
    sandbox.advance(30)
    sandbox.abort(first)

    assert sandbox.teardown().outcome == "SUCCEEDED"
    assert ran(sandbox) == ["create:v1", "drop:v1", "web:v1"]
    assert [call for call in sandbox.calls if call.operation == "StopTask"] == []


def test_a_stack_that_is_deployed_again_runs_them_again(sandbox):
    for _ in range(2):
        sandbox.given(preview())
        assert sandbox.teardown().outcome == "SUCCEEDED"

    assert ran(sandbox) == ["create:v1", "drop:v1", "web:v1"] * 2


def test_one_whose_end_ecs_has_forgotten_is_repeated_only_with_force(sandbox):
    sandbox.given(preview())
    sandbox.ecs.set_image("example/drop:v1", after_seconds=900)
    assert sandbox.teardown(timeoutSeconds=300).outcome == "BLOCKED"
    sandbox.advance(7200)

    unknown = sandbox.teardown()

    assert (unknown.outcome, codes(unknown.problems)) == ("BLOCKED", ["TaskUnfinished"])
    assert ran(sandbox) == ["create:v1", "drop:v1"]
    assert (sandbox.teardown(force=True).outcome, ran(sandbox)[2:]) == ("SUCCEEDED", ["drop:v1", "web:v1"])


def test_no_job_runs_one_and_what_was_given_up_stays_so(sandbox):
    sandbox.given(preview())
    assert codes(sandbox.job("drop").problems) == ["NotForThisAction"]
    ecs = sandbox.client("ecs")
    ecs.register_task_definition(**definition("theirs"))
    ecs.create_service(cluster="shop", **service("theirs"))
    assert sandbox.teardown(skipTasks=True).outcome == "BLOCKED"

    assert (sandbox.teardown(evict=["theirs"]).outcome, ran(sandbox)) == ("SUCCEEDED", ["create:v1"])
