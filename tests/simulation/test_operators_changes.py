"""What an operator set by hand outlives deploys, failures and rollbacks, or the run says that it does not."""

from tests.driver import codes
from tests.stacks import definition, service, stack, web_stack

PLAN = {"dryRun": True}


def by_hand(sandbox, seconds=120, **fields):
    sandbox.client("ecs").update_service(cluster="shop", service="web", **fields)
    sandbox.advance(seconds)


def hotfix(sandbox, tag):
    sandbox.client("ecs").register_task_definition(**definition("web", tag))
    by_hand(sandbox, taskDefinition="web")


def surging_to(percent):
    return web_stack(deploymentConfiguration={"maximumPercent": percent, "minimumHealthyPercent": 50})


def test_a_rollback_resets_neither_the_count_nor_a_preserved_field_that_was_tuned(sandbox):
    options = {"preserve": ["healthCheckGracePeriodSeconds"]}
    sandbox.given(web_stack("v1", desiredCount=None, options=options))
    sandbox.given(web_stack("v2", desiredCount=2, healthCheckGracePeriodSeconds=5, options=options))
    by_hand(sandbox, desiredCount=4, healthCheckGracePeriodSeconds=45)

    result = sandbox.act("rollback")

    assert (result.outcome, codes(result.warnings)) == ("SUCCEEDED", ["FieldNotReset"] * 2)
    assert (sandbox.service()["desiredCount"], sandbox.service()["healthCheckGracePeriodSeconds"]) == (4, 45)


def test_a_failed_deploy_returns_to_a_hotfix_that_was_one_task_short(sandbox):
    sandbox.given(web_stack("v1"))
    hotfix(sandbox, "hotfix")
    by_hand(sandbox, seconds=2, desiredCount=3)

    result = sandbox.deploy(web_stack("missing"))

    assert (result.outcome, result.warnings, sandbox.images()) == ("ROLLED_BACK", [], {"example/web:hotfix"})


def test_a_return_to_the_last_success_names_only_the_changes_that_no_run_made(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.deploy(web_stack("missing", healthCheckGracePeriodSeconds=5, options={"onFailure": "leave"}))
    hotfix(sandbox, "crash")

    result = sandbox.deploy(web_stack("missing"))

    assert (result.outcome, codes(result.warnings)) == ("ROLLED_BACK", ["ChangeDropped"])
    assert "a change of taskDefinition which" in result.warnings[0].evidence


def test_a_count_that_was_changed_during_a_failing_deploy_stays(sandbox):
    sandbox.given(web_stack("v1"))
    arn = sandbox.send(web_stack("crash", desiredCount=3))
    assert sandbox.until(lambda: sandbox.service()["desiredCount"] == 3, 60)

    by_hand(sandbox, seconds=0, desiredCount=5)

    assert (sandbox.result(arn).outcome, sandbox.service()["desiredCount"]) == ("ROLLED_BACK", 5)


def test_rebalancing_returns_only_if_no_operator_switched_it_off(sandbox):
    def after(*percents):
        for percent in percents:
            sandbox.given(surging_to(percent))
        return sandbox.service()["availabilityZoneRebalancing"]

    assert after(100, 200) == "ENABLED"
    assert after(100, 200) == "ENABLED"
    by_hand(sandbox, availabilityZoneRebalancing="DISABLED")
    assert after(100, 200) == "DISABLED"


def test_a_request_may_rely_on_a_namespace_and_a_strategy_that_it_never_named(sandbox):
    port = {"portMappings": [{"containerPort": 80, "name": "http"}]}
    connect = {"enabled": True, "services": [{"portName": "http", "clientAliases": [{"port": 80}]}]}
    steps = {"linearConfiguration": {"stepPercent": 25}}
    request = web_stack(
        container=port, serviceConnectConfiguration=connect, deploymentConfiguration=steps, options=PLAN
    )
    assert sorted(codes(sandbox.deploy(request).problems)) == ["EcsWouldRefuse", "MissingField"]
    sandbox.given(web_stack(container=port))
    assert sorted(codes(sandbox.deploy(request).problems)) == ["EcsWouldRefuse", "MissingField"]

    by_hand(sandbox, serviceConnectConfiguration={"enabled": True, "namespace": "mesh"})
    by_hand(sandbox, deploymentConfiguration={"strategy": "LINEAR"})

    assert sandbox.deploy(request).outcome == "PLANNED"


def test_a_rollback_of_one_service_does_not_undo_a_hotfix_of_another(sandbox):
    for tag in ("v1", "v2"):
        names = ("web", "api")
        sandbox.given(stack(taskDefinitions=[definition(n, tag) for n in names], services=[service(n) for n in names]))
    ecs = sandbox.client("ecs")
    ecs.register_task_definition(**definition("api", "hot"))
    ecs.update_service(cluster="shop", service="api", taskDefinition="api:3")
    sandbox.advance(120)

    result = sandbox.act("rollback", only=["web"])

    assert (codes(result.problems), sandbox.images("api")) == (["OthersLeftChanged"], {"example/api:hot"})
