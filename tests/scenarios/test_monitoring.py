"""What ECS's events cause between runs."""

import json

import pytest

from ebbtide_sandbox import AwsFault
from tests.scenarios.aws_events import EVENTS, emit, example
from tests.scenarios.bystanders import foreign_service, foreign_task
from tests.stacks import BREAKER, definition, web_stack


def deploy_by_hand(sandbox, tag):
    ecs = sandbox.client("ecs")
    arn = ecs.register_task_definition(**definition("web", tag))["taskDefinition"]["taskDefinitionArn"]
    return ecs.update_service(cluster="shop", service="web", taskDefinition=arn)["service"]["deployments"][0]


def reports(sandbox):
    return sandbox.published("Drift Detected") + sandbox.published("Service Unhealthy")


def diagnoses(sandbox):
    return [[problem["code"] for problem in event["problems"]] for event in sandbox.published("Service Unhealthy")]


def looks(sandbox, since=0):
    return [each for each in sandbox.invocations[since:] if "OnEcsEvent" in each.function]


def test_each_deployment_that_no_run_started_is_reported_once_and_left_alone(sandbox):
    sandbox.given(web_stack())
    sandbox.deliveries.events("aws.ecs", duplicate=1, delay=(0, 5))
    before, deployments = len(sandbox.calls), []

    for tag in ("hotfix", "another"):
        deployments.append(deploy_by_hand(sandbox, tag))
        sandbox.advance(120)

    events = sandbox.published("Drift Detected")
    assert [(each["stack"], each["service"], each["deploymentId"]) for each in events] == [
        ("shop", "web", each["id"]) for each in deployments
    ]
    assert [(each["field"], each["live"]) for each in events[0]["drift"]] == [
        ("taskDefinition", deployments[0]["taskDefinition"])
    ]
    assert (sandbox.ecs_writes(before), len(sandbox.executions())) == ([], 1)
    assert sandbox.images() == {"example/web:another"}


def test_scaling_and_interruptions_are_neither_drift_nor_ill_health(sandbox):
    sandbox.given(web_stack())

    sandbox.client("ecs").update_service(cluster="shop", service="web", desiredCount=5)
    for _ in range(4):
        sandbox.advance(40)
        sandbox.ecs.interrupt_task("web")
    sandbox.advance(60)

    assert looks(sandbox) and reports(sandbox) == []


@pytest.mark.parametrize("configuration", [None, BREAKER], ids=["Ebbtide rolls back", "ECS rolls back"])
def test_ebbtides_own_deployments_and_their_rollbacks_are_not_reported_however_late_the_events(sandbox, configuration):
    sandbox.deliveries.events("aws.ecs", duplicate=0.5, delay=(0, 400))
    sandbox.given(web_stack("v1", deploymentConfiguration=configuration))
    sandbox.given(web_stack("v2", deploymentConfiguration=configuration))

    assert sandbox.deploy(web_stack("crash", deploymentConfiguration=configuration)).outcome == "ROLLED_BACK"
    before = len(sandbox.invocations)
    sandbox.advance(420)

    assert looks(sandbox, before) and reports(sandbox) == []


def test_ecs_rolling_back_an_aborted_runs_deployment_is_not_drift(sandbox):
    sandbox.given(web_stack("v1", deploymentConfiguration=BREAKER))
    execution = sandbox.send(web_stack("missing", deploymentConfiguration=BREAKER))
    sandbox.advance(5)
    sandbox.abort(execution)

    sandbox.advance(900)

    assert any("rolling back" in event["message"] for event in sandbox.service()["events"])
    assert sandbox.published("Drift Detected") == []


def test_a_crash_loop_is_reported_once_for_each_episode_and_left_alone(sandbox):
    sandbox.given(web_stack(desiredCount=1))
    sandbox.deliveries.events("aws.ecs", duplicate=1, delay=(0, 5))
    before = len(sandbox.calls)

    sandbox.ecs.degrade("web", "crash", after_seconds=120)
    sandbox.advance(1400)
    assert diagnoses(sandbox) == [["ContainerCrashed"]]

    sandbox.ecs.degrade("web", "healthy")
    sandbox.advance(1200)
    sandbox.ecs.degrade("web", "oom")
    sandbox.advance(200)
    assert diagnoses(sandbox) == [["ContainerCrashed"], ["OutOfMemory"]]
    assert (sandbox.ecs_writes(before), len(sandbox.executions())) == ([], 1)


def test_a_single_crash_is_not_reported(sandbox):
    sandbox.given(web_stack(desiredCount=1))

    sandbox.ecs.degrade("web", "crash", times=1)
    sandbox.advance(200)

    assert [task["lastStatus"] for task in sandbox.ecs.tasks()] == ["STOPPED", "RUNNING"]
    assert reports(sandbox) == []


def test_tasks_that_cannot_be_placed_are_reported_once(sandbox):
    sandbox.given(web_stack())

    sandbox.ecs.degrade("web", "fargate-capacity")
    sandbox.advance(1200)

    [event] = sandbox.published("Service Unhealthy")
    assert (diagnoses(sandbox), event["running"], event["desired"]) == ([["NoCapacity"]], 0, 2)


def test_the_diagnosis_quotes_the_log_without_environment_values(sandbox):
    logging = {"awslogs-group": "/ecs/web", "awslogs-region": "us-east-1", "awslogs-stream-prefix": "ecs"}
    sandbox.client("logs").create_log_group(logGroupName="/ecs/web")
    container = {
        "environment": [{"name": "TOKEN", "value": "correct-horse"}],
        "logConfiguration": {"logDriver": "awslogs", "options": logging},
    }
    sandbox.given(web_stack(container=container))

    sandbox.ecs.degrade("web", "crash", log_lines=["bad token correct-horse"])
    sandbox.advance(200)

    text = json.dumps(sandbox.published("Service Unhealthy"))
    assert "bad token" in text and "correct-horse" not in text


@pytest.mark.parametrize("kind", ["Drift Detected", "Service Unhealthy"])
def test_a_report_that_could_not_be_published_is_made_later(sandbox, kind):
    sandbox.given(web_stack())
    refused = []

    def refuse_once(call):
        if call.operation == "PutEvents" and not refused:
            refused.append(call)
            raise AwsFault("AccessDeniedException", "Not now.")

    sandbox.intercept(before=refuse_once)
    if kind == "Drift Detected":
        deploy_by_hand(sandbox, "hotfix")
    else:
        sandbox.ecs.degrade("web", "crash")
    sandbox.advance(200)

    assert refused and len(sandbox.published(kind)) == 1


def test_the_rules_drop_routine_events_and_an_unowned_service_costs_one_read(sandbox):
    sandbox.client("ecs").create_cluster(clusterName="shop")
    sandbox.ecs.add_instances("shop")
    foreign_task(sandbox, behaviour="crash")
    assert sandbox.events and looks(sandbox) == []

    foreign_service(sandbox)
    sandbox.client("ecs").update_service(cluster="shop", service="stray", desiredCount=0)
    sandbox.advance(60)

    assert {each.event["detail-type"] for each in looks(sandbox)} == {
        "ECS Deployment State Change",
        "ECS Service Action",
    }
    assert [call.operation for call in sandbox.calls if call.caller != "client"] == ["GetItem"] * len(looks(sandbox))


def test_a_disowned_service_is_no_longer_watched(sandbox):
    sandbox.given(web_stack())
    sandbox.act("disown")

    deploy_by_hand(sandbox, "crash")
    sandbox.advance(200)

    assert reports(sandbox) == []


@pytest.mark.parametrize("name", sorted(path.stem for path in (EVENTS / "aws").glob("ecs-*.json")))
def test_an_event_prompts_a_look_and_only_what_ecs_then_shows_is_reported(sandbox, name):
    sandbox.given(web_stack())
    sandbox.advance(5)
    sandbox.deliveries.events("aws.ecs", drop=1)
    before = len(sandbox.calls)

    def deliver():
        sandbox.deliveries.events("aws.ecs")
        emit(sandbox, example(name))
        sandbox.advance(1)

    deliver()
    assert "DescribeServices" in [call.operation for call in sandbox.calls[before:]]
    assert reports(sandbox) == []

    sandbox.deliveries.events("aws.ecs", drop=1)
    deployment = deploy_by_hand(sandbox, "hotfix")
    deliver()
    assert [event["deploymentId"] for event in reports(sandbox)] == [deployment["id"]]


def test_untrue_events_do_not_change_a_runs_verdict(sandbox):
    sandbox.given(web_stack("v1"))
    execution = sandbox.send(web_stack("v2"))
    sandbox.advance(3)

    for _ in range(5):
        ours = sandbox.service()["deployments"][0]["id"]
        emit(sandbox, example("ecs-deployment-started", eventName="SERVICE_DEPLOYMENT_FAILED", deploymentId=ours))
        emit(sandbox, example("ecs-task-crashed", startedBy=ours))
        sandbox.advance(2)

    assert (sandbox.result(execution).outcome, sandbox.images()) == ("SUCCEEDED", {"example/web:v2"})


def test_malformed_events_cause_no_error_and_no_write(sandbox):
    sandbox.given(web_stack())
    sandbox.advance(5)
    names = (each["FunctionName"] for each in sandbox.client("lambda").list_functions()["Functions"])
    [function], good = [name for name in names if "OnEcsEvent" in name], example("ecs-task-crashed")
    odd = [None, 7, "", "x" * 5000, [], [None], {"a": 1}, "service:\u00e9\n", "ebbtide//"]
    events = [{}, *(good | {key: value} for key in ("detail", "resources") for value in odd)]
    events += [
        example("ecs-task-crashed", **{key: value}) for key in ("group", "clusterArn", "startedBy") for value in odd
    ]
    calls, invocations = len(sandbox.calls), len(sandbox.invocations)

    for event in events:
        sandbox.client("lambda").invoke(FunctionName=function, Payload=json.dumps(event))

    assert [each.error for each in looks(sandbox, invocations)] == [None] * len(events)
    made = {call.operation for call in sandbox.calls[calls:] if call.caller != "client"}
    assert all(operation.startswith(("Get", "Describe", "List")) for operation in made), made
