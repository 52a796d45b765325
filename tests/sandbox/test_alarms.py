import json

from tests.sandbox.probe import refused

BOTH = ["MetricAlarm", "CompositeAlarm"]


def changes(probe, name):
    details = [event["detail"] for event in probe.events if event["source"] == "aws.cloudwatch"]
    return [(each["previousState"]["value"], each["state"]["value"]) for each in details if each["alarmName"] == name]


def test_a_short_alarm_leaves_a_time_history_and_events(probe):
    api = probe.client("cloudwatch")
    api.put_metric_alarm(AlarmName="errors", EvaluationPeriods=1)
    start = probe.now
    for state in ("OK", "ALARM", "ALARM", "OK"):
        probe.advance(10)
        api.set_alarm_state(AlarmName="errors", StateValue=state, StateReason="test")
    probe.advance(10)
    api.put_metric_alarm(AlarmName="errors", EvaluationPeriods=2)

    [alarm] = api.describe_alarms(AlarmNames=["errors", "unknown"])["MetricAlarms"]
    assert (alarm["StateValue"], alarm["StateTransitionedTimestamp"].timestamp()) == ("OK", start + 40)
    items = api.describe_alarm_history(AlarmName="errors", HistoryItemType="StateUpdate", StartDate=start + 15)
    states = [json.loads(item["HistoryData"])["newState"]["stateValue"] for item in items["AlarmHistoryItems"]]
    assert states == ["OK", "ALARM"]
    assert changes(probe, "errors") == [("INSUFFICIENT_DATA", "OK"), ("OK", "ALARM"), ("ALARM", "OK")]


def test_a_composite_follows_its_rule_and_is_listed_only_when_asked_for(probe):
    api = probe.client("cloudwatch")
    for name in "abc":
        probe.alarms.add(name)
    api.put_composite_alarm(AlarmName="inner", AlarmRule='ALARM(a) OR ALARM("b") AND NOT (OK(c))')
    probe.alarms.add_composite("outer", "ALARM(inner)")
    probe.alarms.set("b", "ALARM")
    assert changes(probe, "outer") == [("INSUFFICIENT_DATA", "OK")]
    probe.alarms.set("c", "ALARM")

    assert api.describe_alarms(AlarmNames=["outer"])["CompositeAlarms"] == []
    assert api.describe_alarms(AlarmNames=["outer"], AlarmTypes=BOTH)["CompositeAlarms"][0]["StateValue"] == "ALARM"
    assert api.describe_alarm_history(AlarmName="outer")["AlarmHistoryItems"] == []
    assert len(api.describe_alarm_history(AlarmName="outer", AlarmTypes=BOTH)["AlarmHistoryItems"]) == 2
    probe.alarms.delete("outer")
    assert api.describe_alarms(AlarmNames=["outer"], AlarmTypes=BOTH)["CompositeAlarms"] == []
    for rule in ("ALARM(unknown)", "ALARM(a) AND", "(OK(a)"):
        with refused("ValidationError"):
            api.put_composite_alarm(AlarmName="bad", AlarmRule=rule)


def test_composites_need_a_grant_on_everything(probe):
    api = probe.client("cloudwatch")
    probe.alarms.add("a")
    grant = {"Effect": "Allow", "Action": "cloudwatch:Describe*", "Resource": "arn:aws:cloudwatch:*:*:alarm:*"}
    probe.restrict_client({"Statement": [grant]})
    assert api.describe_alarms(AlarmNames=["a"])["MetricAlarms"]
    with refused("AccessDenied"):
        api.describe_alarms(AlarmNames=["a"], AlarmTypes=BOTH)
    with refused("AccessDenied"):
        api.describe_alarm_history(AlarmName="a", AlarmTypes=BOTH)
