import json
from datetime import UTC, datetime

import pytest

from tests.driver import Driver, codes
from tests.stacks import definition, service, stack, web_stack

SECRET = "correct-horse-battery"


def upload(sandbox, key, body):
    sandbox.client("s3").put_object(Bucket=sandbox.outputs["BucketName"], Key=key, Body=body.encode())
    return f"s3://{sandbox.outputs['BucketName']}/{key}"


def route_to_queue(sandbox, rule):
    events = sandbox.client("events")
    events.put_rule(Name=rule, EventPattern=json.dumps({"source": [rule]}))
    events.put_targets(Rule=rule, Targets=[{"Id": "queue", "Arn": sandbox.outputs["RequestQueueArn"]}])


def publish(sandbox, source, request):
    entry = {"Source": source, "DetailType": "Release", "Detail": json.dumps(request)}
    return sandbox.client("events").put_events(Entries=[entry])["Entries"][0]["EventId"]


def assert_rejected_untouched(sandbox, result, code, resource):
    assert (result.outcome, [(each.code, each.resource) for each in result.problems]) == (
        "REJECTED",
        [(code, resource)],
    )
    assert result.problems[0].remedy
    assert [call for call in sandbox.calls if call.service == "ecs"] == []


def test_a_queued_request_reaches_its_execution_as_a_reference_only(sandbox):
    arn = sandbox.send(web_stack(container={"environment": [{"name": "PASSWORD", "value": SECRET}]}))

    result = sandbox.result(arn)

    assert (result.outcome, result.request_id) == ("SUCCEEDED", arn.rpartition(":")[2])
    assert sandbox.images() == {"example/web:v1"}
    assert SECRET not in str(sandbox.history(arn))


@pytest.mark.parametrize("name", ["0b0c6d1e-4f5a-4a51-9d57-3c1f0e8a7b22", "Tuesday_déploiement.v2(final)", "x" * 80])
def test_a_console_execution_may_have_any_name(sandbox, name):
    result = sandbox.result(sandbox.start(web_stack(), name=name))

    assert (result.outcome, result.request_id) == ("SUCCEEDED", name)
    assert sandbox.images() == {"example/web:v1"}


def test_on_the_teardown_machine_the_action_goes_without_saying(sandbox):
    sandbox.given(web_stack())

    result = sandbox.result(sandbox.start({"stack": "shop"}, machine="teardown"))

    assert (result.outcome, result.action) == ("SUCCEEDED", "teardown")
    assert sandbox.ecs.active_clusters() == []


def test_an_admitted_rule_deploys_and_tears_down_and_another_rule_cannot():
    with Driver(parameters={"RequestRuleNames": "ci-*,nightly"}) as sandbox:
        route_to_queue(sandbox, "ci-releases")
        route_to_queue(sandbox, "stranger")

        publish(sandbox, "stranger", web_stack())
        sandbox.advance(30)
        assert sandbox.executions() == []

        event_id = publish(sandbox, "ci-releases", web_stack())
        assert sandbox.until(sandbox.executions, 30)
        result = sandbox.result(sandbox.executions()[0]["executionArn"])
        assert (result.outcome, result.request_id) == ("SUCCEEDED", event_id)
        assert sandbox.images() == {"example/web:v1"}

        publish(sandbox, "ci-releases", {"action": "teardown", "stack": "shop"})
        assert sandbox.until(lambda: not sandbox.ecs.active_clusters(), 600)


def test_by_default_no_rule_is_admitted(sandbox):
    route_to_queue(sandbox, "ci-releases")

    publish(sandbox, "ci-releases", web_stack())
    sandbox.advance(30)

    assert sandbox.executions() == []
    assert len(sandbox.undelivered) == 1


@pytest.mark.parametrize("way", ["send", "start"])
def test_a_pointer_leads_to_a_request_in_the_installations_bucket(sandbox, way):
    uri = upload(sandbox, "requests/build 17.json", json.dumps(web_stack()))

    assert sandbox.result(getattr(sandbox, way)({"requestUri": uri})).outcome == "SUCCEEDED"
    assert sandbox.images() == {"example/web:v1"}


def test_a_pointer_to_another_bucket_is_not_followed(sandbox):
    other = sandbox.outputs["BucketName"][:50] + "-other"
    sandbox.client("s3").create_bucket(Bucket=other)
    sandbox.client("s3").put_object(Bucket=other, Key="requests/a.json", Body=json.dumps(web_stack()).encode())
    before = len(sandbox.calls)

    result = sandbox.deploy({"requestUri": f"s3://{other}/requests/a.json"})

    assert_rejected_untouched(sandbox, result, "BadPointer", "requestUri")
    assert [call for call in sandbox.calls[before:] if call.params.get("Bucket") == other] == []


@pytest.mark.parametrize("key", ["requests/absent.json", "elsewhere/absent.json", "requests/loop.json"])
def test_a_pointer_that_leads_to_no_request_is_rejected(sandbox, key):
    prefix = f"s3://{sandbox.outputs['BucketName']}/"
    upload(sandbox, "requests/loop.json", json.dumps({"requestUri": prefix + "requests/loop.json"}))

    assert_rejected_untouched(sandbox, sandbox.deploy({"requestUri": prefix + key}), "BadPointer", "requestUri")


def test_options_beside_a_pointer_are_refused_and_not_ignored(sandbox):
    uri = upload(sandbox, "requests/a.json", json.dumps(web_stack()))

    result = sandbox.deploy({"requestUri": uri, "options": {"dryRun": True}})

    assert_rejected_untouched(sandbox, result, "BadPointer", "options")


@pytest.mark.parametrize(
    ("machine", "document"),
    [("deploy", {"action": "teardown", "stack": "shop"}), ("teardown", web_stack() | {"action": "deploy"})],
)
def test_a_request_on_the_wrong_machine_is_rejected(sandbox, machine, document):
    assert_rejected_untouched(sandbox, sandbox.result(sandbox.start(document, machine)), "WrongMachine", "action")


def test_a_whole_stack_pasted_into_the_teardown_machine_tears_nothing_down(sandbox):
    sandbox.given(web_stack())

    result = sandbox.result(sandbox.start(web_stack("v2"), "teardown"))

    assert result.outcome == "REJECTED"
    assert sandbox.images() == {"example/web:v1"}


def test_a_request_from_the_future_is_rejected_and_supersedes_nothing(sandbox):
    tomorrow = datetime.fromtimestamp(sandbox.now + 86_400, UTC).isoformat()

    result = sandbox.deploy(web_stack() | {"requestedAt": tomorrow})

    assert_rejected_untouched(sandbox, result, "RequestFromTheFuture", "requestedAt")
    assert sandbox.deploy(web_stack()).outcome == "SUCCEEDED"


def test_every_fault_of_a_request_is_reported_at_once_with_its_path(sandbox):
    definitions = [definition(container={"environment": [{"name": "PASSWORD", "value": {"text": SECRET}}]})]
    arn = sandbox.send(stack(taskDefinitions=definitions, services=[service(desiredCuont=3, launchType="CLOUD")]))

    result = sandbox.result(arn)

    remedies = {problem.resource: problem.remedy for problem in result.problems}
    assert remedies.keys() == {
        "taskDefinitions[0].containerDefinitions[0].environment[0].value",
        "services[0].desiredCuont",
        "services[0].launchType",
    }
    assert "desiredCount" in remedies["services[0].desiredCuont"]
    assert (result.stack, sandbox.execution(arn)["error"]) == ("shop", "REJECTED")
    assert "services[0].desiredCuont" in sandbox.execution(arn)["cause"]
    assert [call for call in sandbox.calls if call.service == "ecs"] == []
    assert SECRET not in str([result, sandbox.history(arn), sandbox.events, sandbox.logs])


@pytest.mark.parametrize("document", [{}, [], "deploy", None, {"stack": "No Such/Name"}, {"stack": 7, "action": []}])
def test_any_json_in_the_console_ends_as_a_rejected_run(sandbox, document):
    result = sandbox.result(sandbox.start(document))

    assert result.outcome == "REJECTED"
    assert "InternalError" not in codes(result.problems)


def test_an_unreadable_message_is_set_aside_whole_and_holds_up_no_other(sandbox):
    sqs, broken = sandbox.client("sqs"), f'{{"stack": "café", "value": "{SECRET}", '
    bodies = [broken, json.dumps(web_stack()), "[1, 2]"]
    entries = [{"Id": str(index), "MessageBody": body} for index, body in enumerate(bodies)]
    sqs.send_message_batch(QueueUrl=sandbox.outputs["RequestQueueUrl"], Entries=entries)

    assert sandbox.until(sandbox.executions, 10)
    sandbox.advance(1000)

    assert [each["status"] for each in sandbox.executions()] == ["SUCCEEDED"]
    dead = sqs.receive_message(QueueUrl=sandbox.outputs["DeadLetterQueueUrl"], MaxNumberOfMessages=10)["Messages"]
    assert sorted(message["Body"] for message in dead) == sorted([broken, "[1, 2]"])
    assert SECRET not in str(sandbox.logs)


def test_every_stored_item_and_document_carries_its_format_version(sandbox):
    sandbox.client("ecs").register_task_definition(**definition("borrowed"))
    services = [service("web"), service("borrowed")]
    sandbox.given(stack(taskDefinitions=[definition()], services=services, options={"expiresAfterSeconds": 9000}))
    sandbox.given({"stack": "shop", "images": {"web/app": "example/web:v2"}})
    sandbox.act("freeze", "other")
    sandbox.act("cancel", "another")
    sandbox.deploy({"stack": "Bad Name"})
    s3, bucket = sandbox.client("s3"), sandbox.outputs["BucketName"]

    items = sandbox.client("dynamodb").scan(TableName=sandbox.outputs["TableName"])["Items"]
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]]

    assert len(items) > 10
    assert [(item["pk"], item["sk"]) for item in items if item.get("version") != {"N": "1"}] == []
    assert {key.partition("/")[0] for key in keys} == {"requests", "runs", "releases", "stacks", "results"}
    written = [key for key in keys if not key.startswith("requests/")]  # Those are the senders' own bytes.
    assert [
        key for key in written if json.load(s3.get_object(Bucket=bucket, Key=key)["Body"]).get("version") != 1
    ] == []
