"""The quick cases. tests/simulation has the rest, and tests/terraform runs the module itself."""

import json

from moto.cloudformation import parsing
from samtranslator.yaml_helper import yaml_parse

from ebbtide_sandbox.backends import backend
from tests import stacks
from tests.installation.definitions import ROOT
from tests.other_tools import CustomResource, TerraformModule, cloudformation_stack, outcomes


def test_the_example_deploys_and_its_delete_waits_for_the_drain(sandbox, tmp_path):
    template = yaml_parse((ROOT / "examples/custom-resource.yaml").read_text())
    properties = template["Resources"].pop("Hello")["Properties"]
    (tmp_path / "rest.json").write_text(json.dumps(template | {"Outputs": {}}))
    subnet = sandbox.client("ec2").describe_subnets()["Subnets"][0]["SubnetId"]
    sandbox.deploy_template(tmp_path / "rest.json", "app", {"Subnet": subnet})
    resource = CustomResource(sandbox)

    created = resource.create(**parsing.clean_json(properties, backend("cloudformation").get_stack("app").resource_map))
    assert (created["Status"], created["Data"]["Outcome"]) == ("SUCCESS", "SUCCEEDED"), created["Reason"]
    assert sandbox.images(cluster="hello") == {"public.ecr.aws/docker/library/nginx:stable"}

    sandbox.ecs.drain("web", seconds=90)
    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.ecs.active_clusters() == []
    assert {each["sentBy"] for each in sandbox.published("Run Finished")} == {"@cloudformation"}

    histories = [sandbox.history(each["executionArn"]) for each in sandbox.executions()]
    s3, bucket = sandbox.client("s3"), sandbox.outputs["BucketName"]
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    holders = [key for key in keys if b"X-Amz-Signature" in sandbox.store.documents.read(key)]
    table = sandbox.client("dynamodb").scan(TableName=sandbox.outputs["TableName"])
    assert "X-Amz-Signature" not in str([histories, sandbox.executions(), sandbox.logs, sandbox.events, table])
    assert {key.rpartition("/")[0] for key in holders} == {"runs/cloudformation"}


def test_a_run_that_still_waits_when_time_is_up_is_stopped_and_the_run_ahead_is_not(sandbox):
    sandbox.ecs.set_timing("web", start_seconds=90)
    ahead = sandbox.send(stacks.web_stack("v1"))
    resource = CustomResource(sandbox)

    answer = resource.create(stacks.web_stack("v2", options={"timeoutSeconds": 20}), ServiceTimeout=60)

    assert answer["Status"] == "FAILED"
    assert "time for this resource is up" in answer["Reason"]
    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.result(ahead).outcome == "SUCCEEDED"
    assert outcomes(sandbox) == [("deploy", "CANCELLED"), ("deploy", "SUCCEEDED")]
    assert sandbox.images() == {"example/web:v1"}


def test_a_rollback_of_a_successful_create_leaves_a_stack_that_was_there_before(sandbox):
    sandbox.given(stacks.web_stack())
    resource = CustomResource(sandbox, stack_id=cloudformation_stack(sandbox, "ROLLBACK_IN_PROGRESS"))

    assert resource.create(stacks.web_stack())["Data"]["Outcome"] == "UNCHANGED"
    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.images() == {"example/web:v1"}


def test_terraforms_function_deploys_and_tears_down(sandbox):
    module = TerraformModule(sandbox)

    assert module.apply(stacks.web_stack())["serving"][0]["images"] == {"app": "example/web:v1"}
    assert "errorMessage" not in module.destroy()
    assert sandbox.ecs.active_clusters() == []
    assert {each["sentBy"] for each in sandbox.published("Run Finished")} == {"@terraform"}
