import re

import pytest
import yaml

from ebbtide.model import errors
from ebbtide.model.journal import Status
from tests.installation.definitions import FUNCTIONS, MACHINE_FILES, MACHINES, RUN_MACHINES, TEMPLATE, values_of

RAISED_BY_AWS = {
    "States.ALL",
    "States.Timeout",
    "Lambda.AWSLambdaException",
    "Lambda.ClientExecutionTimeoutException",
    "Lambda.CodeArtifactUserPendingException",
    "Lambda.ResourceConflictException",
    "Lambda.ResourceNotReadyException",
    "Lambda.SdkClientException",
    "Lambda.ServiceException",
    "Lambda.TooManyRequestsException",
    "Lambda.Unknown",
    "Runtime.ExitError",
    "Sandbox.Timedout",
}
each_machine = pytest.mark.parametrize("name", MACHINES)
each_run_machine = pytest.mark.parametrize("name", RUN_MACHINES)


def successors(state):
    return {*values_of("Next", state), *values_of("Default", state)}


def reachable(states, start):
    seen, frontier = set(), {start}
    while frontier:
        seen |= frontier
        frontier = {name for each in frontier for name in successors(states[each])} - seen
    return seen


@each_machine
def test_every_state_is_reachable_and_can_reach_an_end(name):
    states = MACHINES[name]["States"]
    ends = {each for each, state in states.items() if state["Type"] in ("Succeed", "Fail")}

    assert reachable(states, MACHINES[name]["StartAt"]) == states.keys()
    assert [each for each in states if not reachable(states, each) & ends] == []


@each_machine
def test_every_error_that_is_retried_or_caught_exists(name):
    named = {error for group in values_of("ErrorEquals", MACHINES[name]) for error in group}

    for error in named - RAISED_BY_AWS:
        # Step Functions matches a class's own name, so a subclass would slip past.
        assert getattr(errors, error).__subclasses__() == []


@each_run_machine
def test_every_task_catches_everything_and_every_step_retries_alike(name):
    tasks = [state for state in MACHINES[name]["States"].values() if state["Type"] == "Task"]
    steps = [task for task in tasks if not task["Resource"].endswith(".waitForTaskToken")]

    assert all(task["Catch"][-1]["ErrorEquals"] == ["States.ALL"] for task in tasks)
    assert all(step["Retry"] == MACHINES["deploy"]["States"]["Accept request"]["Retry"] for step in steps)


@each_machine
def test_choices_and_waits_read_only_what_every_status_has(name):
    # A path that matches nothing ends an execution with States.Runtime, which nothing can catch.
    states = [state for each, state in MACHINES[name]["States"].items() if each != "Is the outcome green"]
    paths = {path for key in ("Variable", "SecondsPath", "TimeoutSecondsPath") for path in values_of(key, states)}

    assert paths <= {f"$.{field}" for field in Status(run_id="run", pending="plan").to_json()}


@each_machine
def test_a_machine_is_given_and_may_invoke_exactly_the_functions_that_it_names(name):
    properties = TEMPLATE["Resources"][f"{name.title().replace('-', '')}StateMachine"]["Properties"]
    named = set(re.findall(r"\$\{(\w+)\}", MACHINE_FILES[name].read_text()))
    arns = {each: {"Fn::GetAtt": [each, "Arn"]} for each in named & FUNCTIONS.keys()}

    assert properties["DefinitionSubstitutions"] == {**arns, "Partition": {"Ref": "AWS::Partition"}}
    assert named == properties["DefinitionSubstitutions"].keys()
    assert {each for each, _ in values_of("Fn::GetAtt", properties["Policies"])} == arns.keys()


@each_machine
def test_a_definition_uses_no_yaml_that_cloudformation_would_misread(name):
    # It is uploaded as it is, and CloudFormation's reader resolves neither aliases nor tags.
    events = list(yaml.parse(MACHINE_FILES[name].read_text()))

    assert [event for event in events if getattr(event, "anchor", None) or getattr(event, "tag", None)] == []
    assert max(map(len, MACHINES[name]["States"])) <= 80
