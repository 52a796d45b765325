"""Rehearses `make test-live` against a served sandbox."""

import json
import os
import subprocess
import sys

import boto3
import pytest

from tests.installation.definitions import ROOT

LIVE_SUITE = [
    sys.executable,
    "-m",
    "pytest",
    "-v",
    "-p",
    "no:cacheprovider",
    "--confcutdir",
    "tests/live",
    "tests/live",
]


@pytest.fixture
def endpoint():
    command = [sys.executable, "-m", "ebbtide_cli", "sandbox", "--port", "0", "--speed", "20"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["endpoint"]
        finally:
            server.terminate()


def run_suite(endpoint, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EBBTIDE_")}
    environment |= {"AWS_ENDPOINT_URL": endpoint, **variables}
    return subprocess.run(LIVE_SUITE, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_the_live_suite_asks_first_then_passes_and_leaves_nothing_running(endpoint):
    cloudformation, ecs = (boto3.client(service, endpoint_url=endpoint) for service in ("cloudformation", "ecs"))
    cloudformation.create_stack(
        StackName="ebbtide-foundation",
        TemplateBody=(ROOT / "examples/foundation.yaml").read_text(),
        Capabilities=["CAPABILITY_IAM"],
    )

    unasked = run_suite(endpoint)
    assert unasked.returncode == pytest.ExitCode.USAGE_ERROR
    assert "USD" in unasked.stderr
    assert ecs.list_task_definition_families()["families"] == []

    ran = run_suite(endpoint, EBBTIDE_LIVE="yes")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert ecs.list_task_definitions(status="INACTIVE")["taskDefinitionArns"] != []
    assert ecs.list_task_definitions(status="ACTIVE")["taskDefinitionArns"] == []
    assert ecs.list_clusters()["clusterArns"] == []
