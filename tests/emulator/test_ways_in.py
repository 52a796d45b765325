"""Each way in, a bad release, a route and a teardown."""

import json

import pytest

from tests.emulator.account import until
from tests.installation.definitions import ROOT

HELLO = "examples/hello.yaml"


@pytest.fixture(autouse=True)
def no_function_fails(account, installation):
    """A retry could hide a failure from the test."""
    yield
    pages = (
        account.client("logs").get_paginator("filter_log_events").paginate(logGroupName=installation["LogGroupName"])
    )
    lines = list(pages.search("events[].message"))
    assert any("Run finished" in line for line in lines)
    assert [line for line in lines if "ERROR" in line or "Traceback" in line] == []


def request(account, stack, tag="stable"):
    return account.ebbtide("validate", HELLO, STACK=stack, TAG=tag)


def test_a_stack_is_deployed_by_the_cli_updated_by_the_console_and_a_rule_and_torn_down(account, installation):
    machine = installation["DeployStateMachineArn"]
    sender = account.user("sender", installation["SendPolicyArn"])
    assert account.ebbtide("deploy", HELLO, **sender)["outcome"] == "SUCCEEDED"
    assert account.tags("hello") == ["stable"]

    document = json.dumps(request(account, "hello", "v1"))
    started = account.client("stepfunctions").start_execution(stateMachineArn=machine, input=document)
    assert account.result(started["executionArn"])["outcome"] == "SUCCEEDED"
    assert account.tags("hello") == ["v1"]

    rule = {"RuleName": "push-web", "Repository": "shop/web", "Stack": "hello", "Container": "hello/web"}
    recipe = "events/recipes/deploy-on-push.yaml"
    account.apply_template("create_stack", "push", recipe, RequestQueueArn=installation["RequestQueueArn"], **rule)
    push = json.loads((ROOT / "events/aws/ecr-image-pushed.json").read_text())
    earlier = account.executions(machine)
    account.publish(push)
    [execution] = until(lambda: account.executions(machine) - earlier)
    assert account.result(execution)["outcome"] == "SUCCEEDED"
    assert account.tags("hello") == [push["detail"]["image-digest"].removeprefix("sha256:")]

    assert account.ebbtide("teardown", "hello", "--yes")["outcome"] == "SUCCEEDED"
    assert account.is_gone("hello")


def test_iam_keeps_a_reader_from_sending(account, installation):
    reader = account.user("reader", installation["ReadPolicyArn"])

    with pytest.raises(AssertionError, match="SendMessage"):
        account.ebbtide("deploy", HELLO, STACK="hello-reader", **reader)

    assert account.is_gone("hello-reader")


def test_terraforms_calls_deploy_survive_a_bad_release_and_tear_down(account, installation):
    def invoke(**event):
        payload = json.dumps({"stack": "hello-terraform", "id": "one", **event})
        reply = account.client("lambda").invoke(FunctionName=installation["TerraformFunctionArn"], Payload=payload)
        return json.load(reply["Payload"])

    assert invoke(request=request(account, "hello-terraform")).get("outcome") == "SUCCEEDED"
    good = account.service("hello-terraform")["taskDefinition"]

    refusal = invoke(request=request(account, "hello-terraform", "missing"))["errorMessage"]
    assert "ROLLED_BACK" in refusal
    assert "CannotPullContainerError" in refusal
    assert account.service("hello-terraform")["taskDefinition"] == good
    assert account.tags("hello-terraform") == ["stable"]

    assert invoke(tf={"action": "delete"}) == {"stack": "hello-terraform", "id": "one"}
    assert account.is_gone("hello-terraform")


def test_cloudformation_creates_updates_and_deletes_the_custom_resource(account, installation, tmp_path):
    name = "ebbtide-foundation-app"  # Its role's name must match PassableRoleArns.
    template = tmp_path / "template.yaml"
    template.write_text((ROOT / "examples/custom-resource.yaml").read_text().replace(": hello", ": hello-custom"))
    subnet = account.environment["SUBNET"]

    assert account.apply_template("create_stack", name, template, Subnet=subnet) == "CREATE_COMPLETE"
    assert account.tags("hello-custom") == ["stable"]

    assert account.apply_template("update_stack", name, template, Subnet=subnet, Tag="v2") == "UPDATE_COMPLETE"
    assert account.tags("hello-custom") == ["v2"]

    stack_id = account.stack(name)["StackId"]
    account.client("cloudformation").delete_stack(StackName=name)
    assert account.settled(stack_id) == "DELETE_COMPLETE"
    assert account.is_gone("hello-custom")


def test_a_route_is_a_rule_and_a_target_group_until_the_teardown(account, installation, tmp_path):
    balancers = account.client("elbv2")
    made = balancers.create_load_balancer(Name="edge", Subnets=[account.environment["SUBNET"]])
    refuse = {"Type": "fixed-response", "FixedResponseConfig": {"StatusCode": "404"}}
    listener = balancers.create_listener(
        LoadBalancerArn=made["LoadBalancers"][0]["LoadBalancerArn"], Protocol="HTTP", Port=80, DefaultActions=[refuse]
    )["Listeners"][0]["ListenerArn"]
    routed = request(account, "hello-route")
    routed["taskDefinitions"][0]["containerDefinitions"][0]["portMappings"] = [{"containerPort": 80}]
    routed["services"][0]["route"] = {"listenerArn": listener, "hosts": ["hello.example.com"]}
    (tmp_path / "routed.json").write_text(json.dumps(routed))

    def rules():
        return [each for each in balancers.describe_rules(ListenerArn=listener)["Rules"] if not each["IsDefault"]]

    result = account.ebbtide("deploy", tmp_path / "routed.json")
    [rule] = rules()
    [group] = balancers.describe_target_groups()["TargetGroups"]
    assert result["serving"][0]["url"] == "http://hello.example.com"
    assert rule["Conditions"][0]["HostHeaderConfig"]["Values"] == ["hello.example.com"]
    assert rule["Actions"][0]["TargetGroupArn"] == group["TargetGroupArn"]
    assert account.service("hello-route")["loadBalancers"][0]["targetGroupArn"] == group["TargetGroupArn"]
    assert account.ebbtide("deploy", tmp_path / "routed.json")["outcome"] == "UNCHANGED"

    assert account.ebbtide("teardown", "hello-route", "--yes")["outcome"] == "SUCCEEDED"
    assert rules() == []
    assert balancers.describe_target_groups()["TargetGroups"] == []
