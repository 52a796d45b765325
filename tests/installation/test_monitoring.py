import json

import pytest

from ebbtide_sandbox import AwsFault
from tests import stacks
from tests.driver import Driver
from tests.installation.definitions import FUNCTIONS, TEMPLATE, resources, values_of

ALARMS = resources("AWS::CloudWatch::Alarm")


@pytest.fixture(scope="module")
def story():
    """The results and log lines of a good release, a bad one, and a first deploy that fails."""
    with Driver() as sandbox:
        requests = stacks.web_stack("v1"), stacks.web_stack("crash"), stacks.web_stack("missing", name="blog")
        results = [sandbox.deploy(request) for request in requests]
        sandbox.advance(600)  # Neither the status event nor the sweep may count a run again.
        return results, [json.loads(line) for line in sandbox.logs]


def emitted(lines):
    """Each data point that CloudWatch would extract, as namespace, name, dimensions and value."""
    return [
        (group["Namespace"], metric["Name"], {name: line[name] for name in names}, *line[metric["Name"]])
        for line in lines
        for group in line.get("_aws", {}).get("CloudWatchMetrics", [])
        for metric in group["Metrics"]
        for names in group["Dimensions"]
    ]


def test_every_log_line_names_its_stack_and_run(story):
    results, lines = story

    assert {(line["stack"], line["run_id"]) for line in lines} == {(each.stack, each.run_id) for each in results}


def test_a_bad_release_is_no_function_error(story):
    assert {line["level"] for line in story[1] if "_aws" not in line} == {"INFO"}


def test_each_run_is_counted_and_timed_once_by_outcome(story):
    results, lines = story

    assert [result.outcome for result in results] == ["SUCCEEDED", "ROLLED_BACK", "FAILED"]
    assert emitted(lines) == [
        (
            "Ebbtide",
            "RunSeconds",
            {"service": "ebbtide", "outcome": result.outcome},
            (result.finished_at - result.started_at).total_seconds(),
        )
        for result in results
    ]


def test_the_failed_runs_alarm_watches_what_a_failed_run_emits_and_no_other(story):
    def dimensions(metric):
        named = {each["Name"]: each["Value"] for each in metric["Dimensions"]}
        return {name: "ebbtide" if value == {"Ref": "AWS::StackName"} else value for name, value in named.items()}

    metrics = values_of("Metric", ALARMS["FailedRunsAlarm"])
    watched = [(metric["Namespace"], metric["MetricName"], dimensions(metric)) for metric in metrics]

    assert [point[2]["outcome"] for point in emitted(story[1]) if point[:3] in watched] == ["FAILED"]
    # A run that fails at once takes no seconds, and would add nothing to a sum.
    assert set(values_of("Stat", ALARMS["FailedRunsAlarm"])) == {"SampleCount"}


def test_an_error_that_a_function_survives_is_logged_as_the_errors_filter_expects():
    def refuse(call):
        if call.operation == "StartExecution":
            raise AwsFault("StateMachineDeleting", "It is being deleted.", 400)

    with Driver() as sandbox:
        sandbox.intercept(before=refuse)
        sandbox.send(stacks.web_stack())
        sandbox.advance(5)

    assert "ERROR" in [json.loads(line)["level"] for line in sandbox.logs]
    assert '$.level = "ERROR"' in resources("AWS::Logs::MetricFilter")["FunctionErrors"]["FilterPattern"]


def test_the_errors_alarm_counts_the_log_of_every_function_of_this_installation_alone():
    errors, alarm = resources("AWS::Logs::MetricFilter")["FunctionErrors"], ALARMS["FunctionErrorsAlarm"]
    [metric] = errors["MetricTransformations"]

    assert TEMPLATE["Globals"]["Function"]["LoggingConfig"] == {"LogGroup": errors["LogGroupName"], "LogFormat": "JSON"}
    # That function's error is how a bad release fails an apply.
    assert [name for name, function in FUNCTIONS.items() if "LoggingConfig" in function] == ["OnTerraform"]
    assert (alarm["Namespace"], alarm["MetricName"]) == (metric["MetricNamespace"], metric["MetricName"])
    assert "${AWS::StackName}" in metric["MetricName"]["Fn::Sub"]


@pytest.mark.parametrize(
    ("parameters", "actions"),
    [
        ({}, [[]] * 4),
        (
            {"AlarmTopicArn": "arn:aws:sns:us-east-1:123456789012:pager"},
            [["arn:aws:sns:us-east-1:123456789012:pager"]] * 4,
        ),
        ({"Monitoring": False}, []),
    ],
)
def test_parameters_switch_the_alarms_and_their_topic(parameters, actions):
    with Driver(parameters=parameters) as sandbox:
        alarms = sandbox.client("cloudwatch").describe_alarms()["MetricAlarms"]

    assert [alarm.get("AlarmActions", []) for alarm in alarms] == actions


def test_the_dashboard_is_json_and_shows_every_alarm():
    widgets = json.loads(resources("AWS::CloudWatch::Dashboard")["Dashboard"]["DashboardBody"]["Fn::Sub"])["widgets"]

    assert list(values_of("alarms", widgets)) == [[f"${{{name}.Arn}}" for name in ALARMS]]


def test_logs_expire_and_everything_is_traced():
    machines = resources("AWS::Serverless::StateMachine").values()

    assert resources("AWS::Logs::LogGroup")["Logs"]["RetentionInDays"] == {"Ref": "LogRetentionDays"}
    assert TEMPLATE["Globals"]["Function"]["Tracing"] == "Active"
    assert [machine["Tracing"] for machine in machines] == [{"Enabled": True}] * 3
