import pytest

from tests.driver import Driver, codes
from tests.stacks import behind, definition, ec2_definition, ec2_service, role, service, stack, task

LIMITS = {"AllowedClusters": "staging,shop-*", "PassableRoleArns": f"{role('execution')},{role('shop-*')}"}


@pytest.fixture
def sandbox():
    with Driver(parameters=LIMITS) as driver:
        yield driver


@pytest.mark.parametrize("cluster", ["production", {"clusterName": "staging-2"}])
def test_a_cluster_outside_the_allowed_ones_is_refused_in_plain_words(sandbox, cluster):
    result = sandbox.deploy(stack(cluster=cluster, taskDefinitions=[definition()], services=[service()]))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["ClusterNotAllowed"])
    assert "staging, shop-*" in result.problems[0].evidence
    assert "AllowedClusters" in result.problems[0].remedy
    assert [call for call in sandbox.calls if call.service == "ecs"] == []


@pytest.mark.parametrize(
    "keys",
    [
        {"taskDefinitions": [definition(taskRoleArn=role("admin"))], "services": [service()]},
        {"taskDefinitions": [definition(executionRoleArn="admin")]},
        {"taskDefinitions": [ec2_definition()], "services": [ec2_service(role="admin", loadBalancers=behind("web"))]},
        {"taskDefinitions": [definition("migrate")], "tasks": [task(overrides={"taskRoleArn": role("admin")})]},
        {"services": [service(taskDefinition="existing:1")]},
    ],
    ids=["task role", "by name", "service role", "override", "existing revision"],
)
def test_a_role_outside_the_passable_ones_is_refused_in_plain_words(sandbox, keys):
    sandbox.client("ecs").register_task_definition(**definition("existing", taskRoleArn=role("admin")))

    result = sandbox.deploy(stack("shop-1", **keys))

    assert (result.outcome, codes(result.problems), sandbox.ecs_writes()) == ("REJECTED", ["RoleNotAllowed"], [])
    assert role("admin") in result.problems[0].evidence
    assert "PassableRoleArns" in result.problems[0].remedy


@pytest.mark.parametrize("name", ["staging", "shop-pr-142"])
def test_what_the_patterns_allow_also_passes_iam(sandbox, name):
    def request(tag):
        definitions = [definition(tag=tag, taskRoleArn=role("shop-web"))]
        services = [service(tags=[{"key": "release", "value": tag}])]
        return stack(name, taskDefinitions=definitions, services=services, tasks=[task(taskDefinition="web")])

    sandbox.given(request("v1"))
    sandbox.given(request("v2"))
    assert sandbox.images(cluster=name) == {"example/web:v2"}

    assert (sandbox.teardown(name).outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])
    assert [call for call in sandbox.calls if "AccessDenied" in (call.error or "")] == []
