"""The live suite uses the account that the AWS configuration points to. docs/install.md says what it needs."""

import json
import os
import subprocess
import sys
import uuid

import boto3
import pytest

COST = (
    "The live suite deploys a stack named hello-live-* through the installation that your AWS configuration points to, "
    "then tears it down. It runs up to two Fargate tasks of 0.25 vCPU for an estimated 20 minutes: under USD 0.10."
)


def pytest_configure(config):
    if os.environ.get("EBBTIDE_LIVE") != "yes":
        raise pytest.UsageError(f"{COST}\nTo go ahead: EBBTIDE_LIVE=yes make test-live")
    if config.getoption("confcutdir") is None:
        raise pytest.UsageError("Use `make test-live`: otherwise tests/conftest.py replaces your AWS configuration.")


def pytest_report_header():
    return COST


@pytest.fixture
def stack():
    return f"hello-live-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def ebbtide(stack):
    """Runs a command with the variables that examples/hello.yaml reads, and returns its result."""
    cloudformation = boto3.client("cloudformation", region_name=os.environ.get("AWS_REGION"))
    foundation = os.environ.get("EBBTIDE_FOUNDATION", "ebbtide-foundation")
    outputs = cloudformation.describe_stacks(StackName=foundation)["Stacks"][0]["Outputs"]
    environment = os.environ | {each["OutputKey"]: each["OutputValue"] for each in outputs}
    environment |= {"STACK": stack, "AWS_REGION": cloudformation.meta.region_name}

    def run(*arguments, exits=0, **variables):
        command = [sys.executable, "-m", "ebbtide_cli", *arguments, "--json"]
        ran = subprocess.run(command, env=environment | variables, stdout=subprocess.PIPE, text=True)
        assert ran.returncode == exits, ran.stdout
        return json.loads(ran.stdout)

    try:
        yield run
    finally:
        # After an interruption, a deploy may still hold the stack.
        run("cancel", stack)
        run("teardown", stack, "--yes")


@pytest.fixture
def ecs():
    return boto3.client("ecs", region_name=os.environ.get("AWS_REGION"))
