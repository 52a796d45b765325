"""Several accounts and Regions at once. The sandbox is one account, so moto holds a bare installation for each."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from moto import mock_aws

from ebbtide.client import Client, ConfigurationError, NotFound
from ebbtide_cli.installation import OUTPUTS

PLACES = {"a": ("111111111111", "us-east-1"), "b": ("111111111111", "eu-west-1"), "c": ("222222222222", "us-east-1")}


@pytest.fixture
def session_in():
    with mock_aws():
        sts = boto3.Session().client("sts")

        def make(account, region):
            keys = sts.assume_role(RoleArn=f"arn:aws:iam::{account}:role/ci", RoleSessionName="test")["Credentials"]
            return boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], region)

        yield make


def install(session):
    url = session.client("sqs").create_queue(QueueName="requests")["QueueUrl"]
    outputs = {key: {"Value": url if key == "RequestQueueUrl" else key} for key in OUTPUTS}
    template = {"Resources": {}, "Outputs": outputs}
    session.client("cloudformation").create_stack(StackName="ebbtide", TemplateBody=json.dumps(template))
    return url


def test_clients_in_threads_each_reach_their_own_account_and_region(session_in):
    sessions = {stack: session_in(*place) for stack, place in PLACES.items()}
    queues = {stack: install(session) for stack, session in sessions.items()}
    together = threading.Barrier(len(sessions), timeout=60)

    def meet(**_):
        together.wait()  # No call goes out until every thread is in the middle of one.

    def freeze(stack):
        sessions[stack].events.register("before-call", meet)
        Client(session=sessions[stack]).submit({"action": "freeze", "stack": stack})
        sessions[stack].events.unregister("before-call", meet)

    environment = dict(os.environ)
    with ThreadPoolExecutor(len(sessions)) as pool:
        list(pool.map(freeze, sessions))

    assert dict(os.environ) == environment
    for stack, (account, region) in PLACES.items():
        messages = sessions[stack].client("sqs").receive_message(QueueUrl=queues[stack], MaxNumberOfMessages=10)
        assert [json.loads(each["Body"])["stack"] for each in messages["Messages"]] == [stack]
        assert f"{region}.amazonaws.com/{account}/" in queues[stack]
    with pytest.raises(NotFound, match="no installation named ebbtide"):
        Client().stacks()  # The default account is none of those.


def test_a_session_without_a_region_is_refused_at_once(monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")

    with pytest.raises(ConfigurationError, match="region_name"):
        Client(session=boto3.Session())


def test_the_client_loads_nothing_of_the_tools_or_of_a_step():
    code = "import sys, ebbtide.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert "ebbtide.client" in loaded
    unwanted = {"aws_lambda_powertools", "click", "rich", "moto", "ebbtide_cli", "ebbtide_sandbox", "ebbtide.runtime"}
    assert not unwanted & set(loaded)
