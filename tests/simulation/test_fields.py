"""A seeded slice of the two oracles for fields, and proof that each can fail."""

from random import Random

import pytest

from ebbtide.decisions import live, service_changes
from tests.generated_changes import EXCUSED, generated_change, service_shapes
from tests.simulation import exact_undo, path_independence
from tests.simulation.invariants import Violation


def paths_of_shape(shape, path):
    if path in EXCUSED:
        return set()
    if shape.type_name == "list":
        return paths_of_shape(shape.member, path)
    members = getattr(shape, "members", {})
    return {path}.union(*(paths_of_shape(member, f"{path}.{name}") for name, member in members.items()))


def paths_of_value(value, path):
    if isinstance(value, list):
        return {path}.union(*(paths_of_value(item, path) for item in value))
    members = value if isinstance(value, dict) else {}
    return {path}.union(*(paths_of_value(member, f"{path}.{name}") for name, member in members.items()))


def test_every_field_that_botocore_knows_of_a_service_is_generated_or_excused():
    services = [each for seed in range(150) for each in generated_change(Random(seed))[1]["services"]]
    generated = {path for each in services for name, value in each.items() for path in paths_of_value(value, name)}
    known = {path for name, shape in service_shapes().items() for path in paths_of_shape(shape, name)}

    assert {"gatewayConnectors.healthCheck.matcher.httpCode", "monitoring.metricConfigurations"} <= known
    assert known - generated == set()


@pytest.mark.parametrize("seed", range(6))
def test_the_path_does_not_matter(seed):
    assert path_independence.check(seed) == {"SUCCEEDED": 1}


@pytest.mark.parametrize("seed", range(5, 9))
def test_undo_is_exact(seed):
    assert exact_undo.check(seed).total() == 2


def first_violation(check):
    with pytest.raises(Violation) as raised:
        for seed in range(12):
            check(seed)
    return raised.value.invariant


def test_the_path_oracle_catches_tags_that_stay_unannounced(monkeypatch):
    monkeypatch.setattr(service_changes, "_plan_tags", lambda *_: None)

    assert first_violation(path_independence.check) == path_independence.NAME


def test_the_undo_oracle_catches_a_service_revision_that_is_not_read(monkeypatch):
    monkeypatch.setattr(live, "known_settings", lambda service, _: live.settings_of(service))
    monkeypatch.setattr(live, "needs_revision", lambda *_: False)

    assert first_violation(exact_undo.check_failure) == exact_undo.NAME


def test_the_undo_oracle_catches_a_rollback_that_forgets_what_was_never_named(monkeypatch):
    monkeypatch.setattr("ebbtide.decisions.service_plan.resets_of_rollback", lambda *_: {})

    assert first_violation(exact_undo.check_rollback) == exact_undo.NAME


def test_a_replacement_that_moved_to_another_controller_is_undone():
    assert exact_undo.check_failure(119) == {"ROLLED_BACK": 1}


def test_a_rollback_that_only_code_deploy_may_make_is_refused():
    assert exact_undo.check_rollback(69) == {"REJECTED": 1}
