"""A scale holds no lock, so the stack can change between its look and its write."""

from ebbtide_sandbox import Kill
from tests.driver import codes
from tests.stacks import web_stack

SCALE = {"action": "scale", "stack": "shop", "counts": {"web": 4}}


def test_a_repeated_step_leaves_a_service_that_was_disowned_meanwhile(sandbox):
    sandbox.given(web_stack())

    def die(call):
        if call.operation == "UpdateService":
            stop()
            sandbox.lambdas.throttle(120, function="ScaleServices")
            sandbox.call_later(0, lambda: sandbox.send({"action": "disown", "stack": "shop"}))
            raise Kill

    stop = sandbox.intercept(before=die)
    result = sandbox.deploy(SCALE)

    assert sandbox.service()["desiredCount"] == 2
    assert (result.outcome, codes(result.problems)) == ("FAILED", ["UnknownService"])


def test_a_scale_keeps_a_maximum_that_a_deploy_sets_just_before_its_write(sandbox):
    sandbox.given(web_stack(scaling={"minCapacity": 2, "maxCapacity": 6}))

    def deploy_first(call):
        if call.operation == "RegisterScalableTarget":
            stop()
            sandbox.send(web_stack(scaling={"minCapacity": 2, "maxCapacity": 8}))
            sandbox.sleep(3)

    stop = sandbox.intercept(before=deploy_first)
    sandbox.deploy(SCALE)

    target = sandbox.scaling.target("shop", "web")
    assert (target["MinCapacity"], target["MaxCapacity"]) == (4, 8)


def test_a_scale_whose_service_is_disowned_while_its_tasks_start_says_so(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.set_timing("web", start_seconds=200)
    run = sandbox.send(SCALE)
    sandbox.until(lambda: sandbox.service()["desiredCount"] == 4)

    sandbox.act("disown")

    result = sandbox.result(run)
    assert (result.outcome, codes(result.problems)) == ("FAILED", ["UnknownService"])
