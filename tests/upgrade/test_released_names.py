"""An open execution calls the functions of its own definition, and its journal names stages. Only add to these."""

from typing import get_args

import pytest

from ebbtide.model.journal import Stage
from tests.installation.definitions import FUNCTIONS, resources, values_of

SHARED_STEPS = {"AcceptRequest", "JoinRun", "AcquireLock", "DeleteServices", "DeregisterTaskDefinitions", "FinishRun"}
STEPS = {
    "DeployStateMachine": SHARED_STEPS
    | {"ControlStack", "PlanChanges", "EnsureCluster", "RegisterTaskDefinitions", "RunTasks", "ApplyServices"}
    | {"AwaitEvent", "CheckRollout", "RollBack", "DisownStack"},
    "TeardownStateMachine": SHARED_STEPS | {"PlanTeardown", "StopTasks", "ReleaseInstances", "DeleteCluster"},
}
TRIGGERS = {"OnRequest", "OnEcsEvent", "OnExecutionEnded", "Sweep"}
STAGES = {
    "join",
    "control",
    "lock",
    "plan",
    "cluster",
    "taskDefinitions",
    "tasks",
    "services",
    "rollout",
    "rollBack",
} | {"deleteServices", "settleCluster", "stopTasks", "instances", "deleteCluster", "revisions", "disown", "finish"}


def test_every_released_function_keeps_its_logical_id():
    assert TRIGGERS.union(*STEPS.values()) - FUNCTIONS.keys() == set()


@pytest.mark.parametrize("machine", STEPS)
def test_a_machine_may_still_invoke_every_function_of_its_released_definition(machine):
    policies = resources("AWS::Serverless::StateMachine")[machine]["Policies"]

    assert STEPS[machine] - {name for name, _ in values_of("Fn::GetAtt", policies)} == set()


def test_every_released_stage_keeps_its_name():
    assert STAGES - set(get_args(Stage)) == set()
