"""Runs that the released Ebbtide began end rightly under today's."""

import pytest

from tests.stacks import web_stack
from tests.upgrade.driver import UpgradingDriver
from tests.upgrade.jobs import BadRelease, DrainingTeardown, GoodUpdate, check_no_function_crashed


@pytest.fixture
def sandbox():
    with UpgradingDriver() as driver:
        yield driver
        check_no_function_crashed(driver)


@pytest.mark.parametrize(
    ("kind", "function"), [(GoodUpdate, "PlanChanges"), (GoodUpdate, "ApplyServices"), (BadRelease, "RollBack")]
)
def test_a_deploy_and_a_teardown_that_are_open_end_rightly(sandbox, kind, function):
    deploy, teardown = kind(sandbox), DrainingTeardown(sandbox)
    deploy.prepare()
    sandbox.ecs.set_timing(teardown.web, stop_seconds=400)
    teardown.prepare()
    teardown.open()
    sandbox.upgrade_after(lambda invocation: invocation.function == function)
    deploy.open()

    assert sandbox.until(lambda: sandbox.upgraded_at, limit=1200)
    assert [sandbox.execution(job.arn)["status"] for job in (deploy, teardown)] == ["RUNNING", "RUNNING"]

    deploy.check()
    teardown.check()
    deploy.check_later_runs()


def test_an_execution_of_the_released_definition_can_run_wholly_on_todays_functions(sandbox):
    arn = sandbox.start(web_stack())
    sandbox.upgrade()

    assert (sandbox.result(arn).outcome, sandbox.images()) == ("SUCCEEDED", {"example/web:v1"})
    assert sandbox.upgraded_at == 0
    assert sandbox.follows_released_definition(arn)
    assert "Sleep" not in sandbox.states(arn)


def test_an_execution_of_the_released_definition_is_given_no_stage_that_it_lacks(sandbox):
    request = web_stack(scaling={"minCapacity": 1, "maxCapacity": 4})
    arn = sandbox.start(request)
    sandbox.upgrade()

    result = sandbox.result(arn)

    assert (result.outcome, result.problems[0].code) == ("REJECTED", "StartedBeforeUpgrade")
    assert sandbox.ecs.active_clusters() == []
    sandbox.given(request)
    assert sandbox.scaling.target("shop", "web")["MaxCapacity"] == 4
