import http.client
import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import boto3
import pytest

from ebbtide_sandbox import SandboxError
from ebbtide_sandbox.server import serve
from tests.sandbox.probe import ROOT, refused

SERVE = """
import pathlib, sys
from ebbtide_sandbox.server import serve
serve(0, 1, None, sys.argv[1], root=pathlib.Path(sys.argv[2]))
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    log = tmp_path_factory.mktemp("served") / "calls.jsonl"
    with subprocess.Popen([sys.executable, "-c", SERVE, log, ROOT], stdout=subprocess.PIPE, text=True) as process:
        try:
            endpoint = json.loads(process.stdout.readline())["endpoint"]
            session = boto3.Session()

            def client(service):
                return session.client(service, endpoint_url=endpoint)

            (stack,) = client("cloudformation").describe_stacks(StackName="ebbtide")["Stacks"]
            outputs = {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}
            yield SimpleNamespace(client=client, outputs=outputs, log=log, endpoint=endpoint)
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.stdout.read(), process.wait()) == ("", 0)


def test_every_protocol_is_answered_and_logged(served):
    s3, where = served.client("s3"), {"Bucket": served.outputs["Bucket"], "Key": "a/b c.json"}
    s3.put_object(**where, Body=b"hello")
    assert s3.head_object(**where)["ContentLength"] == 5
    assert s3.get_object(**where)["Body"].read() == b"hello"
    assert s3.list_objects_v2(Bucket=where["Bucket"])["Contents"][0]["Key"] == where["Key"]
    assert served.client("sts").get_caller_identity()["Account"] == "123456789012"
    assert served.client("cloudwatch").describe_alarms()["MetricAlarms"]
    with refused("ClusterNotFoundException"):
        served.client("ecs").list_services(cluster="missing")
    put = ["dynamodb", "put_item", {"TableName": served.outputs["Table"], "Item": {"id": {"S": "a"}}}]
    served.client("lambda").invoke(FunctionName=served.outputs["Worker"], Payload=json.dumps({"calls": [put]}))

    lines = [json.loads(line) for line in served.log.read_text().splitlines()][-9:]
    assert [f"{line['caller']} {line['service']} {line['operation']}" for line in lines] == [
        "client s3 PutObject",
        "client s3 HeadObject",
        "client s3 GetObject",
        "client s3 ListObjectsV2",
        "client sts GetCallerIdentity",
        "client cloudwatch DescribeAlarms",
        "client ecs ListServices",
        "client lambda Invoke",
        "Worker dynamodb PutItem",
    ]
    assert lines[-1]["time"] == pytest.approx(time.time(), abs=60)


def test_a_long_poll_does_not_hold_up_other_clients(served):
    sqs, url = served.client("sqs"), served.outputs["DeadLetters"]
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(sqs.receive_message, QueueUrl=url, WaitTimeSeconds=20)
        while "ReceiveMessage" not in served.log.read_text():
            sqs.list_queues()
        sqs.send_message(QueueUrl=url, MessageBody="hello")
        assert poll.result()["Messages"][0]["Body"] == "hello"


def test_a_malformed_request_gets_an_error_that_says_why(served):
    connection = http.client.HTTPConnection(served.endpoint.removeprefix("http://"))
    connection.request("POST", "/", b"{", {"X-Amz-Target": "AmazonSQS.ListQueues"})
    reply = connection.getresponse()
    assert (reply.status, json.load(reply)["message"]) == (400, "The body is not a JSON object.")
    connection.close()


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SandboxError, match="Cannot listen on"):
        serve(taken.getsockname()[1], root=ROOT)


def test_serving_lasts_as_long_as_the_code_alongside():
    seen = []

    def alongside(sandbox, endpoint):
        began = sandbox.now
        sandbox.sleep(30)
        seen.append((endpoint.rpartition(":")[0], round(sandbox.now - began)))

    serve(speed=100_000, root=ROOT, alongside=alongside)

    assert seen == [("http://127.0.0.1", 30)]
