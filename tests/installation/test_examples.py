import json
import re

import pytest
from click.testing import CliRunner

from ebbtide.client import Client
from ebbtide_cli.main import main
from tests import stacks
from tests.driver import Driver
from tests.installation.definitions import ROOT
from tests.kinds.routed import BLUE_GREEN, routed

EXAMPLES = ROOT / "examples"
READS = r":(Describe|Get|List|Query)"


def ebbtide(*arguments, exits=0, **variables):
    ran = CliRunner().invoke(main, [*map(str, arguments), "--json"], env=variables, catch_exceptions=False)
    assert ran.exit_code == exits, ran.output
    return json.loads(ran.stdout)


def test_the_first_stack_of_the_manual_deploys_without_a_warning_and_expires():
    limits = {"AllowedClusters": "hello*", "PassableRoleArns": "arn:aws:iam::123456789012:role/ebbtide-foundation-*"}
    with Driver(parameters=limits) as sandbox:
        outputs = sandbox.deploy_template(EXAMPLES / "foundation.yaml", "ebbtide-foundation")
        # moto's CloudFormation ignores the template's SubnetRouteTableAssociation.
        ec2, tag = sandbox.client("ec2"), {"Name": "tag:aws:cloudformation:logical-id", "Values": ["Routes"]}
        [routes] = ec2.describe_route_tables(Filters=[tag])["RouteTables"]
        ec2.associate_route_table(RouteTableId=routes["RouteTableId"], SubnetId=outputs["SUBNET"])

        result = ebbtide("deploy", EXAMPLES / "hello.yaml", AWS_REGION="us-east-1", STACK=None, TAG=None, **outputs)

        assert (result["outcome"], result["warnings"]) == ("SUCCEEDED", [])
        assert sandbox.images(cluster="hello") == {"public.ecr.aws/docker/library/nginx:stable"}
        sandbox.advance(4_500)
        assert sandbox.client("ecs").list_clusters()["clusterArns"] == []


@pytest.fixture
def sandbox():
    with Driver() as driver:
        yield driver


@pytest.fixture
def policies(sandbox):
    """The statements of each policy in client-policy.yaml, as deployed for the sandbox's installation."""
    parameters = {name: sandbox.outputs[name] for name in ("RequestQueueArn", "TableName", "BucketName")}
    outputs = sandbox.deploy_template(EXAMPLES / "client-policy.yaml", "client", parameters)
    versions = {
        name: sandbox.client("iam").get_policy_version(PolicyArn=arn, VersionId="v1") for name, arn in outputs.items()
    }
    return {name: version["PolicyVersion"]["Document"]["Statement"] for name, version in versions.items()}


def test_the_installations_own_policies_are_those_of_the_example(sandbox, policies):
    def grants(statements):
        listed = ((action, each["Resource"]) for each in statements for action in actions([each]))
        return {(action, arn) for action, arns in listed for arn in ([arns] if isinstance(arns, str) else arns)}

    for name, statements in policies.items():
        version = sandbox.client("iam").get_policy_version(PolicyArn=sandbox.outputs[name], VersionId="v1")
        own = version["PolicyVersion"]["Document"]["Statement"]

        assert actions(own) == actions(statements)
        # The example takes patterns for these two.
        assert {action for action, _ in grants(own) ^ grants(statements)} <= {
            "ecs:ExecuteCommand",
            "logs:FilterLogEvents",
        }


def actions(statements):
    named = (statement["Action"] for statement in statements)
    return {action for each in named for action in ([each] if isinstance(each, str) else each)}


def unused(sandbox):
    return {action for caller, action in sandbox.granted - sandbox.used_grants if caller == "client"}


def test_the_send_policy_allows_every_request_and_grants_nothing_more(sandbox, policies, tmp_path):
    small, large = tmp_path / "small.json", tmp_path / "large.json"
    small.write_text(json.dumps(stacks.web_stack("v1")))
    bulk = {"environment": [{"name": "BULK", "value": "x" * 55_000}]}
    request = stacks.web_stack("v2")
    request["taskDefinitions"] += [stacks.definition(f"job-{number}", container=bulk) for number in range(4)]
    large.write_text(json.dumps(request))
    sandbox.restrict_client({"Statement": policies["SendPolicyArn"]})

    assert ebbtide("plan", small)["outcome"] == "PLANNED"
    for command in (
        ("deploy", small),
        ("deploy", large),
        ("rollback", "shop"),
        ("freeze", "shop"),
        ("unfreeze", "shop"),
        ("teardown", "shop", "--yes"),
        ("deploy", small),
        ("disown", "shop"),
    ):
        result = ebbtide(*command)
        assert result["outcome"] == "SUCCEEDED"
    ebbtide("cancel", "shop")
    assert result["runId"] in json.dumps(ebbtide("history", "shop"))
    assert result["runId"] in json.dumps(ebbtide("history", "shop", "--run", result["runId"]))
    assert unused(sandbox) == set()


def test_the_client_policies_can_read_no_stored_request(sandbox, policies):
    sandbox.given(stacks.web_stack(container={"environment": [{"name": "PASSWORD", "value": "hunter2"}]}))
    s3, bucket = sandbox.client("s3"), sandbox.outputs["BucketName"]
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    private = [key for key in keys if b"hunter2" in s3.get_object(Bucket=bucket, Key=key)["Body"].read()]
    sandbox.restrict_client({"Statement": [statement for policy in policies.values() for statement in policy]})

    assert private
    for key in private:
        with pytest.raises(s3.exceptions.ClientError, match="AccessDenied"):
            s3.get_object(Bucket=bucket, Key=key)


def test_the_inspect_policy_adds_status_and_import_and_nothing_more(sandbox, policies):
    sandbox.balancers.make_up_listener(stacks.LISTENER)
    sandbox.ecs.add_auto_scaling_group("spot", cluster="shop")
    sandbox.given(routed(strategy=BLUE_GREEN) | {"capacityProviders": [stacks.provider()]})
    sandbox.restrict_client({"Statement": policies["SendPolicyArn"]})
    assert "error" in ebbtide("status", "shop", exits=1)

    sandbox.restrict_client({"Statement": policies["SendPolicyArn"] + policies["InspectPolicyArn"]})

    assert ebbtide("status", "shop")["services"][0]["running"] == 2
    assert ebbtide("import", "--cluster", "shop")["services"][0]["serviceName"] == "web"
    sandbox.ecs.degrade("web", "crash")
    sandbox.advance(10)
    assert ebbtide("status", "shop")["services"][0]["causes"] == ["ContainerCrashed"]
    assert [action for action in unused(sandbox) if action.startswith(("ecs:", "elasticloadbalancing:"))] == []


def test_the_read_policy_shows_a_stack_and_can_change_nothing(sandbox, policies):
    sandbox.balancers.make_up_listener(stacks.LISTENER)
    sandbox.ecs.add_auto_scaling_group("spot", cluster="shop")
    request = routed(strategy=BLUE_GREEN) | {"capacityProviders": [stacks.provider()]}
    metrics = {"metricNames": ["CPUUtilization"], "resolutionSeconds": 20}
    request["services"][0]["monitoring"] = {"metricConfigurations": [metrics]}  # Only its revision reports this.
    request["tasks"] = [{"name": "nightly", "like": "web", "command": ["report"], "schedule": "rate(1 day)"}]
    deployed = sandbox.given(request)
    sandbox.ecs.degrade("web", "crash")
    sandbox.advance(10)
    sandbox.restrict_client({"Statement": policies["ReadPolicyArn"]})

    assert ebbtide("status")["stacks"][0]["services"][0]["causes"] == ["ContainerCrashed"]
    assert ebbtide("status", "shop")["release"]["runId"] == deployed.run_id
    assert ebbtide("releases", "shop")["releases"][0]["images"] == {"web": {"app": "example/web:v1"}}
    assert ebbtide("history", "shop", "--follow")["runId"] == deployed.run_id
    assert "may not call SendMessage" in ebbtide("teardown", "shop", "--yes", exits=1)["error"]
    assert [action for action in actions(policies["ReadPolicyArn"]) if not re.search(READS, action)] == []
    assert [action for action in unused(sandbox) if action.startswith(("ecs:", "elasticload", "scheduler:"))] == []


def test_the_on_call_policy_reads_and_sends_and_adds_only_logs_and_a_shell(sandbox, policies):
    sandbox.client("logs").create_log_group(logGroupName="web")
    sandbox.ecs.set_image("example/web:v1", prints=["listening"])
    container = {"logConfiguration": stacks.logging_to("web")}
    request = stacks.web_stack(container=container, enableExecuteCommand=True)
    request["taskDefinitions"][0]["taskRoleArn"] = stacks.role("web")
    sandbox.given(request)
    sandbox.advance(30)
    sandbox.restrict_client({"Statement": policies["OnCallPolicyArn"]})

    assert ebbtide("status", "shop")["health"] == "healthy"
    assert ebbtide("freeze", "shop")["outcome"] == "SUCCEEDED"
    assert "listening" in CliRunner().invoke(main, ["logs", "shop"]).stdout
    Client().start_exec("shop", "web")

    added = actions(policies["OnCallPolicyArn"]) - actions(policies["ReadPolicyArn"] + policies["SendPolicyArn"])
    assert added == {"ecs:DescribeTaskDefinition", "ecs:ExecuteCommand", "logs:FilterLogEvents"}
    assert added.isdisjoint(unused(sandbox))
    assert all(statement in policies["OnCallPolicyArn"] for statement in policies["ReadPolicyArn"])
    assert actions(policies["SendPolicyArn"]) <= actions(policies["OnCallPolicyArn"])
