"""`when: after`, `bakeSeconds`, `alarms` and `continue`. tests/simulation has what else may happen during a bake."""

from tests.driver import codes
from tests.stacks import like, logging_to, web_stack

BLUE_GREEN = {"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 0}
PAUSE = {"targetType": "PAUSE", "lifecycleStages": ["POST_SCALE_UP"]}


def test_an_image_that_crashes_after_five_minutes_is_rolled_back(sandbox):
    sandbox.client("logs").create_log_group(logGroupName="web")
    fields = {"container": {"logConfiguration": logging_to("web")}, "deploymentConfiguration": BLUE_GREEN}
    sandbox.given(web_stack(**fields))
    sandbox.ecs.set_image("example/web:v2", "crash", after_seconds=300, log_lines=["out of handles"])

    result = sandbox.deploy(web_stack("v2", options={"bakeSeconds": 600}, **fields))

    assert (result.outcome, sandbox.images()) == ("ROLLED_BACK", {"example/web:v1"})
    assert "out of handles" in result.problems[0].evidence


def test_an_alarm_that_has_fired_and_cleared_rolls_back_at_once(sandbox):
    sandbox.alarms.add("errors")
    sandbox.alarms.add_composite("health", "ALARM(errors)")
    sandbox.given(web_stack())
    arn = sandbox.send(
        web_stack("v2", options={"bakeSeconds": 3600, "alarms": ["health"]}) | {"tasks": [like("migrate")]}
    )
    assert sandbox.until(lambda: sandbox.store.stacks.head("shop").is_baking)
    sandbox.advance(10)

    sandbox.alarms.set("errors", "ALARM")
    sandbox.alarms.set("errors", "OK")
    sandbox.advance(10)

    assert sandbox.service()["taskDefinition"].endswith("web:1")
    result = sandbox.result(arn)
    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["AlarmTriggered"])


def test_a_failing_after_task_rolls_the_release_back(sandbox):
    tasks = {"tasks": [like("smoke", when="after")]}
    serving = []
    sandbox.intercept(before=lambda call: call.operation == "RunTask" and serving.append(sandbox.images()))
    sandbox.given(web_stack() | tasks)
    sandbox.ecs.set_image("example/web:v2", "crash", skip=2, times=1)

    result = sandbox.deploy(web_stack("v2") | tasks)

    assert (result.outcome, [each.resource for each in result.problems]) == ("ROLLED_BACK", ["task/smoke"])
    assert (serving, sandbox.images()) == ([{"example/web:v1"}, {"example/web:v2"}], {"example/web:v1"})


def test_continue_releases_a_paused_deployment_and_then_ends_the_bake(sandbox):
    sandbox.given(web_stack())
    assert codes(sandbox.act("continue").problems) == ["NothingToContinue"]
    paused = BLUE_GREEN | {"lifecycleHooks": [PAUSE]}
    arn = sandbox.send(web_stack("v2", options={"bakeSeconds": 3600}, deploymentConfiguration=paused))
    sandbox.advance(300)

    assert sandbox.act("continue").outcome == "SUCCEEDED"
    sandbox.advance(200)
    assert (sandbox.has_ended(arn), sandbox.images()) == (False, {"example/web:v2"})

    assert sandbox.act("continue").outcome == "SUCCEEDED"
    sandbox.advance(5)
    assert (sandbox.has_ended(arn), sandbox.result(arn).outcome) == (True, "SUCCEEDED")
