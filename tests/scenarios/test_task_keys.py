"""A deploy's tasks: `like`, `command`, `ifChanged`, `timeoutSeconds` and `skipTasks`."""

from tests.driver import codes
from tests.stacks import NETWORK, definition, like, service, stack, task, web_stack


def test_a_task_like_a_service_runs_its_new_revision_in_its_network(sandbox):
    sandbox.given(web_stack() | {"tasks": [like("migrate"), like("report", when="manual")]})
    sandbox.given(web_stack("v2") | {"tasks": [like("migrate")]})

    assert sandbox.started() == [("web:v1", "migrate"), ("web:v2", "migrate")]
    sent = next(call.params for call in sandbox.calls if call.operation == "RunTask")
    assert (sent["launchType"], sent["networkConfiguration"]) == ("FARGATE", NETWORK)


def test_if_changed_and_skip_tasks_leave_a_task_out(sandbox):
    def request(web, api, **options):
        definitions = [definition("web", web), definition("api", api)]
        tasks = [like("migrate", "api", ifChanged=["api"])]
        return stack(taskDefinitions=definitions, services=[service(), service("api")], tasks=tasks, options=options)

    sandbox.given(request("v1", "v1"))
    sandbox.given(request("v2", "v1"))
    sandbox.given(request("v2", "v2"))
    skipped = sandbox.given(request("v2", "v3", skipTasks=True))

    assert sandbox.started() == [("api:v1", "migrate"), ("api:v2", "migrate")]
    assert (codes(skipped.warnings), sandbox.images("api")) == (["TasksSkipped"], {"example/api:v3"})
    sandbox.given(request("v2", "v3"))
    assert (sandbox.started()[2:], sandbox.deploy(request("v2", "v3")).outcome) == (
        [("api:v3", "migrate")],
        "UNCHANGED",
    )


def test_a_migration_that_failed_runs_again_although_its_revision_is_registered(sandbox):
    tasks = {"tasks": [like("migrate", ifChanged=["web"])]}
    sandbox.given(web_stack() | tasks)
    sandbox.ecs.set_image("example/web:v2", "crash", times=1)

    assert sandbox.deploy(web_stack("v2") | tasks).outcome == "FAILED"
    sandbox.given(web_stack("v2") | tasks)

    assert [image for image, _ in sandbox.started()] == ["web:v1", "web:v2", "web:v2"]


def test_a_task_that_runs_out_of_time_is_stopped_and_no_service_changes(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.set_image("example/migrate:v1", after_seconds=3000)
    definitions = [definition("web", "v2"), definition("migrate")]

    result = sandbox.deploy(web_stack() | {"taskDefinitions": definitions, "tasks": [task(timeoutSeconds=60)]})

    assert (result.outcome, codes(result.problems), sandbox.images()) == (
        "FAILED",
        ["TaskTimedOut"],
        {"example/web:v1"},
    )
    [stopped] = sandbox.one_off_tasks()
    assert stopped["desiredStatus"] == "STOPPED"
    assert 60 <= (result.finished_at - result.started_at).total_seconds() < 120


def test_a_time_limit_holds_beyond_the_runs_own(sandbox):
    sandbox.ecs.set_image("example/web:v1", after_seconds=3000)

    result = sandbox.deploy(web_stack(options={"timeoutSeconds": 60}) | {"tasks": [like("migrate", timeoutSeconds=90)]})

    assert (codes(result.problems), sandbox.one_off_tasks()[0]["desiredStatus"]) == (["TaskTimedOut"], "STOPPED")


def test_a_rollback_says_that_the_cancelled_deploys_migration_still_runs(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.set_image("example/web:v2", after_seconds=3000)
    sandbox.send(web_stack("v2") | {"tasks": [like("migrate")]})
    sandbox.advance(60)

    assert "EarlierTaskRunning" in codes(sandbox.act("rollback").warnings)
