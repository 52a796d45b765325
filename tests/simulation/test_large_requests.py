import json

import pytest

from tests.driver import Driver
from tests.stacks import definition, service, stack


@pytest.fixture
def sandbox():
    with Driver() as driver:
        yield driver


def test_five_hundred_services_in_five_mebibytes_deploy_through_the_bucket_and_go_again(sandbox):
    sandbox.ecs.rate_limits(False)  # What they cost in time is the benchmark's business.
    names = [f"s{number}" for number in range(500)]
    padding = {"environment": [{"name": "SETTINGS", "value": "x" * 10_500}]}
    definitions = [definition(name, container=padding) for name in names]
    body = json.dumps(stack(taskDefinitions=definitions, services=[service(name, desiredCount=1) for name in names]))
    assert len(body) > 5 * 2**20

    arn = sandbox.send({"requestUri": sandbox.store.documents.put_submission("large", body.encode())})
    result = sandbox.result(arn)

    assert (result.outcome, len(result.serving)) == ("SUCCEEDED", 500)
    assert sum(each["runningCount"] for each in sandbox.ecs.services()) == 500
    assert max(len(json.dumps(event, default=str)) for event in sandbox.history(arn)) < 64 * 1024
    assert sandbox.teardown().outcome == "SUCCEEDED"
    assert (sandbox.ecs.active_clusters(), sandbox.revisions()) == ([], [])
