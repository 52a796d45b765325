"""Environments against an account: look-ups and the guard."""

import boto3
import pytest

from ebbtide.client import AccessDenied, Client, InvalidRequest
from ebbtide_cli import demo
from tests.driver import Driver, codes
from tests.stacks import LISTENER

EXAMPLE = demo.examples() / "environments.yaml"
SUPPLIED = ("--var", "subnets=subnet-1,subnet-2", "--var", "securityGroups=sg-1", "--var", f"listener={LISTENER}")


@pytest.fixture
def sandbox():
    with Driver() as driver:
        yield driver


def operations(sandbox, since):
    return [call.operation for call in sandbox.calls[since:] if call.caller == "client"]


def test_the_guard_comes_before_any_look_up_and_before_sending(sandbox, ebbtide_json):
    for arguments, code, calls in [
        (("validate",), "WrongAccount", ["GetCallerIdentity"]),
        (("deploy",), "WrongAccount", ["GetCallerIdentity"]),
        (("deploy", *SUPPLIED), "WrongAccount", ["GetCallerIdentity"]),
        (("plan", *SUPPLIED, "--region", "eu-west-1"), "WrongRegion", []),
    ]:
        since = len(sandbox.calls)

        [problem] = ebbtide_json(*arguments, EXAMPLE, "--env", "prod", exits=2)["problems"]

        assert (problem["code"], operations(sandbox, since)) == (code, calls)
        assert "(environment prod)" in problem["resource"]

    teardown = {"action": "teardown", "stack": "shop", "environments": {"prod": {"account": "111122223333"}}}
    with pytest.raises(InvalidRequest, match="111122223333"):
        Client().submit(Client.validate(teardown, env="prod").request)
    assert sandbox.executions() == []


def test_look_ups_use_the_clients_session_and_refuse_secrets(sandbox):
    own = boto3.Session(region_name="us-east-1")
    own.client("ssm").put_parameter(Name="/plain", Type="String", Value="a,b")
    own.client("ssm").put_parameter(Name="/secret", Type="SecureString", Value="hunter2")

    def reason(client, **look_up):
        request = {"stack": "shop", "cluster": "main", "reason": "${var:x} ${var:x}", "variables": {"x": look_up}}
        try:
            return client.validate(request).request.reason
        except InvalidRequest as error:
            return codes(error.problems)

    seen = []
    own.events.register("before-call", lambda model, **_: seen.append(model.name))
    assert reason(Client(session=own), ssm="/plain") == "a,b a,b"
    assert seen == ["GetParameter"]
    assert reason(Client(session=own), ssm="/secret") == ["SecretLookup"]
    assert reason(Client(), ssm="/absent") == ["LookupFailed"]
    assert reason(Client(), cloudformation="absent", output="Arn") == ["LookupFailed"]
    assert reason(Client(), cloudformation="ebbtide", output="Absent") == ["LookupFailed"]
    sandbox.restrict_client({"Statement": []})
    with pytest.raises(AccessDenied, match="x cannot be looked up"):
        reason(Client(), ssm="/plain")


def test_without_aws_supplied_values_validate_and_a_rehearsal_looks_nothing_up(ebbtide_json, monkeypatch):
    monkeypatch.setattr("botocore.client.BaseClient._make_api_call", lambda *_: pytest.fail("AWS was called."))

    request = ebbtide_json("validate", EXAMPLE, "--env", "prod", *SUPPLIED)
    refused = ebbtide_json("deploy", EXAMPLE, "--env", "prod", "--sandbox", exits=2)

    assert request["services"][0]["networkConfiguration"]["awsvpcConfiguration"]["subnets"] == ["subnet-1", "subnet-2"]
    assert [problem["code"] for problem in refused["problems"]] == ["LookupFailed"] * 3


def test_a_rehearsal_passes_the_guard(ebbtide_json, web_file):
    file = web_file(environments={"prod": {"account": "111122223333", "region": "eu-west-1"}})

    assert ebbtide_json("deploy", file, "--env", "prod", "--sandbox")["outcome"] == "SUCCEEDED"


def test_an_environment_without_a_file_is_refused_since_it_would_guard_nothing(ebbtide):
    assert "go with a FILE" in ebbtide("deploy", "--stack", "a", "--image", "a/b=c", "--env", "prod", exits=2).stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--env", "prod", "--env", "dev"), "Give only one"),
        (("--env", "dev", "--env-file", "a", "--env-file", "b"), "Give only one"),
        (("--env", "dev", "--var", "hunter2"), "not NAME=VALUE"),
        (SUPPLIED, "Choose an --env that sets it"),
        (("--var", "env=prod", *SUPPLIED), "the stack of the environment prod"),
        (("--env", "dev", "--var", "env=staging"), "the stack of the environment staging"),
    ],
)
def test_flags_cannot_mix_the_examples_environments(ebbtide, flags, said):
    output = " ".join(ebbtide("validate", EXAMPLE, *flags, exits=2).output.split())

    assert said in output and "hunter2" not in output
