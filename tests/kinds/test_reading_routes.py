"""Routes and capacity providers in a request."""

import pytest

from ebbtide.decisions.intake.reader import read_request
from tests.kinds.routed import routed
from tests.kinds.test_reading import problems_of
from tests.stacks import LISTENER, definition, provider, route, service, stack, web_stack

AT = "services[0].route"
TWO_PORTS = {"portMappings": [{"containerPort": 80}, {"containerPort": 9090}]}


def test_an_exported_target_group_reads_like_a_written_one():
    exported = {
        "TargetGroupName": "web",
        "TargetGroupArn": "arn:x",
        "LoadBalancerArns": [],
        "Matcher": {"HttpCode": 200},
    }
    exported |= {"Attributes": [{"Key": "stickiness.enabled", "Value": True}], "Tags": [{"Key": "Team", "Value": "a"}]}

    request = read_request(routed(host="Shop.Example.com", targetGroup=exported))

    group = {"name": "web", "matcher": {"httpCode": "200"}, "attributes": {"stickiness.enabled": "true"}}
    assert request.services[0]["route"] == route(targetGroup=group | {"tags": {"Team": "a"}})
    assert read_request(request.to_wire()) == request


@pytest.mark.parametrize(
    ("request_", "problem"),
    [
        (routed(hosts=[]), ("MissingField", AT)),
        (routed(host="https://shop.example.com"), ("InvalidValue", f"{AT}.hosts[0]")),
        (routed(paths=["api"]), ("InvalidValue", f"{AT}.paths[0]")),
        (routed(paths=[f"/{name}" for name in "abcde"]), ("TooLarge", AT)),
        (routed(priority=0), ("InvalidValue", f"{AT}.priority")),
        (routed(listenerArn=LISTENER.replace("/app/", "/net/")), ("InvalidArn", f"{AT}.listenerArn")),
        (routed(container=TWO_PORTS), ("MissingField", AT)),
        (routed(containerPort=81), ("MissingField", AT)),
        (routed(containerName="ap"), ("UnknownReference", f"{AT}.containerName")),
        (routed(more={"deploymentConfiguration": {"strategy": "CANARY"}}), ("MissingField", f"{AT}.roleArn")),
        (routed(more={"deploymentController": {"type": "CODE_DEPLOY"}}), ("InvalidValue", AT)),
        (routed(targetGroup={"name": "web_1"}), ("InvalidName", f"{AT}.targetGroup.name")),
        (routed(targetGroup={"protocol": "TCP"}), ("InvalidValue", f"{AT}.targetGroup.protocol")),
        (routed(targetGroup={"targetType": "instance"}), ("EcsWouldRefuse", f"{AT}.targetGroup.targetType")),
        (
            stack(
                taskDefinitions=[definition()],
                services=[service(route=route()), service("b", taskDefinition="web", route=route(paths=["/*"]))],
            ),
            ("DuplicateName", "services[1].route"),
        ),
        (web_stack() | {"cluster": "shop", "capacityProviders": [provider()]}, ("InvalidValue", "capacityProviders")),
        (stack(capacityProviders=[provider("ecs-spot")]), ("InvalidName", "capacityProviders[0].name")),
        (
            stack(capacityProviders=[{"name": "m", "managedInstancesProvider": {}}]),
            ("InvalidValue", "capacityProviders[0].managedInstancesProvider"),
        ),
    ],
)
def test_a_mistake_is_named_once(request_, problem):
    assert problems_of(request_) == [problem]
