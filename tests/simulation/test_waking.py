"""An event is a hint that wakes the run. A timer stands behind it."""

from itertools import pairwise

import pytest

from ebbtide.decisions.pacing import EVENTS_PER_STEP, POLL_SECONDS
from tests.driver import codes
from tests.stacks import definition, service, stack, web_stack


def lateness(sandbox, result):
    """Seconds from ECS completing the deployment to the end of the run."""
    completed = next(each for each in sandbox.service()["events"] if "deployment completed" in each["message"])
    return result.finished_at.timestamp() - completed["createdAt"]


def ecs_calls(sandbox, since):
    return [call.operation for call in sandbox.calls[since:] if call.service == "ecs" and call.caller != "client"]


def test_an_ecs_event_wakes_the_waiting_run(sandbox):
    sandbox.ecs.set_timing("web", start_seconds=POLL_SECONDS + 5)

    result = sandbox.given(web_stack())

    assert lateness(sandbox, result) <= 2


def test_the_timer_wakes_the_run_when_no_event_does(sandbox):
    sandbox.ecs.set_timing("web", start_seconds=POLL_SECONDS + 5)
    sandbox.deliveries.events("aws.ecs", drop=1)

    result = sandbox.given(web_stack())

    assert 2 < lateness(sandbox, result) <= POLL_SECONDS


def test_the_run_does_not_sleep_through_an_event_that_came_before_its_token_was_stored(sandbox):
    sandbox.ecs.set_timing("web", start_seconds=3)

    def delay_the_token(call):
        if call.caller.lower().replace("_", "").endswith("awaitevent") and not delayed:
            delayed.append(call)
            sandbox.sleep(6)

    delayed = []
    sandbox.intercept(delay_the_token)
    result = sandbox.given(web_stack())

    assert delayed
    assert lateness(sandbox, result) <= 4


@pytest.mark.parametrize(
    "delivery", [{"drop": 1}, {"duplicate": 1, "delay": (0, 90)}], ids=["lost", "late and doubled"]
)
def test_the_verdict_is_the_same_whatever_becomes_of_events(sandbox, delivery):
    sandbox.deliveries.events("aws.ecs", **delivery)
    sandbox.given(web_stack("v1"))

    result = sandbox.deploy(web_stack("crash"))

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["ContainerCrashed"])
    assert sandbox.images() == {"example/web:v1"}


def test_a_two_minute_update_of_one_service_takes_at_most_twenty_ecs_calls(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.advance(5)
    sandbox.ecs.set_timing("web", start_seconds=115)
    before = len(sandbox.calls)

    sandbox.given(web_stack("v2"))

    assert len(calls := ecs_calls(sandbox, before)) <= 20, calls


def test_a_quick_update_of_three_services_takes_at_most_thirty_six_ecs_calls(sandbox):
    def three(tag):
        names = ["api", "web", "worker"]
        return stack(taskDefinitions=[definition(name, tag) for name in names], services=[*map(service, names)])

    sandbox.given(three("v1"))
    sandbox.advance(5)
    before = len(sandbox.calls)

    sandbox.given(three("v2"))

    assert len(calls := ecs_calls(sandbox, before)) <= 36, calls


def test_a_turn_of_the_waiting_loop_costs_no_more_history_than_pacing_allows_for(sandbox):
    names = [f"worker-{number}" for number in range(20)]  # So many that the run also holds before it listens.
    services = [service(name, taskDefinition="web", desiredCount=1) for name in names]
    sandbox.ecs.set_timing("*", start_seconds=70)
    arn = sandbox.send(stack(taskDefinitions=[definition()], services=services))
    assert sandbox.result(arn).outcome == "SUCCEEDED"

    entered = [(each["id"], each.get("stateEnteredEventDetails", {}).get("name")) for each in sandbox.history(arn)]
    looks = [number for number, name in entered if name == "Check rollout"]

    assert "Let events gather" in sandbox.states(arn)
    assert max(later - earlier for earlier, later in pairwise(looks)) <= EVENTS_PER_STEP


@pytest.mark.parametrize("broken", ["s00", "s59"])
def test_a_failure_in_any_wave_of_a_large_stack_is_noticed_while_the_others_still_roll(sandbox, broken):
    names = [f"s{number:02}" for number in range(60)]
    services = [service(name, taskDefinition="bad" if name == broken else "good") for name in names]
    sandbox.ecs.set_timing("*", start_seconds=600)
    sandbox.ecs.set_timing(broken, start_seconds=5)

    definitions = [definition("good", "v1"), definition("bad", "missing")]
    result = sandbox.result(sandbox.send(stack(taskDefinitions=definitions, services=services)))

    assert (result.outcome, codes(result.problems)) == ("FAILED", ["ImageNotFound"])
    written_at = max(call.time for call in sandbox.calls if call.operation == "CreateService")
    moments = sandbox.store.documents.timeline(result.run_id).moments
    named = next(each for each in moments if each.text.startswith("ImageNotFound"))
    assert named.resource == f"service/{broken}"
    assert named.at.timestamp() - written_at <= 10
