"""What a deploy changes and what a rollback restores, for the fields that ECS treats in a way of their own."""

import pytest

from tests.driver import codes
from tests.stacks import NETWORK, definition, ec2_definition, ec2_service, role, service, stack, web_stack

NAMED_PORT = {"portMappings": [{"containerPort": 80, "name": "http"}]}
FAST_METRICS = {"metricConfigurations": [{"metricNames": ["CPUUtilization"], "resolutionSeconds": 20}]}
PLAN = {"dryRun": True}


def connectors(path):
    return [{"portName": "http", "healthCheck": {"healthCheckPath": path}}]


def connected(tag, path, **fields):
    return web_stack(tag, container=NAMED_PORT, gatewayConnectors=connectors(path), **fields)


def revision(sandbox):
    arn = sandbox.service()["currentServiceRevisions"][0]["arn"]
    return sandbox.ecs.peek("DescribeServiceRevisions", {"serviceRevisionArns": [arn]})["serviceRevisions"][0]


def running(sandbox, field):
    return {task.get(field) for task in sandbox.ecs.tasks() if task["desiredStatus"] == "RUNNING"}


def by_hand(sandbox, **fields):
    sandbox.client("ecs").update_service(cluster="shop", service="web", **fields)
    sandbox.advance(120)


def on(provider):
    return [{"capacityProvider": provider, "weight": 1}]


def with_default(provider, request, providers=("FARGATE", "FARGATE_SPOT")):
    fields = {"capacityProviders": list(providers), "defaultCapacityProviderStrategy": on(provider)}
    return request | {"cluster": {"clusterName": "shop", **fields}}


def in_mode(mode, tag="v1", options=None, others=()):
    entry = ec2_service(networkConfiguration=NETWORK if mode == "awsvpc" else None)
    definitions = [ec2_definition(tag=tag, networkMode=mode), *(definition(name, "missing") for name in others)]
    services = [entry, *(service(name, dependsOn=["web"]) for name in others)]
    return stack(options=options, taskDefinitions=definitions, services=services)


def test_a_failed_deploy_restores_what_only_the_service_revision_reports(sandbox):
    sandbox.given(connected("v1", "/old"))

    result = sandbox.deploy(connected("missing", "/new", monitoring=FAST_METRICS))

    assert (result.outcome, revision(sandbox)["gatewayConnectors"]) == ("ROLLED_BACK", connectors("/old"))
    assert not revision(sandbox).get("monitoring", {}).get("metricConfigurations")
    assert sandbox.deploy(connected("v1", "/old")).outcome == "UNCHANGED"


def test_what_only_the_service_revision_reports_is_drift_and_is_realigned(sandbox):
    sandbox.given(connected("v1", "/ours"))
    by_hand(sandbox, gatewayConnectors=connectors("/theirs"))
    assert [each["field"] for each in sandbox.published("Drift Detected")[0]["drift"]] == ["gatewayConnectors"]

    result = sandbox.given(connected("v1", "/ours"))

    assert [(each.field, each.live) for each in result.drift] == [("gatewayConnectors", connectors("/theirs"))]
    assert [(each.fields, each.restarts_tasks) for each in result.changes] == [(["gatewayConnectors"], True)]
    assert revision(sandbox)["gatewayConnectors"] == connectors("/ours")


def test_only_the_result_reads_a_service_revision_for_a_request_that_names_nothing_of_it(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.given(web_stack("v2"))

    assert {call.caller for call in sandbox.calls if call.operation == "DescribeServiceRevisions"} == {"FinishRun"}


def test_switching_exec_on_restarts_the_tasks_and_a_failure_switches_it_off_in_them(sandbox):
    half = {"deploymentConfiguration": {"minimumHealthyPercent": 0, "maximumPercent": 100}}
    sandbox.given(web_stack(**half))

    assert sandbox.deploy(web_stack("missing", enableExecuteCommand=True, **half)).outcome == "ROLLED_BACK"
    assert running(sandbox, "enableExecuteCommand") == {False}

    (change,) = sandbox.given(web_stack(enableExecuteCommand=True, **half)).changes
    assert (change.fields, change.restarts_tasks) == (["enableExecuteCommand"], True)
    assert running(sandbox, "enableExecuteCommand") == {True}


@pytest.mark.parametrize(
    ("usual", "field", "value"),
    [
        ({}, "enableECSManagedTags", True),
        ({"propagateTags": "SERVICE"}, "tags", [{"key": "team", "value": "shop"}]),
        ({"deploymentController": {"type": "CODE_DEPLOY"}}, "enableExecuteCommand", True),
    ],
)
def test_a_change_that_reaches_only_new_tasks_is_made_with_a_warning(sandbox, usual, field, value):
    sandbox.given(web_stack(**usual))

    result = sandbox.given(web_stack(**usual, **{field: value}))

    assert (codes(result.warnings), result.changes[0].restarts_tasks) == (["NewTasksOnly"], False)
    assert field in result.warnings[0].evidence


def test_a_failed_move_from_code_deploy_returns_the_revision_and_names_the_controller(sandbox):
    sandbox.given(web_stack("v1", deploymentController={"type": "CODE_DEPLOY"}))
    request = web_stack("v2")
    request["taskDefinitions"].append(definition("last", "missing"))
    request["services"].append(service("last", dependsOn=["web"]))

    result = sandbox.deploy(request)

    assert (result.outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})
    assert any("deploymentController stays" in each.evidence for each in result.warnings)


def test_a_count_that_is_withheld_from_an_autoscaled_service_is_not_taken_for_applied(sandbox):
    target = {"ServiceNamespace": "ecs", "ResourceId": "service/shop/web"}
    target["ScalableDimension"] = "ecs:service:DesiredCount"
    scaling = sandbox.client("application-autoscaling")
    sandbox.given(web_stack())
    sandbox.act("disown")
    scaling.register_scalable_target(**target, MinCapacity=1, MaxCapacity=9)

    sandbox.given(web_stack(desiredCount=3, options={"adopt": True}))
    assert sandbox.deploy(web_stack(desiredCount=4)).drift == []
    assert sandbox.deploy(web_stack(desiredCount=4)).drift == []

    scaling.deregister_scalable_target(**target)
    sandbox.given(web_stack(desiredCount=4))
    assert sandbox.service()["desiredCount"] == 4


def test_leaving_awsvpc_needs_a_replacement_by_deploy_and_by_rollback(sandbox):
    sandbox.ecs.add_instances("shop", 2)
    sandbox.given(in_mode("bridge"))
    sandbox.given(in_mode("awsvpc"))
    before = len(sandbox.calls)

    for refused in (sandbox.deploy(in_mode("bridge")), sandbox.act("rollback")):
        assert (refused.outcome, codes(refused.problems)) == ("REJECTED", ["ReplaceNotAllowed"])
        assert "networkConfiguration" in refused.problems[0].evidence
    assert sandbox.ecs_writes(before) == []

    assert sandbox.act("rollback", allowReplace=True).outcome == "SUCCEEDED"
    assert "networkConfiguration" not in sandbox.service()


def test_a_failed_run_takes_a_service_that_had_reached_awsvpc_back_out_of_it(sandbox):
    sandbox.ecs.add_instances("shop", 2)
    sandbox.given(in_mode("bridge"))

    result = sandbox.deploy(in_mode("awsvpc", "v2", others=["last"]))

    assert (result.outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})
    assert "networkConfiguration" not in sandbox.service()


def test_a_launch_type_that_is_no_longer_named_stays(sandbox):
    sandbox.given(with_default("FARGATE_SPOT", web_stack()))

    result = sandbox.deploy(with_default("FARGATE_SPOT", web_stack(launchType=None)))

    assert (result.outcome, codes(result.warnings)) == ("UNCHANGED", ["FieldNotReset"])
    assert running(sandbox, "capacityProviderName") == {None}


def test_a_daemon_stays_one_unless_the_request_cannot_be_a_daemons(sandbox):
    def request(**fields):
        return stack(taskDefinitions=[ec2_definition()], services=[ec2_service(**{"desiredCount": None} | fields)])

    sandbox.ecs.add_instances("shop", 1)
    sandbox.given(request(schedulingStrategy="DAEMON"))
    assert codes(sandbox.deploy(request(desiredCount=2)).problems) == ["ReplaceNotAllowed"]

    result = sandbox.deploy(request())

    assert (result.outcome, codes(result.warnings)) == ("UNCHANGED", ["FieldNotReset"])


def test_a_strategy_that_is_no_longer_named_returns_to_the_clusters_default(sandbox):
    sandbox.given(with_default("FARGATE", web_stack(launchType=None, capacityProviderStrategy=on("FARGATE_SPOT"))))

    result = sandbox.given(with_default("FARGATE", web_stack(launchType=None)))

    assert (result.warnings, running(sandbox, "capacityProviderName")) == ([], {"FARGATE"})
    assert sandbox.deploy(with_default("FARGATE", web_stack(launchType=None))).outcome == "UNCHANGED"


def test_a_service_stays_where_it_is_when_the_default_changes_and_keeps_its_provider_attached(sandbox):
    unnamed = web_stack(launchType=None)
    sandbox.given(with_default("FARGATE", unnamed))

    refused = sandbox.deploy(with_default("FARGATE_SPOT", unnamed, providers=["FARGATE_SPOT"]))
    assert (refused.outcome, codes(refused.problems)) == ("REJECTED", ["EcsWouldRefuse"])

    assert codes(sandbox.given(with_default("FARGATE_SPOT", unnamed)).warnings) == ["FieldNotReset"]
    assert running(sandbox, "capacityProviderName") == {"FARGATE"}


def test_a_definition_that_does_not_fit_the_default_capacity_is_refused_in_the_plan(sandbox):
    request = stack(taskDefinitions=[ec2_definition()], services=[ec2_service(launchType=None)])

    result = sandbox.deploy(with_default("FARGATE", request))

    assert (result.outcome, sandbox.ecs_writes()) == ("REJECTED", [])
    assert "names no capacity" in result.problems[0].evidence


def test_a_bake_time_that_is_no_longer_named_stays_and_a_rollback_restores_the_earlier_one(sandbox):
    alarms = {"alarms": {"alarmNames": ["errors"], "enable": True, "rollback": True}}
    sandbox.given(web_stack(deploymentConfiguration=alarms))
    default = sandbox.service()["deploymentConfiguration"]
    sandbox.given(web_stack(deploymentConfiguration=alarms | {"bakeTimeInMinutes": 7}))

    plan = sandbox.deploy(web_stack(deploymentConfiguration=alarms, options=PLAN))
    assert (plan.changes, codes(plan.warnings)) == ([], ["FieldNotReset"])
    assert "bakeTimeInMinutes" in plan.warnings[0].evidence

    sandbox.act("rollback")
    assert sandbox.service()["deploymentConfiguration"] == default


def test_a_rollback_restores_what_an_operator_had_set_before_a_deploy_named_it(sandbox):
    sandbox.given(web_stack("v1"))
    by_hand(sandbox, healthCheckGracePeriodSeconds=45)
    sandbox.given(web_stack("v2", healthCheckGracePeriodSeconds=5))

    assert sandbox.act("rollback").outcome == "SUCCEEDED"

    assert sandbox.service()["healthCheckGracePeriodSeconds"] == 45
    assert sandbox.deploy(web_stack("v1")).outcome == "UNCHANGED"


def test_a_rollback_does_not_return_to_a_count_from_long_before(sandbox):
    def release(tag, count):
        services = [service(desiredCount=count), service("api")]
        return stack(taskDefinitions=[definition(), definition("api", tag)], services=services)

    for tag, count in (("v1", None), ("v2", 3), ("v3", None), ("v4", 3)):
        sandbox.given(release(tag, count))

    assert (sandbox.act("rollback").outcome, sandbox.service()["desiredCount"]) == ("SUCCEEDED", 3)


@pytest.mark.parametrize(
    ("count", "percents", "problems", "warnings"),
    [
        (1, {"minimumHealthyPercent": 50, "maximumPercent": 150}, [], ["NoRoomToRoll"]),
        (2, {"minimumHealthyPercent": 50, "maximumPercent": 150}, [], []),
        (1, {"maximumPercent": 150, "strategy": "BLUE_GREEN"}, [], []),
        (2, {"maximumPercent": 100}, ["EcsWouldRefuse"], []),
    ],
)
def test_the_plan_says_when_the_percentages_leave_no_room(sandbox, count, percents, problems, warnings):
    plan = sandbox.deploy(web_stack(desiredCount=count, deploymentConfiguration=percents, options=PLAN))

    assert (codes(plan.problems), codes(plan.warnings)) == (problems, warnings)


def test_the_room_to_roll_is_judged_at_the_count_that_the_service_will_have(sandbox):
    percents = {"minimumHealthyPercent": 50, "maximumPercent": 150}
    sandbox.given(web_stack("v1", deploymentConfiguration=percents))
    by_hand(sandbox, desiredCount=1)

    assert codes(sandbox.deploy(web_stack("v2", deploymentConfiguration=percents, options=PLAN)).warnings) == [
        "NoRoomToRoll"
    ]


def test_an_unchanged_tag_that_is_usually_pushed_again_gets_a_warning_unless_tasks_restart(sandbox):
    assert sandbox.given(web_stack("latest")).warnings == []

    again = sandbox.deploy(web_stack("latest"))

    assert (again.outcome, codes(again.warnings)) == ("UNCHANGED", ["ImageTagUnchanged"])
    assert sandbox.deploy(web_stack("latest", options=PLAN | {"force": True})).warnings == []


@pytest.mark.parametrize("adopt", [False, True])
def test_an_express_service_is_never_adopted(sandbox, adopt):
    sandbox.client("ecs").create_cluster(clusterName="shop")
    sandbox.client("ecs").create_express_gateway_service(
        cluster="shop", serviceName="web", infrastructureRoleArn=role("express"), primaryContainer={"image": "web:1"}
    )

    result = sandbox.deploy(web_stack(options={"adopt": adopt}) | {"cluster": "shop"})

    assert (result.outcome, codes(result.problems), sandbox.ecs_writes()) == ("REJECTED", ["ManagedByEcs"], [])
