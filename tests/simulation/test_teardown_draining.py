import pytest

from ebbtide_sandbox import AwsFault
from tests.driver import codes
from tests.scenarios.bystanders import calls_of, deleted, named, seconds, send_teardown, service_names
from tests.stacks import behind, definition, role, service, stack, web_stack


def services(*entries):
    return stack(taskDefinitions=[definition(each["serviceName"]) for each in entries], services=list(entries))


def deletion_times(sandbox):
    return {call.params["service"]: call.time for call in calls_of(sandbox, "DeleteService")}


def test_a_half_hour_drain_is_waited_out_in_few_looks(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.drain("web", seconds=1800)

    result = sandbox.teardown()

    assert (result.outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])
    assert 1800 <= seconds(result) <= 1800 + 75
    assert sandbox.states(result.execution_arn).count("Wait while DRAINING") < 80


@pytest.mark.parametrize("drain", [1, 22, 58])
def test_the_end_of_a_short_drain_is_noticed_within_five_seconds(sandbox, drain):
    sandbox.given(web_stack())
    sandbox.ecs.drain("web", seconds=drain)

    result = sandbox.teardown()

    moments = sandbox.store.documents.timeline(result.run_id).moments
    [noticed] = [each.at for each in moments if (each.resource, each.text) == ("service/web", "deleted")]
    assert 0 <= round(noticed.timestamp() - deletion_times(sandbox)["web"] - drain, 2) <= 5


def test_a_drain_that_outlasts_the_requests_deadline_is_named_and_a_repeat_goes_on_waiting(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.drain("web", seconds=200)

    first = sandbox.teardown(timeoutSeconds=120)
    assert (first.outcome, named(first.problems)) == ("BLOCKED", [("DrainUnfinished", "service/web")])
    assert 120 <= seconds(first) <= 125
    assert "DRAINING after 2 min" in first.problems[0].evidence

    assert (sandbox.teardown().outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])
    assert len(calls_of(sandbox, "DeleteService")) == 1


def test_a_service_that_vanishes_while_draining_is_gone(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.drain("web", seconds=40, ends="MISSING")

    assert (sandbox.teardown().outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])


@pytest.mark.parametrize("is_under_way", [False, True])
def test_a_service_that_reads_draining_in_a_deleted_cluster_is_gone(sandbox, is_under_way):
    sandbox.given(web_stack())
    sandbox.advance(300)  # Until then, a read that misses the cluster might be a stale one.
    sandbox.ecs.drain("web", ends="NEVER")
    if is_under_way:
        sandbox.call_later(10, lambda: sandbox.ecs.delete_cluster_while_draining("shop"))
    else:
        sandbox.ecs.delete_cluster_while_draining("shop")

    result = sandbox.teardown()

    assert sandbox.service()["status"] == "DRAINING"
    assert (result.outcome, sandbox.revisions()) == ("SUCCEEDED", [])
    assert seconds(result) < 60


def test_a_draining_service_is_waited_for_although_no_listing_shows_it(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.switch(cluster_deletes_while_draining=True)
    sandbox.ecs.drain("web", seconds=90)
    sandbox.client("ecs").delete_service(cluster="shop", service="web", force=True)

    result = sandbox.teardown()

    assert (result.outcome, service_names(sandbox)) == ("SUCCEEDED", [])
    assert seconds(result) >= 90


def test_dependants_go_first_and_independent_services_drain_together(sandbox):
    chain = service("db"), service("api", dependsOn=["db"]), service("web", dependsOn=["api"])
    sandbox.given(services(*chain, service("mail")))
    sandbox.ecs.drain("*", seconds=30)

    assert sandbox.teardown().outcome == "SUCCEEDED"

    at = deletion_times(sandbox)
    assert at["web"] == at["mail"]
    assert 30 <= round(at["api"] - at["web"]) <= 35 and 30 <= round(at["db"] - at["api"]) <= 35


def test_a_stuck_drain_is_explained_early_keeps_nothing_else_and_a_repeat_finishes(sandbox):
    classic = [{"loadBalancerName": "front", "containerName": "app", "containerPort": 80}]
    request = services(service("api"), service("web", dependsOn=["api"]))
    request["taskDefinitions"][1] |= {"networkMode": "bridge", "requiresCompatibilities": ["EC2"]}
    request["services"][1] |= {"launchType": "EC2", "loadBalancers": classic, "role": role("ecs-web")}
    del request["services"][1]["networkConfiguration"]
    sandbox.ecs.add_instances("shop", 2)
    sandbox.given(request)
    sandbox.ecs.block_drain("web")

    blocked = sandbox.teardown(releaseInstances=True)

    [stuck] = [problem for problem in blocked.problems if problem.code != "InstanceRegistered"]
    assert (blocked.outcome, stuck.code, stuck.resource) == ("BLOCKED", "DrainStuck", "service/web")
    assert "not authorized to perform: elasticloadbalancing:DescribeInstanceHealth" in stuck.evidence
    assert "ecs-web" in stuck.remedy and seconds(blocked) < 120
    assert stuck.remedy in sandbox.execution(blocked.execution_arn)["cause"]
    assert (service_names(sandbox), sandbox.revisions()) == (["web"], [])
    assert deleted(blocked) == ["service/api", "task-definition/api:1", "task-definition/web:1"]

    sandbox.ecs.unblock_drain("web")
    assert sandbox.teardown(releaseInstances=True).outcome == "SUCCEEDED"
    assert sandbox.ecs.active_clusters() == []


def test_a_repeat_is_blocked_again_while_nothing_has_been_restored(sandbox):
    sandbox.given(web_stack(loadBalancers=behind("web")))
    sandbox.ecs.block_drain("web")
    sandbox.teardown()

    assert codes(sandbox.teardown(dryRun=True).problems) == ["DrainStuck"]
    again = sandbox.teardown()

    assert (again.outcome, codes(again.problems)) == ("BLOCKED", ["DrainStuck"])
    assert seconds(again) < 1000


def test_an_old_complaint_does_not_block_the_ten_minute_drain_that_follows_the_repair(sandbox):
    sandbox.given(web_stack(loadBalancers=behind("web")))
    sandbox.ecs.drain("web", seconds=600)
    sandbox.ecs.block_drain("web")
    assert sandbox.teardown().outcome == "BLOCKED"

    sandbox.ecs.unblock_drain("web")

    assert (sandbox.teardown().outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])


def test_a_service_that_may_not_be_deleted_keeps_its_revision_and_nothing_else(sandbox):
    sandbox.given(services(service("web"), service("api")))

    def deny(call):
        if call.operation == "DeleteService" and call.params["service"] == "web":
            raise AwsFault("AccessDeniedException", "User is not authorized to perform: ecs:DeleteService")

    sandbox.intercept(before=deny)
    result = sandbox.teardown()

    assert (result.outcome, named(result.problems)) == ("BLOCKED", [("InstallationDenied", "service/web")])
    assert (service_names(sandbox), sandbox.revisions()) == (["web"], ["web:1"])
    assert [(each.service, each.running) for each in result.serving] == [("web", 2)]
    assert deleted(result) == ["service/api", "task-definition/api:1"]


def test_a_service_created_under_the_same_name_after_the_drain_is_left_and_named(sandbox):
    sandbox.given(web_stack())
    execution = send_teardown(sandbox)
    sandbox.until(lambda: sandbox.service()["status"] == "INACTIVE")
    sandbox.client("ecs").create_service(cluster="shop", **service("web"))

    result = sandbox.result(execution)

    assert (result.outcome, named(result.problems)) == ("BLOCKED", [("ForeignService", "service/web")])
    assert sandbox.service()["status"] == "ACTIVE" and seconds(result) < 60
