"""A teardown's work grows with its stack, and not with the cluster's other users."""

import pytest

from tests.driver import Driver, codes
from tests.stacks import definition, service, stack, web_stack


def own_tasks_left(sandbox):
    return [task for task in sandbox.ecs.tasks() if task["lastStatus"] != "STOPPED"]


@pytest.mark.parametrize("vanishes", [False, True], ids=["INACTIVE", "MISSING"])
def test_the_stacks_tasks_are_awaited_without_reading_the_neighbours(vanishes):
    with Driver() as sandbox:
        sandbox.client("ecs").create_cluster(clusterName="shared")
        sandbox.ecs.add_stopped_tasks("shared", 16_000)
        sandbox.ecs.set_timing("web", stop_seconds=100)
        sandbox.given(web_stack() | {"cluster": "shared"})
        sandbox.ecs.switch(inactive_vanishes_at_once=vanishes)
        sandbox.scenario.call_seconds = 0.2
        before = len(sandbox.calls)

        result = sandbox.teardown()

        assert (result.outcome, own_tasks_left(sandbox)) == ("SUCCEEDED", [])
        assert sum(call.service == "ecs" for call in sandbox.calls[before:]) < 100  # The neighbours would take 320.


def test_a_refusal_to_delete_a_much_used_cluster_is_waited_out():
    with Driver() as sandbox:
        sandbox.given(web_stack())
        sandbox.ecs.add_stopped_tasks("shop", 16_000)
        sandbox.ecs.fail("DeleteCluster", "ClusterContainsTasksException", "Tasks are active.", times=None)
        sandbox.scenario.call_seconds = 0.2

        result = sandbox.teardown(timeoutSeconds=100)

        assert codes(result.problems) == ["ClusterBusy"]
        assert [each.function for each in sandbox.invocations if each.error] == []


@pytest.mark.parametrize("action", ["teardown", "disown"])
def test_every_step_of_a_stack_that_is_too_large_for_one_pauses_and_goes_on(action):
    names = [f"s{number}" for number in range(60)]
    services = [service(name, desiredCount=1) for name in names]
    with Driver() as sandbox:
        sandbox.client("ecs").create_cluster(clusterName="shared")
        sandbox.given(stack(cluster="shared", taskDefinitions=list(map(definition, names)), services=services))
        sandbox.ecs.add_stopped_tasks("shared", 3200)
        sandbox.scenario.call_seconds = 1.2  # As six times the services would take at 0.2 s.

        result = sandbox.act(action)

        assert (result.outcome, len(result.changes)) == ("SUCCEEDED", 120)
        assert [each.function for each in sandbox.invocations if each.error not in (None, "Pause")] == []
        assert [each for each in sandbox.ecs.services() + sandbox.ecs.task_definitions() if each["tags"]] == []
        assert sandbox.store.claims.in_cluster("shared") == {}
