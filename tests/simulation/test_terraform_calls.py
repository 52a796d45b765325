"""The module's function, without Terraform. tests/terraform runs the module."""

import pytest

from ebbtide_sandbox import AwsFault
from tests import stacks
from tests.other_tools import TerraformModule, outcomes

V1, V2, BAD = (stacks.web_stack(tag) for tag in ("v1", "v2", "crash"))


@pytest.fixture
def module(sandbox):
    return TerraformModule(sandbox)


@pytest.mark.parametrize("pause", [0, 600], ids=["while it is open", "after it has ended"])
def test_a_long_apply_says_run_it_again_and_the_next_joins_its_run(sandbox, module, pause):
    request = stacks.web_stack(options={"bakeSeconds": 1000, "force": True})

    assert "run it again" in module.apply(request)["errorMessage"]
    sandbox.advance(pause)
    assert module.apply(request)["outcome"] == "SUCCEEDED"
    assert len(sandbox.executions()) == 1


def test_a_result_that_nobody_waited_for_is_not_reported_once_the_stack_has_moved_on(sandbox, module):
    request = stacks.web_stack(options={"bakeSeconds": 900})
    assert "run it again" in module.apply(request)["errorMessage"]
    sandbox.given(V2)

    assert "run it again" in module.apply(request)["errorMessage"]
    assert module.apply(request)["outcome"] == "SUCCEEDED"
    assert sandbox.images() == {"example/web:v1"}


def test_the_same_request_is_tried_afresh_after_a_failure(sandbox, module):
    module.apply(V1)
    sandbox.ecs.set_image("example/web:v2", "crash")
    assert "ROLLED_BACK" in module.apply(V2)["errorMessage"]
    sandbox.ecs.set_image("example/web:v2", "healthy")

    assert module.apply(V2)["outcome"] == "SUCCEEDED"


def test_an_apply_after_a_destroy_whose_reply_was_lost_deploys_again(sandbox, module):
    module.apply(V1)
    module.destroy()

    assert module.apply(V1)["outcome"] == "SUCCEEDED"
    assert sandbox.images() == {"example/web:v1"}


@pytest.mark.parametrize("was_there", [False, True])
def test_a_destroy_after_failed_applies_removes_only_a_stack_that_they_made(sandbox, module, was_there):
    if was_there:
        sandbox.given(V1)
    assert all("errorMessage" in module.apply(BAD) for _ in range(2))

    assert "errorMessage" not in module.destroy()
    assert sandbox.ecs.active_clusters() == (["shop"] if was_there else [])


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (stacks.web_stack(name="blog"), "cannot become blog"),
        (stacks.web_stack(options={"dryRun": True}), "options.dryRun"),
        ({"action": "teardown", "stack": "shop"}, "must be a deploy"),
    ],
)
def test_what_cannot_stand_for_the_stack_is_refused(sandbox, module, wrong, cause):
    assert cause in module.apply(wrong)["errorMessage"]
    assert sandbox.executions() == []


def test_a_protected_stack_fails_every_destroy(sandbox, module):
    module.apply(stacks.web_stack(options={"protect": True}))

    assert all("StackProtected" in module.destroy()["errorMessage"] for _ in range(2))
    assert sandbox.images() == {"example/web:v1"}


def test_a_blocked_teardown_fails_the_destroy_and_a_repeat_finishes(sandbox, module):
    module.apply(V1)
    sandbox.ecs.drain("web", seconds=4000)

    assert all("run it again" in module.destroy()["errorMessage"] for _ in range(4))
    assert "DrainUnfinished" in module.destroy()["errorMessage"]
    assert "errorMessage" not in module.destroy()
    assert outcomes(sandbox)[1:] == [("teardown", "BLOCKED"), ("teardown", "SUCCEEDED")]


def test_a_bad_minute_of_aws_does_not_fail_the_apply(sandbox, module):
    end = sandbox.now + 60

    def fail(call):
        if (call.caller, call.operation) == ("OnTerraform", "StartExecution") and sandbox.now < end:
            raise AwsFault("ServiceUnavailable", "Try again.", 503)

    sandbox.intercept(before=fail)

    assert module.apply(V1)["outcome"] == "SUCCEEDED"
    assert len(sandbox.executions()) == 1


@pytest.mark.parametrize("pause", [0, 600], ids=["while it is open", "after it has ended"])
@pytest.mark.parametrize("was_there", [False, True])
def test_a_destroy_counts_an_apply_that_succeeded_after_terraform_stopped_waiting(sandbox, module, was_there, pause):
    if was_there:
        sandbox.given(V1)
    request = stacks.web_stack("v2", options={"adopt": True, "bakeSeconds": 1000})
    assert "run it again" in module.apply(request)["errorMessage"]
    sandbox.advance(pause)

    assert "errorMessage" not in module.destroy()
    assert sandbox.ecs.active_clusters() == []


def test_a_second_workspace_cannot_destroy_the_stack_of_the_first(sandbox, module):
    second = TerraformModule(sandbox, module_id="two")
    module.apply(V1)
    second.apply(V2)

    assert "ebbtide teardown shop" in second.destroy()["errorMessage"]
    assert sandbox.images() == {"example/web:v2"}
    sandbox.teardown("shop")
    assert "errorMessage" not in second.destroy()
