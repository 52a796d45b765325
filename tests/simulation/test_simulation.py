"""A seeded slice of `make soak`, and proof that its checks can fail."""

from random import Random

import pytest

from ebbtide.decisions import live, ownership, verdict
from ebbtide.lifecycle import alarms, baking
from ebbtide.runtime.run import Run
from tests.driver import Driver
from tests.simulation import bakes
from tests.simulation.crash_sweep import (
    BAKE_JOBS,
    JOBS,
    KIND_JOBS,
    PROVIDER_JOBS,
    ROUTE_JOBS,
    check_crash,
    crash_points,
)
from tests.simulation.histories import History, simulate
from tests.simulation.invariants import Violation, Watch
from tests.simulation.kinds import APIS
from tests.stacks import web_stack


@pytest.mark.parametrize("job", [job for job in JOBS if job not in KIND_JOBS | ROUTE_JOBS | PROVIDER_JOBS | BAKE_JOBS])
def test_a_crash_at_a_write_changes_neither_the_outcome_nor_ecs(job):
    for point in Random(job).sample(crash_points(job), 3):
        check_crash(job, *point)


@pytest.mark.parametrize("job", KIND_JOBS)
def test_a_crash_at_a_write_to_scaling_or_a_log_group_changes_nothing(job):
    check_crash(job, *Random(job).choice(crash_points(job, APIS)))


@pytest.mark.parametrize(
    "job",
    [
        "route-update",
        "route-bad-release",
        "route-blue-green",
        "route-replacement",
        "route-teardown",
        "provider-failing-move",
        "provider-teardown",
    ],
)
def test_a_crash_at_a_write_to_a_route_or_a_provider_changes_nothing(job):
    check_crash(job, *Random(job).choice(crash_points(job, ["elbv2" if job in ROUTE_JOBS else "ecs"])))


@pytest.mark.parametrize("job", BAKE_JOBS)
def test_a_crash_around_a_bake_changes_nothing(job):
    points = crash_points(job)
    check_crash(job, *Random(job).choice(points[len(points) // 2 :]))


@pytest.mark.parametrize("seed", [*range(7), 155, 780, 1763])
def test_the_invariants_hold_through_a_random_history(seed):
    assert simulate(seed).total() > 0


def test_a_history_replays_exactly_from_its_seed():
    def calls():
        history = History(11)
        history.run()
        return [(call.time, call.caller, call.operation, call.error) for call in history.sandbox.calls]

    assert calls() == calls()


def first_violations(weights):
    """Return the invariants that the first failing history broke. One fault can break several, in any order."""
    for seed in range(20):
        history = History(seed, weights)
        try:
            history.run()
        except Violation:
            return {violation.invariant for violation in history.watch.violations}
    return set()


def test_the_simulation_catches_a_missing_lock_check(monkeypatch):
    monkeypatch.setattr(Run, "holds_lock", property(lambda run: run.journal.locked_at is not None))

    assert "one writer" in first_violations({"deploy": 1, "redrive": 3})


def test_the_simulation_catches_a_missing_ownership_check(monkeypatch):
    # The code is swapped, because other modules have imported these functions by name.
    monkeypatch.setattr(ownership.is_own_service, "__code__", (lambda service, owned, owner: bool(owned)).__code__)

    assert "nothing foreign" in first_violations({"deploy": 2, "meddle": 2})


def test_the_simulation_catches_a_verdict_that_ignores_the_deployment_id(monkeypatch):
    judge = verdict.judge

    def judge_whatever_is_primary(rollout, service, *rest):
        rollout.deployment_id = live.primary(service)["id"]
        return judge(rollout, service, *rest)

    monkeypatch.setattr(verdict, "judge", judge_whatever_is_primary)

    assert "green means serving" in first_violations({"meddle_in_a_rollout": 1})


@pytest.mark.parametrize(
    ("broken", "invariant"),
    [((alarms, "_has_stayed_quiet", lambda *_: True), "no alarm"), ((baking, "_end", lambda *_: 0), "baked")],
)
def test_the_simulation_catches_a_bake_that_misses_a_short_alarm_or_ends_early(monkeypatch, broken, invariant):
    monkeypatch.setattr(*broken)
    with Driver() as sandbox:
        bakes.add_alarm(sandbox)
        sandbox.deliveries.events("aws.cloudwatch", drop=1)
        watch = Watch(sandbox)
        request = watch.requests["baked"] = bakes.with_bake(web_stack(), 300) | {"requestId": "baked"}
        bakes.in_the_bake(sandbox, 100, lambda: bakes.fire(sandbox, 0.5))
        sandbox.deploy(request)

    assert [each.invariant for each in watch.violations] == [f"green means {invariant}"]
