"""Both state machines do what the table of stages says."""

from typing import get_args

import pytest

from ebbtide.model._stages import STAGES, Stage
from ebbtide.model.journal import Journal
from ebbtide.model.records import RunRecord
from tests.installation.definitions import FUNCTIONS, MACHINES, ROOT, RUN_MACHINES, values_of

each_stage = pytest.mark.parametrize(
    ("machine", "stage"), [(machine, stage) for stage, rule in STAGES.items() for machine in rule.machines]
)


def holds(choice, status):
    if "And" in choice:
        return all(holds(each, status) for each in choice["And"])
    value = status.get(choice["Variable"].removeprefix("$."))
    if "IsPresent" in choice:
        return value is not None
    if "NumericGreaterThan" in choice:
        return value > choice["NumericGreaterThan"]
    return value == choice["StringEquals"]


def route(machine, start, pending, wait=0, debounce=0):
    """The states from `start` up to the next step, for such a status."""
    states, status = MACHINES[machine]["States"], {"pending": pending, "waitSeconds": wait, "holdSeconds": debounce}
    path = [start]
    while not (state := states[path[-1]]).get("Resource", "").endswith(":invoke"):
        chosen = next((each for each in state.get("Choices", []) if holds(each, status)), state)
        path.append(chosen.get("Next") or chosen["Default"])
        assert len(path) < 50, path
    return path


def step_of(machine, stage):
    return route(machine, MACHINES[machine]["States"]["Accept request"]["Next"], stage)[-1]


def stages_of(machine):
    return [stage for stage, rule in STAGES.items() if machine in rule.machines]


def test_the_table_has_every_stage():
    assert list(STAGES) == list(get_args(Stage))


@pytest.mark.parametrize("machine", RUN_MACHINES)
def test_a_machine_asks_for_exactly_its_stages_in_the_tables_order(machine):
    states = MACHINES[machine]["States"]
    questions = route(machine, states["Accept request"]["Next"], "no such stage")[:-1]
    asked = [stage for name in questions for stage in values_of("StringEquals", states[name]) if stage != "finish"]

    assert [*dict.fromkeys(asked), "finish"] == stages_of(machine)
    assert set(values_of("StringEquals", states)) <= set(stages_of(machine))


@each_stage
def test_a_stage_calls_the_function_that_handles_it(machine, stage):
    function = MACHINES[machine]["States"][step_of(machine, stage)]["Parameters"]["FunctionName"].strip("${}")
    source = (ROOT / "functions" / FUNCTIONS[function]["Handler"].replace(".handler", ".py")).read_text()
    decorators = [line for line in source.splitlines() if line.startswith("@step(")]

    assert function == "FinishRun" if stage == "finish" else f'"{stage}"' in decorators[0]


@each_stage
@pytest.mark.parametrize(("wait", "debounce"), [(0, 0), (5, 0), (5, 3), (60, 0), (60, 60)])
def test_a_stage_can_repeat_and_leads_on_to_every_later_one(machine, stage, wait, debounce):
    stages = stages_of(machine)
    after = MACHINES[machine]["States"][step_of(machine, stage)]["Next"]

    for later in stages[stages.index(stage) :] if stage != "finish" else []:
        assert route(machine, after, later, wait, debounce)[-1] == step_of(machine, later)


def test_a_rollback_leads_to_every_stage_that_may_have_work_to_undo():
    after = MACHINES["deploy"]["States"]["Roll back"]["Next"]

    for stage in (stage for stage, rule in STAGES.items() if rule.rolls_back and stage != "cluster"):
        assert route("deploy", after, stage)[-1] == step_of("deploy", stage)  # settleCluster puts the cluster back.


@each_stage
def test_a_crash_leads_to_the_rollback_where_the_table_says_so(machine, stage):
    (catch,) = MACHINES[machine]["States"][step_of(machine, stage)]["Catch"]

    assert (catch["Next"] == "Roll back") == STAGES[stage].rolls_back


@each_stage
def test_events_end_a_wait_where_the_table_says_so(machine, stage):
    states = MACHINES[machine]["States"]
    path = route(machine, states["Accept request"]["Next"], stage, wait=5)

    awaits_event = any(states[name].get("Resource", "").endswith("waitForTaskToken") for name in path)

    assert awaits_event == STAGES[stage].is_woken_by_events


def journal(**fields):
    record = RunRecord(run_id="1", execution_arn="", action="deploy", request_id="1", requested_at=0, started_at=0)
    return Journal(run=record, **fields)


def test_stages_are_scheduled_once_in_the_tables_order_behind_the_one_that_runs():
    scheduled = journal(pending=["rollBack", "revisions"])

    scheduled.schedule("settleCluster", "services", "revisions", "settleCluster")

    assert scheduled.pending == ["rollBack", "services", "settleCluster", "revisions"]


@pytest.mark.parametrize("stage", [stage for stage, rule in STAGES.items() if rule.rolls_back])
def test_a_run_is_not_past_its_rollout_while_a_stage_that_rolls_back_is_pending(stage):
    assert not journal(pending=[stage, "revisions"], earlier_releases=[]).is_past_rollout
    assert journal(pending=["revisions"], earlier_releases=[]).is_past_rollout


@pytest.mark.parametrize("machine", RUN_MACHINES)
def test_a_machine_says_that_it_has_the_newest_stages(machine):
    payload = MACHINES[machine]["States"]["Accept request"]["Parameters"]["Payload"]

    assert payload["machineVersion"] == max(rule.since for rule in STAGES.values())
