"""Scaling goes with its service: when Ebbtide replaces that, and when someone else makes it again."""

import pytest

from ebbtide_sandbox import Kill
from tests.driver import codes
from tests.kinds.rows import TARGET, writes
from tests.kinds.scaled import MEMORY, bounds, counts, on_ec2, operator, scaled, tune
from tests.stacks import NETWORK, definition, ec2_definition, ec2_service


@pytest.fixture
def is_restored(sandbox):
    """Deploys a service whose scaling an operator has tuned. Says whether a new service has all of that."""
    sandbox.given(scaled(more={"cpu": 70}))
    sandbox.ecs.add_instances("shop", 4)
    tune(sandbox, MinCapacity=5)
    operator(sandbox).put_scaling_policy(**TARGET, PolicyName="theirs", **MEMORY)
    sandbox.advance(120)
    created_at = sandbox.service()["createdAt"]
    return lambda: (
        sandbox.service()["createdAt"] != created_at
        and (bounds(sandbox), counts(sandbox)) == ((5, 20), (5, 5))
        and sorted(sandbox.scaling.policies("shop", "web")) == ["cpu", "theirs"]
    )


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_replacement_restores_the_scaling_with_all_that_was_tuned(sandbox, is_restored, is_listed):
    result = sandbox.given(on_ec2(is_scaled=is_listed))

    assert is_restored()
    assert ("scaling/web", "replace") in [(each.resource, each.change) for each in result.changes]
    sandbox.deploy(on_ec2())
    assert is_restored()


def test_a_replacement_warns_that_a_step_policys_alarm_loses_it(sandbox, is_restored):
    steps = {
        "AdjustmentType": "ChangeInCapacity",
        "StepAdjustments": [{"MetricIntervalLowerBound": 0, "ScalingAdjustment": 1}],
    }
    operator(sandbox).put_scaling_policy(
        **TARGET, PolicyName="up", PolicyType="StepScaling", StepScalingPolicyConfiguration=steps
    )

    result = sandbox.given(on_ec2())

    assert "AlarmToRepoint" in codes(result.warnings)
    assert sandbox.scaling.policies("shop", "web")["up"]["StepScalingPolicyConfiguration"] == steps


def test_a_replacement_that_is_rolled_back_restores_the_scaling(sandbox, is_restored):
    sandbox.ecs.set_image("example/web:bad", "crash")

    assert sandbox.deploy(on_ec2("bad")).outcome == "ROLLED_BACK"

    assert is_restored()


def test_a_replacement_that_is_left_failed_says_so_and_the_next_deploy_restores_the_scaling(sandbox, is_restored):
    sandbox.ecs.set_image("example/web:bad", "crash")

    result = sandbox.deploy(on_ec2("bad", onFailure="leave"))

    assert ("NotUndone", "scaling/web") in [(each.code, each.resource) for each in result.warnings]
    assert sandbox.scaling.target("shop", "web") is None
    sandbox.given(on_ec2("v2"))
    assert is_restored()


def take_the_name_at(sandbox, is_time, count=1):
    """From this call on the run is held up, while an operator deletes `web` and makes their own."""
    ecs = sandbox.client("ecs")
    theirs = {"taskDefinition": "web", "launchType": "FARGATE", "networkConfiguration": NETWORK, "desiredCount": count}

    def take_the_name():
        ecs.delete_service(cluster="shop", service="web", force=True)
        sandbox.call_later(100, lambda: ecs.create_service(cluster="shop", serviceName="web", **theirs))

    def hold_up(call):
        if is_time(call):
            stop()
            sandbox.lambdas.throttle(200)
            sandbox.call_later(1, take_the_name)
            raise Kill

    stop = sandbox.intercept(before=hold_up)


def reads_after_the_plan(call):
    return call.operation == "DescribeScalableTargets" and "PlanChanges" not in call.caller


def test_scaling_is_not_put_on_a_service_that_someone_has_made_again(sandbox):
    sandbox.given(scaled())
    take_the_name_at(sandbox, reads_after_the_plan)
    since = len(sandbox.calls)

    result = sandbox.deploy(scaled("v2", least=3))

    assert (codes(result.problems)[0], writes(sandbox, since), counts(sandbox)[0]) == ("NotOwned", [], 1)


def test_an_undo_leaves_the_count_of_a_service_that_someone_has_made_again(sandbox):
    sandbox.given(scaled())
    take_the_name_at(sandbox, lambda call: call.operation == "PutScalingPolicy", count=3)

    result = sandbox.deploy(scaled(least=3, more={"cpu": 70}))

    assert (codes(result.problems)[0], sandbox.scaling.targets(), counts(sandbox)[0]) == ("NotOwned", [], 3)


def test_an_undone_replacement_restores_no_scaling_on_a_service_that_someone_has_made_again(sandbox):
    sandbox.given(scaled())
    sandbox.ecs.add_instances("shop", 2)
    take_the_name_at(sandbox, reads_after_the_plan)
    since = len(sandbox.calls)

    result = sandbox.deploy(
        on_ec2()
        | {"taskDefinitions": [definition(), ec2_definition("host")], "services": [ec2_service(taskDefinition="host")]}
    )

    assert (codes(result.problems)[0], writes(sandbox, since), counts(sandbox)[0]) == ("NotOwned", [], 1)


def test_scaling_that_the_stack_owns_refuses_a_change_to_a_daemon_until_it_is_pruned(sandbox):
    sandbox.given(scaled())
    sandbox.ecs.add_instances("shop", 2)
    request = on_ec2() | {"services": [ec2_service(schedulingStrategy="DAEMON", desiredCount=None)]}

    refused = sandbox.deploy(request)

    assert (refused.outcome, codes(refused.problems)) == ("REJECTED", ["ScalingConflict"])
    sandbox.given(request | {"options": request["options"] | {"prune": True}})
    assert sandbox.scaling.targets() == []
