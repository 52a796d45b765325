"""One-off tasks come first, then each service once those that it depends on are serving."""

import pytest

from tests.driver import codes
from tests.stacks import definition, ec2_definition, service, stack, task


def migrating(web="v1", migrate="v1", options=None, tasks=None):
    definitions = [definition("web", web), definition("migrate", migrate)]
    return stack(options=options, taskDefinitions=definitions, services=[service()], tasks=tasks or [task()])


def one_offs(sandbox):
    return [each for each in sandbox.ecs.tasks() if not each["group"].startswith("service:")]


def completed_at(described):
    return next(each["createdAt"] for each in described["events"] if "deployment completed" in each["message"])


def test_a_service_waits_for_what_it_depends_on_while_independent_ones_roll_together(sandbox):
    services = [
        service("web", dependsOn=["api"]),
        service("api", taskDefinition="web"),
        service("mail", taskDefinition="web"),
    ]
    sandbox.ecs.set_timing("mail", start_seconds=90)

    sandbox.given(stack(taskDefinitions=[definition()], services=services))

    web, api, mail = map(sandbox.service, ("web", "api", "mail"))
    assert mail["createdAt"] == pytest.approx(api["createdAt"], abs=1)
    assert completed_at(api) <= web["createdAt"] < completed_at(mail)


def test_a_dependant_is_not_touched_when_what_it_depends_on_fails(sandbox):
    def shop(api, web):
        services = [service("api"), service("web", dependsOn=["api"])]
        return stack(taskDefinitions=[definition("api", api), definition("web", web)], services=services)

    sandbox.given(shop("v1", "v1"))
    before = len(sandbox.calls)

    assert sandbox.deploy(shop("missing", "v2")).outcome == "ROLLED_BACK"
    assert [call for call in sandbox.ecs_writes(before) if call.params.get("service") == "web"] == []


def test_a_dependency_that_goes_bad_while_its_dependant_rolls_fails_the_run(sandbox):
    services = [service("api", taskDefinition="web"), service("web", dependsOn=["api"])]
    sandbox.ecs.set_timing("web", start_seconds=100)
    sandbox.call_later(40, lambda: sandbox.ecs.degrade("api", "crash"))

    result = sandbox.deploy(stack(options={"onFailure": "leave"}, taskDefinitions=[definition()], services=services))

    assert [(each.resource, each.code) for each in result.problems] == [("service/api", "ContainerCrashed")]


def test_a_cycle_is_rejected(sandbox):
    services = [service("web", dependsOn=["api"]), service("api", taskDefinition="web", dependsOn=["web"])]

    result = sandbox.deploy(stack(taskDefinitions=[definition()], services=services))

    assert (result.outcome, codes(result.problems), sandbox.ecs_writes()) == ("REJECTED", ["DependencyCycle"], [])


def test_tasks_run_in_order_before_any_service_and_not_again_for_a_repeat(sandbox):
    request = migrating(tasks=[task(), task("seed", taskDefinition="web")])

    assert sandbox.given(request).warnings == []
    assert sandbox.deploy(request).outcome == "UNCHANGED"

    migrate, seed = one_offs(sandbox)
    assert migrate["taskDefinitionArn"].endswith("migrate:1")
    assert migrate["stoppedAt"] <= seed["createdAt"] < seed["stoppedAt"] <= sandbox.service()["createdAt"]


@pytest.mark.parametrize(
    ("behaviour", "code", "words", "warnings"),
    [
        ("crash", "TaskFailed", "app exited with 1", ["TaskEffectsRemain"]),
        ("no-exit-code", "TaskFailed", "app has no exit code", ["TaskEffectsRemain"]),
        ("long-running", "TaskUnfinished", "RUNNING", ["TaskEffectsRemain"]),
        ("missing", "ImageNotFound", "not found", []),
        ("stuck-pending", "TaskUnfinished", "never started", []),
        ("fargate-capacity", "NoCapacity", "Capacity is unavailable", []),
    ],
)
def test_a_task_without_an_explicit_exit_code_0_fails_the_run_before_any_service_changes(
    sandbox, behaviour, code, words, warnings
):
    sandbox.ecs.set_image("example/migrate:v1", behaviour)

    result = sandbox.deploy(migrating(options={"timeoutSeconds": 60}))

    (problem,) = result.problems
    assert (result.outcome, problem.code, problem.resource) == ("FAILED", code, "task/migrate")
    assert words in problem.evidence
    assert codes(result.warnings) == warnings
    assert sandbox.ecs.services() == []
    is_left_running = any(each["desiredStatus"] == "RUNNING" for each in one_offs(sandbox))
    assert is_left_running == (behaviour == "long-running")


@pytest.mark.parametrize(("instances", "words"), [(0, "container instances"), (1, "memory")])
def test_a_task_that_cannot_be_placed_names_what_is_short(sandbox, instances, words):
    sandbox.ecs.add_instances("shop", instances, memory=64)
    entry = task(launchType="EC2", networkConfiguration=None)
    definitions = [ec2_definition("migrate")]

    result = sandbox.deploy(stack(options={"timeoutSeconds": 60}, taskDefinitions=definitions, tasks=[entry]))

    assert (result.outcome, codes(result.problems)) == ("FAILED", ["NoCapacity"])
    assert f"Short of {words}" in result.problems[0].remedy


def test_a_task_is_not_started_once_the_deadline_has_passed(sandbox):
    sandbox.ecs.fail("DescribeTasks", "ThrottlingException", "Rate exceeded", times=None)
    sandbox.call_later(62, lambda: sandbox.ecs.stop_failing("DescribeTasks"))

    result = sandbox.deploy(
        migrating(options={"timeoutSeconds": 60}, tasks=[task(), task("seed", taskDefinition="web")])
    )

    assert [(each.resource, each.code) for each in result.problems] == [("task/seed", "DeadlineExceeded")]
    assert len(one_offs(sandbox)) == 1


def test_a_run_that_is_rolled_back_warns_that_its_tasks_effects_remain(sandbox):
    sandbox.given(migrating("v1"))

    result = sandbox.deploy(migrating("missing"))

    assert result.outcome == "ROLLED_BACK"
    assert [(each.resource, each.code) for each in result.warnings] == [("task/migrate", "TaskEffectsRemain")]


def test_a_rollback_on_request_runs_no_tasks(sandbox):
    sandbox.given(migrating("v1", "v1"))
    sandbox.given(migrating("v2", "v2"))

    assert sandbox.act("rollback").outcome == "SUCCEEDED"
    assert (len(one_offs(sandbox)), sandbox.images()) == (2, {"example/web:v1"})
