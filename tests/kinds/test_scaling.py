"""What is particular to scaling: operators and schedules move its bounds, and its bounds move the count."""

import pytest

from ebbtide_sandbox import AwsFault
from tests.driver import codes
from tests.kinds.rows import TARGET, Scaling, refuse, tracking, writes
from tests.kinds.scaled import MEMORY, action, bounds, counts, operator, scaled, tune
from tests.stacks import behind, web_stack

CONFIGURATION = "TargetTrackingScalingPolicyConfiguration"


def test_a_minimum_that_an_operator_raised_survives_deploys_and_rollbacks(sandbox):
    sandbox.given(scaled())
    sandbox.given(scaled("v2", least=3))
    tune(sandbox, MinCapacity=10, SuspendedState={"DynamicScalingInSuspended": True})
    sandbox.ecs.set_image("example/web:bad", "crash")
    requests = [
        ({"action": "rollback", "stack": "shop"}, "SUCCEEDED"),
        (scaled("v3", most=30, more={"cpu": 70}), "SUCCEEDED"),
        ({"stack": "shop", "images": {"web/app": "example/web:v4"}}, "SUCCEEDED"),
        (scaled("bad", least=4), "ROLLED_BACK"),
    ]

    for request, outcome in requests:
        result = sandbox.deploy(request)
        assert (result.outcome, bounds(sandbox)[0], counts(sandbox)) == (outcome, 10, (10, 10))
        assert sandbox.scaling.target("shop", "web")["SuspendedState"]["DynamicScalingInSuspended"]

    repeat = sandbox.deploy(scaled("v4", most=30, more={"cpu": 70}))
    assert [(each.live, each.kept) for each in repeat.drift if each.field == "minCapacity"] == [(10, True)]
    sandbox.given(scaled("v4", least=5, most=30))
    assert bounds(sandbox) == (5, 30)


def test_a_minimum_that_is_raised_during_the_rollout_stays(sandbox):
    sandbox.given(scaled())
    arn = sandbox.send(scaled("v2", most=30))
    assert sandbox.until(lambda: len(sandbox.service()["deployments"]) == 2)
    tune(sandbox, MinCapacity=6)

    assert (sandbox.result(arn).outcome, bounds(sandbox)) == ("SUCCEEDED", (6, 30))


def test_a_request_that_catches_up_and_fails_does_not_make_the_minimum_ebbtides(sandbox):
    sandbox.given(scaled())
    tune(sandbox, MinCapacity=6)
    sandbox.ecs.set_image("example/web:bad", "crash")
    assert sandbox.deploy(scaled("bad", least=6)).outcome == "ROLLED_BACK"

    sandbox.given(scaled("v2"))

    assert bounds(sandbox) == (6, 20)


def test_bounds_that_a_schedule_set_are_no_drift_and_stay(sandbox):
    actions = [action("night", "cron(0 20 * * ? *)", 0, 0), action("day", "cron(0 7 * * ? *)", 2, 20)]
    sandbox.given(scaled(more={"scheduledActions": actions}, desiredCount=None))
    sandbox.advance(9 * 3600)
    assert counts(sandbox) == (0, 0)

    result = sandbox.given(scaled("v2", more={"scheduledActions": actions}, desiredCount=None))

    assert (result.drift, codes(result.warnings), bounds(sandbox)) == ([], ["NoTasks"], (0, 0))
    sandbox.advance(11 * 3600)
    assert (counts(sandbox), sandbox.images()) == ((2, 2), {"example/web:v2"})


@pytest.mark.parametrize(("tuned", "asked", "expected"), [((10, 20), (2, 8), (8, 8)), ((0, 0), (3, 20), (3, 3))])
def test_a_kept_bound_gives_way_only_as_far_as_a_changed_one_needs(sandbox, tuned, asked, expected):
    sandbox.given(scaled())
    tune(sandbox, MinCapacity=tuned[0], MaxCapacity=tuned[1])

    result = sandbox.given(scaled("v1", *asked))

    assert (bounds(sandbox), codes(result.warnings)) == (expected, ["BoundsCrossed"])


def test_a_new_service_starts_inside_its_bounds(sandbox):
    sandbox.given(scaled(least=5, desiredCount=None))

    assert [call.params["desiredCount"] for call in sandbox.ecs_writes() if "desiredCount" in call.params] == [5]
    assert sandbox.deploy(scaled(least=5, desiredCount=None)).drift == []


def test_a_raised_minimum_is_green_only_once_its_tasks_run(sandbox):
    sandbox.given(scaled())

    result = sandbox.given(scaled(least=6))

    assert counts(sandbox) == (result.serving[0].desired, result.serving[0].running) == (6, 6)


def test_a_release_that_first_runs_under_its_new_minimum_is_judged_there(sandbox):
    sandbox.given(scaled(least=0, desiredCount=0))
    sandbox.ecs.set_image("example/web:bad", "crash")

    result = sandbox.deploy(scaled("bad", least=2, desiredCount=0))

    assert (result.outcome, codes(result.problems)[0]) == ("ROLLED_BACK", "ContainerCrashed")
    assert (bounds(sandbox), counts(sandbox)) == ((0, 20), (0, 0))


def test_an_undo_puts_back_the_count_that_a_lower_maximum_took(sandbox):
    sandbox.given(scaled(desiredCount=8))
    refuse(sandbox, "PutScalingPolicy")

    result = sandbox.deploy(scaled(most=3, more={"cpu": 70}, desiredCount=8))

    assert (result.outcome, bounds(sandbox), counts(sandbox)) == ("ROLLED_BACK", (2, 20), (8, 8))


def test_a_rollback_after_a_failure_that_was_left_returns_to_the_last_success(sandbox):
    sandbox.given(scaled())
    sandbox.given(scaled("v2"))
    refuse(sandbox, "PutScalingPolicy")
    assert sandbox.deploy(scaled("v2", 4, more={"cpu": 70}, options={"onFailure": "leave"})).outcome == "FAILED"
    assert bounds(sandbox) == (4, 20)

    assert sandbox.act("rollback").outcome == "SUCCEEDED"

    assert (sandbox.images(), bounds(sandbox)) == ({"example/web:v2"}, (2, 20))


def test_a_service_without_scaling_keeps_what_others_gave_it(sandbox):
    sandbox.given(web_stack())
    Scaling().create(sandbox, 50)
    since = len(sandbox.calls)

    sandbox.given(web_stack("v2", options={"prune": True}))

    assert (Scaling().read(sandbox), writes(sandbox, since)) == ((50, {}), [])


def test_policies_and_actions_are_dropped_renamed_and_left_by_the_three_way_rule(sandbox):
    sandbox.scaling.echo_defaults()
    night = action("night", "cron(0 20 * * ? *)", 0, 1)
    zoned = night | {"timezone": "Europe/Oslo", "endTime": "2030-01-01T01:00:00+01:00"}
    first = {"cpu": 70, "scheduledActions": [zoned, action("old", "rate(9 days)", 1, 2)]}
    sandbox.given(scaled(more=first))
    assert sandbox.deploy(scaled(more=first)).outcome == "UNCHANGED"
    operator(sandbox).put_scaling_policy(**TARGET, PolicyName="theirs", **MEMORY)
    renamed = {"PolicyName": "busy"} | tracking("ECSServiceAverageCPUUtilization", 60)

    sandbox.given(scaled(more={"policies": [renamed], "scheduledActions": [night]}))

    assert sorted(sandbox.scaling.policies("shop", "web")) == ["busy", "theirs"]
    (left,) = sandbox.scaling.actions("shop", "web").values()
    assert left.keys().isdisjoint({"Timezone", "EndTime"})


def test_a_cooldown_that_an_operator_set_survives_a_new_target(sandbox):
    sandbox.given(scaled(more={"cpu": 70}))
    tuned = tracking("ECSServiceAverageCPUUtilization", 70, ScaleInCooldown=900)
    operator(sandbox).put_scaling_policy(**TARGET, PolicyName="cpu", **tuned)

    sandbox.given(scaled(more={"cpu": 60}))

    configuration = sandbox.scaling.policies("shop", "web")["cpu"][CONFIGURATION]
    assert (configuration["TargetValue"], configuration["ScaleInCooldown"]) == (60, 900)


def test_a_second_policy_on_one_metric_is_refused_in_the_plan(sandbox):
    sandbox.given(scaled())
    operator(sandbox).put_scaling_policy(**TARGET, PolicyName="theirs", **MEMORY)

    result = sandbox.deploy(scaled("v2", more={"memory": 70}))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["ScalingConflict"])


def balanced(sandbox, *, is_attached=True):
    ec2, elb = sandbox.client("ec2"), sandbox.client("elbv2")
    subnet = ec2.describe_subnets()["Subnets"][0]
    group = elb.create_target_group(Name="web", Protocol="HTTP", Port=80, VpcId=subnet["VpcId"], TargetType="ip")
    arn = group["TargetGroups"][0]["TargetGroupArn"]
    balancer = elb.create_load_balancer(Name="front", Subnets=[subnet["SubnetId"]])["LoadBalancers"][0]
    if is_attached:
        forward = [{"Type": "forward", "TargetGroupArn": arn}]
        elb.create_listener(
            LoadBalancerArn=balancer["LoadBalancerArn"], Protocol="HTTP", Port=80, DefaultActions=forward
        )
    label = f"app/front/{balancer['LoadBalancerArn'].split('/')[-1]}/targetgroup/web/{arn.split('/')[-1]}"
    return [behind("web")[0] | {"targetGroupArn": arn}], label


def test_requests_per_target_watches_the_services_own_target_group(sandbox):
    balancers, label = balanced(sandbox)

    sandbox.given(scaled(more={"requestsPerTarget": 500}, loadBalancers=balancers))

    configuration = sandbox.scaling.policies("shop", "web")["requestsPerTarget"][CONFIGURATION]
    assert configuration["PredefinedMetricSpecification"]["ResourceLabel"] == label


def test_requests_per_target_needs_a_load_balancer(sandbox):
    balancers, _ = balanced(sandbox, is_attached=False)

    result = sandbox.deploy(scaled(more={"requestsPerTarget": 500}, loadBalancers=balancers))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["ScalingConflict"])


def test_a_target_that_is_slow_to_show_is_waited_for(sandbox):
    sandbox.scaling.lag(40)

    sandbox.given(scaled(more={"cpu": 70}))

    assert list(sandbox.scaling.policies("shop", "web")) == ["cpu"]


@pytest.mark.parametrize(
    "fault",
    [
        AwsFault("ConcurrentUpdateException", "You already have a pending update."),
        AwsFault("FailedResourceAccessException", "Unable to retrieve alarms for scaling policy."),
    ],
    ids=lambda fault: fault.code,
)
def test_a_bad_minute_of_autoscaling_rolls_nothing_back(sandbox, fault):
    first_at = []

    def before(call):
        if call.operation == "PutScalingPolicy":
            first_at.append(sandbox.now)
            if sandbox.now < first_at[0] + 60:
                raise fault

    sandbox.intercept(before=before)

    sandbox.given(scaled(more={"cpu": 70}))

    assert list(sandbox.scaling.policies("shop", "web")) == ["cpu"]


def test_a_service_that_a_teardown_cannot_delete_keeps_its_scaling(sandbox):
    sandbox.given(scaled())
    refuse(sandbox, "DeleteService")

    result = sandbox.teardown()

    assert (result.outcome, bounds(sandbox)) == ("BLOCKED", (2, 20))
    assert "scaling/web" not in [each.resource for each in result.changes]
    assert (sandbox.teardown().outcome, sandbox.scaling.targets()) == ("SUCCEEDED", [])
