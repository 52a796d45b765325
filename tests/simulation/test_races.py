"""Runs that meet each other, die, or arrive twice."""

from datetime import UTC, datetime

import pytest

from ebbtide_sandbox import AwsFault, Kill
from tests.driver import Driver, codes
from tests.stacks import NETWORK, definition, service, stack, task, web_stack

TEARDOWN = {"action": "teardown", "stack": "shop"}


def two_services(web="v1", api="v1"):
    definitions = [definition("web", web), definition("api", api)]
    return stack(taskDefinitions=definitions, services=[service("web"), service("api")])


def migrating(tag):
    request = web_stack(tag)
    return request | {"taskDefinitions": [*request["taskDefinitions"], definition("migrate", tag)], "tasks": [task()]}


def sent_at(sandbox, seconds_ago):
    return datetime.fromtimestamp(sandbox.now - seconds_ago, UTC).isoformat()


def on_first(sandbox, operation, action, moment="before"):
    def hook(call):
        if call.operation == operation and call.caller != "client":
            remove()
            action()

    remove = sandbox.intercept(**{moment: hook})


def die():
    raise Kill


def one_off_tasks(sandbox):
    return [each for each in sandbox.ecs.tasks() if not each["group"].startswith("service:")]


def create_by_hand(sandbox, cluster="shop"):
    ecs = sandbox.client("ecs")
    arn = ecs.register_task_definition(**definition("theirs"))["taskDefinition"]["taskDefinitionArn"]
    settings = {"desiredCount": 1, "launchType": "FARGATE", "networkConfiguration": NETWORK}
    return ecs.create_service(cluster=cluster, serviceName="web", taskDefinition=arn, **settings)["service"]


def test_runs_on_one_stack_go_one_at_a_time_oldest_first(sandbox):
    first = sandbox.send(web_stack("v1"))
    sandbox.advance(5)
    newest = sandbox.send(web_stack("v3"))
    sandbox.advance(1)
    middle = sandbox.send(web_stack("v2") | {"requestedAt": sent_at(sandbox, 3)})

    results = [sandbox.result(arn) for arn in (first, middle, newest)]

    assert [result.outcome for result in results] == ["SUCCEEDED"] * 3
    assert results[0].finished_at < results[1].finished_at < results[2].finished_at
    assert sandbox.images() == {"example/web:v3"}


def test_a_request_older_than_the_one_applied_is_superseded(sandbox):
    sandbox.given(web_stack("v2"))

    result = sandbox.deploy(web_stack("v1") | {"requestedAt": sent_at(sandbox, 3600)})

    assert (result.outcome, result.changes) == ("SUPERSEDED", [])
    assert sandbox.images() == {"example/web:v2"}


def test_a_deploy_that_a_teardown_overtook_brings_nothing_to_life(sandbox):
    assert sandbox.teardown().outcome == "SUCCEEDED"

    result = sandbox.deploy(web_stack() | {"requestedAt": sent_at(sandbox, 30)})

    assert result.outcome == "SUPERSEDED"
    assert sandbox.ecs_writes() == []


def test_a_repeated_request_id_joins_the_open_run(sandbox):
    request = web_stack() | {"requestId": "build-1"}
    first = sandbox.send(request)
    sandbox.advance(5)
    second = sandbox.start(request)

    assert sandbox.result(second) == sandbox.result(first)
    assert sandbox.execution(second)["status"] == "SUCCEEDED"
    assert len(sandbox.published("Run Finished")) == 1
    assert sandbox.revisions() == ["web:1"]


def test_a_repeat_returns_the_recorded_result_until_the_stack_moves_on(sandbox):
    request = web_stack("v1") | {"requestId": "build-1"}
    recorded = sandbox.given(request)
    assert sandbox.deploy(request) == recorded

    sandbox.given(web_stack("v2"))

    assert sandbox.deploy(request).outcome == "SUPERSEDED"
    assert sandbox.images() == {"example/web:v2"}


def test_a_request_id_with_other_content_is_rejected(sandbox):
    sandbox.given(web_stack("v1") | {"requestId": "build-1"})

    result = sandbox.deploy(web_stack("v2") | {"requestId": "build-1"})

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["RequestIdReused"])
    assert sandbox.images() == {"example/web:v1"}


def test_a_rollback_message_that_is_delivered_twice_goes_one_step_back(sandbox):
    for tag in ("v1", "v2", "v3"):
        sandbox.given(web_stack(tag))
    sandbox.deliveries.messages(duplicate=1, delay=(0, 300))

    assert sandbox.act("rollback").outcome == "SUCCEEDED"
    sandbox.advance(600)

    assert sandbox.images() == {"example/web:v2"}


def test_an_event_that_reaches_the_queue_as_two_messages_is_one_request(sandbox):
    for tag in ("v1", "v2", "v3"):
        sandbox.given(web_stack(tag))
    event = {"id": "an-event", "detail-type": "Roll back", "detail": {"action": "rollback", "stack": "shop"}}

    assert sandbox.deploy(event) == sandbox.deploy(event)
    assert sandbox.images() == {"example/web:v2"}


@pytest.mark.parametrize("ages", [(2, 1), (1, 2)])
def test_images_for_different_containers_both_end_up_serving(sandbox, ages):
    sandbox.given(two_services())
    sandbox.advance(10)
    times = [sent_at(sandbox, age) for age in ages]
    sent = []
    for name, time in zip(("web", "api"), times, strict=True):
        sent.append(
            sandbox.send({"stack": "shop", "images": {f"{name}/app": f"example/{name}:v2"}, "requestedAt": time})
        )
        sandbox.advance(1)

    assert [sandbox.result(arn).outcome for arn in sent] == ["SUCCEEDED", "SUCCEEDED"]
    assert sandbox.images("web") | sandbox.images("api") == {"example/web:v2", "example/api:v2"}


def test_an_older_image_for_the_same_container_is_superseded(sandbox):
    sandbox.given(web_stack("v1"))
    older = sent_at(sandbox, 0)
    sandbox.given({"stack": "shop", "images": {"web/app": "example/web:v3"}})

    result = sandbox.deploy({"stack": "shop", "images": {"web/app": "example/web:v2"}, "requestedAt": older})

    assert result.outcome == "SUPERSEDED"
    assert sandbox.images() == {"example/web:v3"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("adopt", [False, True])
def test_of_two_stacks_that_want_one_name_one_wins(seed, adopt):
    with Driver(seed=seed) as sandbox:
        sandbox.client("ecs").create_cluster(clusterName="shop")
        if adopt:
            create_by_hand(sandbox)
        sandbox.intercept(before=lambda call: call.caller == "PlanChanges" and sandbox.sleep(0.1))
        rivals = [web_stack(name=name, options={"adopt": adopt}) | {"cluster": "shop"} for name in ("left", "right")]

        results = [sandbox.result(arn) for arn in [sandbox.send(request) for request in rivals]]

        loser, winner = sorted(results, key=lambda result: result.outcome)
        assert (loser.outcome, winner.outcome) == ("REJECTED", "SUCCEEDED")
        assert winner.stack in loser.problems[0].evidence
        assert {"key": "ebbtide:stack", "value": winner.stack} in sandbox.service()["tags"]
        assert len(sandbox.revisions()) == 1 + adopt


def test_a_service_that_someone_made_under_an_owned_name_is_reported_and_left_alone(sandbox):
    sandbox.given(web_stack("v1"))
    tags = sandbox.service()["tags"]
    sandbox.client("ecs").delete_service(cluster="shop", service="web", force=True)
    sandbox.advance(120)
    theirs = create_by_hand(sandbox)
    sandbox.client("ecs").tag_resource(resourceArn=theirs["serviceArn"], tags=tags)
    sandbox.advance(120)

    deploy, teardown = sandbox.deploy(web_stack("v2")), sandbox.teardown()

    assert (deploy.outcome, codes(deploy.problems)) == ("REJECTED", ["NotOwned"])
    assert (teardown.outcome, codes(teardown.warnings)) == ("BLOCKED", ["NotOwned"])
    assert (sandbox.service()["status"], sandbox.images()) == ("ACTIVE", {"example/theirs:v1"})


def test_a_deploy_waits_out_the_last_lambda_of_an_aborted_teardown(sandbox):
    sandbox.given(web_stack("v1"))
    on_first(sandbox, "DeleteService", lambda: sandbox.sleep(30))
    teardown = sandbox.send(TEARDOWN)
    sandbox.advance(5)
    sandbox.abort(teardown)
    since = len(sandbox.calls)

    result = sandbox.deploy(web_stack("v2"))

    assert (sandbox.result(teardown).outcome, result.outcome) == ("CANCELLED", "SUCCEEDED")
    assert [call.operation for call in sandbox.ecs_writes(since)] == [
        "DeleteService",
        "RegisterTaskDefinition",
        "CreateService",
    ]
    assert sandbox.images() == {"example/web:v2"}


def test_a_redriven_teardown_changes_nothing_once_a_deploy_has_followed(sandbox):
    sandbox.given(web_stack("v1"))
    teardown = sandbox.send(TEARDOWN)
    sandbox.advance(5)
    sandbox.abort(teardown)
    sandbox.given(web_stack("v2"))
    since = len(sandbox.calls)

    sandbox.client("stepfunctions").redrive_execution(executionArn=teardown)
    sandbox.advance(600)

    assert (sandbox.execution(teardown)["status"], sandbox.execution(teardown)["error"]) == ("FAILED", "CANCELLED")
    assert sandbox.ecs_writes(since) == []
    assert sandbox.images() == {"example/web:v2"}


@pytest.mark.parametrize(("drop", "seconds"), [(0, 62), (1, 420)])
def test_an_aborted_run_gets_a_result_and_its_lock_frees_itself(sandbox, drop, seconds):
    sandbox.deliveries.events("aws.states", drop=drop)
    sandbox.ecs.set_timing("web", start_seconds=900)
    arn = sandbox.send(web_stack())
    sandbox.advance(70)
    sandbox.abort(arn)

    sandbox.advance(55)
    assert sandbox.store.stacks.head("shop").is_locked(sandbox.now)
    sandbox.advance(seconds - 55)

    assert not sandbox.store.stacks.head("shop").is_locked(sandbox.now)
    assert [(each["outcome"], each["problems"][0]["code"]) for each in sandbox.published("Run Finished")] == [
        ("CANCELLED", "Aborted")
    ]


@pytest.mark.parametrize("drop", [0, 1])
def test_an_execution_that_is_aborted_before_its_first_step_still_gets_a_result(sandbox, drop):
    sandbox.deliveries.events("aws.states", drop=drop)
    arn = sandbox.start(web_stack() | {"requestId": "build-1"})
    sandbox.abort(arn)

    result = sandbox.result(arn)

    assert (result.outcome, result.stack, result.request_id) == ("CANCELLED", "shop", "build-1")
    assert sandbox.ecs_writes() == []


def test_a_migration_runs_once_although_its_lambda_dies(sandbox):
    on_first(sandbox, "RunTask", die, "after")

    assert sandbox.deploy(migrating("v1")).outcome == "SUCCEEDED"
    assert len(one_off_tasks(sandbox)) == 1


@pytest.mark.parametrize("is_reply_lost", [False, True])
def test_the_next_run_waits_for_the_migration_of_an_aborted_one(sandbox, is_reply_lost):
    sandbox.given(web_stack("v1"))
    sandbox.scenario.task_seconds = 600
    if is_reply_lost:
        on_first(sandbox, "RunTask", die, "after")
    arn = sandbox.send(migrating("v2"))
    sandbox.until(lambda: one_off_tasks(sandbox))
    sandbox.abort(arn)
    since = len(sandbox.calls)

    assert sandbox.deploy(web_stack("v3")).outcome == "SUCCEEDED"

    [migration] = one_off_tasks(sandbox)
    [update] = [call for call in sandbox.ecs_writes(since) if call.operation == "UpdateService"]
    assert migration["containers"][0]["exitCode"] == 0
    assert update.time >= migration["stoppedAt"]


def test_a_stale_read_of_the_revision_before_is_not_taken_for_unchanged(sandbox):
    sandbox.ecs.stale_reads(90, probability=0)
    sandbox.given(web_stack("v1"))
    sandbox.advance(400)
    sandbox.given(web_stack("v2"))
    sandbox.ecs.stale_reads(90, exact=True)
    assert (
        sandbox.client("ecs")
        .describe_services(cluster="shop", services=["web"])["services"][0]["taskDefinition"]
        .endswith("web:1")
    )

    assert sandbox.deploy(web_stack("v1")).outcome == "SUCCEEDED"
    assert sandbox.images() == {"example/web:v1"}


def test_a_deployment_that_comes_between_a_throttled_update_and_its_retry_is_not_overwritten(sandbox):
    sandbox.given(web_stack("v1"))
    ecs = sandbox.client("ecs")
    theirs = ecs.register_task_definition(**definition("web", "theirs"))["taskDefinition"]["taskDefinitionArn"]

    def throttle_and_overtake():
        sandbox.call_later(1, lambda: ecs.update_service(cluster="shop", service="web", taskDefinition=theirs))
        raise AwsFault("ThrottlingException", "Rate exceeded")

    on_first(sandbox, "UpdateService", throttle_and_overtake)

    assert sandbox.deploy(web_stack("v2")).outcome == "SUPERSEDED"
    assert sandbox.service()["taskDefinition"] == theirs


def test_a_step_that_keeps_crashing_ends_the_run_with_its_error_and_a_rollback(sandbox):
    sandbox.given(two_services())

    def crash_checks_until_the_rollback(call):
        if call.caller == "RollBack":
            remove()
        elif call.caller == "CheckRollout":
            raise Kill

    remove = sandbox.intercept(before=crash_checks_until_the_rollback)
    result = sandbox.deploy(two_services(web="v2"))

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["InternalError"])
    assert "Timedout" in result.problems[0].evidence
    assert sandbox.images() == {"example/web:v1"}
