"""Success means that this request's deployment is the one serving."""

import pytest

from ebbtide_sandbox.calls import AwsFault
from tests.driver import codes
from tests.stacks import BREAKER, definition, ec2_definition, ec2_service, role, service, stack, web_stack


def primary(sandbox):
    return sandbox.service()["deployments"][0]


def start_rollout(sandbox, request):
    earlier, arn = primary(sandbox)["id"], sandbox.send(request)
    assert sandbox.until(lambda: primary(sandbox)["id"] != earlier, 60)
    return arn


def deploy_by_hand(sandbox, tag):
    ecs = sandbox.client("ecs")
    arn = ecs.register_task_definition(**definition("web", tag))["taskDefinition"]["taskDefinitionArn"]
    ecs.update_service(cluster="shop", service="web", taskDefinition=arn)


def classic_stack(tag):
    balancer = [{"loadBalancerName": "shop", "containerName": "app", "containerPort": 80}]
    ports = {"portMappings": [{"containerPort": 80, "hostPort": 8080}]}
    entry = ec2_service(desiredCount=1, loadBalancers=balancer, role=role("ecs-service"))
    return stack(taskDefinitions=[ec2_definition("web", tag, ports)], services=[entry])


@pytest.mark.parametrize("tag", ["v2", "v1"], ids=["a new revision", "the same revision, forced"])
def test_a_rollback_by_the_breaker_between_two_looks_is_not_a_success(sandbox, tag):
    sandbox.given(web_stack("v1", deploymentConfiguration=BREAKER))
    earlier = primary(sandbox)["id"]
    sandbox.ecs.set_image(f"example/web:{tag}", "crash")

    def hold_the_look(call):
        if call.operation == "DescribeServices" and not is_settled_again():
            raise AwsFault("ThrottlingException", "Rate exceeded")

    def is_settled_again():
        has_rolled_back = any("rolling back" in event["message"] for event in sandbox.service()["events"])
        return has_rolled_back and len(sandbox.service()["deployments"]) == 1

    arn = start_rollout(sandbox, web_stack(tag, options={"force": True}, deploymentConfiguration=BREAKER))
    sandbox.intercept(hold_the_look)
    result = sandbox.result(arn)

    assert result.outcome == "ROLLED_BACK"
    assert codes(result.problems) == ["ContainerCrashed", "CircuitBreakerTripped"]
    assert (primary(sandbox)["id"], primary(sandbox)["rolloutState"]) == (earlier, "COMPLETED")


def test_reads_that_lag_behind_a_write_are_neither_success_nor_failure(sandbox):
    sandbox.ecs.stale_reads(45, exact=True)

    created = sandbox.deploy(web_stack("v1"))
    assert (created.outcome, sandbox.images()) == ("SUCCEEDED", {"example/web:v1"})

    updated = sandbox.deploy(web_stack("v2"))
    assert (updated.outcome, sandbox.images()) == ("SUCCEEDED", {"example/web:v2"})

    broken = sandbox.deploy(web_stack("missing"))
    assert (broken.outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v2"})


def test_a_service_behind_a_classic_load_balancer_is_judged_by_its_deployments_and_counts(sandbox):
    sandbox.ecs.add_instances("shop", 2)
    sandbox.given(classic_stack("v1"))

    assert sandbox.deploy(classic_stack("v2")).outcome == "SUCCEEDED"
    (only,) = sandbox.service()["deployments"]
    assert "rolloutState" not in only
    assert sandbox.images() == {"example/web:v2"}

    assert sandbox.deploy(classic_stack("missing")).outcome == "ROLLED_BACK"
    assert sandbox.images() == {"example/web:v2"}


def test_a_failed_first_deployment_names_its_cause_and_leaves_no_service(sandbox):
    result = sandbox.deploy(web_stack("missing", deploymentConfiguration=BREAKER))

    assert (result.outcome, codes(result.problems)) == ("FAILED", ["ImageNotFound"])
    assert "example/web:missing: not found" in result.problems[0].evidence
    assert sandbox.ecs.services() == []
    assert sandbox.deploy(web_stack("v1")).outcome == "SUCCEEDED"


def test_a_slow_crash_loop_that_ecs_calls_completed_is_a_failure(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.ecs.switch(breaker_misses_exits=True)
    sandbox.ecs.set_timing("web", stop_seconds=1)
    sandbox.ecs.set_image("example/web:v2", "crash", after_seconds=30)
    sandbox.deliveries.events("aws.ecs", drop=1)
    arn = start_rollout(sandbox, web_stack("v2", deploymentConfiguration=BREAKER))

    def look_late(call):
        if call.operation == "DescribeServices" and sandbox.now < blind_until:
            raise AwsFault("ThrottlingException", "Rate exceeded")

    blind_until = sandbox.now + 60
    sandbox.intercept(look_late)
    assert sandbox.until(lambda: primary(sandbox)["rolloutState"] == "COMPLETED", 60)
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["ContainerCrashed"])
    assert sandbox.images() == {"example/web:v1"}


def test_a_slow_healthy_rollout_of_ninety_minutes_succeeds(sandbox):
    sandbox.ecs.set_timing("web", start_seconds=5400)

    result = sandbox.deploy(web_stack(options={"timeoutSeconds": 7200}, desiredCount=1))

    assert (result.outcome, result.problems) == ("SUCCEEDED", [])
    assert (result.finished_at - result.started_at).total_seconds() >= 5400


def test_a_service_of_zero_tasks_succeeds_with_a_warning(sandbox):
    result = sandbox.deploy(web_stack("missing", desiredCount=0))

    assert (result.outcome, codes(result.warnings)) == ("SUCCEEDED", ["NoTasks"])


def test_a_newer_deployment_by_another_tool_is_left_alone(sandbox):
    sandbox.given(web_stack("v1"))
    arn = start_rollout(sandbox, web_stack("crash"))
    before = len(sandbox.calls)

    deploy_by_hand(sandbox, "hotfix")
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)) == ("SUPERSEDED", ["NewerDeployment"])
    assert sandbox.ecs_writes(before) == []
    assert sandbox.until(lambda: sandbox.images() == {"example/web:hotfix"}, 300)


def test_a_deployment_that_another_tool_starts_just_after_the_failure_is_not_rolled_over(sandbox):
    sandbox.given(web_stack("v1"))
    arn = sandbox.send(web_stack("missing"))
    assert sandbox.until(lambda: sandbox.execution(arn), 10)

    def intervene(call):
        if call.operation == "DescribeTaskDefinition" and "rollback" in call.caller.lower().replace("_", ""):
            remove()
            sandbox.call_later(0, lambda: deploy_by_hand(sandbox, "hotfix"))
            sandbox.sleep(1)

    remove = sandbox.intercept(intervene)
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)) == ("SUPERSEDED", ["ImageNotFound", "NewerDeployment"])
    assert sandbox.until(lambda: sandbox.images() == {"example/web:hotfix"}, 300)


def test_a_service_that_is_deleted_during_its_rollout_fails_the_run(sandbox):
    sandbox.given(web_stack("v1"))
    arn = start_rollout(sandbox, web_stack("v2"))

    sandbox.client("ecs").delete_service(cluster="shop", service="web", force=True)
    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)[0]) == ("FAILED", "ServiceDeleted")


def test_a_request_sent_again_follows_its_open_rollout(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.ecs.set_timing("web", start_seconds=200)
    first = sandbox.deploy(web_stack("v2", options={"timeoutSeconds": 60, "onFailure": "leave"}))
    assert (first.outcome, codes(first.problems)) == ("FAILED", ["DeadlineExceeded"])
    open_rollout, before = primary(sandbox)["id"], len(sandbox.calls)

    result = sandbox.deploy(web_stack("v2"))

    assert result.outcome == "SUCCEEDED"
    assert sandbox.ecs_writes(before) == []
    assert (primary(sandbox)["id"], primary(sandbox)["rolloutState"]) == (open_rollout, "COMPLETED")


@pytest.mark.parametrize("enable", [True, False], ids=["failed by the breaker", "failed by Ebbtide"])
def test_a_request_sent_again_after_its_rollout_failed_starts_a_new_one(sandbox, enable):
    breaker = {"enable": enable, "rollback": False, "thresholdConfiguration": {"type": "COUNT", "value": 1}}
    request = web_stack(options={"onFailure": "leave"}, deploymentConfiguration={"deploymentCircuitBreaker": breaker})
    sandbox.ecs.set_image("example/web:v1", "missing")
    assert sandbox.deploy(request).outcome == "FAILED"
    failed = primary(sandbox)["id"]
    sandbox.ecs.set_image("example/web:v1", "healthy")

    result = sandbox.deploy(request)

    assert result.outcome == "SUCCEEDED"
    assert primary(sandbox)["id"] != failed
    assert sandbox.images() == {"example/web:v1"}


def test_force_deploys_a_tag_that_was_pushed_again(sandbox):
    sandbox.given(web_stack("v1"))
    earlier = primary(sandbox)["id"]

    result = sandbox.deploy(web_stack("v1", options={"force": True}))

    assert result.outcome == "SUCCEEDED"
    assert [each["id"] == earlier for each in sandbox.service()["deployments"]] == [False]
    assert sandbox.revisions() == ["web:1"]


def test_every_service_that_has_failed_is_named(sandbox):
    names = ["api", "web"]
    request = stack(taskDefinitions=[definition(name, "missing") for name in names], services=[*map(service, names)])

    result = sandbox.deploy(request)

    assert [(each.resource, each.code) for each in result.problems] == [
        ("service/api", "ImageNotFound"),
        ("service/web", "ImageNotFound"),
    ]
