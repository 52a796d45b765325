"""Which release a requested rollback returns to, and what it does to the deploys that it meets."""

import pytest

from tests.driver import codes
from tests.stacks import NETWORK, definition, service, stack, task, web_stack

NAMES = ("web", "worker")


def shop(web, worker, **options):
    definitions = [definition("web", web), definition("worker", worker)]
    return stack(options=options, taskDefinitions=definitions, services=[*map(service, NAMES)])


def tags(sandbox, names=NAMES):
    return tuple(image.rpartition(":")[2] for name in names for image in sandbox.images(name))


def released(sandbox, *releases):
    for web, worker in releases:
        sandbox.given(shop(web, worker))


def run_by_hand(sandbox, tag, name="web", **fields):
    ecs = sandbox.client("ecs")
    if not sandbox.ecs.active_clusters():
        ecs.create_cluster(clusterName="shop")
    ecs.register_task_definition(**definition(name, tag))
    ecs.create_service(cluster="shop", **service(name, **fields))
    sandbox.advance(60)


def test_a_rollback_never_brings_back_what_an_earlier_one_moved_away_from(sandbox):
    released(sandbox, "11", "21", "22")
    sandbox.act("rollback", only=["web"])

    assert (sandbox.act("rollback").outcome, tags(sandbox)) == ("SUCCEEDED", ("1", "1"))
    assert codes(sandbox.act("rollback").problems) == ["NoRelease"]


def test_the_same_content_under_another_revision_stays_escaped(sandbox):
    released(sandbox, "11", "21", "31", "21")
    sandbox.act("rollback")

    sandbox.act("rollback")

    assert tags(sandbox) == ("1", "1")


def test_a_deploy_that_brings_a_state_back_makes_its_releases_eligible_again(sandbox):
    released(sandbox, "11", "21")
    sandbox.act("rollback")
    released(sandbox, "22", "32")

    sandbox.act("rollback")

    assert tags(sandbox) == ("2", "2")


def test_a_release_that_only_added_a_service_is_not_returned_to_after_it_was_left(sandbox):
    sandbox.given(web_stack("1"))
    sandbox.given(shop("1", "1"))

    assert sandbox.act("rollback").outcome == "SUCCEEDED"
    assert codes(sandbox.act("rollback").problems) == ["NoRelease"]


def test_an_open_deploy_of_another_service_does_not_keep_a_service_from_going_back(sandbox):
    released(sandbox, "11", "21")
    deploy = sandbox.send({"stack": "shop", "images": {"worker/app": "example/worker:2"}})
    sandbox.advance(5)

    result = sandbox.act("rollback", only=["web"])

    assert (result.outcome, tags(sandbox)) == ("SUCCEEDED", ("1", "1"))
    (warning,) = result.warnings
    assert (warning.code, sandbox.result(deploy).run_id in warning.evidence) == ("DeployCancelled", True)


@pytest.mark.parametrize("only", [None, ["web"]])
@pytest.mark.parametrize(
    ("gap", "delay"), [(0, 0), (0.5, 0), (3, 0), (20, 60)], ids=["queued", "planning", "rolling", "done"]
)
def test_a_rollback_after_a_mistake_returns_to_the_last_success_however_far_the_mistake_got(sandbox, gap, delay, only):
    released(sandbox, "a1", "b1")
    sandbox.scenario.cold_start_seconds = 1
    sandbox.advance(3600)
    sandbox.send(shop("mistake", "1"))
    sandbox.advance(gap)
    sandbox.deliveries.messages(delay=delay)

    assert (sandbox.act("rollback", only=only).outcome, tags(sandbox)) == ("SUCCEEDED", ("b", "1"))
    assert (sandbox.act("rollback", only=only).outcome, tags(sandbox)) == ("SUCCEEDED", ("a", "1"))


def test_a_deploy_that_arrives_after_the_choice_is_superseded(sandbox):
    released(sandbox, "11", "21")
    running = sandbox.send(shop("3", "1"))
    sandbox.advance(5)
    sandbox.deliveries.messages(delay=30)
    late = sandbox.send(shop("4", "1"))

    sandbox.result(sandbox.start({"action": "rollback", "stack": "shop"}))

    assert [sandbox.result(each).outcome for each in (running, late)] == ["CANCELLED", "SUPERSEDED"]
    assert tags(sandbox) == ("2", "1")


def test_a_failed_deploy_that_left_nothing_changed_does_not_count(sandbox):
    sandbox.given(web_stack("1"))
    sandbox.given(web_stack("2"))
    arn = sandbox.send(web_stack("3") | {"tasks": [task(taskDefinition="web")]})
    sandbox.advance(5)
    sandbox.abort(arn)
    sandbox.advance(120)

    sandbox.act("rollback")

    assert tags(sandbox, ["web"]) == ("1",)


@pytest.mark.parametrize(
    ("deploy", "refusal"),
    [(shop("1", "2"), "NoRelease"), (shop("2", "2", onFailure="leave"), "OthersLeftChanged")],
    ids=["no earlier state", "the deploy would leave another service changed"],
)
def test_a_rollback_that_is_refused_has_cancelled_nothing(sandbox, deploy, refusal):
    released(sandbox, "11")
    arn = sandbox.send(deploy)
    sandbox.advance(5)

    result = sandbox.act("rollback", only=["web"])

    assert (result.outcome, codes(result.problems)) == ("REJECTED", [refusal])
    assert (sandbox.result(arn).outcome, tags(sandbox)[1]) == ("SUCCEEDED", "2")


def test_what_a_running_rollback_is_putting_back_is_no_ground_to_refuse_the_next(sandbox):
    released(sandbox, "11", "21")
    sandbox.send(shop("3", "3", onFailure="leave"))
    sandbox.advance(25)
    sandbox.send({"action": "rollback", "stack": "shop"})
    sandbox.advance(5)
    mistake = sandbox.send({"stack": "shop", "images": {"web/app": "example/web:4"}})
    sandbox.advance(5)

    result = sandbox.act("rollback", only=["web"])

    assert (result.outcome.is_green, sandbox.result(mistake).outcome) == (True, "CANCELLED")
    assert tags(sandbox) == ("2", "1")


def test_a_rollback_that_its_plan_refuses_has_cancelled_nothing(sandbox):
    sandbox.ecs.add_instances("shop", 2)
    both = definition("web", "1", requiresCompatibilities=["EC2", "FARGATE"])
    request = shop("1", "1", allowReplace=True)
    request["taskDefinitions"][0] = both
    sandbox.given(request | {"services": [service("web", launchType="EC2"), service("worker")]})
    sandbox.given(request)
    arn = sandbox.send({"stack": "shop", "images": {"worker/app": "example/worker:2"}})
    sandbox.advance(5)

    result = sandbox.act("rollback", only=["web"])

    assert (codes(result.problems), sandbox.result(arn).outcome) == (["ReplaceNotAllowed"], "SUCCEEDED")


def test_a_rollback_keeps_what_it_restored_when_a_pruned_service_cannot_come_back(sandbox):
    released(sandbox, "11")
    sandbox.ecs.block_drain("worker")
    assert sandbox.deploy(web_stack("2", options={"prune": True})).outcome == "FAILED"

    result = sandbox.act("rollback")

    assert (result.outcome, tags(sandbox, ["web"])) == ("FAILED", ("1",))
    assert [(each.resource, each.code) for each in result.problems] == [
        ("service/worker", "DrainStuck"),
        ("service/worker", "RollbackFailed"),
    ]
    sandbox.ecs.unblock_drain("worker")
    assert (sandbox.act("rollback").outcome, tags(sandbox)) == ("SUCCEEDED", ("1", "1"))


def test_a_later_request_builds_on_what_a_failed_rollback_restored(sandbox):
    released(sandbox, "11", "22")
    sandbox.ecs.set_image("example/worker:1", "missing")

    assert (sandbox.act("rollback").outcome, tags(sandbox)) == ("FAILED", ("1", "2"))

    sandbox.given({"stack": "shop", "images": {"worker/app": "example/worker:3"}})
    assert tags(sandbox) == ("1", "3")


@pytest.mark.parametrize("wait", [5, 120], ids=["during the adoption", "after it"])
def test_a_rollback_returns_to_what_was_adopted(sandbox, wait):
    run_by_hand(sandbox, "theirs", propagateTags="SERVICE")
    sandbox.send(web_stack("2", options={"adopt": True}))
    sandbox.advance(wait)

    assert sandbox.act("rollback").outcome == "SUCCEEDED"
    assert (sandbox.service()["taskDefinition"][-5:], tags(sandbox, ["web"])) == ("web:1", ("theirs",))

    sandbox.given({"stack": "shop", "images": {"web/app": "example/web:3"}})
    sandbox.given(web_stack("4"))
    assert sandbox.service()["propagateTags"] == "SERVICE", "no request has named it"


def test_a_rollback_that_cancels_the_first_adoption_during_its_migration_still_freezes(sandbox):
    run_by_hand(sandbox, "theirs")
    sandbox.scenario.task_seconds = 300
    sandbox.send(web_stack("2", options={"adopt": True}) | {"tasks": [task(taskDefinition="web")]})
    sandbox.advance(30)

    assert sandbox.act("rollback", freeze=True).outcome == "SUCCEEDED"

    assert codes(sandbox.deploy(web_stack("3", options={"adopt": True})).problems) == ["StackFrozen"]
    assert tags(sandbox, ["web"]) == ("theirs",)


def test_an_adoption_into_a_running_stack_is_a_release_with_the_stacks_other_services(sandbox):
    sandbox.given(web_stack("1"))
    run_by_hand(sandbox, "theirs", "worker", networkConfiguration=NETWORK)
    sandbox.given(shop("2", "2", adopt=True))

    sandbox.act("rollback")

    assert tags(sandbox) == ("1", "theirs")


def test_an_adoption_that_changes_nothing_leaves_nothing_to_go_back_to(sandbox):
    run_by_hand(sandbox, "theirs")
    sandbox.given(web_stack("theirs", options={"adopt": True}))

    assert codes(sandbox.act("rollback").problems) == ["NoRelease"]


def test_images_do_not_build_on_what_a_failed_first_adoption_found(sandbox):
    run_by_hand(sandbox, "theirs")
    sandbox.deploy(web_stack("missing", options={"adopt": True}))

    assert codes(sandbox.deploy({"stack": "shop", "images": {"web/app": "example/web:3"}}).problems) == ["NoRelease"]


@pytest.mark.parametrize("then", [{"images": {"worker/app": "example/worker:1"}}, {"action": "rollback"}])
def test_no_later_request_undoes_or_passes_a_rollback_that_was_only_slow(sandbox, then):
    released(sandbox, "01", "11", "21")
    sandbox.ecs.set_timing("web", start_seconds=50)
    assert sandbox.act("rollback", timeoutSeconds=20).outcome == "FAILED"

    assert (sandbox.deploy({"stack": "shop"} | then).outcome, tags(sandbox)) == ("SUCCEEDED", ("1", "1"))


def test_a_request_that_catches_up_with_an_operators_change_is_a_release(sandbox):
    sandbox.given(web_stack("1"))
    sandbox.client("ecs").update_service(cluster="shop", service="web", desiredCount=5)
    sandbox.advance(60)
    assert sandbox.deploy(web_stack("1", desiredCount=5)).outcome == "UNCHANGED"
    sandbox.given(web_stack("1"))

    assert (sandbox.act("rollback").outcome, sandbox.service()["desiredCount"]) == ("SUCCEEDED", 5)


def test_a_service_that_an_aborted_deploy_pruned_counts_as_left_changed(sandbox):
    released(sandbox, "11", "22")
    arn = sandbox.send(web_stack("2", options={"prune": True}))
    sandbox.advance(10)
    sandbox.abort(arn)
    sandbox.advance(120)

    assert (sandbox.act("rollback").outcome, tags(sandbox)) == ("SUCCEEDED", ("2", "2"))


def test_a_whole_rollback_undoes_the_rest_of_a_mistake_that_a_partial_one_met_first(sandbox):
    released(sandbox, "11")
    sandbox.send(shop("2", "2"))
    sandbox.advance(10)
    sandbox.deliveries.messages(delay=60)
    sandbox.send({"action": "rollback", "stack": "shop", "options": {"only": ["web"]}})

    assert (sandbox.act("rollback").outcome, tags(sandbox)) == ("SUCCEEDED", ("1", "1"))


def test_a_running_rollback_is_not_taken_for_a_failed_run_by_the_one_behind_it(sandbox):
    released(sandbox, "11", "12", "22")
    sandbox.send({"action": "rollback", "stack": "shop"})
    sandbox.send({"stack": "shop", "images": {"web/app": "example/web:9"}})
    sandbox.advance(5)

    assert (sandbox.act("rollback", only=["worker"]).outcome, tags(sandbox)) == ("SUCCEEDED", ("1", "1"))
