"""Properties of generated requests. Each seed replays."""

from random import Random

import pytest

from tests.generated_stacks import generated_stack, reworded

# These are never reset, or are filled in by ECS from other fields when the service is created.
_FOLLOW_HISTORY = {"desiredCount", "availabilityZoneRebalancing", "roleArn"}
_IDENTITY = {"serviceArn", "clusterArn", "taskDefinition", "deployments", "events", "createdAt", "createdBy"}
_PROGRESS = {"runningCount", "pendingCount", "currentServiceDeployment", "currentServiceRevisions"}


def plan(sandbox, request):
    result = sandbox.deploy(request | {"options": request["options"] | {"dryRun": True}})
    assert result.outcome == "PLANNED", result.problems
    return result.changes, [each for each in result.drift if each.field != "desiredCount"]


def settled_state(sandbox, cluster):
    """What ECS holds, read without the product's own comparison."""
    definitions = {each["taskDefinitionArn"]: each for each in sandbox.ecs.task_definitions()}
    state = {}
    for service in sandbox.ecs.services():
        if service["clusterArn"].endswith(f"/{cluster}"):
            fields = {key: service[key] for key in service.keys() - _FOLLOW_HISTORY - _IDENTITY - _PROGRESS}
            fields["connect"] = service["deployments"][0].get("serviceConnectConfiguration")
            fields["containers"] = definitions[service["taskDefinition"]]["containerDefinitions"]
            fields["tags"] = [tag for tag in service["tags"] if tag["key"] != "ebbtide:stack"]
            fields["strategies"] = str(fields.pop("placementStrategy")).replace("host", "instanceId")
            state[service["serviceName"]] = unordered(fields)
    return state


def unordered(value):
    if isinstance(value, dict):
        members = {key: unordered(value[key]) for key in sorted(value)}
        return {key: each for key, each in members.items() if each not in (None, False, [], {})}
    return sorted(map(unordered, value), key=str) if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(3))
def test_any_request_once_deployed_plans_as_empty_however_it_is_worded_and_whatever_came_before(sandbox, seed):
    random = Random(seed)
    sandbox.ecs.add_instances("*", 3)

    for round_ in range(3):
        request = generated_stack(random)
        if round_ == 0:  # Only a service that began with a launch type can go back to one in place.
            for service in request["services"]:
                service |= {"launchType": "FARGATE"} if service.pop("capacityProviderStrategy", None) else {}
        sandbox.given(reworded(random, request))

        assert plan(sandbox, request) == ([], [])
        assert plan(sandbox, reworded(random, request)) == ([], [])

    sandbox.given(request | {"stack": "fresh", "cluster": request["cluster"] | {"clusterName": "fresh"}})
    assert settled_state(sandbox, "shop") == settled_state(sandbox, "fresh")
