"""`restart` and `scale`, labels and senders."""

import pytest

from tests.driver import codes
from tests.stacks import definition, like, logging_to, service, stack, web_stack


def two(tag="v1", **fields):
    definitions = [definition("web", tag), definition("api", tag)]
    return stack(taskDefinitions=definitions, services=[service(**fields), service("api")], tasks=[like("migrate")])


def tasks_of(sandbox, name):
    tasks = (each for each in sandbox.ecs.tasks("shop") if each["group"] == f"service:{name}")
    return {each["taskArn"] for each in tasks if each["lastStatus"] == each["desiredStatus"] == "RUNNING"}


def scale(sandbox, **counts):
    return sandbox.deploy({"action": "scale", "stack": "shop", "counts": counts})


def test_a_restart_replaces_one_services_tasks_and_nothing_else(sandbox):
    sandbox.given(two())
    sandbox.given(two("v2"))
    sandbox.act("freeze")
    web, api, revisions = tasks_of(sandbox, "web"), tasks_of(sandbox, "api"), sandbox.revisions()

    result = sandbox.act("restart", only=["web"])

    assert (result.outcome, len(tasks_of(sandbox, "web") - web), tasks_of(sandbox, "api")) == ("SUCCEEDED", 2, api)
    assert (len(sandbox.started()), sandbox.revisions(), sandbox.images()) == (2, revisions, {"example/web:v2"})
    assert (sandbox.act("rollback").outcome, sandbox.images()) == ("SUCCEEDED", {"example/web:v1"})


def test_a_restart_whose_tasks_crash_is_not_green(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.set_image("example/web:v1", "crash")

    result = sandbox.result(sandbox.start({"action": "restart", "stack": "shop"}))

    assert not result.outcome.is_green
    assert "ContainerCrashed" in codes(result.problems)


def test_a_count_is_verified_and_kept_by_deploys(sandbox):
    sandbox.given(two())
    sandbox.act("freeze")

    assert (scale(sandbox, web=5).outcome, len(tasks_of(sandbox, "web"))) == ("SUCCEEDED", 5)
    assert scale(sandbox, web=5).changes == []
    sandbox.act("unfreeze")
    sandbox.given(two("v2"))
    assert len(tasks_of(sandbox, "web")) == 5
    assert (scale(sandbox, web=0).outcome, tasks_of(sandbox, "web")) == ("SUCCEEDED", set())


@pytest.mark.parametrize("lifetime", [5, 60])
def test_a_scale_whose_tasks_crash_is_not_green(sandbox, lifetime):
    sandbox.client("logs").create_log_group(logGroupName="web")
    sandbox.given(web_stack(container={"logConfiguration": logging_to("web")}))
    sandbox.ecs.degrade("web", "crash", after_seconds=lifetime, log_lines=["panic"])
    sandbox.advance(4 * lifetime)

    result = scale(sandbox, web=6)

    assert (result.outcome, sandbox.service()["desiredCount"]) == ("FAILED", 6)
    assert "panic" in result.problems[0].evidence


def test_a_scale_is_not_judged_by_a_bad_deploy_beside_it(sandbox):
    sandbox.given(web_stack(deploymentConfiguration={"strategy": "ROLLING", "bakeTimeInMinutes": 1}))
    sandbox.ecs.set_image("example/web:bad", "crash")
    deploy = sandbox.send(web_stack("bad"))
    assert sandbox.until(lambda: len(sandbox.service()["deployments"]) == 2)

    assert (scale(sandbox, web=6).outcome, sandbox.result(deploy).outcome) == ("SUCCEEDED", "ROLLED_BACK")
    assert (len(tasks_of(sandbox, "web")), sandbox.images()) == (6, {"example/web:v1"})


def test_a_late_scale_does_not_undo_a_later_one(sandbox):
    sent_at = sandbox.given(web_stack()).finished_at.isoformat()
    scale(sandbox, web=4)

    late = sandbox.deploy({"action": "scale", "stack": "shop", "counts": {"web": 0}, "requestedAt": sent_at})

    assert (late.outcome, sandbox.service()["desiredCount"]) == ("SUPERSEDED", 4)


def test_under_own_scaling_it_sets_the_bounds_which_deploys_keep(sandbox):
    scaling = {"minCapacity": 2, "maxCapacity": 4, "cpu": 60}
    sandbox.given(web_stack(scaling=scaling))

    assert scale(sandbox, web=8).outcome == "SUCCEEDED"
    sandbox.given(web_stack("v2", scaling=scaling))

    target = sandbox.scaling.target("shop", "web")
    assert (target["MinCapacity"], target["MaxCapacity"], len(tasks_of(sandbox, "web"))) == (8, 8, 8)


def test_a_scale_does_not_wait_for_a_deploy_or_fail_it(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.set_timing("web", start_seconds=120)
    deploy = sandbox.send(web_stack("v2"))
    assert sandbox.until(lambda: len(sandbox.service()["deployments"]) == 2)

    scaling = sandbox.send({"action": "scale", "stack": "shop", "counts": {"web": 4}})
    sandbox.advance(10)

    assert (sandbox.service()["desiredCount"], sandbox.has_ended(deploy)) == (4, False)
    assert [sandbox.result(each).outcome for each in (scaling, deploy)] == ["SUCCEEDED"] * 2
    assert (len(tasks_of(sandbox, "web")), sandbox.images()) == (4, {"example/web:v2"})


def test_neither_touches_a_service_that_is_not_the_stacks(sandbox):
    sandbox.given(web_stack())
    sandbox.given(stack("blog", cluster="shop", taskDefinitions=[definition("blog")], services=[service("blog")]))
    since = len(sandbox.calls)

    results = scale(sandbox, web=3, blog=3), sandbox.act("restart", only=["blog"])

    assert [(each.outcome, codes(each.problems)) for each in results] == [("REJECTED", ["UnknownService"])] * 2
    assert sandbox.ecs_writes(since) == []


def test_none_of_them_moves_an_expiry(sandbox):
    sandbox.given(web_stack(options={"expiresAfterSeconds": 3600}))
    sandbox.advance(1800)

    results = scale(sandbox, web=3), sandbox.act("restart"), sandbox.job({"like": "web", "command": ["x"]})

    assert [each.outcome for each in results] == ["SUCCEEDED"] * 3
    assert sandbox.until(lambda: sandbox.ecs.active_clusters() == [], 2400)


def test_a_result_says_who_sent_what_and_labels_make_no_difference(sandbox):
    result = sandbox.given(web_stack() | {"labels": {"commit": "0a1b2c3"}})
    repeat = sandbox.deploy(web_stack() | {"labels": {"commit": "fffffff"}})

    assert (result.labels, result.sent_by) == ({"commit": "0a1b2c3"}, "AROASANDBOXCLIENTROLE:client")
    assert (result.account, result.region, repeat.outcome) == ("123456789012", "us-east-1", "UNCHANGED")
    pulled = {each["containers"][0]["imageDigest"] for each in sandbox.ecs.tasks("shop")}
    assert [each.serving[0].digests for each in (result, repeat)] == [{"app": pulled.pop()}] * 2


def test_a_blue_green_service_is_scaled_like_any_other(sandbox):
    sandbox.given(web_stack(deploymentConfiguration={"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 1}))

    assert (scale(sandbox, web=3).outcome, len(tasks_of(sandbox, "web"))) == ("SUCCEEDED", 3)
