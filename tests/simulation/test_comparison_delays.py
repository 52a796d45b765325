"""The comparison with other tools says that it charges latency and cold starts. All in virtual time."""

import pytest

from benchmarks import CALL_SECONDS, COLD_START_SECONDS
from benchmarks.comparison.delays import Delays
from benchmarks.traces import fleet, rollouts_take, trace
from tests.driver import Driver

BEFORE_THE_WRITE = (
    "OnRequest",
    "AcceptRequest",
    "AcquireLock",
    "PlanChanges",
    "RegisterTaskDefinitions",
    "ApplyServices",
)


def update(sandbox, tag):
    sandbox.advance(60)
    return trace(sandbox, fleet(1, tag, "cell01"))


def test_each_call_is_charged_and_each_function_starts_cold_once():
    with Driver() as sandbox:
        delays = Delays(sandbox)
        sandbox.given(fleet(1, "v1", "cell01"))
        rollouts_take(sandbox, 120)
        delays.make_cold("cell01")
        cold, warm = update(sandbox, "v2"), update(sandbox, "v3")

    def until_write(run):
        return run.time_of("UpdateService") - run.sent_at

    def after_last_look(run):
        return run.stored_at - max(call.time for call in run.calls if call.caller == "CheckRollout")

    calls = sum(call.caller in BEFORE_THE_WRITE and call.time < cold.time_of("UpdateService") for call in cold.calls)
    starts = len(BEFORE_THE_WRITE) * (COLD_START_SECONDS + CALL_SECONDS)
    assert until_write(cold) == pytest.approx(starts + calls * CALL_SECONDS, abs=0.1)
    always_cold = 1  # AcceptRequest
    assert until_write(cold) - until_write(warm) == pytest.approx(
        (len(BEFORE_THE_WRITE) - always_cold) * COLD_START_SECONDS, abs=0.1
    )
    assert after_last_look(cold) - after_last_look(warm) == pytest.approx(COLD_START_SECONDS, abs=0.1)
