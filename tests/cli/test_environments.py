"""Environments against an account: look-ups, the guard, and the example."""

import json

import boto3
import pytest

from ebbtide.client import AccessDenied, Client, InvalidRequest
from ebbtide_cli import demo
from tests.driver import Driver, codes
from tests.stacks import ACCOUNT, LISTENER

EXAMPLE = demo.examples() / "environments.yaml"
SUPPLIED = ("--var", "subnets=subnet-1,subnet-2", "--var", "securityGroups=sg-1", "--var", f"listener={LISTENER}")


@pytest.fixture
def sandbox():
    with Driver() as driver:
        yield driver


def give_foundation(sandbox, env):
    sandbox.balancers.make_up_listener(LISTENER)
    name = f"/{env}/network/private-subnets"
    sandbox.client("ssm").put_parameter(Name=name, Type="StringList", Value=f"subnet-{env}1,subnet-{env}2")
    outputs = {"ListenerArn": {"Value": LISTENER}, "TaskSecurityGroups": {"Value": "sg-1,sg-2"}}
    template = {"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}, "Outputs": outputs}
    sandbox.client("cloudformation").create_stack(StackName=f"edge-{env}", TemplateBody=json.dumps(template))


def operations(sandbox, since):
    return [call.operation for call in sandbox.calls[since:] if call.caller == "client"]


@pytest.mark.parametrize(
    ("env", "host", "bounds", "counts", "days", "mailer"),
    [
        ("dev", "dev.library.example.com", [], (1, 1), 14, ("debug", "false")),
        ("staging", "staging.library.example.com", [(1, 4)], (1, 1), 14, ("info", "false")),
        ("prod", "library.example.com", [(3, 20)], (3, 3), 90, ("info", "true")),
    ],
)
def test_each_environment_of_the_example_deploys(sandbox, ebbtide_json, env, host, bounds, counts, days, mailer):
    give_foundation(sandbox, env)
    cluster = f"library-{env}"

    result = ebbtide_json(
        "deploy", EXAMPLE, "--env", env, "--var", "tag=1.10", "--var", f"account={ACCOUNT}", "--no-preflight"
    )

    services = {name: sandbox.service(name, cluster) for name in ("web", "api", "indexer", "covers", "mailer")}
    assert [each["runningCount"] for each in services.values()] == [*counts, 1, 1, 1]
    for name, service in services.items():
        assert sandbox.images(name, cluster) == {f"{ACCOUNT}.dkr.ecr.us-east-1.amazonaws.com/library/{name}:1.10"}
        network = service["networkConfiguration"]["awsvpcConfiguration"]
        if env != "dev":
            assert (network["subnets"], network["securityGroups"]) == (
                [f"subnet-{env}1", f"subnet-{env}2"],
                ["sg-1", "sg-2"],
            )
    rules = sandbox.client("elbv2").describe_rules(ListenerArn=LISTENER)["Rules"]
    assert {each["HostHeaderConfig"]["Values"][0] for rule in rules for each in rule["Conditions"]} == {
        host,
        f"api.{host}",
    }
    targets = sandbox.client("application-autoscaling").describe_scalable_targets(ServiceNamespace="ecs")
    assert [(each["MinCapacity"], each["MaxCapacity"]) for each in targets["ScalableTargets"]] == bounds
    [group] = sandbox.client("logs").describe_log_groups(logGroupNamePrefix="/ecs/")["logGroups"]
    assert (group["logGroupName"], group["retentionInDays"]) == (f"/ecs/{cluster}", days)
    definition = sandbox.client("ecs").describe_task_definition(taskDefinition=f"mailer-{env}")["taskDefinition"]
    settings = {each["name"]: each["value"] for each in definition["containerDefinitions"][0]["environment"]}
    assert settings == {"STAGE": env, "LOG_LEVEL": mailer[0], "DELIVER": mailer[1]}
    assert [command for _, command in sandbox.started()] == ["bin/migrate"]
    nightly = [each["ScheduleExpression"] for each in sandbox.schedules.all().values()]
    assert (result["outcome"], nightly) == ("SUCCEEDED", [] if env == "dev" else ["cron(0 3 * * ? *)"])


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
