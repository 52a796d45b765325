"""To rewrite docs/schemas from the models: python -m tests.scenarios.test_published_events"""

import json
from pathlib import Path

import jsonschema
import pytest

from ebbtide.model import events
from tests.stacks import stack, web_stack

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"
MODELS = {
    "Run Started": events.RunStarted,
    "Run Finished": events.RunFinished,
    "Job Finished": events._JobFinished,
    "Drift Detected": events.DriftDetected,
    "Service Unhealthy": events.ServiceUnhealthy,
}


def path_of(kind):
    return SCHEMAS / f"{kind.lower().replace(' ', '-')}.json"


def generated(kind):
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | MODELS[kind].model_json_schema()


def check(kind, detail):
    schema = json.loads(path_of(kind).read_text())
    jsonschema.validate(detail, schema)
    assert detail.keys() <= schema["properties"].keys()


@pytest.mark.parametrize("kind", MODELS)
def test_the_documented_schema_is_current(kind):
    assert json.loads(path_of(kind).read_text()) == generated(kind), __doc__


def test_real_events_of_every_kind_match_their_schemas(sandbox):
    sandbox.given(web_stack())
    sandbox.deploy({"stack": "Not a name"})
    sandbox.job("absent")
    sandbox.client("ecs").update_service(cluster="shop", service="web", desiredCount=3, forceNewDeployment=True)
    sandbox.advance(60)
    sandbox.ecs.degrade("web", "crash")
    sandbox.advance(60)
    sandbox.teardown()

    for kind in MODELS:
        assert sandbox.published(kind), kind
        for detail in sandbox.published(kind):
            check(kind, detail)


def test_a_run_announces_its_start_and_then_its_stored_result(sandbox):
    result = sandbox.given(web_stack() | {"requestId": "build-7", "reason": "Friday"})

    started, finished = [event for event in sandbox.events if event["source"] == "ebbtide"]
    assert (started["detail-type"], started["resources"]) == ("Run Started", [result.execution_arn])
    assert started["detail"] == {
        "version": 1,
        "stack": "shop",
        "action": "deploy",
        "runId": result.run_id,
        "requestId": "build-7",
        "executionArn": result.execution_arn,
        "reason": "Friday",
    }
    assert (finished["detail-type"], finished["detail"]) == ("Run Finished", result.to_json())


def test_rejected_and_aborted_runs_are_announced_once_and_a_repeated_request_not_at_all(sandbox):
    rejected = web_stack() | {"cluster": "absent", "requestId": "once"}
    sandbox.deploy(rejected)
    sandbox.deploy(rejected)
    execution = sandbox.send(web_stack())
    sandbox.advance(5)
    sandbox.abort(execution)
    sandbox.advance(400)

    finished = sandbox.published("Run Finished")
    assert [each["outcome"] for each in finished] == ["REJECTED", "CANCELLED"]
    assert [each["runId"] for each in sandbox.published("Run Started")] == [each["runId"] for each in finished]


def test_a_result_too_large_for_an_event_is_announced_as_a_summary_and_a_pointer(sandbox):
    sandbox.ecs.add_instances("shop", 700)
    sandbox.given(stack())

    result = sandbox.teardown(dryRun=True)

    event = sandbox.published("Run Finished")[-1]
    check("Run Finished", event)
    assert (event["outcome"], event["truncated"]) == ("PLANNED", True)
    assert 0 < len(event["problems"]) < len(result.problems) == 700
    assert len(json.dumps(event)) < 256_000
    bucket, _, key = event["resultUri"].removeprefix("s3://").partition("/")
    assert json.load(sandbox.client("s3").get_object(Bucket=bucket, Key=key)["Body"]) == result.to_json()


if __name__ == "__main__":
    for name in MODELS:
        path_of(name).write_text(json.dumps(generated(name), indent=2) + "\n")
