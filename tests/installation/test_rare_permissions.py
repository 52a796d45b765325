"""Paths that no other scenario of `make test` takes, each of which needs a permission of its own."""

import pytest

from tests import stacks
from tests.driver import Driver
from tests.simulation.test_last_look import start_pruning


@pytest.fixture
def sandbox():
    with Driver() as driver:
        yield driver


def test_a_tag_that_a_definition_no_longer_has_is_removed_from_its_revision(sandbox):
    def tagged(*keys):
        definition = stacks.definition(tags=[{"key": key, "value": "x"} for key in keys])
        return stacks.stack(taskDefinitions=[definition], services=[stacks.service()])

    sandbox.given(tagged("team", "ticket"))

    sandbox.given(tagged("team"))

    tags = sandbox.client("ecs").describe_task_definition(taskDefinition="web:1", include=["TAGS"])["tags"]
    assert {tag["key"] for tag in tags} == {"team", "ebbtide:installation", "ebbtide:stack"}
    assert sandbox.revisions() == ["web:1"]


@pytest.mark.parametrize("status_event_loss", [0, 1])
def test_an_aborted_run_names_the_images_of_a_revision_that_it_never_saw(sandbox, status_event_loss):
    sandbox.given(stacks.web_stack("v1"))
    sandbox.deliveries.events("aws.states", drop=status_event_loss)
    request = stacks.web_stack("v2") | {"tasks": [stacks.task(taskDefinition="web")]}
    ecs = sandbox.client("ecs")
    hotfix = ecs.register_task_definition(**stacks.definition("hotfix"))["taskDefinition"]["taskDefinitionArn"]

    def change_the_service_and_abort(call):
        if call.operation == "RunTask":
            remove()
            sandbox.call_later(0, lambda: ecs.update_service(cluster="shop", service="web", taskDefinition=hotfix))
            sandbox.call_later(50, lambda: sandbox.abort(execution))
            sandbox.sleep(55)

    remove = sandbox.intercept(before=change_the_service_and_abort)
    execution = sandbox.send(request)
    result = sandbox.result(execution)

    assert result.outcome == "CANCELLED"
    assert [each.images for each in result.serving] == [{"app": "example/hotfix:v1"}]


def test_names_that_a_dead_run_claimed_are_released_when_the_stack_goes_to_another_cluster(sandbox):
    def abort_after_the_last_claim(call):
        if call.caller == "PlanChanges" and "service/web" in str(call.params.get("Item")):
            remove()
            sandbox.call_later(0, lambda: sandbox.abort(execution))
            sandbox.sleep(1)

    remove = sandbox.intercept(after=abort_after_the_last_claim)
    execution = sandbox.send(stacks.web_stack())
    assert sandbox.result(execution).outcome == "CANCELLED"
    assert sandbox.store.claims.in_cluster("shop") != {}

    sandbox.given(stacks.web_stack() | {"cluster": {"clusterName": "other"}})

    assert sandbox.store.claims.in_cluster("shop") == {}
    assert sandbox.images(cluster="other") == {"example/web:v1"}


def test_a_service_that_is_moved_back_while_a_pruned_one_drains_supersedes_the_run(sandbox):
    arn = start_pruning(sandbox)

    sandbox.client("ecs").update_service(cluster="shop", service="web", taskDefinition="web:1")
    result = sandbox.result(arn)

    assert (result.outcome, [each.images for each in result.serving]) == ("SUPERSEDED", [{"app": "example/web:v1"}])


def test_trouble_while_lambda_throttles_the_last_step_rolls_the_run_back(sandbox):
    sandbox.given(stacks.web_stack("v1"))
    sandbox.lambdas.throttle(300, function="FinishRun")
    arn = sandbox.send(stacks.web_stack("v2", container={"logConfiguration": stacks.logging_to("/ecs/web")}))
    sandbox.advance(100)

    sandbox.ecs.degrade("web", "crash", log_lines=["no database"])
    result = sandbox.result(arn)

    assert (result.outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})
    assert "no database" in result.problems[0].evidence


def test_an_aborted_waiting_run_does_not_hold_up_those_behind_it(sandbox):
    sandbox.send(stacks.web_stack("v1"))
    waiting = sandbox.send(stacks.web_stack("v2"))
    last = sandbox.send(stacks.web_stack("v3"))
    sandbox.advance(3)
    sandbox.abort(waiting)

    assert (sandbox.result(waiting).outcome, sandbox.result(last).outcome) == ("CANCELLED", "SUCCEEDED")
    assert sandbox.revisions() == ["web:1", "web:2"]
