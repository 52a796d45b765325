"""Every form of a definition gives what its clean form gives."""

import pytest

from ebbtide.decisions.intake.documents import parse_document
from ebbtide.decisions.intake.reader import read_request
from ebbtide.decisions.shapes import input_shape, project
from tests.intake.samples import NETWORK, ROLE, causes, container, definition, fargate, request, service

CLEAN = fargate(container(portMappings=[{"containerPort": 80, "protocol": "tcp"}], essential=True))
PASCAL = {
    "Family": "web",
    "RequiresCompatibilities": ["FARGATE"],
    "NetworkMode": "awsvpc",
    "Cpu": 256,
    "Memory": 512,
    "ContainerDefinitions": [
        {
            "Name": "app",
            "Image": "nginx:1",
            "Memory": "128",
            "Essential": "True",
            "PortMappings": [{"ContainerPort": "80", "Protocol": "TCP"}],
        }
    ],
}
RESOURCE = {"Type": "AWS::ECS::TaskDefinition", "Properties": PASCAL}
EXPORTED = CLEAN | {"revision": 3, "status": "ACTIVE", "compatibilities": ["EC2"], "pidMode": "", "volumes": None}
RESERVED_TAGS = [{"key": "ebbtide:stack", "value": "old"}, {"key": "aws:cloudformation:stack-name", "value": "x"}]


def read_service(entry):
    return read_request(request(services=[entry])).services[0]


@pytest.mark.parametrize(
    "form",
    [
        CLEAN,
        PASCAL,
        RESOURCE,
        {"AWSTemplateFormatVersion": "2010-09-09", "Resources": {"Web": RESOURCE, "Logs": {"Type": "Other"}}},
        EXPORTED,
        {"taskDefinition": EXPORTED, "tags": []},
        {"taskDefinition": EXPORTED, "tags": RESERVED_TAGS, "ResponseMetadata": {}},
        CLEAN | {"cpu": ".25 vCPU", "memory": ".5 gb"},
        CLEAN | {"cpu": 256.0, "memory": "512MB", "taskRoleArn": "", "networkMode": "AWSVPC"},
    ],
)
def test_a_task_definition_reads_the_same_in_every_form(form):
    assert read_request(request(form)).task_definitions == [CLEAN]


@pytest.mark.parametrize(("written", "meant"), [("false", "DISABLED"), (True, "ENABLED"), ("enabled", "ENABLED")])
def test_a_boolean_stands_for_enabled_or_disabled(written, meant):
    network = {"awsvpcConfiguration": {"subnets": ["subnet-1"], "assignPublicIp": written}}

    read = read_service(service(networkConfiguration=network))

    assert read["networkConfiguration"]["awsvpcConfiguration"]["assignPublicIp"] == meant


def test_empty_values_that_mean_something_are_kept():
    given = definition(container(environment=[{"name": "A", "value": ""}]), volumes=[{"name": "v", "host": {}}])

    read = read_request(request(given, services=[service(loadBalancers=[], tags=[])]))

    assert read.task_definitions == [given]
    assert read.services == [service(loadBalancers=[], tags=[])]


def test_a_json_number_in_a_text_field_keeps_its_digits():
    document = parse_document('{"command": [1.10, 1e3, 12, true]}')

    read = read_request(request(definition(container(**document))))

    assert read.task_definitions[0]["containerDefinitions"][0]["command"] == ["1.10", "1e3", "12", "true"]


def test_a_service_export_gives_up_what_only_its_primary_deployment_reports():
    connect = {"enabled": True, "namespace": "shop"}
    export = service(
        serviceArn="arn",
        clusterArn="arn:aws:ecs:us-east-1:123456789012:cluster/elsewhere",
        roleArn="arn:aws:iam::123456789012:role/aws-service-role/ecs.amazonaws.com/AWSServiceRoleForECS",
        tags=[*RESERVED_TAGS, {"key": "team", "value": "shop"}],
        deployments=[
            {"status": "ACTIVE", "serviceConnectConfiguration": {"enabled": False}},
            {"status": "PRIMARY", "serviceConnectConfiguration": connect, "platformVersion": "1.4.0"},
        ],
    )

    assert read_service({"services": [export], "failures": []}) == service(
        tags=[{"key": "team", "value": "shop"}], serviceConnectConfiguration=connect
    )


def test_an_exports_own_role_becomes_the_role():
    balancers = [{"loadBalancerName": "classic", "containerName": "app", "containerPort": 80}]

    assert read_service(service(roleArn=ROLE, loadBalancers=balancers)) == service(role=ROLE, loadBalancers=balancers)


def test_a_daemons_count_is_dropped_from_an_export_but_refused_when_written():
    daemon = service(schedulingStrategy="DAEMON")

    assert read_service(daemon | {"desiredCount": 3, "runningCount": 3}) == daemon
    assert causes(request(services=[daemon | {"desiredCount": 3}])) == [("EcsWouldRefuse", "services[0].desiredCount")]


def test_a_describe_reply_yields_each_of_its_services():
    reply = {"services": [service(), service(serviceName="api")], "desiredCount": 2}

    assert read_request(request(services=[reply])).services == [
        service(desiredCount=2),
        service(serviceName="api", desiredCount=2),
    ]


def test_a_describe_reply_with_failures_is_refused_rather_than_read_as_fewer_services():
    reply = {"services": [service()], "failures": [{"reason": "MISSING"}]}

    assert causes(request(services=[reply])) == [("MissingField", "services[0]")]


def test_a_service_may_name_the_stacks_cluster_but_no_other():
    assert read_service(service(cluster="arn:aws:ecs:us-east-1:123456789012:cluster/main")) == service()
    assert causes(request(services=[service(cluster="other")])) == [("ClusterMismatch", "services[0].cluster")]


def test_a_described_cluster_becomes_its_input():
    reply = {"clusters": [{"clusterName": "main", "status": "ACTIVE", "statistics": []}], "failures": []}

    assert read_request(request(cluster=reply)).cluster == {"clusterName": "main"}


def test_cloudformations_own_spellings_are_understood():
    given = {
        "ServiceName": "web",
        "TaskDefinition": "web",
        "PlacementStrategies": [{"Type": "binpack", "Field": "cpu"}],
    }

    assert read_service(given) == service(placementStrategy=[{"type": "binpack", "field": "cpu"}])


def test_projection_keeps_only_input_members_at_every_depth():
    hooks = {"lifecycleHooks": [{"hookDetails": {"free": "form"}}]}
    network = {"awsvpcConfiguration": NETWORK["awsvpcConfiguration"] | {"new": 1}}
    described = service(status="ACTIVE", networkConfiguration=network, deploymentConfiguration=hooks)

    assert project(described, input_shape("CreateService")) == service(
        networkConfiguration=NETWORK, deploymentConfiguration=hooks
    )
