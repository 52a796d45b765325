"""Each mistake in a definition is reported once, at its path."""

import pytest

from ebbtide.decisions.intake.names import image_problems
from ebbtide.decisions.intake.reader import read_request
from ebbtide.decisions.intake.references import check_service, check_task
from tests.intake.samples import NETWORK, ROLE, causes, container, definition, fargate, refusal, request, service, task

LOGS = {"logDriver": "awslogs", "options": {"awslogs-stream-prefix": "ecs"}}
PUBLIC = {"awsvpcConfiguration": {"subnets": ["subnet-1"], "assignPublicIp": "ENABLED"}}
APP = "containerDefinitions[0]"


def app(**fields):
    return definition(container(**fields))


@pytest.mark.parametrize(
    ("given", "code", "path"),
    [
        (app(Name="other"), "DuplicateKey", f"{APP}.name"),
        (app(image=""), "MissingField", f"{APP}.image"),
        (app(image="<image>"), "Placeholder", f"{APP}.image"),
        (app(name="my app"), "InvalidName", f"{APP}.name"),
        (app(memory={"Ref": "Size"}), "IntrinsicFunction", f"{APP}.memory"),
        (app(memory=float("nan")), "InvalidValue", f"{APP}.memory"),
        (app(memory=10**400), "InvalidValue", f"{APP}.memory"),
        (app(memory=True), "WrongType", f"{APP}.memory"),
        (app(memory=None), "MissingField", f"{APP}.memory"),
        (app(memoryReservation=256), "EcsWouldRefuse", f"{APP}.memory"),
        (app(command="echo hi"), "WrongType", f"{APP}.command"),
        (app(command=["a", None]), "WrongType", f"{APP}.command[1]"),
        (app(command=["\ud83d"]), "InvalidValue", f"{APP}.command[0]"),
        (app(essential=False), "EcsWouldRefuse", "containerDefinitions"),
        (app(links=["db:alias"]), "UnknownReference", f"{APP}.links[0]"),
        (app(mountPoints=[{"sourceVolume": "v"}]), "UnknownReference", f"{APP}.mountPoints[0].sourceVolume"),
        (app(healthCheck={"command": ["x"], "interval": 1}), "EcsWouldRefuse", f"{APP}.healthCheck.interval"),
        (app(secrets=[{"name": "A", "valueFrom": "/a"}]), "MissingExecutionRole", "executionRoleArn"),
        (definition(container(), container()), "DuplicateName", "containerDefinitions[1]"),
        (definition(networkMode="vpc"), "InvalidValue", "networkMode"),
        (definition(taskRoleArn="arn:aws:iam::ACCOUNT:role/x"), "Placeholder", "taskRoleArn"),
        (definition(taskRoleArn="arn:role"), "InvalidArn", "taskRoleArn"),
        (definition(tags=[{"key": "ebbtide:stack"}]), "ReservedTag", "tags[0].key"),
        (definition(tags=[{"key": "a", "value": "b,c"}]), "EcsWouldRefuse", "tags[0].value"),
        (definition(tags=[{"key": f"k{n}"} for n in range(49)]), "TooLarge", "tags"),
        (fargate(cpu="0.25"), "InvalidValue", "cpu"),
        (fargate(cpu=None), "FargateSize", "cpu"),
        (fargate(runtimePlatform={"operatingSystemFamily": "WINDOWS_SERVER_2022_CORE"}), "FargateSize", "cpu"),
        (fargate(networkMode="host"), "FargateUnsupported", "networkMode"),
        (fargate(container(privileged=True)), "FargateUnsupported", f"{APP}.privileged"),
        (fargate(container(logConfiguration=LOGS)), "MissingExecutionRole", "executionRoleArn"),
        (
            fargate(container(portMappings=[{"containerPort": 80, "hostPort": 81}])),
            "EcsWouldRefuse",
            f"{APP}.portMappings[0].hostPort",
        ),
    ],
)
def test_a_mistake_in_a_task_definition_is_reported_once_at_its_path(given, code, path):
    assert causes(request(given)) == [(code, f"taskDefinitions[0].{path}")]


@pytest.mark.parametrize(
    ("fields", "code", "path"),
    [
        ({"taskDefinition": None}, "MissingField", "taskDefinition"),
        ({"taskDefinition": "web:latest"}, "InvalidName", "taskDefinition"),
        ({"clientToken": "x"}, "ReservedField", "clientToken"),
        ({"desiredCount": ""}, "WrongType", "desiredCount"),
        ({"dependsOn": ["db"]}, "UnknownReference", "dependsOn[0]"),
        ({"dependsOn": ["web"]}, "DependencyCycle", "dependsOn"),
        ({"role": ROLE}, "EcsWouldRefuse", "role"),
        ({"networkConfiguration": NETWORK}, "EcsWouldRefuse", "networkConfiguration"),
        ({"loadBalancers": [{"containerName": "ap"}]}, "UnknownReference", "loadBalancers[0].containerName"),
        (
            {"loadBalancers": [{"containerName": "app", "containerPort": 80}]},
            "UnknownReference",
            "loadBalancers[0].containerPort",
        ),
        ({"volumeConfigurations": [{"name": "disk"}]}, "UnknownReference", "volumeConfigurations[0].name"),
        (
            {"serviceConnectConfiguration": {"enabled": True, "services": [{"portName": "http"}]}},
            "UnknownReference",
            "serviceConnectConfiguration.services[0].portName",
        ),
        (
            {"launchType": "EC2", "capacityProviderStrategy": [{"capacityProvider": "spot"}]},
            "EcsWouldRefuse",
            "capacityProviderStrategy",
        ),
        (
            {"deploymentConfiguration": {"maximumPercent": 100, "minimumHealthyPercent": 100}},
            "EcsWouldRefuse",
            "deploymentConfiguration",
        ),
        (
            {"taskDefinition": "other", "launchType": "EC2", "networkConfiguration": PUBLIC},
            "EcsWouldRefuse",
            "networkConfiguration.awsvpcConfiguration.assignPublicIp",
        ),
        (
            {"taskDefinition": "other", "launchType": "FARGATE", "schedulingStrategy": "DAEMON"},
            "FargateUnsupported",
            "schedulingStrategy",
        ),
    ],
)
def test_a_mistake_in_a_service_is_reported_once_at_its_path(fields, code, path):
    assert causes(request(definition(), services=[service(**fields)])) == [(code, f"services[0].{path}")]


@pytest.mark.parametrize(
    ("fields", "code", "path"),
    [
        ({"name": None}, "MissingField", "name"),
        ({"name": "m" * 65}, "InvalidName", "name"),
        ({"cluster": "main"}, "ReservedField", "cluster"),
        ({"startedBy": "me"}, "ReservedField", "startedBy"),
        ({"container": "db"}, "UnknownReference", "container"),
        (
            {"overrides": {"containerOverrides": [{"name": "db"}]}},
            "UnknownReference",
            "overrides.containerOverrides[0].name",
        ),
    ],
)
def test_a_mistake_in_a_task_is_reported_once_at_its_path(fields, code, path):
    assert causes(request(definition(), tasks=[task(**fields)])) == [(code, f"tasks[0].{path}")]


def test_what_ecs_accepts_is_not_refused():
    harmless = container(links=[], privileged=False, linuxParameters={"tmpfs": [{"containerPath": "/t", "size": 1}]})
    spot = service(capacityProviderStrategy=[{"capacityProvider": "FARGATE_SPOT"}], networkConfiguration=PUBLIC)
    external = {"serviceName": "api", "deploymentController": {"type": "EXTERNAL"}}

    read = read_request(request(fargate(harmless), services=[spot, external]))

    assert read.services == [spot, external]


def test_all_errors_come_at_once_without_their_consequences():
    broken = definition({"name": "app", "imgae": "nginx", "memory": "lots"})
    balanced = service(loadBalancers=[{"containerName": "web"}])

    assert causes(request(broken, stack="Shop", services=[balanced], options={"timeoutSeconds": 0})) == [
        ("InvalidName", "stack"),
        ("UnknownKey", f"taskDefinitions[0].{APP}.imgae"),
        ("WrongType", f"taskDefinitions[0].{APP}.memory"),
        ("UnknownReference", "services[0].loadBalancers[0].containerName"),
        ("InvalidValue", "options.timeoutSeconds"),
    ]


def test_a_size_that_fargate_lacks_comes_with_the_nearest_valid_ones():
    [problem] = refusal(request(fargate(cpu="256", memory="4096")))

    assert problem.remedy == "The nearest valid sizes: cpu 256 with memory 2048; cpu 512 with memory 4096."


def test_one_service_listed_per_subnet_is_told_to_become_one():
    services = [service(networkConfiguration={"awsvpcConfiguration": {"subnets": [f"subnet-{n}"]}}) for n in "abc"]

    [problem] = refusal(request(services=services))

    assert "services[0], services[1], services[2]" in problem.evidence
    assert "one service with all the subnets (subnet-a, subnet-b, subnet-c)" in problem.remedy


def test_an_ecspresso_template_points_to_render():
    [problem] = refusal(request(app(image="web:{{ must_env `TAG` }}")))

    assert "ecspresso render" in problem.remedy


@pytest.mark.parametrize(
    "environment",
    [
        "A=hunter2",
        ["A=hunter2"],
        {"A": ["hunter2"]},
        {"name": "A", "value": "hunter2"},
        [{"name": "A", "value": ["hunter2"]}],
        [{"name": "A", "value": "hunter2\ud800"}],
        [{"name": "A", "value": "x", "hunter2": None}],
        [{"name": "A", "value": {"Fn::Sub": "hunter2"}}],
        [{"name": "A", "value": "hunter2" * 10_000}],
    ],
)
def test_no_problem_repeats_an_environment_value(environment):
    overrides = {"containerOverrides": [{"name": "app", "environment": environment}]}

    problems = refusal(request(app(environment=environment), tasks=[task(overrides=overrides)]))

    assert len(problems) == 2
    assert "hunter2" not in repr(problems)


@pytest.mark.parametrize("image", ["web:missing", "localhost:5000/a/b:V1.2_x", "a@sha256:" + "0" * 64])
def test_real_images_pass(image):
    assert image_problems(image, "here") == []


@pytest.mark.parametrize(
    "image",
    ["web:", "web:$TAG", "IMAGE_URI", "https://a/b", "a b", "a@sha256:1", "X.dkr.ecr.us-east-1.amazonaws.com/a"],
)
def test_unfinished_images_do_not(image):
    assert [problem.resource for problem in image_problems(image, "here")] == ["here"]


def test_a_definition_from_ecs_is_checked_against_how_it_is_launched():
    launch = {"launchType": "FARGATE", "networkConfiguration": NETWORK}
    described = definition(networkMode="awsvpc", cpu="256", memory="512", compatibilities=["EC2", "FARGATE"])

    assert check_service(service(**launch), described, "service/web") == []
    assert [problem.resource for problem in check_task(task(), described, "t")] == ["t.networkConfiguration"]
    assert "needs the awsvpc network mode" in check_service(service(**launch), definition(), "s")[0].evidence
