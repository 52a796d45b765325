"""Drives the small application in application/, whose functions do what their event says."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest
from botocore.exceptions import ClientError

from ebbtide_sandbox import Sandbox

ROOT = Path(__file__).parent / "application"


class Probe(Sandbox):
    def __init__(self, scenario=None, **options):
        super().__init__(scenario, root=ROOT, **options)

    def start(self, go="work", name=None, order=None, **fields):
        return self.client("stepfunctions").start_execution(
            stateMachineArn=self.outputs["Machine"],
            input=json.dumps({"go": go, "order": order or {}, **fields}),
            **({"name": name} if name else {}),
        )["executionArn"]

    def describe(self, arn):
        return self.client("stepfunctions").describe_execution(executionArn=arn)

    def finish(self, arn):
        assert self.until(lambda: all(e["status"] != "RUNNING" for e in self.executions() if e["executionArn"] == arn))
        return self.describe(arn)

    def output(self, arn):
        return json.loads(self.finish(arn)["output"])

    def invoke(self, order, function="Worker"):
        reply = self.client("lambda").invoke(FunctionName=self.outputs[function], Payload=json.dumps(order))
        return json.load(reply["Payload"])

    def attempt(self, service, method, function="Worker", **params):
        return self.invoke({"calls": [[service, method, params]]}, function)["results"][0]

    def put(self, key):
        return ["dynamodb", "put_item", {"TableName": self.outputs["Table"], "Item": {"id": {"S": key}}}]

    def keys(self):
        return sorted(
            item["id"]["S"] for item in self.client("dynamodb").scan(TableName=self.outputs["Table"])["Items"]
        )

    def send(self, *bodies):
        for body in bodies:
            self.client("sqs").send_message(QueueUrl=self.outputs["Queue"], MessageBody=body)

    def receive(self, url, **options):
        reply = self.client("sqs").receive_message(QueueUrl=url, MaxNumberOfMessages=10, **options)
        return [message["Body"] for message in reply.get("Messages", [])]

    def emit(self, detail, source="test"):
        entry = {"Source": source, "DetailType": "Order", "Detail": json.dumps(detail)}
        return self.client("events").put_events(Entries=[entry])["Entries"][0]

    def invoked(self, function):
        return [invocation for invocation in self.invocations if invocation.function == function]


@contextmanager
def refused(code):
    with pytest.raises(ClientError) as caught:
        yield
    assert caught.value.response["Error"]["Code"] == code
