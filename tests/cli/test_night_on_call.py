"""The runbook of docs/on-call.md, through the command line alone and under the shipped client policies."""

import json
import re
import shlex
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.driver import Driver
from tests.installation.test_examples import policies  # noqa: F401
from tests.stacks import definition, like, logging_to, service, stack

RUNBOOK = (Path(__file__).parents[2] / "docs" / "on-call.md").read_text()


@pytest.fixture
def sandbox():
    with Driver() as running:
        yield running


def request(tag, hour):
    definitions = [definition(name, tag, {"logConfiguration": logging_to("shop")}) for name in ("web", "api")]
    nightly = like("report", schedule=f"cron(0 {hour} * * ? *)")
    return json.dumps(stack(taskDefinitions=definitions, services=[service(), service("api")], tasks=[nightly]))


def test_the_night(sandbox, policies, ebbtide, monkeypatch):  # noqa: F811
    commands = iter(re.findall(r"^ebbtide (.*)$", RUNBOOK, re.MULTILINE))

    def next_command(run_id=""):
        return ebbtide(*shlex.split(next(commands).replace("RUN_ID", run_id)))

    sandbox.client("logs").create_log_group(logGroupName="shop")
    sandbox.ecs.set_image("example/web:v1", prints=["all is well"])
    hour = datetime.fromtimestamp(time.time() + 7200, UTC).hour
    sandbox.restrict_client({"Statement": policies["SendPolicyArn"]})
    for tag, actor, commit in (("v1", "first-author", "1" * 40), ("v2", "second-author", "2" * 40)):
        monkeypatch.setenv("GITHUB_ACTOR", actor)
        monkeypatch.setenv("GITHUB_SHA", commit)
        ebbtide("deploy", "-", input=request(tag, hour))
    monkeypatch.setenv("GITHUB_ACTOR", "on-call")
    sandbox.advance(600)
    sandbox.ecs.degrade("web", "crash", log_lines=["panic: no such column"])
    sandbox.advance(60)
    sandbox.restrict_client({"Statement": policies["OnCallPolicyArn"]})

    status = next_command().stdout
    assert all(word in status for word in ("failing", "ContainerCrashed", "web:v2", "second-author"))

    releases = next_command().stdout
    assert re.search(r"second-author +2222222.*first-author +1111111", releases, re.DOTALL)
    changed = next_command(re.search(r"\d{8}-\d{9}-\w+", releases)[0]).stdout
    assert re.search(r"example/web:v1.*example/web:v2", changed)

    assert "panic: no such column" in next_command().stdout

    rolled_back = next_command()
    assert "1111111" in rolled_back.stderr
    assert (sandbox.images("web"), sandbox.images("api")) == ({"example/web:v1"}, {"example/api:v2"})
    assert "StackFrozen" in ebbtide("deploy", "-", input=request("v2", hour), exits=2).stdout

    next_command()
    assert sandbox.service()["runningCount"] == 6

    assert next_command().stdout.count("all is well") == 1

    sandbox.advance(7200)
    assert sandbox.started() == [("web:v1", "bin/repair"), ("web:v1", "report")]
    assert re.search(r"run report +SUCCEEDED.* its schedule", next_command().stdout)
    next_command()
    assert (next(commands, None), sandbox.service()["runningCount"]) == (None, 6)


def test_a_job_ends_with_its_own_verdict_when_its_log_cannot_be_read(sandbox, policies, ebbtide):  # noqa: F811
    sandbox.client("logs").create_log_group(logGroupName="shop")
    ebbtide("deploy", "-", input=request("v1", 0))
    sandbox.ecs.set_image("example/web:v1", "crash", log_lines=["no such order"])

    with_log = ebbtide("run", "shop", "report", "--json", exits=1)
    sandbox.restrict_client({"Statement": policies["SendPolicyArn"]})
    without = ebbtide("run", "shop", "report", exits=1)

    assert (json.loads(with_log.stdout)["outcome"], "no such order" in with_log.stderr) == ("FAILED", True)
    assert (without.stderr.count("The log is not shown"), "no such order" in without.stdout) == (1, True)
