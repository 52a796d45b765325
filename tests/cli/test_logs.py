"""`ebbtide logs`, and the reader under it."""

import json
import os
import sys
import time
from itertools import pairwise

import pytest

from ebbtide.client import Client
from ebbtide.client._installation import Installation
from ebbtide.model.result import Timeline
from ebbtide_cli import logs
from ebbtide_cli.main import main
from ebbtide_sandbox.calls import AwsFault
from tests.driver import Driver
from tests.stacks import definition, ec2_definition, ec2_service, logging_to, service, stack, task, web_stack

SHARED = {"logConfiguration": logging_to("shared")}


@pytest.fixture
def sandbox():
    with Driver() as running:
        yield running


def messages(document):
    return [line["message"] for line in document["lines"]]


def test_logs_merges_own_tasks_and_says_where_the_rest_go(sandbox, ebbtide, ebbtide_json):
    sandbox.ecs.set_image("example/web:v1", prints=["up", "\x1b[2Jone\ntwo"], print_seconds=5)
    sandbox.ecs.set_image("example/web:theirs", prints=["not ours"])
    sandbox.ecs.set_image("example/migrate:v1", prints=["migrated"])
    splunk = {"logDriver": "splunk", "options": {"splunk-url": "https://logs.example.com", "splunk-token": "hunter2"}}
    definitions = [definition(name, container=SHARED) for name in ("web", "migrate")]
    definitions.append(definition("api", container={"logConfiguration": splunk}))
    sandbox.given(stack(taskDefinitions=definitions, services=[service(), service("api")], tasks=[task()]))
    theirs = [definition("web", "theirs", SHARED) | {"family": "blog"}]
    sandbox.given(stack("blog", cluster="shop", taskDefinitions=theirs, services=[service("blog")]))
    sandbox.log_groups.events_per_page = 2

    ran = ebbtide("logs", "shop")

    rows = [row.split(maxsplit=2) for row in ran.stdout.splitlines()]
    assert [row[2] for row in rows] == ["migrated", "up", "up", *[r"\x1b[2Jone", "two"] * 2]
    assert [row[1].rpartition("/")[0] for row in rows] == ["migrate/app", *["web/app"] * 6]
    assert "splunk-url=https://logs.example.com" in ran.stderr and "hunter2" not in ran.output
    assert messages(ebbtide_json("logs", "shop", "web", "--filter", "up")) == ["up", "up"]
    assert "No lines" in ebbtide("logs", "shop", "web", "--since", "1s").stderr
    assert "It has: api, web" in ebbtide("logs", "shop", "wbe", exits=1).stderr
    assert "no stack named" in ebbtide("logs", "shpo", exits=1).stderr
    assert "10m" in ebbtide("logs", "shop", "--since", "soon", exits=2).stderr


def test_following_crosses_a_rollout_and_throttling_and_repeats_nothing(sandbox, ebbtide, monkeypatch):
    for tag in ("v1", "v2"):
        sandbox.ecs.set_image(f"example/web:{tag}", prints=[f"{tag} {n}" for n in range(4)], print_seconds=4)
    sandbox.given(web_stack(container=SHARED, desiredCount=1))
    sandbox.send(web_stack("v2", container={"logConfiguration": logging_to("other")}, desiredCount=1))
    end = time.time() + 70
    monkeypatch.setattr(logs, "is_stdout_read", lambda: time.time() < end)
    called = []

    def throttle(call):
        if call.operation == "FilterLogEvents":
            if call.params["logGroupName"] == "other" and time.time() < end - 45:
                raise AwsFault("ThrottlingException", "Rate exceeded")
            called.append(time.time())

    sandbox.intercept(before=throttle)

    printed = ebbtide("logs", "shop", "--follow", "--json").stdout.splitlines()

    assert [json.loads(each)["message"] for each in printed] == [f"v{v} {n}" for v in (1, 2) for n in range(4)]
    assert min(later - earlier for earlier, later in pairwise(called)) > 0.2


def test_a_reader_returns_a_late_line_once_even_if_streams_cannot_be_named(sandbox):
    sandbox.ecs.set_image("example/web:v1", prints=["up"])
    sandbox.given(web_stack(container=SHARED, desiredCount=1))
    reader = Client().log_reader("shop")
    (first,) = reader.read()
    late = [{"timestamp": int(time.time() - 10) * 1000, "message": "late"}]
    stream = f"ecs/app/{first.task_id}"
    sandbox.client("logs").put_log_events(logGroupName="shared", logStreamName=stream, logEvents=late)

    def refuse_names(call):
        if "logStreamNames" in call.params:
            raise AwsFault("ResourceNotFoundException", "The specified log stream does not exist.")

    sandbox.intercept(before=refuse_names)

    assert [line.message for line in reader.read()] == ["late"]
    assert reader.read() == []


def test_a_crash_is_found_by_its_run_after_ecs_has_forgotten_it(sandbox, ebbtide_json):
    sandbox.ecs.set_image("example/web:v1", prints=["up"])
    sandbox.ecs.set_image("example/web:v2", "crash", log_lines=["no database"])
    sandbox.given(web_stack(container=SHARED, desiredCount=1))
    run_id = sandbox.deploy(web_stack("v2", container=SHARED, desiredCount=1)).run_id
    crashed = [each for each in sandbox.ecs.tasks() if each["taskDefinitionArn"].endswith(":2")]
    seen = {"resource": "service/web", "arn": crashed[0]["taskArn"], "taskDefinition": crashed[0]["taskDefinitionArn"]}
    timeline = Timeline(tasks=[seen], deployments={"web": [crashed[0]["startedBy"]]})
    Installation().store.documents.put_timeline(run_id, timeline)

    assert messages(ebbtide_json("logs", "shop", "--run", run_id, "--since", "30m")) == ["no database"] * len(crashed)
    assert messages(ebbtide_json("logs", "shop", "--since", "30m")) == ["up", *["no database"] * len(crashed)]
    sandbox.advance(2 * 3600)
    assert messages(ebbtide_json("logs", "shop", "--run", run_id)) == ["no database"]
    later = ebbtide_json("logs", "shop", "--since", "3h")
    assert messages(later) == ["up", "no database"]
    assert "ECS forgets" in later["notes"][0]


def test_a_stream_without_a_prefix_is_found_and_following_ends_with_its_pipe(sandbox, ebbtide_json, monkeypatch):
    sandbox.ecs.set_image("example/web:v1", prints=["up"])
    sandbox.client("ecs").create_cluster(clusterName="batch")
    sandbox.ecs.add_instances("batch")
    bare = {
        "logConfiguration": {"logDriver": "awslogs", "options": {"awslogs-group": "g", "awslogs-region": "us-east-1"}}
    }
    sandbox.given(stack(cluster="batch", taskDefinitions=[ec2_definition(container=bare)], services=[ec2_service()]))
    assert messages(ebbtide_json("logs", "shop")) == ["up", "up"]
    reading, writing = os.pipe()
    os.close(reading)

    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "stdout", pipe)
        main(["logs", "shop", "--follow"])

    assert ended.value.code == 0
