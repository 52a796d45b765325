import json
import re
from dataclasses import fields

import pytest

from ebbtide.runtime.settings import Settings
from tests import stacks
from tests.driver import Driver
from tests.installation.definitions import FUNCTIONS, MACHINE_FILES, ROOT, TEMPLATE, actions_in, resources, values_of

GLOBALS = TEMPLATE["Globals"]["Function"]


def size(document):
    return len(json.dumps(document, separators=(",", ":")))


def test_each_module_is_the_handler_of_one_function():
    modules = [f"{path.stem}.handler" for path in ROOT.glob("functions/*.py")]

    assert sorted(function["Handler"] for function in FUNCTIONS.values()) == sorted(modules)


def test_functions_get_exactly_the_settings_that_they_read():
    assert GLOBALS["Environment"]["Variables"].keys() == {f"EBBTIDE_{each.name.upper()}" for each in fields(Settings)}


def test_no_function_can_outlast_the_wait_for_a_dead_runs_lock():
    seconds = int(GLOBALS["Environment"]["Variables"]["EBBTIDE_STEP_SECONDS"])

    assert GLOBALS["Timeout"] == seconds
    # These two only send requests, and never hold a lock.
    assert {name for name, each in FUNCTIONS.items() if each.get("Timeout", seconds) > seconds} == {
        "OnCustomResource",
        "OnTerraform",
    }


def test_a_message_stays_hidden_for_six_time_outs_of_its_reader():
    assert resources("AWS::SQS::Queue")["RequestQueue"]["VisibilityTimeout"] >= 6 * FUNCTIONS["OnRequest"]["Timeout"]


def test_nothing_that_is_installed_assumes_the_aws_partition():
    files = [ROOT / "template.yaml", *MACHINE_FILES.values(), *ROOT.glob("examples/*.yaml")]
    lines = [line for path in files for line in path.read_text().splitlines() if "Description:" not in line]

    assert [line for line in lines if "arn:aws" in line] == []


def test_no_action_is_granted_by_wildcard():
    granted = actions_in(
        resources("AWS::Serverless::Function", "AWS::Serverless::StateMachine", "AWS::IAM::ManagedPolicy")
    )

    assert "ecs:CreateService" in granted
    assert [action for action in granted if "*" in action] == []


def test_every_name_that_is_not_generated_holds_the_installations():
    named = {
        name: properties[key]
        for name, properties in resources(*values_of("Type", TEMPLATE["Resources"])).items()
        for key in ("Name", f"{TEMPLATE['Resources'][name]['Type'].rpartition(':')[2]}Name", "LayerName")
        if key in properties
    }

    assert all("${AWS::StackName}" in name["Fn::Sub"] for name in named.values())
    assert named.keys() >= {"DeployStateMachine", "TeardownStateMachine", "CoreLayer"}


def test_two_installations_share_an_account_without_touching_each_other():
    longest_name = "e" * 50
    with Driver() as sandbox:
        sandbox.given(stacks.web_stack("v1"))
        first = sandbox.outputs
        second = sandbox.deploy_template(ROOT / "template.yaml", longest_name)
        assert set(first.values()) & set(second.values()) == {first["Version"]}
        assert len(second["TeardownStateMachineArn"].rpartition(":")[2]) <= 80

        def send_to_second(request):
            sandbox.client("sqs").send_message(QueueUrl=second["RequestQueueUrl"], MessageBody=json.dumps(request))
            before = len(sandbox.published("Run Finished"))
            assert sandbox.until(lambda: len(sandbox.published("Run Finished")) > before, 3600)
            return sandbox.published("Run Finished")[-1]["outcome"]

        assert send_to_second(stacks.web_stack("v2")) == "REJECTED"
        assert send_to_second(stacks.web_stack("v2", name="blog")) == "SUCCEEDED"
        send_to_second({"action": "teardown", "stack": "shop"})
        assert sandbox.images() == {"example/web:v1"}
        assert sandbox.images(cluster="blog") == {"example/web:v2"}


def test_the_documented_number_of_patterns_fits_within_the_quotas_of_iam_and_lambda():
    clusters = [f"{number:029}*" for number in range(15)]
    roles = [f"arn:aws:iam::123456789012:role/{number:068}*" for number in range(20)]
    with Driver(parameters={"AllowedClusters": clusters, "PassableRoleArns": roles}) as sandbox:
        iam = sandbox.client("iam")
        shared = [
            size(iam.get_policy_version(PolicyArn=policy["Arn"], VersionId="v1")["PolicyVersion"]["Document"])
            for policy in iam.list_policies(Scope="Local")["Policies"]
        ]
        inline = [
            sum(
                size(iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"])
                for name in iam.list_role_policies(RoleName=role)["PolicyNames"]
            )
            for role in values_of("RoleName", iam.list_roles())
        ]
        functions = sandbox.client("lambda").list_functions()["Functions"]

    assert 2_000 < max(shared) <= 6_144
    assert 2_000 < max(inline) <= 10_240
    assert 2_000 < max(size(function["Environment"]["Variables"]) for function in functions) <= 4_096


def test_no_role_has_more_managed_policies_than_iam_allows():
    added_by_sam = 2  # Logging and tracing.
    counts = [sum("Statement" not in policy for policy in function["Policies"]) for function in FUNCTIONS.values()]

    assert max(counts) + added_by_sam <= 10


@pytest.mark.parametrize(
    ("parameter", "accepted", "refused"),
    [
        ("AllowedClusters", ["*", "shop-*", "pr_?"], ["", "a/b", "arn:aws:ecs:us-east-1:123456789012:cluster/shop"]),
        ("PassableRoleArns", ["*", "arn:aws-cn:iam::123456789012:role/team/shop-*"], ["", "shop-*"]),
        ("AlarmTopicArn", ["", "arn:aws:sns:us-east-1:123456789012:pager"], ["pager"]),
    ],
)
def test_a_parameter_refuses_what_would_match_nothing(parameter, accepted, refused):
    pattern = re.compile(TEMPLATE["Parameters"][parameter]["AllowedPattern"])

    assert [value for value in accepted + refused if pattern.fullmatch(value)] == accepted


def test_records_are_private_encrypted_and_outlive_the_installation():
    with Driver() as sandbox:
        s3, bucket = sandbox.client("s3"), sandbox.outputs["BucketName"]
        rules = s3.get_bucket_encryption(Bucket=bucket)["ServerSideEncryptionConfiguration"]["Rules"]
    table, bucket = (TEMPLATE["Resources"][name] for name in ("Table", "Bucket"))
    [statement] = resources("AWS::S3::BucketPolicy")["BucketPolicy"]["PolicyDocument"]["Statement"]

    assert list(values_of("SSEAlgorithm", rules)) == ["AES256"]
    assert list(bucket["Properties"]["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert (statement["Effect"], statement["Condition"]) == ("Deny", {"Bool": {"aws:SecureTransport": "false"}})
    assert table["Properties"]["SSESpecification"]["SSEEnabled"]
    assert all(queue["SqsManagedSseEnabled"] for queue in resources("AWS::SQS::Queue").values())
    assert table["DeletionPolicy"] == bucket["DeletionPolicy"] == "RetainExceptOnCreate"


def test_only_what_a_stack_still_needs_is_kept_for_good():
    with Driver() as sandbox:
        sandbox.given(stacks.web_stack())
        keys = [
            each["Key"]
            for each in sandbox.client("s3").list_objects_v2(Bucket=sandbox.outputs["BucketName"])["Contents"]
        ]
    rules = resources("AWS::S3::Bucket")["Bucket"]["LifecycleConfiguration"]["Rules"]
    expiring = tuple(rule["Prefix"] for rule in rules if rule["Status"] == "Enabled")

    assert {key.partition("/")[0] for key in keys if not key.startswith(expiring)} == {"stacks", "releases"}
