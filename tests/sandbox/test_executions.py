import json

import pytest

from ebbtide_sandbox import SandboxError
from ebbtide_sandbox.patches import executions
from tests.sandbox.probe import Probe, refused


def test_a_wait_takes_exactly_its_virtual_time(probe):
    probe.advance(0.123)
    execution = probe.finish(probe.start("wait", seconds=600))
    assert execution["status"] == "SUCCEEDED"
    assert (execution["stopDate"] - execution["startDate"]).total_seconds() == pytest.approx(600)


def test_the_context_object_has_the_name_and_an_iso_start_time(probe):
    output = probe.output(probe.start(name="first"))
    assert (output["name"], output["started"]) == ("first", "2026-01-05T12:00:00.000Z")


def test_retries_back_off_up_to_their_cap_and_then_the_error_is_caught_by_class_name(probe):
    start = probe.now
    assert probe.output(probe.start(order={"raise": "Flaky"}))["Error"] == "Flaky"
    assert [invocation.time - start for invocation in probe.invoked("Worker")] == [0, 10, 30, 55]


def test_a_fail_state_gives_its_error_and_cause_to_the_execution_and_its_event(probe):
    arn = probe.start("fail", error="BLOCKED", cause="because")
    assert (probe.finish(arn)["error"], probe.describe(arn)["cause"]) == ("BLOCKED", "because")
    running, failed = (event["detail"] for event in probe.events)
    assert (running["status"], running["stopDate"]) == ("RUNNING", None)
    assert (failed["status"], failed["error"], failed["stopDate"]) == ("FAILED", "BLOCKED", probe.now * 1000)
    assert [invocation.event["detail"] for invocation in probe.invoked("Listener")] == [failed]


def test_a_status_event_leaves_out_an_input_that_is_too_large(probe):
    probe.start(padding="x" * 255_000)
    assert probe.events[0]["detail"]["input"] is None


def test_a_token_completes_its_task_once(probe):
    arn, steps = probe.start("callback", seconds=60), probe.client("stepfunctions")
    probe.advance(5)
    token = probe.invocations[0].event["token"]
    with refused("InvalidOutput"):
        steps.send_task_success(taskToken=token, output="{")
    with refused("InvalidToken"):
        steps.send_task_success(taskToken="other", output="{}")
    steps.send_task_success(taskToken=token, output='{"woken": true}')
    with refused("TaskTimedOut"):
        steps.send_task_success(taskToken=token, output="{}")
    assert probe.output(arn) == {"woken": True}


def test_a_retry_gets_a_new_token_and_the_old_one_is_late(probe):
    arn, steps = probe.start("callback", seconds=60), probe.client("stepfunctions")
    probe.advance(70)
    old, new = (invocation.event["token"] for invocation in probe.invocations)
    with refused("TaskTimedOut"):
        steps.send_task_success(taskToken=old, output="{}")
    steps.send_task_failure(taskToken=new, error="Broken", cause="why")
    assert probe.output(arn) == {"Error": "Broken", "Cause": "why"}


@pytest.mark.parametrize("seed", [None, 1, 2, 3])
def test_an_unanswered_callback_times_out_with_the_history_that_aws_writes(seed):
    with Probe(seed=seed) as probe:
        arn = probe.start("callback", seconds=60)
        assert probe.output(arn)["Error"] == "States.Timeout"
        attempt = ["TaskScheduled", "TaskStarted", "TaskSubmitted", "TaskTimedOut"]
        assert [event["type"] for event in probe.history(arn)][4:12] == attempt * 2


@pytest.mark.parametrize(
    ("fields", "after"),
    [
        ({"go": "work"}, None),
        ({"go": "wait", "seconds": 60}, 5),
        ({"go": "callback", "seconds": 60}, 5),
        ({"go": "work", "order": {"raise": "Flaky"}}, 5),
        ({"go": "work", "order": {"sleep": 20}}, 5),
    ],
    ids=["just started", "wait", "callback", "retry delay", "task"],
)
def test_stopping_ends_an_execution_at_once_in_any_state(probe, fields, after):
    arn = probe.start(**fields)
    if after:
        probe.advance(after)
    probe.client("stepfunctions").stop_execution(executionArn=arn, cause="enough")
    history, invocations = probe.history(arn), len(probe.invoked("Worker"))
    assert (probe.describe(arn)["status"], history[-1]["type"]) == ("ABORTED", "ExecutionAborted")
    probe.advance(200)
    assert (probe.history(arn), len(probe.invoked("Worker"))) == (history, invocations)
    assert [event["detail"]["status"] for event in probe.events] == ["RUNNING", "ABORTED"]


def test_a_running_function_survives_an_abort(probe):
    arn = probe.start(order={"sleep": 20, "calls": [probe.put("late")]})
    probe.advance(5)
    probe.client("stepfunctions").stop_execution(executionArn=arn)
    probe.advance(20)
    assert probe.keys() == ["late"]


def test_a_machine_time_out_ends_the_execution(probe):
    arn = probe.start("wait", seconds=60_000)
    assert probe.finish(arn)["status"] == "TIMED_OUT"
    assert probe.history(arn)[-1]["type"] == "ExecutionTimedOut"


def test_a_redrive_resumes_at_the_interrupted_state(probe):
    arn, steps = probe.start("wait", seconds=10, order={"sleep": 20}), probe.client("stepfunctions")
    probe.advance(15)
    steps.stop_execution(executionArn=arn)
    steps.redrive_execution(executionArn=arn)
    assert (probe.finish(arn)["status"], probe.describe(arn)["redriveCount"]) == ("SUCCEEDED", 1)
    entered = [event.get("stateEnteredEventDetails", {}).get("name") for event in probe.history(arn)]
    assert list(filter(None, entered)) == ["Route", "Wait", "Work", "Work"]
    with refused("ExecutionNotRedrivable"):
        steps.redrive_execution(executionArn=arn)


def test_a_name_repeats_only_with_the_same_input_while_running(probe):
    arn = probe.start("wait", "same", seconds=1)
    assert probe.start("wait", "same", seconds=1) == arn
    with refused("ExecutionAlreadyExists"):
        probe.start("wait", "same", seconds=2)
    probe.finish(arn)
    with refused("ExecutionAlreadyExists"):
        probe.start("wait", "same", seconds=1)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"name": "a/b"}, "InvalidName"),
        ({"name": "a b"}, "InvalidName"),
        ({"name": "a" * 81}, "ValidationException"),
        ({"padding": "x" * 262_144}, "ValidationException"),
    ],
)
def test_a_bad_name_or_oversized_input_starts_nothing(probe, fields, code):
    with refused(code):
        probe.start(**fields)
    assert probe.executions() == []


def test_executions_are_listed_newest_first_by_status_and_in_pages(probe):
    for name in "abcde":
        probe.start("wait", name, seconds=0 if name == "c" else 60)
    probe.advance(1)
    pages = (
        probe.client("stepfunctions")
        .get_paginator("list_executions")
        .paginate(stateMachineArn=probe.outputs["Machine"], statusFilter="RUNNING", maxResults=3)
    )
    assert [[item["name"] for item in page["executions"]] for page in pages] == [["e", "d", "b"], ["a"]]


@pytest.mark.parametrize("reverse", [False, True])
def test_history_comes_in_pages_in_either_order(probe, reverse):
    arn = probe.start()
    probe.finish(arn)
    paginator = probe.client("stepfunctions").get_paginator("get_execution_history")
    pages = [page["events"] for page in paginator.paginate(executionArn=arn, maxResults=4, reverseOrder=reverse)]
    assert [len(page) for page in pages] == [4, 4, 1]
    assert [event["id"] for page in pages for event in page] == sorted(range(1, 10), reverse=reverse)


def test_states_all_misses_an_oversized_result(probe):
    assert probe.finish(probe.start(order={"pad": 262_144}))["error"] == "States.DataLimitExceeded"


def test_states_all_misses_a_bad_path_and_the_sandbox_complains_on_closing():
    with pytest.raises(SandboxError, match=r"States\.Runtime.*\$\.order"), Probe() as probe:
        arn = probe.client("stepfunctions").start_execution(
            stateMachineArn=probe.outputs["Machine"], input=json.dumps({"go": "work"})
        )["executionArn"]
        probe.advance(0)
    assert probe.history(arn)[-1]["executionFailedEventDetails"]["error"] == "States.Runtime"


def test_an_execution_fails_when_its_history_is_full():
    with pytest.raises(SandboxError, match="maximum number of history events"), Probe() as probe:
        arn = probe.start("loop")
        probe.advance(0)
    assert len(probe.history(arn)) == executions.HISTORY_LIMIT == 25_000
