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
from tests.driver import Driver, codes
from tests.formats.recorded_stack import RECORDING, restore
from tests.stacks import web_stack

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


def serving(sandbox):
    (web,), (worker,) = sandbox.images("web"), sandbox.images("worker")
    return web, worker, sandbox.service("web")["deploymentConfiguration"]["maximumPercent"]


@pytest.mark.parametrize("first_rollback", [{}, {"only": ["worker"]}])
def test_a_stack_of_the_first_release_can_be_repeated_rolled_back_and_torn_down(first_rollback):
    recording = json.loads(RECORDING.read_text())
    with Driver(start=recording["start"]) as sandbox:
        restore(sandbox, recording)
        assert serving(sandbox) == ("example/web:v2", "example/worker:v2", 150)

        repeat = sandbox.deploy(recording["lastRequest"])
        assert (repeat.outcome, repeat.changes, sandbox.ecs_writes()) == ("UNCHANGED", [], [])

        assert sandbox.act("rollback", **first_rollback).outcome == "SUCCEEDED"
        assert serving(sandbox) == ("example/web:v2", "example/worker:v1", 150)
        assert sandbox.act("rollback").outcome == "SUCCEEDED"
        assert serving(sandbox) == ("example/web:v1", "example/worker:v1", 200)
        assert codes(sandbox.act("rollback").problems) == ["NoRelease"]

        assert sandbox.teardown().outcome == "SUCCEEDED"
        assert (sandbox.ecs.active_clusters(), sandbox.ecs.services(), sandbox.revisions()) == ([], [], [])
        assert (sandbox.store.claims.in_cluster("shop"), sandbox.store.documents.state("shop").services) == ({}, {})


def test_what_a_newer_version_stored_survives_a_deploy_and_a_teardown():
    with Driver() as sandbox:
        release = sandbox.given(web_stack())
        s3, bucket = sandbox.client("s3"), sandbox.outputs["BucketName"]

        def edit(key, change=lambda document: None):
            document = json.load(s3.get_object(Bucket=bucket, Key=key)["Body"])
            change(document)
            s3.put_object(Bucket=bucket, Key=key, Body=json.dumps(document))
            return document

        def add_news(state):
            state |= {"novelty": 1, "resources": {"novel/x": {"applied": {"size": 2}}}}
            state["services"]["web"]["novelty"] = 3

        edit("stacks/shop.json", add_news)
        edit(f"releases/shop/{release.run_id}.json", lambda request: request.update(novelties=[{}]))
        sandbox.store.claims.claim("shop", "novel/x", "shop")

        sandbox.given({"stack": "shop", "images": {"web/app": "example/web:v2"}})
        assert edit("stacks/shop.json")["services"]["web"]["novelty"] == 3
        assert sandbox.teardown().outcome == "SUCCEEDED"

        state = edit("stacks/shop.json")
        assert (state["novelty"], state["resources"]["novel/x"]["applied"]) == (1, {"size": 2})
        assert sandbox.store.claims.in_cluster("shop") == {"novel/x": "shop"}
