"""Rollback on request, cancel, freeze and images-only deploys."""

import pytest

from tests.driver import codes
from tests.stacks import definition, service, stack, web_stack

LEAVE = {"onFailure": "leave"}


def in_console(sandbox, **keys):
    return sandbox.result(sandbox.start({"stack": "shop"} | keys))


def shop(api, web, options=None):
    definitions = [definition("api", api), definition("web", web)]
    return stack(options=options, taskDefinitions=definitions, services=[service("api"), service("web")])


def tags(sandbox):
    return [image.rpartition(":")[2] for name in ("api", "web") for image in sandbox.images(name)]


def start_slow_rollout(sandbox, request):
    sandbox.ecs.set_timing("web", start_seconds=600)
    arn = sandbox.send(request)
    sandbox.advance(10)
    sandbox.ecs.set_timing("web", start_seconds=20)
    return arn


def test_each_rollback_goes_one_distinct_success_further(sandbox):
    for request in (web_stack("v1"), web_stack("v2"), web_stack("v3"), web_stack("v3", options={"force": True})):
        sandbox.given(request)
    assert sandbox.deploy(web_stack("missing")).outcome == "ROLLED_BACK"

    assert (sandbox.act("rollback").outcome, tags(sandbox)) == ("SUCCEEDED", ["v2"])
    assert (sandbox.act("rollback").outcome, tags(sandbox)) == ("SUCCEEDED", ["v1"])
    assert sandbox.service()["taskDefinition"].endswith("web:1")

    last = sandbox.act("rollback")
    assert (last.outcome, codes(last.problems), tags(sandbox)) == ("REJECTED", ["NoRelease"], ["v1"])


def test_a_rollback_of_only_one_service_leaves_the_others_and_becomes_the_current_request(sandbox):
    sandbox.given(shop("v1", "v1"))
    sandbox.given(shop("v2", "v2"))

    assert (sandbox.act("rollback", only=["web"]).outcome, tags(sandbox)) == ("SUCCEEDED", ["v2", "v1"])

    sandbox.given({"stack": "shop", "images": {"api/app": "example/api:v3"}})
    assert tags(sandbox) == ["v3", "v1"]


def test_after_leave_a_rollback_returns_to_the_last_success(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.given(web_stack("v2"))
    assert sandbox.deploy(web_stack("missing", options=LEAVE)).outcome == "FAILED"

    assert sandbox.act("rollback").outcome == "SUCCEEDED"
    assert sandbox.service()["taskDefinition"].endswith("web:2")
    assert (tags(sandbox), len(sandbox.service()["deployments"])) == (["v2"], 1)


def test_after_leave_a_rollback_of_only_one_service_never_moves_another(sandbox):
    sandbox.given(shop("v1", "v1"))
    assert sandbox.deploy(shop("v2", "missing", LEAVE)).outcome == "FAILED"
    before = len(sandbox.calls)

    result = sandbox.act("rollback", only=["web"])

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["OthersLeftChanged"])
    assert "api" in result.problems[0].evidence
    assert sandbox.ecs_writes(before) == []


@pytest.mark.parametrize("on_failure", ["rollback", "leave"])
def test_a_rollback_during_a_rollout_cancels_it_and_returns_to_what_was_serving(sandbox, on_failure):
    sandbox.given(web_stack("v1"))
    sandbox.given(web_stack("v2"))
    deploy = start_slow_rollout(sandbox, web_stack("v3", options={"onFailure": on_failure}))

    result = sandbox.act("rollback")

    assert (sandbox.result(deploy).outcome, result.outcome, tags(sandbox)) == ("CANCELLED", "SUCCEEDED", ["v2"])
    assert sandbox.service()["taskDefinition"].endswith("web:2")


def test_a_rollback_can_freeze_the_stack(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.given(web_stack("v2"))

    assert in_console(sandbox, action="rollback", options={"freeze": True}).outcome == "SUCCEEDED"
    assert (codes(sandbox.deploy(web_stack("v2")).problems), tags(sandbox)) == (["StackFrozen"], ["v1"])


@pytest.mark.parametrize("way_in", ["send", "start"], ids=["queue", "console"])
def test_a_frozen_stack_rejects_deploy_and_teardown_but_can_be_planned(sandbox, way_in):
    sandbox.given(web_stack("v1"))
    before = len(sandbox.calls)
    submit = getattr(sandbox, way_in)

    assert sandbox.result(submit({"action": "freeze", "stack": "shop", "reason": "Stocktaking"})).outcome == "SUCCEEDED"

    for refused in (sandbox.deploy(web_stack("v2")), sandbox.teardown()):
        assert (refused.outcome, codes(refused.problems)) == ("REJECTED", ["StackFrozen"])
        assert "Stocktaking" in refused.problems[0].evidence
    assert sandbox.deploy(web_stack("v2", options={"dryRun": True})).outcome == "PLANNED"
    assert sandbox.ecs_writes(before) == []

    assert sandbox.result(submit({"action": "unfreeze", "stack": "shop"})).outcome == "SUCCEEDED"
    assert sandbox.deploy(web_stack("v1")).outcome == "UNCHANGED"


def test_cancel_ends_the_running_and_the_waiting_run_but_no_later_one(sandbox):
    sandbox.given(web_stack("v1"))
    running, waiting = start_slow_rollout(sandbox, web_stack("v2")), sandbox.send(web_stack("v3"))

    assert in_console(sandbox, action="cancel").outcome == "SUCCEEDED"

    assert [sandbox.result(arn).outcome for arn in (running, waiting)] == ["CANCELLED"] * 2
    assert sandbox.service()["taskDefinition"].endswith("web:1")
    assert (sandbox.deploy(web_stack("v4")).outcome, tags(sandbox)) == ("SUCCEEDED", ["v4"])


def test_a_cancelled_run_that_was_told_to_leave_stops_at_once_and_undoes_nothing(sandbox):
    arn = start_slow_rollout(sandbox, web_stack(options=LEAVE))
    before = len(sandbox.calls)

    cancel, result = sandbox.act("cancel"), sandbox.result(arn)

    assert (result.outcome, sandbox.ecs_writes(before)) == ("CANCELLED", [])
    assert (result.finished_at - cancel.started_at).total_seconds() < 2


def test_an_images_request_changes_one_image_and_inherits_no_force(sandbox):
    sandbox.given(shop("v1", "v1", {"force": True}))
    api = sandbox.service("api")["deployments"][0]["id"]

    result = in_console(sandbox, images={"web/app": "example/web:v2"})

    assert (result.outcome, tags(sandbox)) == ("SUCCEEDED", ["v1", "v2"])
    assert sandbox.service("api")["deployments"][0]["id"] == api


def test_an_images_request_that_fits_nothing_is_rejected_with_the_nearest_container(sandbox):
    request = {"stack": "shop", "images": {"web/ap": "example/web:v2"}}
    assert codes(sandbox.deploy(request).problems) == ["NoRelease"]
    sandbox.given(web_stack("v1"))

    result = sandbox.deploy(request)

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["UnknownContainer"])
    assert "web/app" in result.problems[0].remedy
