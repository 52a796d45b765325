"""Wherever an upgrade falls in a run, the run ends rightly and the stack goes on working."""

import itertools

import pytest

from tests.upgrade.driver import UpgradingDriver
from tests.upgrade.jobs import BadRelease, DrainingTeardown, GoodUpdate, check_no_function_crashed

NOT_STEPS = ("OnEcsEvent", "OnExecutionEnded", "Sweep")


def upgrade_after_step(kind, number):
    """Return the function that ran as that step."""
    steps = []

    def is_time(invocation):
        if invocation.function not in NOT_STEPS:
            steps.append(invocation.function)
        return len(steps) == number

    with UpgradingDriver() as sandbox:
        job = kind(sandbox)
        job.prepare()
        sandbox.upgrade_after(is_time)
        job.open()
        try:
            job.check()
            job.check_later_runs()
            check_no_function_crashed(sandbox)
        except AssertionError as error:
            error.add_note(f"The upgrade came after step {number}: {steps}")
            raise
    return steps[-1]


@pytest.mark.parametrize(
    ("kind", "telling_steps"),
    [
        (GoodUpdate, {"EnsureCluster", "RunTasks", "AwaitEvent", "CheckRollout", "DeleteServices"}),
        (BadRelease, {"ApplyServices", "CheckRollout", "RollBack"}),
        (DrainingTeardown, {"DeleteServices", "DeleteCluster", "DeregisterTaskDefinitions"}),
    ],
)
def test_an_upgrade_after_any_step(kind, telling_steps):
    steps = []
    for number in itertools.count(1):
        steps.append(upgrade_after_step(kind, number))
        if steps[-1] == "FinishRun":
            break

    assert telling_steps <= set(steps)
