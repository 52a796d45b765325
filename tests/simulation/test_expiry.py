import pytest

from tests.driver import codes
from tests.scenarios.bystanders import foreign_service, service_names
from tests.stacks import web_stack

SWEEP = 300


def preview(tag="v1", seconds=400):
    return web_stack(tag, options={"expiresAfterSeconds": seconds})


def teardowns(sandbox):
    return [event["outcome"] for event in sandbox.published("Run Finished") if event["action"] == "teardown"]


def test_a_forgotten_stack_is_torn_down_once_and_not_before_its_time(sandbox):
    result = sandbox.given(preview())
    assert (result.expires_at - result.finished_at).total_seconds() == pytest.approx(400, abs=0.01)

    sandbox.advance(399)
    assert sandbox.service()["status"] == "ACTIVE"
    sandbox.advance(SWEEP + 60)
    assert (sandbox.ecs.active_clusters(), sandbox.store.stacks.head("shop").expires_at) == ([], None)
    sandbox.advance(2 * SWEEP)
    assert teardowns(sandbox) == ["SUCCEEDED"]


@pytest.mark.parametrize("outcome", ["FAILED", "ROLLED_BACK", "UNCHANGED", "CANCELLED"])
def test_the_expiry_is_set_however_the_deploy_ends(sandbox, outcome):
    if outcome in ("ROLLED_BACK", "UNCHANGED"):
        sandbox.given(web_stack())
    execution = sandbox.send(preview("missing" if outcome in ("FAILED", "ROLLED_BACK") else "v1", seconds=120))
    if outcome == "CANCELLED":
        sandbox.advance(10)
        sandbox.abort(execution)

    result = sandbox.result(execution)

    assert result.outcome == outcome
    assert (result.expires_at - result.finished_at).total_seconds() == pytest.approx(120, abs=0.01)
    sandbox.advance(120 + SWEEP + 60)
    assert (sandbox.ecs.active_clusters(), sandbox.revisions()) == ([], [])


def test_a_deploy_without_the_option_clears_the_expiry(sandbox):
    sandbox.given(preview())

    assert sandbox.deploy(web_stack()).expires_at is None

    sandbox.advance(400 + SWEEP)
    assert (teardowns(sandbox), service_names(sandbox)) == ([], ["web"])


def test_a_plan_and_a_rejected_deploy_leave_the_expiry_as_it_was(sandbox):
    expiry = sandbox.given(preview()).expires_at

    assert sandbox.deploy(web_stack(options={"dryRun": True})).outcome == "PLANNED"
    assert sandbox.deploy(web_stack() | {"cluster": "elsewhere"}).outcome == "REJECTED"

    assert sandbox.store.stacks.head("shop").expires_at == pytest.approx(expiry.timestamp(), abs=0.01)


def test_an_images_deploy_renews_the_expiry(sandbox):
    sandbox.given(preview())

    result = sandbox.given({"stack": "shop", "images": {"web/app": "example/web:v2"}})

    assert (result.expires_at - result.finished_at).total_seconds() == pytest.approx(400, abs=0.01)


def test_the_expiry_lapses_when_a_deploy_starts_a_minute_before_it(sandbox):
    sandbox.given(preview())
    sandbox.advance(340)
    sandbox.ecs.set_timing("web", start_seconds=400)

    assert sandbox.deploy(preview("v2", seconds=3600)).outcome == "SUCCEEDED"

    sandbox.advance(SWEEP + 60)
    assert (teardowns(sandbox), sandbox.images()) == ([], {"example/web:v2"})


@pytest.mark.parametrize("delay", [1, 50], ids=["just before the teardown", "and has ended by then"])
def test_the_expiry_lapses_when_a_deploy_arrives_after_the_sweep_has_looked(sandbox, delay):
    sandbox.given(preview(seconds=120))

    def deploy_meanwhile(call):
        if call.operation == "StartExecution" and "expiry" in call.params["input"]:
            sandbox.call_later(0, lambda: sandbox.start(web_stack("v2")))
            sandbox.sleep(delay)

    sandbox.intercept(before=deploy_meanwhile)
    sandbox.advance(SWEEP + 150)

    assert (teardowns(sandbox), sandbox.images()) == (["SUPERSEDED"], {"example/web:v2"})


def test_a_frozen_stack_expires_only_when_it_is_unfrozen(sandbox):
    sandbox.given(preview(seconds=120))
    sandbox.act("freeze")

    sandbox.advance(2 * SWEEP)
    assert (teardowns(sandbox), service_names(sandbox)) == ([], ["web"])

    sandbox.act("unfreeze")
    sandbox.advance(SWEEP + 60)
    assert sandbox.ecs.active_clusters() == []


def test_a_blocked_expiry_is_announced_once_and_tried_again_six_hours_later(sandbox):
    sandbox.given(preview(seconds=120))
    foreign_service(sandbox)

    sandbox.advance(3 * SWEEP)
    assert (teardowns(sandbox), service_names(sandbox)) == (["BLOCKED"], ["stray"])
    result = sandbox.result(sandbox.published("Run Finished")[-1]["executionArn"])
    assert codes(result.problems) == ["ForeignService"]

    sandbox.client("ecs").delete_service(cluster="shop", service="stray", force=True)
    sandbox.advance(6 * 3600)
    assert (teardowns(sandbox), sandbox.ecs.active_clusters()) == (["BLOCKED", "SUCCEEDED"], [])


def test_a_refused_deploy_does_not_warn_of_an_expiry_that_it_has_not_set(sandbox):
    sandbox.given(web_stack())

    result = sandbox.deploy(web_stack(launchType="EC2", options={"expiresAfterSeconds": 600}))

    assert (result.outcome, result.expires_at, result.warnings) == ("REJECTED", None, [])
