"""AWS answering late, slowly or not at all."""

from ebbtide_sandbox import AwsFault
from tests.driver import codes
from tests.stacks import definition, logging_to, service, stack, task, web_stack


def many(tag, names, container=None):
    definitions = [definition(name, tag, container) for name in names]
    return stack(taskDefinitions=definitions, services=[service(name) for name in names])


def test_a_teardown_does_not_believe_a_stale_read_that_misses_the_new_cluster(sandbox):
    sandbox.ecs.stale_reads(10, exact=True)
    sandbox.send(web_stack())
    sandbox.until(sandbox.ecs.active_clusters)
    sandbox.act("cancel")

    assert sandbox.teardown().outcome == "SUCCEEDED"
    assert sandbox.ecs.active_clusters() == []


def test_a_teardown_does_not_believe_a_stale_read_of_the_names_previous_service(sandbox):
    sandbox.ecs.stale_reads(40, probability=0)
    sandbox.client("ecs").create_cluster(clusterName="shop")
    request = web_stack() | {"cluster": "shop"}
    sandbox.given(request)
    sandbox.teardown()
    sandbox.advance(100)
    sandbox.given(request)
    sandbox.ecs.stale_reads(40, exact=True)

    assert sandbox.teardown().outcome == "SUCCEEDED"
    assert sandbox.ecs.services() == []


def test_a_deploy_is_not_green_when_an_unchanged_service_has_begun_to_crash(sandbox):
    request = many("v1", ["web", "api"])
    sandbox.given(request)
    sandbox.call_later(15, lambda: sandbox.ecs.degrade("api", "crash"))

    result = sandbox.deploy(request | {"taskDefinitions": [definition("web", "v2"), definition("api", "v1")]})

    assert result.outcome == "FAILED"
    assert [(each.resource, each.code) for each in result.problems] == [("service/api", "ContainerCrashed")]


def test_every_failed_service_is_named_although_their_logs_are_slow_to_come(sandbox):
    names = [f"s{number}" for number in range(12)]
    sandbox.intercept(before=lambda call: call.operation == "GetLogEvents" and sandbox.sleep(6))

    result = sandbox.deploy(many("crash", names, {"logConfiguration": logging_to("/ecs/app")}))

    assert codes(result.problems) == ["ContainerCrashed"] * 12
    assert "Last log lines" in result.problems[0].evidence


def test_runs_go_on_while_eventbridge_is_down_and_are_announced_afterwards(sandbox):
    def fail_to_publish(call):
        if call.operation == "PutEvents":
            raise AwsFault("InternalException", "Oops", 500)

    recover = sandbox.intercept(before=fail_to_publish)
    arns = [sandbox.send(web_stack(tag)) for tag in ("v1", "v2")]

    assert [sandbox.result(arn).outcome for arn in arns] == ["SUCCEEDED"] * 2
    assert [sandbox.execution(arn)["status"] for arn in arns] == ["SUCCEEDED"] * 2
    recover()
    sandbox.advance(300)
    assert len(sandbox.published("Run Finished")) == 2


def test_a_cluster_or_revision_that_is_too_new_for_ecs_to_see_is_tried_again(sandbox):
    sandbox.ecs.fail("RunTask", "ClusterNotFoundException", "Cluster not found.")
    sandbox.ecs.fail("CreateService", "ClientException", "TaskDefinition not found.")

    assert sandbox.deploy(web_stack() | {"tasks": [task(taskDefinition="web")]}).outcome == "SUCCEEDED"


def test_an_expiry_that_cannot_even_plan_is_not_repeated_every_sweep(sandbox):
    sandbox.given(web_stack(options={"expiresAfterSeconds": 60}))
    sandbox.ecs.fail("DescribeServices", "AccessDeniedException", "It is not authorized", times=None)

    sandbox.advance(1200)

    assert [each["outcome"] for each in sandbox.published("Run Finished")] == ["SUCCEEDED", "FAILED"]
