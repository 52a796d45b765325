"""Every failure names its cause in AWS's words, and gets the patience that the cause deserves."""

import json

import pytest

from tests.driver import codes
from tests.stacks import (
    behind,
    definition,
    ec2_definition,
    ec2_service,
    logging_to,
    service,
    stack,
    task,
    web_stack,
)

LEAVE = {"onFailure": "leave"}
HEALTH_CHECK = {"healthCheck": {"command": ["CMD", "/healthy"]}}
SECRET = "hunter2-4f9c1e7a"


def seconds(result):
    return (result.finished_at - result.started_at).total_seconds()


def ec2_stack(container, **fields):
    definitions = [ec2_definition(container=container)]
    options = LEAVE | {"timeoutSeconds": 60}
    return stack(options=options, taskDefinitions=definitions, services=[ec2_service(**fields)])


@pytest.mark.parametrize(
    ("behaviour", "code", "words", "stopped_tasks"),
    [
        ("missing", "ImageNotFound", "example/web:v1: not found", 1),
        ("secret-missing", "SecretMissing", "can't find the specified secret", 1),
        ("log-group-missing", "LogGroupMissing", "The specified log group does not exist", 1),
        ("pull-denied", "RegistryAccessDenied", "pull access denied", 3),
        ("secret-denied", "SecretAccessDenied", "secretsmanager:GetSecretValue", 3),
        ("oom", "OutOfMemory", "Container killed due to memory usage", 3),
        ("container-unhealthy", "ContainerHealthCheckFailed", "Task failed container health checks", 3),
        ("start-failure", "UnknownCause", "Task failed to start", 3),
    ],
)
def test_a_stopped_task_is_diagnosed_and_tried_only_as_often_as_could_help(
    sandbox, behaviour, code, words, stopped_tasks
):
    sandbox.ecs.set_image("example/web:v1", behaviour)

    result = sandbox.deploy(web_stack(options=LEAVE, container=HEALTH_CHECK, desiredCount=1))

    (problem,) = result.problems
    assert (result.outcome, problem.code, problem.resource) == ("FAILED", code, "service/web")
    assert words in problem.evidence
    assert sum(each["desiredStatus"] == "STOPPED" for each in sandbox.ecs.tasks()) == stopped_tasks


def test_a_missing_image_ends_the_rollout_seconds_after_the_first_task_stops(sandbox):
    result = sandbox.deploy(web_stack("missing", options=LEAVE))

    assert result.finished_at.timestamp() - sandbox.ecs.tasks()[0]["stoppedAt"] <= 2


def test_a_crash_loop_without_a_breaker_shows_the_exit_code_and_the_last_log_lines(sandbox):
    lines = [f"line {number}" for number in range(30)] + ["panic: no such table: orders"]
    sandbox.ecs.set_image("example/web:v1", "crash", exit_code=42, log_lines=lines)

    result = sandbox.deploy(web_stack(options=LEAVE, container={"logConfiguration": logging_to("/shop/web")}))

    (problem,) = result.problems
    assert problem.code == "ContainerCrashed"
    assert "container app, exit code 42" in problem.evidence
    assert problem.evidence.endswith("line 29\n  panic: no such table: orders")
    assert "line 3\n" not in problem.evidence


def test_a_registry_out_of_reach_is_a_network_problem_with_three_remedies(sandbox):
    sandbox.ecs.set_image("example/web:v1", "registry-unreachable", after_seconds=30)

    (problem,) = sandbox.deploy(web_stack(options=LEAVE)).problems

    assert problem.code == "RegistryUnreachable"
    assert all(remedy in problem.remedy for remedy in ("assignPublicIp", "NAT gateway", "VPC endpoints"))


def test_a_failed_load_balancer_health_check_shows_what_the_target_group_saw(sandbox):
    sandbox.ecs.set_image("example/web:v1", "elb-unhealthy")

    (problem,) = sandbox.deploy(web_stack(options=LEAVE, loadBalancers=behind("web"))).problems

    assert problem.code == "LoadBalancerHealthCheckFailed"
    assert "Task failed ELB health checks" in problem.evidence
    assert "is unhealthy in" in problem.evidence
    assert "Target health: Target." in problem.evidence


def test_a_role_that_stays_unassumable_fails_the_rollout_after_some_minutes(sandbox):
    sandbox.ecs.set_image("example/web:v1", "role-not-assumable")

    result = sandbox.deploy(web_stack(options=LEAVE))

    assert codes(result.problems) == ["RoleNotAssumable"]
    assert "role/execution" in result.problems[0].evidence
    assert 240 <= seconds(result) < 600


@pytest.mark.parametrize(
    ("instances", "container", "code", "words"),
    [
        (0, {}, "NoCapacity", "Short of container instances"),
        (1, {"memory": 20_000}, "NoCapacity", "Short of memory"),
        (1, {"cpu": 8192}, "NoCapacity", "Short of CPU"),
        (1, {"portMappings": [{"containerPort": 80, "hostPort": 80}]}, "HostPortInUse", "dynamic host port"),
    ],
)
def test_lack_of_room_is_shown_while_waiting_and_is_the_cause_at_the_deadline(
    sandbox, instances, container, code, words
):
    sandbox.ecs.add_instances("shop", instances)

    result = sandbox.deploy(ec2_stack(container))

    assert (result.outcome, codes(result.problems)) == ("FAILED", [code, "DeadlineExceeded"])
    assert words in result.problems[0].remedy
    shown = next(each for each in sandbox.store.documents.timeline(result.run_id).moments if code in each.text)
    assert (result.finished_at - shown.at).total_seconds() > 30


def test_capacity_that_arrives_before_the_deadline_saves_the_rollout(sandbox):
    sandbox.call_later(30, lambda: sandbox.ecs.add_instances("shop"))

    result = sandbox.deploy(ec2_stack({}))

    assert (result.outcome, result.problems) == ("SUCCEEDED", [])


def test_a_quota_is_the_cause_at_the_deadline(sandbox):
    sandbox.ecs.set_image("example/web:v1", "vcpu-quota")

    result = sandbox.deploy(web_stack(options=LEAVE | {"timeoutSeconds": 60}))

    assert codes(result.problems) == ["QuotaExceeded", "DeadlineExceeded"]
    assert "limit on the number of vCPUs" in result.problems[0].evidence


def test_percentages_that_leave_no_room_fail_without_waiting_for_the_deadline(sandbox):
    tight = {"minimumHealthyPercent": 75, "maximumPercent": 125}
    sandbox.given(web_stack("v1", deploymentConfiguration=tight))

    result = sandbox.deploy(web_stack("v2", deploymentConfiguration=tight))

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["NoRoomToRoll"])
    assert seconds(result) < 300


def test_spot_interruptions_never_fail_a_rollout(sandbox):
    for moment in (5, 10, 15, 20):
        sandbox.call_later(moment, lambda: sandbox.ecs.interrupt_task("web"))

    result = sandbox.deploy(web_stack())

    assert (result.outcome, result.problems) == ("SUCCEEDED", [])
    assert sum(each.get("stopCode") == "SpotInterruption" for each in sandbox.ecs.tasks()) == 4


@pytest.mark.parametrize("behaviour", ["role-not-assumable", "crash", "pull-denied"])
def test_a_trouble_that_passes_does_not_fail_a_rollout(sandbox, behaviour):
    sandbox.ecs.set_image("example/web:v1", behaviour, times=1)

    result = sandbox.deploy(web_stack())

    assert (result.outcome, result.problems, result.serving[0].running) == ("SUCCEEDED", [], 2)


NOT_YET_VISIBLE = [
    "Unable to assume role and validate the specified targetGroupArn. Please verify that the ECS service role being "
    "passed has the proper permissions.",
    f"The target group with targetGroupArn {behind('web')[0]['targetGroupArn']} does not have an associated load "
    "balancer.",
]


@pytest.mark.parametrize("message", NOT_YET_VISIBLE, ids=["role", "listener"])
def test_a_new_role_or_listener_is_given_time_to_reach_ecs(sandbox, message):
    sandbox.ecs.fail("CreateService", "InvalidParameterException", message, times=3)

    result = sandbox.deploy(web_stack(loadBalancers=behind("web")))

    assert (result.outcome, sandbox.images()) == ("SUCCEEDED", {"example/web:v1"})


def test_a_listener_that_never_reaches_ecs_is_named_after_a_bounded_time(sandbox):
    sandbox.ecs.fail("CreateService", "InvalidParameterException", NOT_YET_VISIBLE[1], times=None)

    result = sandbox.deploy(web_stack(loadBalancers=behind("web")))

    (problem,) = result.problems
    assert (result.outcome, problem.code, problem.resource) == ("FAILED", "ResourceNotVisible", "service/web")
    assert "targetgroup/web/" in problem.evidence
    assert 120 < seconds(result) < 360


def test_the_console_shows_the_outcome_as_the_error_and_cause_and_remedy_as_the_cause(sandbox):
    sandbox.given(web_stack("v1"))

    arn = sandbox.start(web_stack("missing"))
    (problem,) = sandbox.result(arn).problems

    execution = sandbox.execution(arn)
    assert (execution["status"], execution["error"]) == ("FAILED", "ROLLED_BACK")
    for part in ("service/web: ImageNotFound", problem.evidence, problem.remedy, "2 tasks of web:1"):
        assert part in execution["cause"]


@pytest.mark.parametrize("where", ["service", "task"])
def test_an_environment_value_appears_nowhere_even_when_the_container_prints_it(sandbox, where):
    environment = {"environment": [{"name": "DB_PASSWORD", "value": SECRET}]}
    container = {"logConfiguration": logging_to("/shop/web")}
    overrides = {"containerOverrides": [{"name": "app"} | environment]}
    keys = {
        "service": {"taskDefinitions": [definition(container=container | environment)], "services": [service()]},
        "task": {
            "taskDefinitions": [definition(container=container)],
            "tasks": [task(taskDefinition="web", overrides=overrides)],
        },
    }
    lines = [f"cannot sign in with {SECRET}", "x" * 290 + SECRET]
    sandbox.ecs.set_image("example/web:v1", "crash", log_lines=lines, reason=f"exec: {SECRET}: no such file")

    arn = sandbox.send(stack(**keys[where]))
    result = sandbox.result(arn)

    assert "cannot sign in with (hidden)" in result.problems[0].evidence
    own_events = [event for event in sandbox.events if event["source"] != "aws.ecs"]
    told = [result.to_json(), sandbox.timeline(result), own_events, sandbox.logs, sandbox.history(arn)]
    assert all(told)
    assert SECRET[:8] not in json.dumps(told, default=str)
