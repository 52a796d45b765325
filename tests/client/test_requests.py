"""What a program can hand to the client, and what is refused before AWS is called."""

import json
import pickle
from pathlib import Path
from types import MappingProxyType

import pytest

from ebbtide.client import Client, InvalidRequest
from tests.driver import codes

CONTAINER = {"name": "web", "image": "web:${env:TAG}", "memory": 512, "command": ["echo", "$${env:KEPT}"]}
DEFINITION = {"family": "web", "containerDefinitions": [CONTAINER]}
REQUEST = {"stack": "shop", "cluster": "shop", "taskDefinitions": [DEFINITION]}


def read(request, **options):
    return Client.validate(request, environ={"TAG": "7"}, **options).request


def test_a_mapping_a_path_and_a_checked_request_all_mean_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.json").write_text(json.dumps(REQUEST))
    Path("web.json").write_text(json.dumps(DEFINITION))
    written = json.dumps(REQUEST)
    with_file = MappingProxyType(REQUEST | {"taskDefinitions": ({"file": Path("web.json")},)})

    request = read(REQUEST)

    [container] = request.task_definitions[0]["containerDefinitions"]
    assert (container["image"], container["command"]) == ("web:7", ["echo", "${env:KEPT}"])
    assert [read(each) for each in ("shop.json", Path("shop.json"), with_file, request)] == [request] * 4
    assert json.dumps(REQUEST) == written


def test_keywords_override_the_request_and_are_taken_as_they_are():
    own = read(REQUEST | {"options": {"prune": True, "force": True}})

    request = read(own, stack="other", reason="${env:TAG}", force=False, preserve=(), adopt=None)

    assert (request.stack, request.reason) == ("other", "${env:TAG}")
    assert request.to_wire()["options"] == {"prune": True, "force": False, "preserve": []}


def holding_itself():
    request = dict(REQUEST)
    request["services"] = [request]
    return request


@pytest.mark.parametrize(
    ("ask", "code", "resource"),
    [
        (lambda client: client.deploy(REQUEST | {1: 2}, environ={"TAG": "7"}), "UnknownKey", "1"),
        (lambda client: client.deploy(holding_itself()), "TooDeep", "request"),
        (lambda client: client.deploy("absent.yaml"), "FileNotReadable", "absent.yaml"),
        (lambda client: client.deploy({"action": "teardown", "stack": "shop"}), "NotForThisAction", "action"),
        (
            lambda client: client.plan(REQUEST, environ={}),
            "UnsetVariable",
            "taskDefinitions[0].containerDefinitions[0].image",
        ),
        (lambda client: client.deploy_images("shop", {}), "MissingField", "images"),
        (lambda client: client.teardown("shop", dryrun=True), "UnknownKey", "options.dryrun"),
        (lambda client: client.freeze("shop", dry_run=True), "NotForThisAction", "options.dryRun"),
        (lambda client: client.status("Shop"), "InvalidName", "stack"),
    ],
)
def test_a_mistake_is_raised_before_any_call(ask, code, resource, monkeypatch):
    monkeypatch.setattr("botocore.client.BaseClient._make_api_call", lambda *_: pytest.fail("AWS was called."))

    with pytest.raises(InvalidRequest) as raised:
        ask(Client())

    assert (codes(raised.value.problems), raised.value.problems[0].resource) == ([code], resource)


def test_a_refusal_can_come_back_from_another_process():
    with pytest.raises(InvalidRequest) as raised:
        Client().rollback("shop", only=[])

    copy = pickle.loads(pickle.dumps(raised.value))

    assert (copy.problems, copy.action, copy.stack) == (raised.value.problems, "rollback", "shop")
