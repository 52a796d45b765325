import pytest

from ebbtide.lifecycle import open_deploys
from tests.simulation import right_release
from tests.simulation.invariants import Violation


@pytest.mark.parametrize("seed", [3, 5, 10, 49, 58, 104])
def test_each_service_runs_what_the_model_says(seed):
    assert right_release.check(seed).total() == right_release.ACTIONS


def test_the_model_catches_a_rollback_that_overlooks_open_deploys(monkeypatch):
    monkeypatch.setattr(open_deploys, "open_when_sent", lambda run: [])

    with pytest.raises(Violation, match="the right release"):
        for seed in range(20):
            right_release.check(seed)
