"""After a failure the whole stack returns to what the run found, and is verified there."""

import pytest

from ebbtide_sandbox.calls import AwsFault
from tests.driver import codes
from tests.stacks import BREAKER, NETWORK, behind, definition, ec2_service, service, stack, web_stack

REPLACE = {"allowReplace": True}


def shop(api, web, **keys):
    definitions = [definition("api", api), definition("web", web)]
    return stack(
        taskDefinitions=definitions, **{"services": [service("api"), service("web", dependsOn=["api"])]} | keys
    )


def on_ec2(tag, options=None, **fields):
    definitions = [definition("web", tag, requiresCompatibilities=["EC2", "FARGATE"])]
    return stack(
        options=options, taskDefinitions=definitions, services=[ec2_service(networkConfiguration=NETWORK, **fields)]
    )


def test_services_that_had_succeeded_return_too_and_new_ones_are_removed(sandbox):
    sandbox.given(shop("v1", "v1"))
    services = [service("api"), service("cache", taskDefinition="api"), service("web", dependsOn=["api", "cache"])]

    result = sandbox.deploy(shop("v2", "missing", services=services))

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["ImageNotFound"])
    assert sandbox.images("api") | sandbox.images("web") == {"example/api:v1", "example/web:v1"}
    assert sorted(each["serviceName"] for each in sandbox.ecs.services()) == ["api", "web"]
    assert {each.service: each.images["app"] for each in result.serving} == {
        "api": "example/api:v1",
        "web": "example/web:v1",
    }
    assert sandbox.deploy(shop("v1", "v1")).outcome == "UNCHANGED"


@pytest.mark.parametrize("tag", ["missing", "crash"])
def test_settings_return_although_ecs_rolls_back_only_the_revision(sandbox, tag):
    sandbox.given(web_stack("v1", tags=[{"key": "team", "value": "shop"}]))
    sandbox.client("ecs").update_service(cluster="shop", service="web", desiredCount=3)
    sandbox.advance(30)
    found = sandbox.service()
    changed = {
        "desiredCount": 4,
        "deploymentConfiguration": BREAKER | {"minimumHealthyPercent": 50},
        "enableExecuteCommand": False,
        "propagateTags": "SERVICE",
        "loadBalancers": behind("web"),
        "healthCheckGracePeriodSeconds": 90,
        "tags": [{"key": "release", "value": "2"}],
    }

    result = sandbox.deploy(web_stack(tag, **changed))

    assert (result.outcome, result.warnings) == ("ROLLED_BACK", [])
    for settings in (found, now := sandbox.service()):
        settings["tags"].sort(key=lambda each: each["key"])
        settings.setdefault("healthCheckGracePeriodSeconds", 0)
    assert {name: now[name] for name in changed} == {name: found[name] for name in changed}
    assert now["deployments"][0]["id"] == found["deployments"][0]["id"], "the tasks that were serving still do"


def test_cluster_settings_return_too(sandbox):
    def with_insights(value, tag):
        cluster = {"clusterName": "shop", "settings": [{"name": "containerInsights", "value": value}]}
        return web_stack(tag) | {"cluster": cluster}

    sandbox.given(with_insights("disabled", "v1"))

    result = sandbox.deploy(with_insights("enabled", "missing"))

    (cluster,) = sandbox.client("ecs").describe_clusters(clusters=["shop"], include=["SETTINGS"])["clusters"]
    assert (result.outcome, cluster["settings"][0]["value"]) == ("ROLLED_BACK", "disabled")
    assert sandbox.deploy(with_insights("disabled", "v1")).outcome == "UNCHANGED"


def test_a_breaker_that_does_not_roll_back_is_followed_by_ebbtides_own_rollback(sandbox):
    breaker = {"deploymentCircuitBreaker": {"enable": True, "rollback": False}}
    sandbox.given(web_stack("v1", deploymentConfiguration=breaker))

    result = sandbox.deploy(web_stack("crash", deploymentConfiguration=breaker))

    assert (result.outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})
    assert [each["rolloutState"] for each in sandbox.service()["deployments"]] == ["COMPLETED"]


def test_leave_keeps_the_failed_rollout_and_the_next_failure_returns_to_the_last_success(sandbox):
    sandbox.given(web_stack("v1"))

    left = sandbox.deploy(web_stack("missing", options={"onFailure": "leave"}))
    assert (left.outcome, left.serving[0].images) == ("FAILED", {"app": "example/web:v1"})
    assert sandbox.service()["taskDefinition"].endswith("web:2")

    assert sandbox.deploy(web_stack("crash")).outcome == "ROLLED_BACK"
    assert sandbox.service()["taskDefinition"].endswith("web:1")


def test_a_rollback_that_fails_is_not_called_rolled_back(sandbox):
    sandbox.given(shop("v1", "v1"))
    sandbox.ecs.set_image("example/api:v1", "missing")

    result = sandbox.deploy(shop("v2", "missing"))

    assert result.outcome == "FAILED"
    assert ("service/api", "RollbackFailed") in [(each.resource, each.code) for each in result.problems]
    assert sandbox.images("web") == {"example/web:v1"}


def test_a_service_is_still_sent_back_when_its_dependant_uses_up_the_rollbacks_time(sandbox):
    sandbox.given(shop("v1", "v1"))
    sandbox.ecs.set_image("example/web:v2", "stuck-pending")
    sandbox.ecs.fail("StopServiceDeployment", "ConflictException", "ServiceDeployment is stopping", times=None)
    sandbox.ecs.set_timing("web", start_seconds=600)

    result = sandbox.deploy(shop("v2", "v2", options={"timeoutSeconds": 60}))

    assert result.outcome == "FAILED"
    assert ("service/web", "RollbackFailed") in [(each.resource, each.code) for each in result.problems]
    assert sandbox.service("api")["taskDefinition"].endswith("api:1")


def test_a_deregistered_revision_is_copied_to_return_to(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.client("ecs").deregister_task_definition(taskDefinition="web:1")

    result = sandbox.deploy(web_stack("missing"))

    assert (result.outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})
    assert sandbox.service()["taskDefinition"].endswith("web:3")
    assert "web:3" in sandbox.revisions()


def test_an_adopted_service_that_fails_its_rollout_serves_again(sandbox):
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="shop")
    ecs.register_task_definition(**definition("web", "theirs"))
    ecs.create_service(cluster="shop", **service())
    sandbox.advance(60)
    created_at = sandbox.service()["createdAt"]

    result = sandbox.deploy(web_stack("missing", options={"adopt": True}) | {"cluster": "shop"})

    assert (result.outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:theirs"})
    assert sandbox.service()["createdAt"] == created_at


def test_a_change_that_ecs_cannot_make_in_place_needs_allow_replace(sandbox):
    sandbox.ecs.add_instances("shop", 2)
    sandbox.ecs.drain("web", seconds=60)
    sandbox.given(web_stack("v1"))
    before = len(sandbox.calls)

    refused = sandbox.deploy(on_ec2("v2"))
    assert (refused.outcome, codes(refused.problems)) == ("REJECTED", ["ReplaceNotAllowed"])
    assert sandbox.ecs_writes(before) == []

    arn = sandbox.send(on_ec2("v2", REPLACE))
    assert sandbox.result(arn).outcome == "SUCCEEDED"
    assert "Wait to apply" in sandbox.states(arn)
    assert (sandbox.service()["launchType"], sandbox.images()) == ("EC2", {"example/web:v2"})

    daemon = sandbox.deploy(on_ec2("v2", REPLACE, schedulingStrategy="DAEMON", desiredCount=None))
    assert (daemon.outcome, sandbox.service()["schedulingStrategy"]) == ("SUCCEEDED", "DAEMON")


def test_an_autoscaled_service_is_never_replaced(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.client("application-autoscaling").register_scalable_target(
        ServiceNamespace="ecs",
        ResourceId="service/shop/web",
        ScalableDimension="ecs:service:DesiredCount",
        MinCapacity=1,
        MaxCapacity=4,
    )

    result = sandbox.deploy(on_ec2("v1", REPLACE))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["ReplaceAutoscaled"])
    assert sandbox.service()["launchType"] == "FARGATE"


@pytest.mark.parametrize("failure", ["its rollout fails", "its creation is refused"])
def test_a_replaced_service_is_created_again_when_the_new_one_fails(sandbox, failure):
    sandbox.ecs.add_instances("shop", 2)
    sandbox.given(web_stack("v1"))
    if failure == "its creation is refused":
        sandbox.ecs.fail("CreateService", "InvalidParameterException", "No such luck.")

    result = sandbox.deploy(on_ec2("missing", REPLACE))

    assert (result.outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})
    assert (sandbox.service()["launchType"], sandbox.service()["runningCount"]) == ("FARGATE", 2)
    assert sandbox.deploy(web_stack("v1")).outcome == "UNCHANGED"


def test_a_service_that_is_no_longer_listed_is_pruned_only_on_request_and_after_success(sandbox):
    sandbox.given(shop("v1", "v1"))

    assert codes(sandbox.deploy(web_stack("v1")).warnings) == ["NoLongerListed"]
    assert sandbox.deploy(web_stack("missing", options={"prune": True})).outcome == "ROLLED_BACK"
    assert sandbox.images("api") == {"example/api:v1"}

    arn = sandbox.send(web_stack("v2", options={"prune": True}))
    assert sandbox.result(arn).outcome == "SUCCEEDED"
    assert "Wait while pruned services drain" in sandbox.states(arn)
    assert [each["serviceName"] for each in sandbox.ecs.services()] == ["web"]


def test_only_the_newest_revisions_stay_active_and_a_rollback_can_still_pass_them(sandbox):
    for tag in ("v1", "v2", "v3"):
        sandbox.given(web_stack(tag, options={"keepRevisions": 2}))
    assert sandbox.revisions() == ["web:2", "web:3"]

    assert [sandbox.act("rollback").outcome for _ in range(2)] == ["SUCCEEDED"] * 2
    assert sandbox.images() == {"example/web:v1"}


def test_a_deadline_between_two_writes_of_the_way_back_does_not_fail_the_service_that_has_returned(sandbox):
    independent = {"services": [service("api"), service("web")]}
    sandbox.given(shop("v1", "v1", **independent))
    writes = []

    def hold_up_the_last_write(call):
        if call.operation in ("UpdateService", "StopServiceDeployment"):
            writes.append(call.time)
            if len(writes) > 3 and call.time < writes[2] + 200:
                raise AwsFault("ThrottlingException", "Rate exceeded")

    sandbox.intercept(before=hold_up_the_last_write)
    request = shop("v2", "missing", **independent)
    request["options"]["timeoutSeconds"] = 100
    result = sandbox.result(sandbox.send(request))

    assert writes[-1] > writes[2] + 100
    assert "service/api" not in {problem.resource for problem in result.problems}
    sandbox.advance(60)
    assert (sandbox.images("api"), sandbox.images("web")) == ({"example/api:v1"}, {"example/web:v1"})
