from random import Random
from types import SimpleNamespace

import pytest

from ebbtide.decisions.pacing import EVENTS_PER_STEP, POLL_SECONDS
from ebbtide.model.journal import Journal, Rollout
from ebbtide.model.records import RunRecord
from ebbtide.model.request import Options
from ebbtide.runtime.step import Next, status_of

FIXED_EVENTS = 500
"""Ample for the states before and after the loops."""


def steps_of_a_run_that_fails_at_both_deadlines(timeout, first_step, event_after):
    record = RunRecord(run_id="1", execution_arn="", action="deploy", request_id="1", requested_at=0, started_at=0)
    journal = Journal(run=record, pending=["rollout"], rollouts=[Rollout(name="web", kind="update")])
    options = Options(timeout_seconds=timeout)
    run = SimpleNamespace(journal=journal, options=options, id="1", now=0.0, steps=first_step)
    for undo in (None, []):
        journal.undo, journal.deadline = undo, run.now + timeout
        while run.now < journal.deadline and run.steps < 5000:
            status = status_of(run, Next.await_event(timeout=POLL_SECONDS))
            run.now += status.hold_seconds + min(status.wait_seconds, event_after())
            run.steps = status.steps
    return run.steps


@pytest.mark.parametrize("seed", range(8))
def test_no_flood_of_events_takes_a_run_past_twenty_thousand_history_events(seed):
    random = Random(seed)
    timeout, mean_gap = random.choice([600, 3600, 86_400]), random.choice([0.01, 1, 30, 3000])

    steps = steps_of_a_run_that_fails_at_both_deadlines(
        timeout, random.randrange(400), lambda: random.expovariate(1 / mean_gap)
    )

    assert steps * EVENTS_PER_STEP + FIXED_EVENTS < 20_000


def test_nor_does_a_day_in_which_an_event_is_always_waiting():
    assert steps_of_a_run_that_fails_at_both_deadlines(86_400, 0, lambda: 0) * EVENTS_PER_STEP + FIXED_EVENTS < 20_000
