"""Releases of the first format told services apart by their revisions' ARNs. Executions of that time stay open too."""

import json
import shutil

import pytest

from ebbtide.decisions.comparison import digest
from ebbtide_sandbox.stacks import application_root
from tests.driver import Driver, codes
from tests.simulation.test_choice_of_release import released, shop, tags
from tests.stacks import web_stack


@pytest.fixture
def sandbox():
    with Driver() as driver:
        yield driver


def rewrite_in_first_format(sandbox, drop):
    state = sandbox.store.documents.state("shop").to_json()
    del state["escaped"]
    for release in state["releases"]:
        del release["rest"], release["firstRunId"]
        release["services"] = {name: digest(arn) for name, arn in release["revisions"].items()}
        release["digest"] = digest(release["services"])
    del state["releases"][drop]
    sandbox.store.documents.put_state("shop", json.dumps(state))


def test_a_service_that_was_rolled_back_alone_does_not_move_forward_again(sandbox):
    released(sandbox, "11", "21", "22")
    sandbox.act("rollback", only=["web"])
    rewrite_in_first_format(sandbox, drop=-2)  # Such a rollback took the place of the release that it changed.

    assert (sandbox.act("rollback").outcome, tags(sandbox)) == ("SUCCEEDED", ("1", "1"))


def test_an_execution_that_cannot_turn_back_still_cancels_and_takes_a_last_look(tmp_path):
    shutil.copy(application_root() / "template.yaml", tmp_path)
    for folder in ("statemachines", "functions"):
        shutil.copytree(application_root() / folder, tmp_path / folder)
    for path in (tmp_path / "statemachines").iterdir():
        path.write_text(
            path.read_text().replace("Payload: {status.$: $, retries.$: $$.State.RetryCount}", "Payload.$: $")
        )

    with Driver(root=tmp_path) as sandbox:
        released(sandbox, "11")
        mistake = sandbox.send(shop("2", "1"))
        sandbox.advance(5)
        rollback = sandbox.send({"action": "rollback", "stack": "shop"})
        assert [sandbox.result(arn).outcome for arn in (mistake, rollback)] == ["CANCELLED", "SUCCEEDED"]
        assert sandbox.states(rollback).count("Plan changes") == 1

        sandbox.ecs.drain("worker", seconds=100)
        pruning = sandbox.send(web_stack("2", options={"prune": True}))
        sandbox.advance(60)
        sandbox.ecs.degrade("web", "fargate-capacity")
        result = sandbox.result(pruning)
        assert (result.outcome, codes(result.problems)) == ("FAILED", ["DeadlineExceeded"])
        assert sandbox.states(pruning).count("Finish run") == 1
