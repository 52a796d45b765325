"""Paths that no other scenario takes, each of which needs a permission of its own."""

import pytest

from tests import stacks
from tests.driver import Driver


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
