"""Proof that the checks on scaling and log groups can fail."""

from contextlib import suppress
from dataclasses import replace

import pytest

from ebbtide.resources import log_groups, scaling
from ebbtide.resources.simple import comparing, planning, putting, removing, undoing
from ebbtide.resources.terms import after
from tests.simulation import bad_minute, crash_sweep, exact_undo, kinds, path_independence, right_release
from tests.simulation.invariants import Violation, Watch
from tests.stacks import web_stack

GROUP = {"logGroupName": "/logs/shop", "onTeardown": "delete"}
SCALING = {"minCapacity": 2, "maxCapacity": 6, "cpu": 70}
OWNING = web_stack(scaling=SCALING) | {"logGroups": [GROUP | {"retentionInDays": 7}]}
TEARDOWN = {"action": "teardown", "stack": "shop"}


def tuning(what):
    return lambda sandbox: kinds.tune(sandbox, "shop", "web", what)


def make_group(sandbox):
    sandbox.client("logs").create_log_group(logGroupName=GROUP["logGroupName"])


def take_everything(patch):
    patch.setattr(planning, "_refusal", lambda *_: None)


def forget_tuning(patch):
    patch.setattr(scaling, "TRAITS", replace(scaling.TRAITS, tuned_fields=()))


def reset_what_was_never_named(patch):
    changes_for = comparing.changes_for
    patch.setattr(
        comparing, "changes_for", lambda new, _, live, *more, **keys: changes_for(new, live, live, *more, **keys)
    )


def put_no_policy(patch):
    patch.setattr(scaling, "_put_policies", lambda *_: None)


def put_no_retention(patch):
    put = log_groups.put
    patch.setattr(log_groups, "put", lambda at, name, new, found: put(at, name, new | {"retentionInDays": 1}, found))


def undo_groups(patch):
    patch.setattr(log_groups, "TRAITS", replace(log_groups.TRAITS, undoing_creation="delete"))


def keep_every_group(patch):
    patch.setattr(log_groups, "is_kept", lambda _: True)


def keep_no_group(patch):
    patch.setattr(log_groups, "is_kept", lambda _: False)


def leave_tags_on(patch):
    patch.setattr(removing, "_give_up", lambda *_: None)


KEEPING = web_stack() | {"logGroups": [GROUP | {"onTeardown": "keep"}]}
FAULTS = [
    (take_everything, [make_group, OWNING], "nothing foreign"),
    (take_everything, [web_stack(), tuning("suspend"), OWNING], "nothing foreign"),
    (reset_what_was_never_named, [OWNING, tuning("add a policy"), OWNING], "nothing foreign"),
    (reset_what_was_never_named, [OWNING, tuning("suspend"), OWNING], "an operator's bound stays"),
    (forget_tuning, [OWNING, tuning("raise the minimum"), OWNING], "an operator's bound stays"),
    (put_no_policy, [OWNING], "green means as requested"),
    (put_no_retention, [OWNING], "green means as requested"),
    (undo_groups, [web_stack("missing") | {"logGroups": [GROUP]}], "no rollback deletes a log group"),
    (keep_every_group, [OWNING, TEARDOWN], "a group goes as onTeardown says"),
    (keep_no_group, [KEEPING, TEARDOWN], "a group goes as onTeardown says"),
    (leave_tags_on, [KEEPING, TEARDOWN], "a green teardown leaves nothing"),
]


@pytest.mark.parametrize(("fault", "story", "invariant"), FAULTS)
def test_the_invariants_catch(sandbox, monkeypatch, fault, story, invariant):
    watch = Watch(sandbox)
    sandbox.intercept(before=watch.check_target)

    def play(index, step):
        if callable(step):
            return step(sandbox)
        watch.requests[str(index)] = step
        return sandbox.deploy(step | {"requestId": str(index)})

    for index, step in enumerate(story[:-1]):
        play(index, step)
    watch.raise_first()
    fault(monkeypatch)
    play(len(story), story[-1])

    assert invariant in {each.invariant for each in watch.violations}


def test_the_sweep_catches_a_replacement_that_loses_the_tuning(monkeypatch):
    put = scaling.put
    monkeypatch.setattr(scaling, "put", lambda at, name, new, found: put(at, name, new | {"minCapacity": 2}, found))
    monkeypatch.setattr(crash_sweep, "_undisturbed", crash_sweep._undisturbed.__wrapped__)

    with pytest.raises(Violation, match="what the stack owns is restored"):
        crash_sweep.crash_points("kinds-replacement")


def undo_nothing(patch):
    patch.setattr(undoing, "_put_back", lambda *_: None)


def reset_nothing(patch):
    changes_for = comparing.changes_for
    patch.setattr(comparing, "changes_for", lambda *given, **keys: after({}, changes_for(*given, **keys)))


def leave_scaling_in_a_rollback(patch):
    put_all = putting.put_all
    patch.setattr(putting, "put_all", lambda run, works: put_all(run, [] if run.record.action == "rollback" else works))


def skip_writes_that_falter(patch):
    put = scaling.put

    def put_or_skip(*given):
        with suppress(Exception):
            put(*given)

    patch.setattr(scaling, "put", put_or_skip)


@pytest.mark.parametrize(
    ("fault", "check", "seed", "message"),
    [
        (undo_nothing, exact_undo.check_failure, 1, "undo is exact.*scaling/"),
        (reset_nothing, path_independence.check, 3, "the path does not matter.*scaling/"),
        (leave_scaling_in_a_rollback, right_release.check, 3, "the right release.*@"),
        (skip_writes_that_falter, bad_minute.check, 3, "a bad minute changes nothing.*scaling/"),
    ],
)
def test_the_oracles_catch(monkeypatch, fault, check, seed, message):
    fault(monkeypatch)

    with pytest.raises(Violation, match=message):
        check(seed)
