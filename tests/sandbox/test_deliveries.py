import json

import pytest

from tests.sandbox.probe import ROOT, refused


def batches(probe):
    return [[record["body"] for record in call.event["Records"]] for call in probe.invoked("Consumer")]


def test_messages_reach_their_function_later_and_in_batches(probe):
    probe.send(*"abcdefghijkl")
    assert probe.invocations == []
    probe.advance(1000)
    assert batches(probe) == [list("abcdefghij"), list("kl")]


def test_a_reported_failure_alone_is_retried_and_ends_in_the_dead_letter_queue(probe):
    start = probe.now
    probe.send("good", "poison")
    probe.advance(1000)
    assert batches(probe) == [["good", "poison"], ["poison"], ["poison"]]
    assert [round(call.time - start) for call in probe.invoked("Consumer")] == [0, 180, 360]
    assert probe.receive(probe.outputs["DeadLetters"]) == ["poison"]


@pytest.mark.parametrize("bad", ["crash", "misreport"])
def test_an_exception_or_an_unknown_id_fails_the_whole_batch(probe, bad):
    probe.send("good", bad)
    probe.advance(200)
    assert batches(probe) == [["good", bad]] * 2


def test_a_duplicate_message_has_the_same_id(probe):
    probe.deliveries.messages(duplicate=1, delay=(1, 60))
    probe.send("a")
    probe.advance(1000)
    first, second = (call.event["Records"][0]["messageId"] for call in probe.invoked("Consumer"))
    assert first == second


def test_a_long_poll_ends_when_a_message_arrives_or_its_time_is_up(probe):
    url, start = probe.outputs["DeadLetters"], probe.now
    probe.call_later(25, lambda: probe.client("sqs").send_message(QueueUrl=url, MessageBody="late"))
    assert (probe.receive(url, WaitTimeSeconds=20), probe.now - start) == ([], 20)
    assert (probe.receive(url, WaitTimeSeconds=20), probe.now - start) == (["late"], 25)


def test_a_failing_rule_target_is_tried_twice_more(probe):
    start = probe.now
    probe.emit({"raise": "Oops"})
    probe.emit({}, source="unmatched")
    probe.advance(1000)
    assert [call.time - start for call in probe.invoked("Listener")] == [0, 60, 180]


def test_a_schedule_fires_until_it_is_disabled(probe):
    probe.advance(900)
    probe.client("events").disable_rule(Name=probe.events[0]["resources"][0].rpartition("/")[2])
    probe.advance(900)
    assert len(probe.invoked("Sweeper")) == 3


def test_events_are_dropped_doubled_and_reordered_by_source(probe):
    probe.deliveries.events("test.lost", drop=1)
    probe.deliveries.events("test", duplicate=1, delay=(0, 60))
    probe.emit({"n": -1}, source="test.lost")
    for number in range(5):
        probe.emit({"n": number})
    probe.advance(60)
    arrived = [call.event["detail"]["n"] for call in probe.invoked("Listener")]
    assert arrived != sorted(arrived) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]


def test_put_events_refuses_what_aws_refuses(probe):
    assert probe.emit({}, source="aws.ecs")["ErrorCode"] == "NotAuthorizedForSourceException"
    assert probe.emit([])["ErrorCode"] == "MalformedDetail"
    with refused("ValidationException"):
        probe.emit({"padding": "x" * 1024 * 1024})
    assert probe.events == []


def test_a_rule_transforms_its_input_for_a_queue_and_a_topic(probe):
    inbox = probe.deploy_template(ROOT / "recipe.yaml", "recipe")["Inbox"]
    probe.emit({"tag": "v2", "sizes": [1, 2]}, source="shop")
    probe.advance(0)
    assert list(map(json.loads, probe.receive(inbox))) == [{"image": "web:v2", "tag": "v2", "sizes": [1, 2]}, "v2"]


def test_a_queue_takes_no_event_from_a_rule_that_its_policy_does_not_name(probe):
    inbox = probe.deploy_template(ROOT / "recipe.yaml", "recipe", {"Admitted": "arn:aws:events:*:*:rule/other"})[
        "Inbox"
    ]
    probe.emit({"tag": "v2", "sizes": []}, source="shop")
    probe.advance(0)
    assert probe.receive(inbox) == ['"v2"']
    assert "sqs:SendMessage" in probe.undelivered[0]


def test_a_function_takes_no_event_from_a_rule_without_permission(probe):
    events = probe.client("events")
    worker = probe.client("lambda").get_function(FunctionName=probe.outputs["Listener"])["Configuration"]
    events.put_rule(Name="stranger", EventPattern='{"source": ["shop"]}')
    events.put_targets(Rule="stranger", Targets=[{"Id": "1", "Arn": worker["FunctionArn"]}])
    probe.emit({}, source="shop")
    probe.advance(0)
    assert probe.invocations == []
    assert "lambda:InvokeFunction" in probe.undelivered[0]
