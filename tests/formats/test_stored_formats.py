"""What a release stored must open whole in every later one. Never regenerate a sample: add one for a new version."""

import json
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from ebbtide.decisions.ownership import Owner, tagged_owner
from ebbtide.model.journal import Journal
from ebbtide.model.records import Claim, FamilyUse, RequestUse, RunRecord, StackHead, StackState
from ebbtide.model.request import Request
from ebbtide.model.result import Result, Timeline

SAMPLE = json.loads((Path(__file__).parent / "version-1.json").read_text())
MODELS = {
    "stacks *": StackHead,
    "execution#* run": RunRecord,
    "stack#* run#*": RunRecord,
    "stack#* request#*": RequestUse,
    "cluster#* *": Claim,
    "family#* stack#*": FamilyUse,
    "stacks/*": StackState,
    "releases/*": Request,
    "runs/*/request.json": Request,
    "runs/*/journal.json": Journal,
    "results/*/result.json": Result,
    "results/*/timeline.json": Timeline,
}
STORED = SAMPLE["documents"] | {
    f"{item['pk']} {item['sk']}": {key: value for key, value in item.items() if key not in ("pk", "sk", "ttl")}
    for item in SAMPLE["items"]
}


def holds(opened, stored):
    if isinstance(stored, dict):
        return all(key in opened and holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


@pytest.mark.parametrize(("pattern", "model"), MODELS.items())
def test_each_kind_of_record_opens_with_nothing_lost(pattern, model):
    samples = [stored for key, stored in STORED.items() if fnmatchcase(key, pattern)]

    assert samples
    assert all(holds(model.model_validate(stored).to_json(), stored) for stored in samples)


def test_the_marks_on_ecs_resources_still_name_their_stack():
    owner = Owner("ebbtide", "shop")

    assert (tagged_owner(SAMPLE), SAMPLE["startedBy"]) == (owner, owner.started_by)
