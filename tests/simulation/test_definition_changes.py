"""When a task definition needs a new revision."""

from tests.driver import codes
from tests.stacks import definition, service, stack, web_stack


def with_modes(*values):
    return web_stack(container={"environment": [{"name": "MODE", "value": value} for value in values]})


def test_the_last_of_a_repeated_variable_counts_and_the_repeat_gets_a_warning(sandbox):
    sandbox.given(with_modes("first", "second"))

    result = sandbox.given(with_modes("second", "first"))

    (warning,) = result.warnings
    assert (warning.code, sandbox.revisions()) == ("RepeatedName", ["web:1", "web:2"])
    assert "environment[MODE]" in warning.evidence
    assert "second" not in result.model_dump_json()
    same = sandbox.deploy(with_modes("first"))
    assert (same.outcome, codes(same.warnings)) == ("UNCHANGED", [])


def test_naming_version_consistency_is_a_change_and_so_is_dropping_it(sandbox):
    named = web_stack(container={"versionConsistency": "enabled"})
    sandbox.given(web_stack())

    assert sandbox.given(named).changes[0].fields == ["containerDefinitions[app].versionConsistency"]
    assert sandbox.deploy(named).outcome == "UNCHANGED"
    assert sandbox.given(web_stack()).changes[0].fields == ["containerDefinitions[app].versionConsistency"]


def test_the_user_that_ecs_gives_a_log_router_is_no_difference(sandbox):
    logged = definition(container={"logConfiguration": {"logDriver": "awsfirelens"}})
    router = {"name": "router", "image": "example/router:v1", "firelensConfiguration": {"type": "fluentbit"}}
    logged["containerDefinitions"].append(router)
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="shop")
    assert ecs.register_task_definition(**logged)["taskDefinition"]["containerDefinitions"][1]["user"] == "0"
    ecs.create_service(cluster="shop", **service())
    sandbox.advance(60)

    sandbox.given(stack(cluster="shop", options={"adopt": True}, taskDefinitions=[logged], services=[service()]))

    assert sandbox.revisions() == ["web:1"]
