import pytest

from tests.driver import codes
from tests.stacks import BREAKER, behind, definition, service, web_stack

ADOPT = {"adopt": True}


@pytest.fixture
def running(sandbox):
    """A cluster and a service that were made without Ebbtide."""
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="shop")
    ecs.register_task_definition(**definition())
    ecs.create_service(cluster="shop", **service(loadBalancers=behind("web"), deploymentConfiguration=BREAKER))
    sandbox.advance(120)


def beside(tag="v1", **keys):
    return web_stack(tag, **keys) | {"cluster": "shop"}


def running_tasks(sandbox):
    return {task["taskArn"] for task in sandbox.ecs.tasks() if task["desiredStatus"] == "RUNNING"}


def owner_tags(sandbox):
    clusters = sandbox.client("ecs").describe_clusters(clusters=["shop"], include=["TAGS"])["clusters"]
    resources = [*clusters, *sandbox.ecs.services(), *sandbox.ecs.task_definitions()]
    return [tag["value"] for each in resources for tag in each["tags"] if tag["key"].startswith("ebbtide:")]


@pytest.mark.usefixtures("running")
def test_a_service_that_nobody_owns_is_refused_without_adopt(sandbox):
    result = sandbox.deploy(beside("v2"))

    assert (result.outcome, codes(result.problems), sandbox.ecs_writes()) == ("REJECTED", ["NotOwned"], [])
    assert "adopt" in result.problems[0].remedy


@pytest.mark.parametrize(("cluster", "refused"), [("shop", 1), ({"clusterName": "shop"}, 2)])
def test_adopt_never_takes_from_another_stack(sandbox, cluster, refused):
    sandbox.given(web_stack())
    before = len(sandbox.calls)

    result = sandbox.deploy(web_stack("v2", name="rival", options=ADOPT) | {"cluster": cluster})

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["OwnedByAnotherStack"] * refused)
    assert all("stack shop" in problem.evidence for problem in result.problems)
    assert sandbox.ecs_writes(before) == []


@pytest.mark.usefixtures("running")
def test_adopt_never_takes_from_another_installation(sandbox):
    tags = [{"key": "ebbtide:installation", "value": "payments"}, {"key": "ebbtide:stack", "value": "shop"}]
    sandbox.client("ecs").tag_resource(resourceArn=sandbox.service()["serviceArn"], tags=tags)

    result = sandbox.deploy(beside(options=ADOPT))

    assert (codes(result.problems), sandbox.ecs_writes()) == (["OwnedByAnotherStack"], [])
    assert "installation payments" in result.problems[0].evidence


@pytest.mark.usefixtures("running")
def test_a_service_is_adopted_without_a_restart_then_updated_and_disowned(sandbox):
    tasks = running_tasks(sandbox)

    adopted = sandbox.given(web_stack(options=ADOPT))
    assert [(each.resource, each.change, each.restarts_tasks) for each in adopted.changes] == [
        ("cluster/shop", "adopt", False),
        ("service/web", "adopt", False),
    ]
    assert {call.operation for call in sandbox.ecs_writes()} == {"TagResource"}
    assert (running_tasks(sandbox), sandbox.revisions()) == (tasks, ["web:1"])
    assert sandbox.deploy(web_stack()).outcome == "UNCHANGED"

    sandbox.given(web_stack("v2"))
    assert (sandbox.images(), sandbox.service()["loadBalancers"]) == ({"example/web:v2"}, behind("web"))
    assert sandbox.service()["deploymentConfiguration"]["deploymentCircuitBreaker"]["enable"]
    tasks = running_tasks(sandbox)

    disowned = sandbox.act("disown")
    assert (disowned.outcome, owner_tags(sandbox)) == ("SUCCEEDED", [])
    assert [each.resource for each in disowned.changes] == ["cluster/shop", "service/web", "task-definition/web:2"]
    assert sandbox.teardown().outcome.is_green
    assert (running_tasks(sandbox), sandbox.revisions()) == (tasks, ["web:1", "web:2"])


def test_what_one_stack_disowns_outlives_its_expiry_and_another_can_adopt_it(sandbox):
    sandbox.given(web_stack(options={"expiresAfterSeconds": 60}))
    tasks = running_tasks(sandbox)

    assert sandbox.act("disown").expires_at is None
    sandbox.given(web_stack(name="heir", options=ADOPT) | {"cluster": {"clusterName": "shop"}})
    sandbox.advance(600)

    assert (running_tasks(sandbox), sandbox.revisions()) == (tasks, ["web:1"])
    assert set(owner_tags(sandbox)) == {"ebbtide", "heir"}
    assert codes(sandbox.deploy(beside()).problems) == ["OwnedByAnotherStack"]


def test_a_plan_to_disown_lists_what_would_go_and_removes_no_tag(sandbox):
    sandbox.given(web_stack())
    before = len(sandbox.calls)

    result = sandbox.act("disown", dryRun=True)

    assert (result.outcome, [each.change for each in result.changes]) == ("PLANNED", ["disown"] * 3)
    assert sandbox.ecs_writes(before) == []
    assert sandbox.deploy(web_stack()).outcome == "UNCHANGED"
