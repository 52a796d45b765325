"""`ebbtide exec`, as far as the hand-over to a stand-in for the plugin."""

import json
import signal
import sys

import pytest

from tests.driver import Driver
from tests.stacks import definition, role, service, stack

PLUGIN = """#!{python}
import json, os, signal, sys
open(sys.argv[0] + ".json", "w").write(json.dumps(sys.argv[1:]))
os.kill(os.getppid(), signal.SIGINT)  # As Ctrl-C would.
sys.exit(7)
"""
ROLE = {"taskRoleArn": role("app")}


@pytest.fixture
def sandbox():
    with Driver() as running:
        yield running


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    path = tmp_path / "session-manager-plugin"
    path.write_text(PLUGIN.format(python=sys.executable))
    path.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return path


def test_exec_hands_over_to_the_plugin_and_leaves_it_ctrl_c(sandbox, ebbtide, plugin):
    web = service(desiredCount=1, enableExecuteCommand=True)
    sandbox.given(stack(taskDefinitions=[definition(**ROLE)], services=[web]))
    (task,) = sandbox.ecs.tasks()
    handler = signal.getsignal(signal.SIGINT)
    sent = []
    sandbox.intercept(before=lambda call: sent.append(call.params) if call.operation == "ExecuteCommand" else None)

    ebbtide("exec", "shop", "web", "--", "sh", "-c", "ls -l", exits=7)

    session, region, action, profile, target, endpoint = json.loads(plugin.with_suffix(".json").read_text())
    assert set(json.loads(session)) == {"sessionId", "streamUrl", "tokenValue"}
    assert (region, action, profile) == ("us-east-1", "StartSession", "")
    assert endpoint == sandbox.client("ecs").meta.endpoint_url
    task_id = task["taskArn"].rpartition("/")[2]
    assert json.loads(target) == {"Target": f"ecs:shop_{task_id}_{task['containers'][0]['runtimeId']}"}
    assert [each["command"] for each in sent] == ["sh -c 'ls -l'"]
    assert signal.getsignal(signal.SIGINT) == handler


def test_exec_names_the_missing_condition(sandbox, ebbtide, plugin):
    pair = definition("pair", **ROLE)
    pair["containerDefinitions"].append({"name": "proxy", "image": "example/proxy:v1"})
    locked = definition("locked", container={"readonlyRootFilesystem": True}, **ROLE)
    services = [service(name, enableExecuteCommand=True) for name in ("pair", "locked", "roleless")]
    services += [service("off", taskDefinition="pair"), service("idle", taskDefinition="pair", desiredCount=0)]
    sandbox.given(stack(taskDefinitions=[pair, locked, definition("roleless")], services=services))

    def refusal(*arguments):
        return ebbtide("exec", "shop", *arguments, exits=1).stderr

    assert "has no service web" in refusal("web")
    assert "no running task" in refusal("idle")
    assert "not enabled" in refusal("off")
    sandbox.client("ecs").update_service(cluster="shop", service="off", enableExecuteCommand=True)
    assert "started before" in refusal("off")
    assert "several containers: app, proxy" in refusal("pair")
    assert "no container db" in refusal("pair", "--container", "db")
    assert "readonlyRootFilesystem" in refusal("locked")
    assert "no task role" in refusal("roleless")
    sandbox.ecs.fail("ExecuteCommand", "TargetNotConnectedException", "The command failed due to an internal error.")
    assert "role app must allow ssmmessages" in refusal("pair", "--container", "app")
    everything = {"Effect": "Allow", "Action": "*", "Resource": "*"}
    sandbox.restrict_client({"Statement": [everything, everything | {"Effect": "Deny", "Action": "ecs:Exec*"}]})
    assert "may not call ExecuteCommand" in refusal("pair", "--container", "app")
    plugin.unlink()
    assert "not installed" in refusal("pair")
