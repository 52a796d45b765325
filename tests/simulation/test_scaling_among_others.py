"""Operators and schedules change scaling at awkward moments: during a run, and between a rollback and its fix."""

import pytest

from ebbtide_sandbox import AwsFault, Kill
from tests.driver import codes
from tests.kinds.rows import TARGET, Scaling, refuse
from tests.kinds.scaled import action, bounds, counts, on_ec2, operator, scaled, tune
from tests.stacks import definition, ec2_service, service, stack, web_stack

NIGHT = action("night", "cron(0 20 * * ? *)", 0, 0)
DAY = action("day", "cron(0 7 * * ? *)", 2, 20)


def once(sandbox, operation, act):
    """Act just before Ebbtide first makes this call."""
    todo = [act]

    def before(call):
        if call.operation == operation and call.caller != "client" and todo:
            sandbox.call_later(0, todo.pop())
            sandbox.sleep(1)

    sandbox.intercept(before=before)


def test_a_fix_after_a_rollback_does_not_reset_the_minimum(sandbox):
    sandbox.given(scaled())
    sandbox.given(scaled("v2", least=3))
    tune(sandbox, MinCapacity=10)
    assert sandbox.act("rollback").outcome == "SUCCEEDED"

    sandbox.given({"stack": "shop", "images": {"web/app": "example/web:v3"}})
    sandbox.given(scaled("v4", least=3))
    assert bounds(sandbox) == (10, 20)

    sandbox.given(scaled("v4", least=2))
    assert bounds(sandbox) == (2, 20)


def test_a_rollback_does_not_cut_the_minimum_through_the_maximum(sandbox):
    sandbox.given(scaled(most=8))
    sandbox.given(scaled("v2"))
    tune(sandbox, MinCapacity=15)

    result = sandbox.act("rollback")

    assert (result.outcome, codes(result.warnings), bounds(sandbox)) == ("SUCCEEDED", ["BoundsCrossed"], (15, 20))


def test_an_undo_does_not_cut_the_minimum_through_the_maximum(sandbox):
    sandbox.given(scaled(most=8))
    once(sandbox, "PutScalingPolicy", lambda: tune(sandbox, MinCapacity=15))
    refuse(sandbox, "PutScalingPolicy")

    result = sandbox.deploy(scaled(more={"cpu": 70}))

    assert ("BoundsCrossed" in codes(result.warnings), bounds(sandbox)) == (True, (15, 20))


@pytest.mark.parametrize("is_new", [False, True])
def test_a_step_that_repeats_does_not_write_the_minimum_again(sandbox, is_new):
    sandbox.given(web_stack() if is_new else scaled())
    once(sandbox, "PutScalingPolicy", lambda: tune(sandbox, MinCapacity=10))

    def busy(call):
        if call.operation == "PutScalingPolicy" and sandbox.now < started_at + 30:
            raise AwsFault("ConcurrentUpdateException", "You already have a pending update.")

    started_at = sandbox.now
    sandbox.intercept(before=busy)

    sandbox.given(scaled(least=3, more={"cpu": 70}))

    assert (bounds(sandbox), Scaling().read(sandbox)[0]) == ((10, 20), 70)


def test_leaving_out_a_flag_that_was_off_lifts_no_suspension(sandbox):
    sandbox.given(scaled(more={"suspendedState": {"dynamicScalingInSuspended": False}}))
    tune(sandbox, SuspendedState={"DynamicScalingInSuspended": True})

    sandbox.given(scaled("v2"))

    assert sandbox.scaling.target("shop", "web")["SuspendedState"]["DynamicScalingInSuspended"]


def test_bounds_return_to_the_request_when_the_actions_that_set_them_go(sandbox):
    sandbox.given(scaled())
    sandbox.given(scaled(more={"scheduledActions": [NIGHT, DAY]}))
    sandbox.advance(9 * 3600)

    assert sandbox.act("rollback").outcome == "SUCCEEDED"

    assert (bounds(sandbox), counts(sandbox)) == ((2, 20), (2, 2))


def test_an_undo_takes_back_what_the_runs_own_action_has_set(sandbox):
    def request(web, api):
        plain = {"minCapacity": 2, "maxCapacity": 20}
        services = [service("web", scaling=plain | web), service("api", scaling=plain | api)]
        return stack(taskDefinitions=[definition("web"), definition("api")], services=services)

    sandbox.given(request({}, {}))

    def refuse_late(call):
        if call.operation == "PutScalingPolicy":
            has_fired = bounds(sandbox) == (0, 0)
            raise AwsFault("ValidationException" if has_fired else "ConcurrentUpdateException", "No.")

    sandbox.intercept(before=refuse_late)

    result = sandbox.deploy(request({"scheduledActions": [NIGHT | {"schedule": "rate(1 minute)"}]}, {"cpu": 70}))

    assert (result.outcome.is_green, bounds(sandbox), counts(sandbox)[0]) == (False, (2, 20), 2)


def test_members_that_are_dropped_go_although_the_rest_has_caught_up_with_an_operator(sandbox):
    sandbox.given(scaled(more={"scheduledActions": [NIGHT | {"timezone": "Europe/Oslo"}]}))
    later = "cron(0 22 * * ? *)"
    operator(sandbox).put_scheduled_action(**TARGET, ScheduledActionName="night", Schedule=later)

    sandbox.given(scaled(more={"scheduledActions": [NIGHT | {"schedule": later}]}))

    assert "Timezone" not in sandbox.scaling.actions("shop", "web")["night"]


@pytest.mark.parametrize(("scaled_to", "asked", "expected"), [(0, 2, 2), (9, 2, 9), (9, 5, 5)])
def test_once_scaling_is_pruned_the_count_is_never_left_below_the_requests(sandbox, scaled_to, asked, expected):
    sandbox.given(scaled())
    tune(sandbox, MinCapacity=scaled_to, MaxCapacity=scaled_to)

    sandbox.given(web_stack(desiredCount=asked, options={"prune": True}))

    assert (sandbox.scaling.targets(), sandbox.service()["desiredCount"]) == ([], expected)


@pytest.mark.parametrize(("tag", "outcome"), [("v2", "SUCCEEDED"), ("bad", "ROLLED_BACK")])
def test_a_replacement_restores_a_minimum_that_was_raised_after_the_plan(sandbox, tag, outcome):
    sandbox.given(scaled(more={"cpu": 70}))
    sandbox.ecs.add_instances("shop", 4)
    sandbox.ecs.set_image("example/web:bad", "crash")
    once(sandbox, "RegisterTaskDefinition", lambda: tune(sandbox, MinCapacity=6))

    assert (sandbox.deploy(on_ec2(tag)).outcome, bounds(sandbox)) == (outcome, (6, 20))


def test_a_replacement_does_not_destroy_scaling_that_came_after_the_plan(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.add_instances("shop", 4)
    once(sandbox, "RegisterTaskDefinition", lambda: Scaling().create(sandbox, 50))

    result = sandbox.deploy(on_ec2(is_scaled=False))

    assert (codes(result.problems), Scaling().read(sandbox)) == (["ReplaceAutoscaled"], (50, {}))


def test_unlisted_scaling_is_restored_after_a_replacement_that_was_cut_off(sandbox):
    sandbox.given(scaled())
    sandbox.ecs.add_instances("shop", 4)
    tune(sandbox, MinCapacity=5)
    arn = sandbox.send(on_ec2(is_scaled=False))
    assert sandbox.until(lambda: not sandbox.scaling.targets())
    sandbox.abort(arn)
    sandbox.result(arn)

    sandbox.given(on_ec2(is_scaled=False))

    assert (bounds(sandbox), counts(sandbox)) == ((5, 20), (5, 5))


def test_the_count_returns_although_aws_refuses_the_first_try_to_undo(sandbox):
    sandbox.given(scaled(desiredCount=8))
    refuse(sandbox, "PutScalingPolicy")
    refuse(sandbox, "RegisterScalableTarget", after=1)

    sandbox.deploy(scaled(most=3, more={"cpu": 70}, desiredCount=8))

    assert (bounds(sandbox), counts(sandbox)[0]) == ((2, 20), 8)


def test_a_death_between_two_saves_does_not_mislead_a_later_rollback(sandbox):
    sandbox.given(scaled())
    sandbox.given(scaled("v2"))
    deaths = [Kill()]

    def die(call):
        is_state = call.operation == "PutObject" and call.params["Key"].startswith("stacks/")
        if is_state and call.caller == "PutResources" and deaths:
            raise deaths.pop()

    sandbox.intercept(after=die)
    refuse(sandbox, "PutScalingPolicy")
    assert (sandbox.deploy(scaled("v3", more={"cpu": 70})).outcome, deaths) == ("ROLLED_BACK", [])

    assert (sandbox.act("rollback").outcome, sandbox.images()) == ("SUCCEEDED", {"example/web:v1"})


@pytest.fixture
def suspended(sandbox):
    """Deploys a service whose scaling is suspended by an operator, with room to be replaced. Says if it still is."""

    def deploy(*, is_owned):
        sandbox.given(scaled() if is_owned else web_stack())
        tune(sandbox, MinCapacity=4, MaxCapacity=20, SuspendedState={"DynamicScalingInSuspended": True})
        sandbox.ecs.add_instances("shop", 4)
        sandbox.ecs.set_image("example/web:bad", "crash")
        return lambda: sandbox.scaling.target("shop", "web")["SuspendedState"]["DynamicScalingInSuspended"]

    return deploy


def test_scaling_that_a_failed_replacement_was_to_prune_is_restored(sandbox, suspended):
    is_suspended = suspended(is_owned=True)

    assert sandbox.deploy(on_ec2("bad", is_scaled=False, prune=True)).outcome == "ROLLED_BACK"
    assert (bounds(sandbox), is_suspended()) == ((4, 20), True)

    sandbox.given(on_ec2("v2", is_scaled=False, prune=True))
    assert sandbox.scaling.targets() == []


@pytest.mark.parametrize(
    "then", [on_ec2("v2"), {"action": "rollback", "stack": "shop", "options": {"allowReplace": True}}]
)
def test_scaling_that_was_being_adopted_is_restored_after_a_replacement_is_left_failed(sandbox, suspended, then):
    is_suspended = suspended(is_owned=False)
    assert sandbox.deploy(on_ec2("bad", adopt=True, onFailure="leave")).outcome == "FAILED"

    sandbox.given(then)

    assert is_suspended()


def test_what_a_failed_replacement_saved_outlasts_a_deploy_of_other_services(sandbox, suspended):
    is_suspended = suspended(is_owned=True)
    assert sandbox.deploy(on_ec2("bad", onFailure="leave")).outcome == "FAILED"
    sandbox.given(stack(taskDefinitions=[definition("api")], services=[service("api")]))

    sandbox.given(on_ec2("v2"))

    assert (bounds(sandbox), is_suspended()) == ((4, 20), True)


def test_a_fix_after_a_rollback_lifts_no_suspension(sandbox):
    explicit = {"suspendedState": {"dynamicScalingInSuspended": False}}
    sandbox.given(scaled())
    sandbox.given(scaled("v2", more=explicit))
    tune(sandbox, SuspendedState={"DynamicScalingInSuspended": True})
    assert sandbox.act("rollback").outcome == "SUCCEEDED"

    sandbox.given(scaled("v3", more=explicit))

    assert sandbox.scaling.target("shop", "web")["SuspendedState"]["DynamicScalingInSuspended"]


def test_removing_an_action_lowers_no_bound_that_an_operator_may_have_raised(sandbox):
    sandbox.given(scaled(more={"scheduledActions": [action("sale", "at(2030-01-01T00:00:00)", 10, 20)]}))
    tune(sandbox, MinCapacity=10)

    result = sandbox.given(scaled())

    assert (bounds(sandbox), codes(result.warnings)) == ((10, 20), ["FieldNotReset"])


def test_a_spent_action_does_not_keep_a_service_at_zero(sandbox):
    spent = action("launch", "at(2026-01-05T13:00:00)", 3, 20)
    sandbox.given(scaled(more={"scheduledActions": [NIGHT, DAY, spent]}))
    sandbox.advance(9 * 3600)

    sandbox.given(scaled(more={"scheduledActions": [spent]}))

    assert (bounds(sandbox), counts(sandbox)) == ((2, 20), (2, 2))


def test_a_service_that_an_undo_makes_again_keeps_the_count_that_was_found(sandbox):
    sandbox.client("ecs").create_cluster(clusterName="shop")
    sandbox.ecs.add_instances("shop", 2)
    daemon = on_ec2(is_scaled=False) | {"cluster": "shop"}
    daemon["services"] = [ec2_service(schedulingStrategy="DAEMON", desiredCount=None)]
    sandbox.given(daemon)
    refuse(sandbox, "PutScalingPolicy")
    replica = on_ec2() | {"cluster": "shop"}
    replica["services"][0] |= {"schedulingStrategy": "REPLICA", "desiredCount": 1}

    result = sandbox.deploy(replica)

    assert (result.outcome, result.warnings, sandbox.service()["schedulingStrategy"]) == ("ROLLED_BACK", [], "DAEMON")


def test_a_count_that_cannot_be_put_back_is_named_and_the_services_still_return(sandbox):
    sandbox.given(scaled(desiredCount=8))
    refuse(sandbox, "PutScalingPolicy")

    def before(call):
        if (call.caller, call.operation) == ("PutResources", "UpdateService"):
            raise AwsFault("InvalidParameterException", "No.")

    sandbox.intercept(before=before)

    result = sandbox.deploy(scaled("v2", most=3, more={"cpu": 70}, desiredCount=8))

    assert (codes(result.warnings), sandbox.images()) == (["NotUndone"], {"example/web:v1"})
