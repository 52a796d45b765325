import os
import time
from datetime import UTC, datetime

import pytest

from ebbtide_sandbox import AwsFault, Kill, LostReply, SandboxError
from tests.sandbox.probe import Probe


def on_put(fault, times=1):
    left = [fault] * times

    def interceptor(call):
        if call.operation == "PutItem" and left:
            raise left.pop()

    return interceptor


def test_each_function_keeps_its_own_environment_while_another_runs(probe, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "1")
    arn = probe.start(order={"sleep": 10})
    probe.advance(5)
    assert "ROLE" not in os.environ
    assert probe.invoke({}, "Listener")["environment"]["ROLE"] == "listener"
    environment = probe.output(arn)["reply"]["environment"]
    assert environment["ROLE"] == "worker"
    assert "HOST_ONLY" not in environment


def test_a_function_is_stopped_at_its_time_limit(probe):
    assert probe.invoke({"sleep": 29})["remaining"] == 1000
    assert probe.output(probe.start(order={"sleep": 31, "finally": [probe.put("a")]}))["Error"] == "Sandbox.Timedout"
    assert (probe.invocations[-1].seconds, probe.keys()) == (30, [])


def test_what_a_function_prints_is_captured_and_never_reaches_the_terminal(probe, capfd):
    probe.invoke({"say": "hello", "raise": "Oops"})
    assert sum("hello" in line for line in probe.logs) == 3
    assert probe.logs[-1].endswith("Oops: as ordered")
    assert capfd.readouterr() == ("", "")


def test_clocks_and_sleep_are_virtual_inside_and_real_again_afterwards():
    real_sleep = time.sleep
    with Probe() as probe:
        start, monotonic = probe.now, time.monotonic()
        time.sleep(3600)
        assert time.time() == datetime.now(UTC).timestamp() == probe.now == start + 3600
        assert time.monotonic() - monotonic == 3600
    assert time.sleep is real_sleep
    assert time.time() > probe.now


def test_until_stops_at_the_first_true_instant_or_at_its_limit(probe):
    start, done = probe.now, []
    probe.call_later(7.5, lambda: done.append(True))
    assert (probe.until(lambda: done, limit=5), probe.now - start) == (False, 5)
    assert (probe.until(lambda: done), probe.now - start) == (True, 7.5)


def test_calls_are_recorded_by_caller_without_the_engines_own(probe):
    probe.finish(probe.start(order={"calls": [probe.put("a")]}))
    assert [(call.caller, call.service, call.operation) for call in probe.calls] == [
        ("client", "stepfunctions", "StartExecution"),
        ("Worker", "dynamodb", "PutItem"),
        ("client", "stepfunctions", "DescribeExecution"),
    ]
    assert probe.calls[1].params["Item"] == {"id": {"S": "a"}}


def test_an_injected_fault_is_retried_by_botocore_on_the_virtual_clock(probe):
    start = probe.now
    probe.intercept(before=on_put(AwsFault("ThrottlingException", "Slow down"), times=2))
    assert probe.invoke({"calls": [probe.put("a")]})["results"] == ["ok"]
    puts = [call for call in probe.calls if call.operation == "PutItem"]
    assert [call.error for call in puts] == ["ThrottlingException", "ThrottlingException", None]
    assert puts[-1].time > start


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_lost_reply_has_had_its_effect(probe, when):
    service, method, params = probe.put("a")
    probe.intercept(**{when: on_put(LostReply())})
    result = probe.attempt(service, method, **params, ConditionExpression="attribute_not_exists(id)")
    assert result["Code"] == "ConditionalCheckFailedException"


@pytest.mark.parametrize(("when", "written"), [("before", []), ("after", ["first"])])
def test_a_killed_function_makes_no_further_call_even_from_finally(probe, when, written):
    probe.intercept(**{when: on_put(Kill())})
    order = {"calls": [probe.put("first"), probe.put("second")], "finally": [probe.put("last")]}
    assert probe.output(probe.start(order=order))["Error"] == "Sandbox.Timedout"
    assert probe.keys() == written


def test_an_interceptor_can_hold_one_function_while_others_go_on(probe):
    remove = probe.intercept(before=lambda call: call.caller == "Worker" and probe.sleep(10))
    probe.start(order={"calls": [probe.put("held")]})
    probe.advance(1)
    remove()
    probe.invoke({"calls": [probe.put("free")]})
    assert probe.keys() == ["free"]
    probe.advance(9)
    assert probe.keys() == ["free", "held"]


def test_an_interceptors_own_calls_are_the_clients(probe):
    seen = []
    probe.intercept(after=lambda call: call.caller == "Worker" and seen.append(probe.keys()))
    probe.invoke({"calls": [probe.put("a")]})
    assert seen == [["a"]]


def test_a_crash_inside_the_sandbox_is_raised_on_closing():
    with pytest.raises(SandboxError, match="ZeroDivisionError"), Probe() as probe:
        probe.call_later(1, lambda: 1 / 0)
        probe.advance(2)


def race(seed):
    with Probe(seed=seed) as probe:
        for name in "abc":
            probe.start(order={"calls": [probe.put(f"{name}{step}") for step in range(3)], "raise": "Jittery"})
        probe.advance(100)
        histories = [probe.history(execution["executionArn"]) for execution in probe.executions()]
        return [call.params["Item"]["id"]["S"] for call in probe.calls if call.caller == "Worker"], histories


def test_a_seed_interleaves_calls_and_replays_exactly():
    assert race(1) == race(1)
    assert race(None)[0][:3] == ["a0", "a1", "a2"]
    orders = {tuple(race(seed)[0][:9]) for seed in range(5)}
    assert len(orders) == 5
    assert any(len({key[0] for key in order[:3]}) > 1 for order in orders)
