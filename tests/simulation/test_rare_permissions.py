"""Rare paths, each of which is why one role holds a permission. tests/iam fails on a grant that has no such path."""

import pytest

from ebbtide_sandbox import AwsFault, Kill
from tests.kinds import routed as routes
from tests.scenarios.test_service_fields import FAST_METRICS
from tests.stacks import LISTENER, behind, definition, like, logging_to, provider, service, stack, task, web_stack
from tests.upgrade.driver import UpgradingDriver

BALANCED = {"loadBalancers": behind("web")}


def evidence(result):
    return "\n".join(problem.evidence for problem in result.problems)


def callers_of(sandbox, operation):
    return {call.caller for call in sandbox.calls if call.operation == operation}


def give_away(sandbox):
    tags = [{"key": "ebbtide:stack", "value": "blog"}]
    sandbox.client("ecs").tag_resource(resourceArn=sandbox.service()["serviceArn"], tags=tags)


def start_baking(sandbox, **fields):
    arn = sandbox.send(web_stack("v2", options={"bakeSeconds": 600}, **fields))
    assert sandbox.until(lambda: sandbox.store.stacks.head("shop").is_baking, 900)
    return arn


@pytest.mark.parametrize(("step", "tasks"), [("CheckRollout", []), ("RunTasks", [task(taskDefinition="web")])])
def test_an_alarm_that_fires_and_clears_between_two_looks_fails_the_release(sandbox, step, tasks):
    sandbox.alarms.add("errors")
    sandbox.given(web_stack("v1"))
    arn = sandbox.send(web_stack("v2", options={"alarms": ["errors"]}) | {"tasks": tasks})
    sandbox.advance(5)

    sandbox.alarms.set("errors", "ALARM")
    sandbox.alarms.set("errors", "OK")

    assert "It has cleared since" in evidence(sandbox.result(arn))
    assert callers_of(sandbox, "DescribeAlarmHistory") == {step}


def test_a_failed_job_shows_its_last_log_lines(sandbox):
    request = web_stack(container={"logConfiguration": logging_to("/ecs/web")})
    sandbox.given(request | {"tasks": [like("report", when="manual")]})
    sandbox.ecs.set_image("example/web:v1", "crash", log_lines=["no database"])

    assert "no database" in evidence(sandbox.job("report"))


def test_a_job_that_is_aborted_while_it_starts_its_task_stops_that_task(sandbox):
    sandbox.given(web_stack() | {"tasks": [like("report", when="manual")]})

    def abort_and_lose_the_reply(call):
        if call.operation == "RunTask":
            remove()
            sandbox.call_later(0, lambda: sandbox.abort(arn))
            sandbox.sleep(5)
            raise AwsFault("ServerException", "Try again.", 500)

    remove = sandbox.intercept(before=abort_and_lose_the_reply)
    arn = sandbox.send_job("report")

    assert sandbox.result(arn).outcome == "CANCELLED"
    sandbox.advance(60)
    assert "RunJob" in callers_of(sandbox, "ListTasks")
    assert [each for each in sandbox.one_off_tasks() if each["desiredStatus"] != "STOPPED"] == []


def test_the_sweep_stops_the_task_of_a_job_that_died_before_it_heard_of_it(sandbox):
    sandbox.given(web_stack() | {"tasks": [like("report", when="manual")]})
    sandbox.ecs.set_image("example/web:v1", "healthy", after_seconds=3600)
    sandbox.deliveries.events("aws.states", drop=1)

    def die(call):
        if call.operation == "RunTask":
            remove()
            sandbox.call_later(0, lambda: sandbox.abort(arn))
            raise Kill

    remove = sandbox.intercept(after=die)
    arn = sandbox.send_job("report")

    assert sandbox.result(arn).outcome == "CANCELLED"
    assert [each["stoppedReason"] for each in sandbox.one_off_tasks()] == ["Its job ended CANCELLED"]
    assert callers_of(sandbox, "StopTask") == {"Sweep"}


@pytest.mark.parametrize(("closer", "event_loss"), [("OnExecutionEnded", 0), ("Sweep", 1), ("FinishRun", None)])
def test_whoever_closes_a_run_wakes_the_one_that_sleeps_behind_it(sandbox, closer, event_loss):
    sandbox.given(web_stack("v1"))
    first = start_baking(sandbox)
    second = sandbox.send(web_stack("v3"))
    sandbox.advance(300)

    if event_loss is not None:
        sandbox.deliveries.events("aws.states", drop=event_loss)
        sandbox.abort(first)

    assert sandbox.result(second).outcome == "SUCCEEDED"
    assert closer in callers_of(sandbox, "SendTaskSuccess")


def test_a_scale_that_fails_asks_what_the_target_group_saw(sandbox):
    sandbox.given(web_stack(**BALANCED))
    arn = sandbox.send({"action": "scale", "stack": "shop", "counts": {"web": 4}})
    sandbox.advance(2)

    sandbox.ecs.degrade("web", "elb-unhealthy", after_seconds=5)

    assert sandbox.result(arn).problems[0].code == "LoadBalancerHealthCheckFailed"
    assert "ScaleServices" in callers_of(sandbox, "DescribeTargetHealth")


def test_a_bake_that_fails_shows_what_the_target_group_saw(sandbox):
    arn = start_baking(sandbox, **BALANCED)

    sandbox.ecs.degrade("web", "elb-unhealthy")

    assert "Target health: Target." in evidence(sandbox.result(arn))


def test_a_last_look_that_fails_asks_what_the_target_group_saw(sandbox):
    sandbox.given(web_stack("v1", **BALANCED))
    sandbox.lambdas.throttle(600, function="FinishRun")
    arn = sandbox.send(web_stack("v2", **BALANCED))
    sandbox.advance(200)

    sandbox.ecs.degrade("web", "elb-unhealthy")

    assert sandbox.result(arn).problems[0].code == "LoadBalancerHealthCheckFailed"
    assert "FinishRun" in callers_of(sandbox, "DescribeTargetHealth")


def test_trouble_between_runs_is_reported_with_what_the_target_group_saw(sandbox):
    sandbox.given(web_stack(**BALANCED))

    sandbox.ecs.degrade("web", "elb-unhealthy")

    assert sandbox.until(lambda: sandbox.published("Service Unhealthy"), 900)
    assert sandbox.published("Service Unhealthy")[0]["problems"][0]["code"] == "LoadBalancerHealthCheckFailed"
    assert callers_of(sandbox, "DescribeTargetHealth") == {"OnEcsEvent"}


def test_an_unhealthy_service_that_could_not_be_written_in_time_is_explained(sandbox):
    sandbox.given(web_stack("v1", **BALANCED))
    sandbox.ecs.degrade("web", "elb-unhealthy")
    sandbox.advance(200)

    def throttle(call):
        if call.operation == "UpdateService":
            raise AwsFault("ThrottlingException", "Rate exceeded", 400)

    sandbox.intercept(before=throttle)
    result = sandbox.deploy(web_stack("v2", options={"timeoutSeconds": 120, "onFailure": "leave"}, **BALANCED))

    assert [problem.code for problem in result.problems][-1] == "DeadlineExceeded"
    assert "ApplyServices" in callers_of(sandbox, "DescribeTargetHealth")


def test_a_bake_that_another_deployment_displaces_is_superseded(sandbox):
    sandbox.given(web_stack("v1"))
    arn = start_baking(sandbox)

    sandbox.client("ecs").update_service(cluster="shop", service="web", taskDefinition="web:1")

    assert sandbox.result(arn).outcome == "SUPERSEDED"


def test_a_bake_reads_back_a_field_that_only_the_services_revision_reports(sandbox):
    sandbox.given(web_stack("v1"))

    result = sandbox.result(start_baking(sandbox, monitoring=FAST_METRICS))

    assert (result.outcome, result.warnings) == ("SUCCEEDED", [])
    assert "WatchBake" in callers_of(sandbox, "DescribeServiceRevisions")


def test_a_route_is_given_up_with_a_service_that_another_stack_has_taken(sandbox):
    sandbox.balancers.make_up_listener(LISTENER)
    sandbox.client("ecs").create_cluster(clusterName="shop")
    sandbox.given(routes.routed(strategy=routes.BLUE_GREEN) | {"cluster": "shop"})
    [rule] = routes.rules(sandbox)
    groups = rule["Actions"][0]["ForwardConfig"]["TargetGroups"]
    to_the_idle_group = {"TargetGroups": [each | {"Weight": int(not each["Weight"])} for each in groups]}
    actions = [{"Type": "forward", "ForwardConfig": to_the_idle_group}]
    sandbox.client("elbv2").modify_rule(RuleArn=rule["RuleArn"], Actions=actions)
    give_away(sandbox)

    sandbox.teardown()

    assert routes.tags(sandbox, rule["RuleArn"]) == {}
    assert "RemoveResources" in callers_of(sandbox, "DescribeServices")


def test_a_capacity_provider_is_given_up_with_a_service_that_another_stack_has_taken(sandbox):
    ecs = sandbox.client("ecs")
    sandbox.ecs.add_auto_scaling_group("spot", cluster="shop")
    sandbox.given(web_stack() | {"capacityProviders": [provider("spot")]})
    arn = sandbox.send(stack(options={"prune": True}, taskDefinitions=[definition("api")], services=[service("api")]))
    sandbox.advance(5)

    give_away(sandbox)
    sandbox.result(arn)

    [spot] = ecs.describe_capacity_providers(capacityProviders=["spot"], include=["TAGS"])["capacityProviders"]
    assert (spot["status"], spot.get("tags", [])) == ("ACTIVE", [])


def test_a_disown_gives_up_both_groups_of_a_blue_green_route(sandbox):
    sandbox.balancers.make_up_listener(LISTENER)
    sandbox.given(routes.routed(strategy=routes.BLUE_GREEN))

    assert sandbox.act("disown").outcome == "SUCCEEDED"

    assert [routes.tags(sandbox, each["TargetGroupArn"]) for each in routes.groups(sandbox).values()] == [{}, {}]


def test_a_rollback_that_began_before_an_upgrade_wakes_the_deploy_that_it_cancels():
    with UpgradingDriver() as sandbox:
        sandbox.given(web_stack("v1"))
        deploy = sandbox.send(web_stack("v2"))
        sandbox.advance(5)

        rollback = sandbox.start({"action": "rollback", "stack": "shop"})
        sandbox.upgrade()

        assert (sandbox.result(deploy).outcome, sandbox.result(rollback).outcome) == ("CANCELLED", "SUCCEEDED")
        assert sandbox.images() == {"example/web:v1"}
        assert "AcquireLock" in callers_of(sandbox, "SendTaskSuccess")
