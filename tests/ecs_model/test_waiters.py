"""AWS's own waiters, run against the model, go wrong in the ways that they do on AWS."""

import json
from types import SimpleNamespace

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import WaiterError

from tests.ecs_model.rig import BREAKER


@pytest.fixture
def wait(rig, monkeypatch):
    def answer(request, event_name, **_):
        body = json.dumps(rig.call(event_name.rsplit(".", 1)[1], **json.loads(request.body))).encode()
        return AWSResponse(request.url, 200, {}, SimpleNamespace(stream=lambda: [body]))

    client = boto3.Session().client("ecs")
    client.meta.events.register("before-send.ecs", answer)
    monkeypatch.setattr("botocore.waiter.time", SimpleNamespace(sleep=rig.advance))
    return lambda name: client.get_waiter(name).wait(cluster="shop", services=["web"])


def test_services_stable_passes_after_a_rollback(rig, wait):
    good = rig.serve(deploymentConfiguration=BREAKER)["taskDefinition"]
    rig.update("app:crash")

    wait("services_stable")

    assert (rig.service()["taskDefinition"], rig.record()["status"]) == (good, "ROLLBACK_SUCCESSFUL")


def test_services_stable_can_pass_while_the_rollout_is_in_progress(rig, wait):
    rig.create()

    wait("services_stable")

    assert rig.rollout() == [("PRIMARY", "IN_PROGRESS")]


def test_services_inactive_passes_after_an_ordinary_drain(rig, wait):
    rig.serve()
    rig.delete()

    wait("services_inactive")

    assert rig.service()["status"] == "INACTIVE"


def test_services_inactive_fails_when_the_service_goes_missing(rig, wait):
    rig.serve()
    rig.ecs.drain("web", seconds=100, ends="MISSING")
    rig.delete()

    with pytest.raises(WaiterError, match=r"terminal failure.*MISSING"):
        wait("services_inactive")
