import json

import pytest

from ebbtide_sandbox.calls import AwsFault
from tests.driver import codes
from tests.stacks import ACCOUNT, definition, logging_to, service, stack

REPOSITORY = f"{ACCOUNT}.dkr.ecr.us-east-1.amazonaws.com/web"
SECRET = "correct-horse-battery"


class Surroundings:
    """What a request refers to outside ECS, all of it in order."""

    def __init__(self, sandbox):
        ec2, self.sandbox = sandbox.client("ec2"), sandbox
        self.vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.subnet = ec2.create_subnet(VpcId=self.vpc, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"]
        self.group = ec2.create_security_group(VpcId=self.vpc, GroupName="web", Description="web")["GroupId"]
        gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        ec2.attach_internet_gateway(VpcId=self.vpc, InternetGatewayId=gateway)
        table = ec2.create_route_table(VpcId=self.vpc)["RouteTable"]["RouteTableId"]
        ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
        ec2.associate_route_table(RouteTableId=table, SubnetId=self.subnet)

        trust = {"Effect": "Allow", "Principal": {"Service": "ecs-tasks.amazonaws.com"}, "Action": "sts:AssumeRole"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
        sandbox.client("iam").create_role(RoleName="execution", AssumeRolePolicyDocument=policy)
        manifest = {"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "layers": []}
        sandbox.client("ecr").create_repository(repositoryName="web")
        sandbox.client("ecr").put_image(repositoryName="web", imageTag="v1", imageManifest=json.dumps(manifest))
        sandbox.client("logs").create_log_group(logGroupName="/shop/web")
        sandbox.client("ssm").put_parameter(Name="/shop/key", Value=SECRET, Type="SecureString")
        self.secret = sandbox.client("secretsmanager").create_secret(Name="shop/db", SecretString=SECRET)["ARN"]

    def target_group(self, target_type):
        settings = {"Protocol": "HTTP", "Port": 80, "VpcId": self.vpc, "TargetType": target_type}
        (group,) = self.sandbox.client("elbv2").create_target_group(Name="web", **settings)["TargetGroups"]
        return [{"targetGroupArn": group["TargetGroupArn"], "containerName": "app", "containerPort": 80}]

    def request(self, container=None, network=None, options=None, names=("web",), **fields):
        secrets = [{"name": "DB", "valueFrom": self.secret}, {"name": "KEY", "valueFrom": "/shop/key"}]
        app = {"image": f"{REPOSITORY}:v1", "logConfiguration": logging_to("/shop/web"), "secrets": secrets}
        awsvpc = {"subnets": [self.subnet], "securityGroups": [self.group], "assignPublicIp": "ENABLED"}
        fields |= {"taskDefinition": "web", "networkConfiguration": {"awsvpcConfiguration": awsvpc | (network or {})}}
        definitions = [definition(container=app | (container or {}))]
        request = stack(taskDefinitions=definitions, services=[service(name, **fields) for name in names])
        return request | {"options": options or {}}


@pytest.fixture
def around(sandbox):
    return Surroundings(sandbox)


def test_a_request_whose_references_are_in_order_deploys_without_a_word_or_a_secret_read(sandbox, around):
    result = sandbox.given(around.request())

    assert (result.warnings, sandbox.images()) == ([], {f"{REPOSITORY}:v1"})
    made = [call for call in sandbox.calls if call.caller != "client"]
    assert {"ec2", "ecr", "iam", "logs", "secretsmanager", "ssm"} <= {call.service for call in made}
    assert [call for call in made if call.operation.startswith(("GetSecretValue", "GetParameter"))] == []


def test_all_that_is_certainly_wrong_is_rejected_at_once_before_any_write(sandbox, around):
    sandbox.client("iam").delete_role(RoleName="execution")
    sandbox.client("ssm").delete_parameter(Name="/shop/key")
    container = {"image": f"{REPOSITORY}:v2", "logConfiguration": logging_to("/shop/wbe")}
    network = {"subnets": ["subnet-0badbad0"], "securityGroups": ["sg-0badbad0"]}

    result = sandbox.deploy(around.request(container, network, loadBalancers=around.target_group("instance")))

    assert (result.outcome, sandbox.ecs_writes(), sandbox.store.claims.in_cluster("shop")) == ("REJECTED", [], {})
    assert sorted(codes(result.problems)) == [
        "ImageNotFound",
        "LogGroupMissing",
        "RoleNotAssumable",
        "SecretMissing",
        "SecurityGroupNotFound",
        "SubnetNotFound",
        "TargetTypeMismatch",
    ]


def test_what_is_only_doubtful_is_a_warning_in_the_plan_and_stops_no_deploy(sandbox, around):
    fields = {"network": {"assignPublicIp": "DISABLED"}, "loadBalancers": around.target_group("ip")}
    rule = {
        "ListenerArn": sandbox.balancers.create_listener(subnets=[around.subnet]),
        "Priority": 1,
        "Conditions": [{"Field": "path-pattern", "Values": ["/*"]}],
        "Actions": [{"Type": "forward", "TargetGroupArn": fields["loadBalancers"][0]["targetGroupArn"]}],
    }

    plan = sandbox.deploy(around.request(options={"dryRun": True}, **fields))
    sandbox.call_later(20, lambda: sandbox.client("elbv2").create_rule(**rule))  # Another tool is a little late.
    result = sandbox.given(around.request(**fields))

    assert sorted(codes(plan.warnings)) == ["RegistryUnreachable", "SlowTargetGroup", "TargetGroupUnattached"]
    assert "adds about 4.3 min to each rollout" in next(
        w.evidence for w in plan.warnings if w.code == "SlowTargetGroup"
    )
    assert (plan.outcome, result.warnings) == ("PLANNED", plan.warnings)


def test_what_the_installation_may_not_look_at_is_reported_as_not_checked(sandbox, around):
    def deny(call):
        if call.service == "ecr":
            raise AwsFault("AccessDeniedException", "User is not authorized, by a service control policy")

    sandbox.intercept(before=deny)

    (warning,) = sandbox.given(around.request({"image": f"{REPOSITORY}:v2"})).warnings

    assert (warning.code, warning.resource) == ("NotChecked", "service/web")
    assert "not checked" in warning.evidence
    assert f"{REPOSITORY}:v2" in warning.evidence


def test_a_fault_that_many_services_share_is_reported_once(sandbox, around):
    names = [f"web-{number}" for number in range(30)]

    (problem,) = sandbox.deploy(around.request(network={"securityGroups": ["sg-0badbad0"]}, names=names)).problems

    assert (problem.code, problem.resource) == ("SecurityGroupNotFound", "service/web-0")
    assert "29 more" in problem.evidence


def test_a_flood_of_faults_is_cut_short_and_hides_no_other_kind(sandbox, around):
    secrets = [{"name": f"KEY_{number}", "valueFrom": f"/absent/{number}"} for number in range(80)]

    result = sandbox.deploy(around.request({"secrets": secrets}, {"securityGroups": ["sg-0badbad0"]}))

    assert codes(result.problems) == ["SecretMissing"] * 10 + ["SecurityGroupNotFound"]
    assert "70 more" in result.problems[9].evidence
