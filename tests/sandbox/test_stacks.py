import gc
import json
import os
import shutil
import threading
import weakref

import boto3
import pytest

from ebbtide_sandbox import Sandbox, SandboxError
from tests.sandbox.probe import ROOT, Probe, refused


def test_clients_see_the_stack_and_its_resources(probe):
    (stack,) = boto3.client("cloudformation").describe_stacks(StackName="ebbtide")["Stacks"]
    assert {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]} == probe.outputs
    expiry = probe.client("dynamodb").describe_time_to_live(TableName=probe.outputs["Table"])
    assert expiry["TimeToLiveDescription"] == {"TimeToLiveStatus": "ENABLED", "AttributeName": "expires"}
    assert probe.client("cloudwatch").describe_alarms()["MetricAlarms"][0]["AlarmName"] == probe.outputs["Alarm"]
    machine = probe.client("stepfunctions").describe_state_machine(stateMachineArn=probe.outputs["Machine"])
    assert machine["name"].startswith("Machine-")


def test_list_defaults_and_no_value_work_in_a_second_installation_too(probe):
    first = probe.invoke({})["environment"]
    probe.outputs = probe.deploy_template(ROOT / "template.yaml", "second", {"Extra": "yes"})
    second = probe.output(probe.start())["reply"]["environment"]
    assert (first["COLOURS"], first["OPTIONS"], second["OPTIONS"]) == ("red+green", "always", "always,extra")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [("Next: Wait}", "Next: Nowhere}", "Nowhere"), ("${Listener}", "${Stranger}", "Stranger")],
)
def test_a_broken_definition_is_refused_by_name(tmp_path, old, new, complaint):
    machine = shutil.copytree(ROOT, tmp_path / "application") / "machine.asl.yaml"
    machine.write_text(machine.read_text().replace(old, new))
    with pytest.raises(SandboxError, match=complaint), Sandbox(root=machine.parent):
        pass


def test_a_list_parameter_reads_back_as_it_was_given(probe):
    (stack,) = probe.client("cloudformation").describe_stacks(StackName="ebbtide")["Stacks"]
    assert "red,green" in [each["ParameterValue"] for each in stack["Parameters"]]


def test_a_stack_with_a_route_table_and_a_resource_that_moto_lacks_can_be_deleted(probe):
    resources = {
        "Vpc": {"Type": "AWS::EC2::VPC", "Properties": {"CidrBlock": "10.42.0.0/16"}},
        "Routes": {"Type": "AWS::EC2::RouteTable", "Properties": {"VpcId": {"Ref": "Vpc"}}},
        "Board": {"Type": "AWS::CloudWatch::Dashboard", "Properties": {"DashboardBody": "{}"}},
    }
    cloudformation = probe.client("cloudformation")
    cloudformation.create_stack(StackName="network", TemplateBody=json.dumps({"Resources": resources}))
    cloudformation.delete_stack(StackName="network")
    assert "10.42.0.0/16" not in [vpc["CidrBlock"] for vpc in probe.client("ec2").describe_vpcs()["Vpcs"]]


def test_an_unknown_parameter_is_refused():
    with pytest.raises(SandboxError, match="no parameter Typo"), Probe(parameters={"Typo": 1}):
        pass


def test_s3_keeps_the_first_of_two_conditional_writes(probe):
    s3, where = probe.client("s3"), {"Bucket": probe.outputs["Bucket"], "Key": "runs/a b+c.json"}
    s3.put_object(**where, Body=b"first", IfNoneMatch="*")
    with refused("PreconditionFailed"):
        s3.put_object(**where, Body=b"second", IfNoneMatch="*")
    assert s3.get_object(**where)["Body"].read() == b"first"
    assert [item["Key"] for item in s3.list_objects_v2(Bucket=where["Bucket"])["Contents"]] == [where["Key"]]


def test_dynamodb_refuses_an_item_over_400_kib(probe):
    item = {"id": {"S": "a"}, "padding": {"S": "x" * 409_600}}
    with refused("ValidationException"):
        probe.client("dynamodb").put_item(TableName=probe.outputs["Table"], Item=item)


def test_a_closed_sandbox_leaves_nothing_behind():
    environment, threads = dict(os.environ), threading.active_count()
    with Probe() as probe:
        probe.start(order={"calls": [probe.put("a")], "raise": "Flaky"})
        probe.start("callback", seconds=60)
        probe.client("s3").put_object(Bucket=probe.outputs["Bucket"], Key="a", Body=b"")
        probe.advance(1)
    scheduler = weakref.ref(probe.scheduler)
    assert (dict(os.environ), threading.active_count()) == (environment, threads)
    with Probe() as probe:
        assert probe.keys() == probe.executions() == []
        assert probe.client("s3").list_objects_v2(Bucket=probe.outputs["Bucket"])["KeyCount"] == 0
    gc.collect()
    assert scheduler() is None


def test_a_client_or_thread_of_a_closed_sandbox_sends_nothing(monkeypatch):
    sent, errors, closed = [], [], threading.Event()
    monkeypatch.setattr("botocore.httpsession.URLLib3Session.send", lambda _, request: sent.append(request))

    def linger():
        closed.wait()
        try:
            boto3.Session().client("sqs").list_queues()
        except SandboxError as error:
            errors.append(error)

    with Probe():
        client, thread = boto3.client("sqs"), threading.Thread(target=linger)
        thread.start()
    closed.set()
    thread.join()
    with pytest.raises(SandboxError, match="none is open"):
        client.list_queues()
    assert (sent, len(errors)) == ([], 1)


def test_only_one_sandbox_is_open_at_a_time(probe):
    with pytest.raises(SandboxError, match="already open"), Probe():
        pass
    assert probe.invoke({})["results"] == []


def test_dynamodb_returns_every_type_as_it_was_stored(probe):
    dynamodb, table = probe.client("dynamodb"), probe.outputs["Table"]
    nested = {"L": [{"N": "1.5"}, {"BOOL": False}, {"NULL": True}, {"M": {"S": {"S": ""}}}]}
    item = {"id": {"S": "a"}, "nested": nested, "bytes": {"B": b"\x00\xff"}, "names": {"SS": ["x"]}}
    dynamodb.put_item(TableName=table, Item=item)
    assert dynamodb.get_item(TableName=table, Key={"id": item["id"]})["Item"] == item


def test_the_real_template_loads_with_its_machines_and_policies():
    with Sandbox() as sandbox:
        machines = sandbox.client("stepfunctions").list_state_machines()["stateMachines"]
    assert {machine["stateMachineArn"] for machine in machines} == {
        sandbox.outputs["DeployStateMachineArn"],
        sandbox.outputs["TeardownStateMachineArn"],
        "arn:aws:states:us-east-1:123456789012:stateMachine:ebbtide-custom-resource",
    }
    assert "ecs:DeleteService" in {action for _, action in sandbox.granted}
