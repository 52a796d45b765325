"""The benchmarks' targets that are counts or virtual times, so that CI can hold them without a stopwatch."""

from collections import Counter

import pytest

from benchmarks import latency, scale
from benchmarks.traces import fleet, rollouts_take, trace
from tests.driver import Driver


def test_a_slow_rollout_of_one_service_takes_few_calls_and_transitions():
    update = latency.update(services=1, seconds=120)

    assert update.ecs_calls <= 17
    assert update.transitions <= 40


def test_three_services_share_their_calls_and_steps():
    update = latency.update(services=3, seconds=20)

    assert update.ecs_calls <= 36
    assert update.transitions <= 28


def test_an_update_starts_only_the_functions_that_have_work():
    started = {each.function for each in latency.update(services=1, seconds=20).invocations}

    assert started == {
        "OnRequest",
        "AcceptRequest",
        "AcquireLock",
        "PlanChanges",
        "RegisterTaskDefinitions",
        "ApplyServices",
        "AwaitEvent",
        "OnEcsEvent",
        "CheckRollout",
        "FinishRun",
    }


@pytest.mark.parametrize(("drop", "most"), [(0, latency.EVENT_DELAY_SECONDS + 1), (1, 30)])
def test_the_verdict_soon_follows_ecs(drop, most):
    assert 0 < latency.worst_lag(drop, lengths=range(27, 31)) <= most


def test_a_missing_image_is_named_long_before_the_breaker_trips():
    named, tripped = latency.missing_image()

    assert named <= tripped / 3


def test_a_throttled_stack_stays_small_and_near_the_floor():
    with Driver() as sandbox:
        created = trace(sandbox, fleet(50, "v1"))

    assert any(call.error == "ThrottlingException" for call in created.calls)
    assert created.stored_at - created.sent_at <= 1.2 * (scale.earliest("RegisterTaskDefinition", 50) + 20)
    # A quarter of the services of the benchmark, so a quarter of its allowances.
    assert len(created.history) <= 5000 / 4
    assert created.ecs_calls <= 4 * 50
    assert created.largest_payload <= 32 * 1024
    # Each step reads the whole journal, so it waits for ECS's bucket to refill instead of trying every few seconds.
    assert sum(each.function == "RegisterTaskDefinitions" for each in created.invocations) == 3


def test_a_stack_written_in_waves_wastes_no_reads():
    with Driver() as sandbox:
        sandbox.given(fleet(70, "v1"))
        sandbox.advance(60)
        rollouts_take(sandbox, 20)
        updated = trace(sandbox, fleet(70, "v2"))

    assert {call.operation for call in updated.calls if call.error == "ThrottlingException"} == {
        "RegisterTaskDefinition"
    }
    reads = Counter(call.caller for call in updated.calls if call.operation == "DescribeServices")
    # Each service once in each step, ten at a time, and two glances at the last wave.
    assert reads == {"PlanChanges": 7, "ApplyServices": 7, "CheckRollout": 7 + 2}


def test_a_teardown_ends_within_a_poll_of_its_drain():
    assert 0 <= latency.drain_lag(21.1, stop_seconds=0) <= 3


def test_a_teardown_ends_within_a_second_of_tasks_that_outlive_the_drain():
    assert 5 <= latency.drain_lag(20.5, stop_seconds=5) <= 5 + 1


def test_a_service_is_reported_deleted_within_a_poll_of_its_drain_while_its_tasks_still_stop():
    with Driver({"drainSeconds": 20.5}) as sandbox:
        sandbox.given(fleet(1, "v1"))
        teardown = trace(sandbox, {"action": "teardown", "stack": "shop"})

        assert teardown.noted_at(sandbox, "deleted") - teardown.time_of("DeleteService") - 20.5 <= 3
