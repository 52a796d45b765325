"""The `run` action."""

import time

import pytest

from ebbtide.client import Client
from ebbtide_sandbox import Kill
from tests.driver import codes
from tests.stacks import definition, like, task, web_stack


def shop(tag="v1", **keys):
    definitions = [definition("web", tag), definition("report", tag)]
    return web_stack() | {"taskDefinitions": definitions, "tasks": [task("report", when="manual", **keys)]}


def running(sandbox):
    return [each for each in sandbox.one_off_tasks() if each["lastStatus"] == each["desiredStatus"] == "RUNNING"]


def slow_job(sandbox, **keys):
    sandbox.given(shop(**keys))
    sandbox.ecs.set_image("example/report:v1", after_seconds=2000)
    arn = sandbox.send_job("report")
    assert sandbox.until(lambda: running(sandbox))
    return arn


def test_a_job_runs_the_last_success_also_on_a_frozen_stack(sandbox):
    sandbox.given(shop())
    sandbox.ecs.set_image("example/web:bad", "crash")
    assert sandbox.deploy(shop("bad")).outcome == "ROLLED_BACK"
    sandbox.act("freeze")

    named = sandbox.job("report")
    command = sandbox.job({"like": "web", "command": ["reindex", "--all"]})

    assert sandbox.started() == [("report:v1", ""), ("web:v1", "reindex --all")]
    assert (named.outcome, command.outcome) == ("SUCCEEDED", "SUCCEEDED")
    assert [each["runId"] for each in sandbox.published("Job Finished")] == [named.run_id, command.run_id]
    assert "run" not in [each["action"] for kind in ("Run Started", "Run Finished") for each in sandbox.published(kind)]


def test_a_failing_job_is_diagnosed(sandbox):
    sandbox.given(shop())
    sandbox.ecs.set_image("example/report:v1", "crash", exit_code=7)

    result = sandbox.job("report")

    assert [job.is_failing for job in Client().status("shop").jobs] == [True]
    assert (result.outcome, len(sandbox.started())) == ("FAILED", 1)
    assert "7" in result.problems[0].evidence


def test_a_job_holds_up_no_deploy_keeps_its_revision_and_never_overlaps(sandbox):
    first = slow_job(sandbox)

    second = sandbox.job("report")
    assert (second.outcome, codes(second.problems)) == ("REJECTED", ["AlreadyRunning"])
    for tag in range(2, 9):
        sandbox.given(shop(f"v{tag}") | {"options": {"preflight": False, "keepRevisions": 1}})
    sandbox.act("cancel")
    assert sandbox.act("rollback").outcome == "SUCCEEDED"

    assert (len(running(sandbox)), "report:1" in sandbox.revisions()) == (1, True)
    assert sandbox.result(first).outcome == "SUCCEEDED"
    sandbox.given(shop("v9") | {"options": {"preflight": False, "keepRevisions": 1}})
    assert "report:1" not in sandbox.revisions()


def test_a_job_ends_at_its_time_limit(sandbox):
    result = sandbox.result(slow_job(sandbox, timeoutSeconds=120))

    assert (result.outcome, codes(result.problems), running(sandbox)) == ("FAILED", ["TaskTimedOut"], [])
    assert 120 <= (result.finished_at - result.started_at).total_seconds() < 150


def test_an_aborted_job_takes_its_task_with_it(sandbox):
    arn = slow_job(sandbox)

    sandbox.abort(arn)

    assert (sandbox.result(arn).outcome, running(sandbox)) == ("CANCELLED", [])
    sandbox.advance(120)
    sandbox.ecs.set_image("example/report:v1")
    assert sandbox.job("report").outcome == "SUCCEEDED"


def test_a_job_that_is_aborted_before_it_has_noted_its_task_takes_it_too(sandbox):
    sandbox.given(shop())
    sandbox.ecs.set_image("example/report:v1", after_seconds=2000)

    def die(call):
        if call.operation == "RunTask":
            raise Kill

    sandbox.intercept(after=die)
    arn = sandbox.send_job("report")
    assert sandbox.until(lambda: running(sandbox))
    sandbox.abort(arn)

    assert (sandbox.result(arn).outcome, running(sandbox)) == ("CANCELLED", [])


def test_a_teardown_stops_jobs_and_refuses_new_ones(sandbox):
    arn = slow_job(sandbox)

    assert sandbox.teardown().outcome == "SUCCEEDED"

    assert (sandbox.result(arn).outcome, codes(sandbox.job("report").problems)) == ("CANCELLED", ["StackTornDown"])
    assert (sandbox.ecs.active_clusters(), sandbox.revisions()) == ([], [])


@pytest.mark.parametrize("dies", [False, True])
def test_a_deploy_waits_for_a_job_of_its_migration(sandbox, dies):
    def die(call):
        if dies and call.caller == "RunTasks" and "task#migrate" in str(call.params) and running(sandbox):
            stop_dying()
            raise Kill

    stop_dying = sandbox.intercept(before=die)
    sandbox.given(web_stack() | {"tasks": [like("migrate")]})
    sandbox.ecs.set_image("example/web:v1", after_seconds=300)
    job = sandbox.send_job("migrate")
    assert sandbox.until(lambda: running(sandbox))
    beside = []
    sandbox.intercept(before=lambda call: call.operation == "RunTask" and beside.extend(running(sandbox)))

    sandbox.given(web_stack("v2") | {"tasks": [like("migrate")]})

    assert (sandbox.result(job).outcome, beside, sandbox.started()[-1]) == ("SUCCEEDED", [], ("web:v2", "migrate"))


@pytest.mark.parametrize(
    ("asked", "stack", "code"),
    [
        ("reprot", "shop", "UnknownTask"),
        ({"like": "wbe", "command": ["x"]}, "shop", "UnknownService"),
        ({"like": "web", "command": ["x"], "container": "absent"}, "shop", "UnknownReference"),
        ({"taskDefinition": "foreign:1"}, "shop", "TaskDefinitionMissing"),
        ("report", "other", "NoRelease"),
    ],
)
def test_a_job_that_the_release_cannot_run_is_rejected(sandbox, asked, stack, code):
    sandbox.given(shop())

    result = sandbox.job(asked, stack)

    assert (result.outcome, codes(result.problems), sandbox.started()) == ("REJECTED", [code], [])


def test_a_job_that_is_aborted_while_it_starts_leaves_no_task_and_no_claim(sandbox):
    sandbox.given(shop())
    sandbox.ecs.set_image("example/report:v1", after_seconds=2000)
    arn = sandbox.send_job("report")

    def abort(call):
        if call.caller == "RunJob" and call.operation == "DescribeTaskDefinition":
            stop_aborting()
            sandbox.abort(arn)
            time.sleep(10)

    stop_aborting = sandbox.intercept(before=abort)
    assert sandbox.result(arn).outcome == "CANCELLED"
    sandbox.advance(200)

    assert (len(sandbox.started()), running(sandbox)) == (1, [])
    sandbox.ecs.set_image("example/report:v1")
    assert sandbox.job("report").outcome == "SUCCEEDED"


def test_a_job_goes_back_with_the_service_that_it_is_like(sandbox):
    for tag in ("v1", "v2"):
        sandbox.given(web_stack(tag) | {"tasks": [like("report", command=[tag], schedule=f"rate({tag[1]}0 days)")]})

    assert (sandbox.act("rollback", only=["web"]).outcome, sandbox.job("report").outcome) == ("SUCCEEDED",) * 2

    assert sandbox.started() == [("web:v1", "v1")]
    assert sandbox.schedules.all()["shop.report"]["ScheduleExpression"] == "rate(20 days)"


def test_a_job_stays_alone_through_a_disown_and_an_adoption(sandbox):
    slow_job(sandbox)
    sandbox.act("disown")
    sandbox.given(shop() | {"options": {"preflight": False, "adopt": True}})

    assert (codes(sandbox.job("report").problems), len(running(sandbox))) == (["AlreadyRunning"], 1)


def test_a_job_of_a_release_of_the_first_format_never_runs_a_failed_deploys_image(sandbox):
    sandbox.given(shop())
    state = sandbox.store.documents.state("shop")
    state.releases[-1].references = {}
    sandbox.store.documents.put_state("shop", state.model_dump_json())
    assert sandbox.job("report").outcome == "SUCCEEDED"
    sandbox.ecs.set_image("example/web:bad", "crash")
    sandbox.deploy(shop("bad") | {"options": {"preflight": False, "onFailure": "leave"}})

    assert (sandbox.job("report").outcome, sandbox.started()) == ("REJECTED", [("report:v1", "")])
