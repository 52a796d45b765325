"""The requests in events/, and the commands that bring their own sandbox."""

import json
import os
import re
import subprocess
import sys

import pytest

from ebbtide_cli import demo
from ebbtide_cli.installation import Installation
from ebbtide_cli.request_files import load_request
from tests.stacks import LISTENER, behind, route, web_stack

EVENTS = demo.examples()
RUN_BY_THE_DEMO = ["shop.yaml", "images.json", "teardown.json"]
BY_ENVIRONMENT = "environments.yaml"  # In test_environments.py.
REHEARSED = {
    "preview.yaml": {"web-pr-142": 1},
    "spot-cluster.yaml": {"renderer": 6},
    "tasks.yaml": {"web": 1},
    "workers-ec2.json": {"worker": 3, "log-shipper": 4},
}


def test_every_example_is_run_here():
    assert {file.name for file in EVENTS.glob("*.*")} == {*RUN_BY_THE_DEMO, *REHEARSED, "rollback.json", BY_ENVIRONMENT}


def test_the_demo_tells_its_story_in_two_screens(ebbtide):
    told = ebbtide("demo", env={"COLUMNS": "100"}).stdout

    verdicts = [line.partition(":")[0] for line in told.splitlines() if " of shop after " in line]
    assert verdicts == ["SUCCEEDED", "UNCHANGED", "SUCCEEDED", *["ROLLED_BACK"] * 2, "BLOCKED", "SUCCEEDED"]
    assert "[ImageNotFound]" in told and "[DrainStuck]" in told
    assert re.search(r"web  serving: .*\n.*baking until .*\n.*rolling back\n(.*\n)+.*\[OutOfMemory\]", told)
    assert re.search(r"SUCCEEDED: teardown of shop after (8|9|10) min", told)
    assert len(told.splitlines()) <= 64
    assert [line for line in told.splitlines() if len(line) > 100 and " " in line.strip()] == []


def test_the_demo_fails_when_an_outcome_is_not_the_expected_one(ebbtide, monkeypatch, tmp_path):
    (tmp_path / "shop.yaml").write_text("{stack: shop, cluster: absent}")
    monkeypatch.setattr(demo, "examples", lambda: tmp_path)

    assert "expected SUCCEEDED" in ebbtide("demo", exits=1).stderr


@pytest.mark.parametrize("name", REHEARSED)
def test_a_rehearsal_provides_the_named_cluster_and_ignores_the_users_account(ebbtide_json, monkeypatch, name):
    monkeypatch.setenv("AWS_PROFILE", "absent")
    monkeypatch.delenv("PR", raising=False)

    result = ebbtide_json("deploy", EVENTS / name, "--sandbox")

    assert {each["service"]: each["running"] for each in result["serving"]} == REHEARSED[name]
    assert os.environ["AWS_PROFILE"] == "absent"


def test_the_rollback_example_undoes_the_images_example(sandbox, ebbtide):
    sandbox.balancers.make_up_listener(LISTENER)
    ebbtide("deploy", EVENTS / "shop.yaml", "--no-preflight", env={"TAG": None})
    ebbtide("deploy", EVENTS / "images.json", "--no-preflight")
    installation = Installation()

    request = load_request(EVENTS / "rollback.json", {}, {"options": {"preflight": False}})
    result = installation.follow(installation.submit(request))

    assert result.outcome == "SUCCEEDED"
    assert next(each for each in result.serving if each.service == "web").images["web"].endswith(":1.0.0")


def test_separate_processes_deploy_to_a_served_sandbox(web_file, tmp_path):
    command, log = [sys.executable, "-m", "ebbtide_cli"], tmp_path / "calls.jsonl"
    serve = [*command, "sandbox", "--port", "0", "--speed", "200", "--call-log", log]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            environment = os.environ | {"AWS_ENDPOINT_URL": json.loads(server.stdout.readline())["endpoint"]}
            deploy = [*command, "deploy", web_file(), "--json"]
            deployed = subprocess.run(deploy, env=environment, capture_output=True, text=True, timeout=120)
        finally:
            server.terminate()

    assert (deployed.returncode, server.returncode) == (0, 0), deployed.stderr
    assert json.loads(deployed.stdout)["serving"][0]["running"] == 2
    assert ("client", "SendMessage") in {
        (call["caller"], call["operation"]) for call in map(json.loads, log.read_text().splitlines())
    }


def test_a_rehearsal_makes_up_what_scaling_and_log_groups_refer_to(ebbtide_json, tmp_path):
    key = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
    request = web_stack(
        scaling={"minCapacity": 1, "maxCapacity": 4, "requestsPerTarget": 100}, loadBalancers=behind("web")
    )
    (tmp_path / "group.json").write_text(json.dumps({"logGroupName": "/ecs/shop", "kmsKeyId": key}))
    (tmp_path / "shop.json").write_text(json.dumps(request | {"logGroups": [{"file": "group.json"}]}))

    result = ebbtide_json("deploy", tmp_path / "shop.json", "--sandbox")

    assert {"scaling/web", "log-group//ecs/shop"} <= {change["resource"] for change in result["changes"]}


def test_a_rehearsal_makes_up_the_listener_of_another_account(ebbtide_json, tmp_path):
    theirs = route(listenerArn=LISTENER.replace("us-east-1:123456789012", "eu-west-1:111122223333"))
    scaling = {"minCapacity": 1, "maxCapacity": 4, "requestsPerTarget": 100}
    (tmp_path / "shop.json").write_text(
        json.dumps(web_stack(route=theirs | {"targetGroup": {"vpcId": "vpc-1"}}, scaling=scaling))
    )

    assert (
        ebbtide_json("deploy", tmp_path / "shop.json", "--sandbox")["serving"][0]["url"] == "https://shop.example.com"
    )


def test_the_spot_example_deploys_and_its_teardown_succeeds(sandbox, ebbtide):
    sandbox.ecs.add_auto_scaling_group("render-spot", cluster="render", protects_instances=True)

    ebbtide("deploy", EVENTS / "spot-cluster.yaml", env={"TAG": None})
    assert sandbox.ecs.auto_scaling_group("render-spot").instances
    ebbtide("teardown", "render", "--yes")

    assert (sandbox.ecs.active_clusters(), bool(sandbox.ecs.auto_scaling_group("render-spot").instances)) == ([], False)
