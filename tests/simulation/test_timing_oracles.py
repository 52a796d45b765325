"""A seeded slice of the oracles about when things go wrong, and proof that each can fail."""

import os
import re

import pytest

from ebbtide.aws import calls, ecs
from tests.simulation import bad_minute, green_is_now
from tests.simulation.invariants import Violation


@pytest.mark.parametrize("seed", [8, 9, 10, 17])
def test_trouble_that_begins_before_the_verdict_makes_it_red(seed):
    assert green_is_now.check(seed).total() == 1


@pytest.mark.parametrize("seed", [6, 9, 11, 12])
def test_a_bad_minute_leaves_a_good_release_green(seed):
    assert bad_minute.check(seed) == {"SUCCEEDED": 1}


def check_until_it_fails(oracle, seeds):
    with pytest.raises(Violation) as caught:
        list(map(oracle.check, seeds))
    return caught.value.invariant


def test_the_oracle_catches_a_verdict_that_rests_on_an_earlier_look(monkeypatch):
    describe_services = ecs.describe_services
    seen = {}

    def remember_at_the_end(cluster, names):
        names = list(names)
        if "FinishRun" not in os.environ["AWS_LAMBDA_FUNCTION_NAME"]:
            seen.update(found := describe_services(cluster, names))
            return found
        return {name: seen[name] for name in names if name in seen}

    monkeypatch.setattr(ecs, "describe_services", remember_at_the_end)

    assert check_until_it_fails(green_is_now, range(10, 30)) == "green is now"


def test_the_oracle_catches_throttling_that_is_taken_for_a_refusal(monkeypatch):
    monkeypatch.setattr(calls, "_PASSING_CODES", ())
    monkeypatch.setattr(calls, "_PASSING_MESSAGE", re.compile("never said"))

    assert check_until_it_fails(bad_minute, range(3, 23)) == "a bad minute changes nothing"
