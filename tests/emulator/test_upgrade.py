"""A second installation, from the last release to its removal."""

import json
import platform
import sys

import pytest

from tests.emulator.account import ARCHITECTURE
from tests.upgrade.driver import RELEASE

NAME = "earlier"
STACK = "hello-upgrade"
BOUNDS = {"AllowedClusters": "hello-up*,other", "PassableRoleArns": "arn:aws:iam::123456789012:role/ebbtide-*"}
OURS = {"EBBTIDE_INSTALLATION": NAME, "STACK": STACK}


@pytest.fixture
def release(account, tmp_path):
    """A checkout of the release, which is installed. It has no setting for the processor."""
    account.run("git", "archive", "-o", tmp_path / "release.tar", RELEASE)
    account.run("tar", "-xf", "release.tar", cwd=tmp_path)
    edits = f"s/arm64/{ARCHITECTURE}/;s/aarch64/{platform.machine()}/g"
    account.run("sed", "-i", edits, "template.yaml", "layers/core/Makefile", cwd=tmp_path)
    (tmp_path / ".venv-sam").symlink_to(account.folder / "checkout/.venv-sam")
    account.make(tmp_path, "build")
    deploy = [".venv-sam/bin/sam", "deploy", "--stack-name", NAME, "--s3-prefix", NAME, "--no-confirm-changeset"]
    account.run(*deploy, "--parameter-overrides", *map("=".join, BOUNDS.items()), cwd=tmp_path)
    return tmp_path


def test_a_stack_outlives_an_upgrade_and_the_records_outlive_the_installation(account, checkout, installation, release):
    def deploy_with_the_released_cli(tag):
        command = [sys.executable, "-m", "ebbtide_cli", "deploy", "examples/hello.yaml", "--json"]
        return json.loads(account.run(*command, cwd=release, PYTHONPATH="layers/core:tools", TAG=tag, **OURS))

    deploy_with_the_released_cli("v1")
    deploy_with_the_released_cli("v2")
    tasks, before = account.running(STACK), account.outputs(NAME)
    assert list(tasks.values()) == ["v2"]

    account.make(checkout, "install", "-o", "build", f"EBBTIDE_INSTALLATION={NAME}", "LogRetentionDays=7")

    after = account.outputs(NAME)
    assert after["Version"] == installation["Version"] != before.pop("Version", None)
    assert after.items() >= before.items()
    assert account.parameters(NAME).items() >= (BOUNDS | {"LogRetentionDays": "7"}).items()
    assert deploy_with_the_released_cli("v2")["outcome"] == "UNCHANGED"
    assert account.running(STACK) == tasks
    assert account.ebbtide("rollback", STACK, **OURS)["outcome"] == "SUCCEEDED"
    assert account.tags(STACK) == ["v1"]
    teardown = account.ebbtide("teardown", STACK, "--yes", **OURS)
    assert account.is_gone(STACK)

    functions = set(account.resources(NAME, "AWS::Lambda::Function"))
    assert functions <= function_names(account)
    account.run(".venv-sam/bin/sam", "delete", "--stack-name", NAME, "--no-prompts", cwd=checkout)

    assert not functions & function_names(account)
    assert after["RequestQueueUrl"] not in account.client("sqs").list_queues()["QueueUrls"]
    assert account.client("dynamodb").scan(TableName=after["TableName"])["Count"] > 0
    stored = account.client("s3").get_object(Bucket=after["BucketName"], Key=f"results/{teardown['runId']}/result.json")
    assert json.load(stored["Body"])["outcome"] == "SUCCEEDED"
    assert account.ebbtide("doctor")["healthy"]  # The other installation.


def function_names(account):
    return set(account.client("lambda").get_paginator("list_functions").paginate().search("Functions[].FunctionName"))
