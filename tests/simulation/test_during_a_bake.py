"""What may happen while a release bakes."""

import pytest
from click.testing import CliRunner

from ebbtide.lifecycle import alarms
from ebbtide_cli.main import main
from ebbtide_sandbox import Kill
from tests.driver import Driver, codes
from tests.stacks import definition, like, service, stack, web_stack


def shop(tag, **options):
    return web_stack(tag, options=options) | {"tasks": [like("report", when="manual")]}


def baking(sandbox, request=None, **options):
    sandbox.alarms.add("errors")
    sandbox.given(shop("v1"))
    arn = sandbox.send(request or shop("v2", **{"bakeSeconds": 1200, "alarms": ["errors"]} | options))
    assert sandbox.until(lambda: sandbox.store.stacks.head("shop").is_baking)
    sandbox.advance(10)
    return arn


def seconds(result):
    return (result.finished_at - result.started_at).total_seconds()


def test_a_spot_interruption_a_scale_in_and_a_job_do_not_count(sandbox):
    arn = baking(sandbox)

    for _ in range(4):
        sandbox.ecs.interrupt_task("web")
        sandbox.advance(60)
    for count in (6, 1):
        assert sandbox.deploy({"action": "scale", "stack": "shop", "counts": {"web": count}}).outcome == "SUCCEEDED"
    assert (sandbox.job("report").outcome, sandbox.started()) == ("SUCCEEDED", [("web:v2", "report")])
    assert codes(sandbox.act("restart").problems) == ["StackBaking"]

    result = sandbox.result(arn)
    assert (result.outcome, sandbox.service()["runningCount"], sandbox.images()) == ("SUCCEEDED", 1, {"example/web:v2"})
    assert 1200 <= seconds(result) < 1260


@pytest.mark.parametrize("trouble", ["crash", "unhealthy", "alarm", "deleted alarm", "slow loop"])
def test_with_every_event_lost_the_verdict_is_the_same(trouble):
    with Driver({"events": {"drop": 1}}) as sandbox:
        if trouble == "slow loop":
            sandbox.ecs.set_image("example/web:v2", "crash", after_seconds=1000)
        arn = baking(sandbox)
        if trouble == "alarm":
            sandbox.alarms.set("errors", "ALARM")
            sandbox.advance(5)
            sandbox.alarms.set("errors", "OK")
        elif trouble == "deleted alarm":
            sandbox.alarms.delete("errors")
        elif trouble != "slow loop":
            sandbox.ecs.degrade("web", trouble)

        assert (sandbox.result(arn).outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})


def test_a_later_deploy_waits_and_says_why(sandbox):
    arn = baking(sandbox)

    later = sandbox.deploy(shop("v3"))

    assert (sandbox.result(arn).outcome, later.outcome, sandbox.images()) == ("SUCCEEDED",) * 2 + ({"example/web:v3"},)
    assert "which bakes until" in sandbox.timeline(later)[0]


@pytest.mark.parametrize("action", ["cancel", "rollback"])
def test_cancel_and_rollback_undo_the_release_and_nothing_has_been_pruned(sandbox, action):
    definitions = [definition("web"), definition("api")]
    sandbox.given(stack(taskDefinitions=definitions, services=[service(), service("api")]))
    arn = baking(sandbox, prune=True)

    assert sandbox.act(action).outcome == "SUCCEEDED"

    assert (sandbox.result(arn).outcome, seconds(sandbox.result(arn)) < 120) == ("CANCELLED", True)
    assert (sandbox.images(), sandbox.images("api")) == ({"example/web:v1"}, {"example/api:v1"})
    assert (sandbox.job("report").outcome, sandbox.started()) == ("SUCCEEDED", [("web:v1", "report")])


def test_continue_takes_a_last_look(sandbox):
    arn = baking(sandbox)
    sandbox.ecs.degrade("web", "crash")

    sandbox.act("continue")

    assert (sandbox.result(arn).outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})


def test_a_release_whose_bake_was_aborted_is_tested_again(sandbox):
    request = web_stack("v2", options={"bakeSeconds": 600}) | {"tasks": [like("smoke", when="after")]}
    sandbox.abort(baking(sandbox, request))

    again = sandbox.deploy(request)

    assert (again.outcome, seconds(again) > 600, sandbox.started()) == ("SUCCEEDED", True, [("web:v2", "smoke")] * 2)
    repeat = sandbox.deploy(request)
    assert (repeat.outcome, seconds(repeat) < 5) == ("UNCHANGED", True)


def test_images_inherit_the_bake_and_a_rollback_ignores_it(sandbox):
    sandbox.result(baking(sandbox))
    images = {"stack": "shop", "images": {"web/app": "example/web:v3"}}
    sandbox.alarms.set("errors", "ALARM")

    assert codes(sandbox.deploy(images).problems) == ["AlarmAlreadyFiring"]
    assert seconds(sandbox.given(images | {"options": {"alarms": []}})) > 1200
    back = sandbox.act("rollback")
    assert (back.outcome, seconds(back) < 60, sandbox.images()) == ("SUCCEEDED", True, {"example/web:v2"})
    assert codes(sandbox.deploy(images).problems) == ["AlarmAlreadyFiring"]
    assert codes(sandbox.deploy(shop("v4", alarms=["erors"])).problems) == ["AlarmNotFound"]


@pytest.mark.parametrize(
    ("times", "bake", "lifetime", "outcome"), [(None, 1200, 1000, "ROLLED_BACK"), (1, 300, 280, "SUCCEEDED")]
)
def test_a_short_deadline_changes_no_verdict(sandbox, times, bake, lifetime, outcome):
    sandbox.ecs.set_image("example/web:v2", "crash", times, after_seconds=lifetime)

    assert sandbox.result(baking(sandbox, bakeSeconds=bake, timeoutSeconds=120)).outcome == outcome


def test_a_reviewed_rollback_undoes_the_release(sandbox):
    baking(sandbox)

    result = sandbox.act("rollback", plan=sandbox.act("rollback", dryRun=True).plan_id)

    assert (result.outcome, sandbox.images()) == ("SUCCEEDED", {"example/web:v1"})


def test_a_continue_that_dies_after_its_work_says_that_it_was_done(sandbox):
    arn = baking(sandbox)

    def die(call):
        if (call.caller, call.operation) == ("ControlStack", "SendTaskSuccess"):
            raise Kill

    sandbox.intercept(after=die)

    assert (sandbox.act("continue").outcome, seconds(sandbox.result(arn)) < 120) == ("SUCCEEDED", True)


@pytest.mark.parametrize(
    ("behaviour", "outcome", "tag"), [("crash", "ROLLED_BACK", "v1"), ("healthy", "SUCCEEDED", "v2")]
)
@pytest.mark.parametrize("restarted", ["web", "api"])
def test_a_forced_deployment_does_not_end_it(sandbox, restarted, behaviour, outcome, tag):
    def two(web, **options):
        definitions = [definition("web", web), definition("api")]
        return stack(taskDefinitions=definitions, services=[service(), service("api")], options=options)

    sandbox.given(two("v1"))
    sandbox.ecs.set_image("example/web:v2", behaviour, after_seconds=300)
    arn = sandbox.send(two("v2", bakeSeconds=600))
    sandbox.advance(60)

    sandbox.client("ecs").update_service(cluster="shop", service=restarted, forceNewDeployment=True)

    assert (sandbox.result(arn).outcome, sandbox.images()) == (outcome, {f"example/web:{tag}"})


def test_time_without_tasks_does_not_count(sandbox):
    sandbox.ecs.set_image("example/web:v2", "crash", after_seconds=300)
    arn = baking(sandbox, bakeSeconds=600)

    sandbox.ecs.scale("shop", "web", 0)
    sandbox.advance(520)
    sandbox.ecs.scale("shop", "web", 2)

    assert (sandbox.result(arn).outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})


@pytest.mark.parametrize("ending", ["alarm", "abort"])
def test_no_later_failure_returns_to_a_release_that_has_not_baked(sandbox, ending):
    arn = baking(sandbox, onFailure="leave")
    sandbox.abort(arn) if ending == "abort" else sandbox.alarms.set("errors", "ALARM")
    assert "NotUndone" in codes(sandbox.result(arn).warnings)
    assert "serves web:2, and not the release's web:1" in CliRunner().invoke(main, ["status", "shop"]).output
    sandbox.ecs.set_image("example/web:bad", "crash")

    assert (sandbox.deploy(shop("bad")).outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})


def test_an_alarm_whose_history_lags_is_not_taken_for_quiet(sandbox, monkeypatch):
    arn = baking(sandbox, bakeSeconds=120)
    shown_at = sandbox.now + 300
    history = alarms.state_changes
    monkeypatch.setattr(alarms, "state_changes", lambda *args: history(*args) if sandbox.now > shown_at else [])

    sandbox.alarms.set("errors", "ALARM")
    sandbox.alarms.set("errors", "OK")

    assert (sandbox.result(arn).outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})
