import pytest

from ebbtide_sandbox.ecs import service_rules
from tests.driver import codes
from tests.stacks import ACCOUNT, BREAKER, behind, definition, ec2_definition, ec2_service, stack, web_stack

REGISTRY = [{"registryArn": f"arn:aws:servicediscovery:us-east-1:{ACCOUNT}:service/srv-0123456789abcdef"}]


def by_hand(sandbox, **fields):
    sandbox.client("ecs").update_service(cluster="shop", service="web", **fields)
    sandbox.advance(120)


def autoscale(sandbox):
    sandbox.client("application-autoscaling").register_scalable_target(
        ServiceNamespace="ecs",
        ResourceId="service/shop/web",
        ScalableDimension="ecs:service:DesiredCount",
        MinCapacity=1,
        MaxCapacity=10,
    )


def drift(result):
    return [(each.field, each.applied, each.live, each.kept) for each in result.drift]


def user_tags(sandbox):
    return {tag["key"]: tag["value"] for tag in sandbox.service()["tags"] if not tag["key"].startswith("ebbtide:")}


def test_a_raised_count_stays_until_the_request_changes_its_own(sandbox):
    sandbox.given(web_stack("v1"))
    by_hand(sandbox, desiredCount=5)

    assert drift(sandbox.deploy(web_stack("v2", options={"dryRun": True}))) == [("desiredCount", 2, 5, True)]
    sandbox.given(web_stack("v2"))
    assert (sandbox.service()["runningCount"], sandbox.images()) == (5, {"example/web:v2"})

    sandbox.given(web_stack("v2", desiredCount=3))
    assert sandbox.service()["desiredCount"] == 3

    assert sandbox.deploy(web_stack("v2", desiredCount=None)).outcome == "UNCHANGED"
    assert sandbox.service()["desiredCount"] == 3


def test_with_nothing_preserved_the_requests_count_wins(sandbox):
    sandbox.given(web_stack())
    by_hand(sandbox, desiredCount=5)

    result = sandbox.given(web_stack(options={"preserve": []}))

    assert (drift(result), sandbox.service()["desiredCount"]) == ([("desiredCount", 2, 5, False)], 2)


def test_an_autoscaled_service_is_never_sent_a_count(sandbox):
    sandbox.given(web_stack("v1"))
    autoscale(sandbox)
    by_hand(sandbox, desiredCount=5)
    before = len(sandbox.calls)

    result = sandbox.given(web_stack("v2", desiredCount=3, options={"preserve": []}))

    assert (codes(result.warnings), sandbox.service()["desiredCount"]) == (["CountLeftToAutoscaling"], 5)
    assert [call for call in sandbox.ecs_writes(before) if "desiredCount" in call.params] == []


def test_what_an_operator_set_and_no_request_names_is_untouched(sandbox):
    team = [{"key": "team", "value": "checkout"}]
    sandbox.given(web_stack("v1", deploymentConfiguration={"maximumPercent": 150}, tags=team))
    by_hand(sandbox, enableExecuteCommand=True, healthCheckGracePeriodSeconds=45, deploymentConfiguration=BREAKER)
    sandbox.client("ecs").tag_resource(
        resourceArn=sandbox.service()["serviceArn"], tags=[{"key": "cost", "value": "4"}]
    )

    result = sandbox.given(web_stack("v2"))

    live, configuration = sandbox.service(), sandbox.service()["deploymentConfiguration"]
    assert (live["enableExecuteCommand"], live["healthCheckGracePeriodSeconds"]) == (True, 45)
    assert (configuration["deploymentCircuitBreaker"]["enable"], configuration["maximumPercent"]) == (True, 200)
    assert (user_tags(sandbox), result.drift) == ({"cost": "4"}, [])


def test_what_an_operator_set_carries_over_to_a_replacement(sandbox):
    def on(launch_type):
        tags, configuration = [{"key": "team", "value": "checkout"}], {"maximumPercent": 150}
        options = {"allowReplace": True}
        return web_stack(launchType=launch_type, tags=tags, deploymentConfiguration=configuration, options=options)

    sandbox.ecs.add_instances("shop", 2)
    sandbox.given(on("FARGATE"))
    by_hand(sandbox, desiredCount=3, deploymentConfiguration=BREAKER)
    sandbox.client("ecs").tag_resource(
        resourceArn=sandbox.service()["serviceArn"], tags=[{"key": "cost", "value": "4"}]
    )

    sandbox.given(on("EC2"))

    live, configuration = sandbox.service(), sandbox.service()["deploymentConfiguration"]
    assert (live["launchType"], live["desiredCount"]) == ("EC2", 3)
    assert (configuration["deploymentCircuitBreaker"]["enable"], configuration["maximumPercent"]) == (True, 150)
    assert user_tags(sandbox) == {"team": "checkout", "cost": "4"}


@pytest.mark.parametrize(("preserve", "serving"), [([], "v1"), (["taskDefinition"], "hotfix")])
def test_a_revision_set_by_hand_is_drift_and_is_realigned_unless_preserved(sandbox, preserve, serving):
    sandbox.given(web_stack("v1"))
    sandbox.client("ecs").register_task_definition(**definition(tag="hotfix"))
    by_hand(sandbox, taskDefinition="web:2")

    result = sandbox.deploy(web_stack("v1", options={"preserve": preserve}))

    (found,) = result.drift
    assert (found.field, found.applied[-5:], found.live[-5:]) == ("taskDefinition", "web:1", "web:2")
    assert (found.kept, result.outcome) == ((True, "UNCHANGED") if preserve else (False, "SUCCEEDED"))
    assert (sandbox.images(), sandbox.revisions()) == ({f"example/web:{serving}"}, ["web:1", "web:2"])
    sandbox.given(web_stack("v2", options={"preserve": preserve}))
    assert sandbox.images() == {"example/web:v2"}


def test_a_load_balancer_and_a_registry_that_are_no_longer_named_are_cleared(sandbox):
    sandbox.given(web_stack(loadBalancers=behind("web"), serviceRegistries=REGISTRY))
    before = len(sandbox.calls)

    sandbox.given(web_stack())

    (update,) = sandbox.ecs_writes(before)
    assert (update.params["loadBalancers"], update.params["serviceRegistries"]) == ([], [])
    assert (sandbox.service()["loadBalancers"], sandbox.service()["serviceRegistries"]) == ([], [])


def test_a_clearing_is_read_back_and_reported_if_ecs_ignored_it(sandbox, monkeypatch):
    sandbox.given(web_stack(loadBalancers=behind("web")))
    monkeypatch.setattr(service_rules, "REVISION_KEYS", ())

    result = sandbox.deploy(web_stack())

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["NotReadBack"])
    assert "loadBalancers" in result.problems[0].evidence
    assert sandbox.service()["loadBalancers"] == behind("web")


def test_a_field_that_ecs_cannot_reset_is_kept_with_a_warning(sandbox):
    sandbox.given(web_stack(availabilityZoneRebalancing="DISABLED"))

    result = sandbox.deploy(web_stack())

    assert (result.outcome, codes(result.warnings)) == ("UNCHANGED", ["FieldNotReset"])
    assert "availabilityZoneRebalancing" in result.warnings[0].evidence
    assert sandbox.service()["availabilityZoneRebalancing"] == "DISABLED"


def test_the_order_of_placement_strategies_counts_and_that_of_constraints_does_not(sandbox):
    def placed(strategies, constraints):
        entry = ec2_service(placementStrategy=strategies, placementConstraints=constraints)
        return stack(taskDefinitions=[ec2_definition()], services=[entry])

    sandbox.ecs.add_instances("shop", 4)
    strategies = [{"type": "spread", "field": "instanceId"}, {"type": "binpack", "field": "MEMORY"}]
    constraints = [{"type": "distinctInstance"}, {"type": "memberOf", "expression": "attribute:ecs.os-type == linux"}]
    sandbox.given(placed(strategies, constraints))

    assert sandbox.deploy(placed(strategies, constraints[::-1])).outcome == "UNCHANGED"

    (change,) = sandbox.given(placed(strategies[::-1], constraints)).changes
    assert (change.fields, change.restarts_tasks) == (["placementStrategy"], False)
    assert sandbox.service()["placementStrategy"] == strategies[::-1]
