"""What the released Ebbtide left in AWS after three releases of one stack, and how to put that into a sandbox.

`python -m tests.formats.recorded_stack` made the recording, by running the released commit's own code.
"""

import json
from pathlib import Path

import tests.conftest  # noqa: F401 (It sets dummy keys before boto3 is imported.)
from tests.stacks import BREAKER, definition, service, stack, task
from tests.upgrade.driver import RELEASE, UpgradingDriver

RECORDING = Path(__file__).parent / f"stack-{RELEASE}.json"


def shop(web, worker, **web_fields):
    environment = {"environment": [{"name": "RELEASE", "value": web}]}
    return stack(
        taskDefinitions=[definition("web", web, environment), definition("worker", worker), definition("migrate", web)],
        services=[service("worker"), service("web", dependsOn=["worker"], **web_fields)],
        tasks=[task()],
    )


def record():
    slower = BREAKER | {"maximumPercent": 150}
    requests = [shop("v1", "v1"), *(shop("v2", worker, deploymentConfiguration=slower) for worker in ("v1", "v2"))]
    with UpgradingDriver() as sandbox:
        start, deployments = sandbox.now, []
        for request in requests:
            sandbox.given(request)
            sandbox.advance(60)
            deployments += _deployments(sandbox)
        s3, bucket = sandbox.client("s3"), sandbox.outputs["BucketName"]
        keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]]
        return {
            "start": start,
            "end": sandbox.now,
            "lastRequest": requests[-1],
            "items": sandbox.client("dynamodb").scan(TableName=sandbox.outputs["TableName"])["Items"],
            "documents": [[key, s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode()] for key in keys],
            "ecsWrites": [[call.time, call.operation, call.params] for call in sandbox.ecs_writes() if not call.error],
            "ecsResources": _resources(sandbox),
            "deployments": list(dict.fromkeys(deployments)),
        }


def restore(sandbox, recording):
    """ECS cannot be loaded, so it gets the release's calls again, each at its time."""
    deployments = []
    for time, operation, params in recording["ecsWrites"]:
        sandbox.advance(time - sandbox.now)
        if deployed := sandbox.ecs.call(operation, params).get("service"):
            deployments.append(deployed["deployments"][0]["id"])
    sandbox.advance(recording["end"] - sandbox.now)
    assert _resources(sandbox) == recording["ecsResources"]

    new_ids = dict(zip(recording["deployments"], deployments, strict=True))  # ECS draws these at random.
    for key, text in recording["documents"]:
        for old, new in new_ids.items():
            text = text.replace(old.removeprefix("ecs-svc/"), new.removeprefix("ecs-svc/"))
        sandbox.client("s3").put_object(Bucket=sandbox.outputs["BucketName"], Key=key, Body=text)
    for item in recording["items"]:
        sandbox.client("dynamodb").put_item(TableName=sandbox.outputs["TableName"], Item=item)


def _deployments(sandbox):
    return [each["deployments"][0]["id"] for each in sandbox.ecs.services()]


def _resources(sandbox):
    clusters = sandbox.ecs.peek("DescribeClusters", {"clusters": ["shop"], "include": ["TAGS"]})["clusters"]
    kept = ("clusterArn", "serviceArn", "taskDefinitionArn", "taskDefinition", "status", "createdAt", "tags")
    resources = [*clusters, *sandbox.ecs.services(), *sandbox.ecs.task_definitions(status=None)]
    return [{key: each[key] for key in kept if key in each} for each in resources]


def _one_record_a_line(value):
    return "[\n" + ",\n".join(map(json.dumps, value)) + "\n]" if isinstance(value, list) else json.dumps(value)


if __name__ == "__main__":
    members = [f'"{key}": {_one_record_a_line(value)}' for key, value in record().items()]
    with RECORDING.open("x") as file:  # A recording is never made twice.
        file.write("{\n" + ",\n".join(members) + "\n}\n")
