"""OpenTofu and the AWS provider as `make test-terraform` installs them, and a served sandbox for each test."""

import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import boto3
import pytest

from tests.installation.definitions import ROOT

INSTALLED = ROOT / ".venv-terraform"
SPEED = 100


class Project:
    """A copy of examples/terraform."""

    def __init__(self, folder, endpoint):
        self.folder = folder / "examples/terraform"
        self._call_log = folder / "calls.jsonl"
        self._endpoint = endpoint
        for path in ("examples/terraform", "tools/terraform"):
            shutil.copytree(ROOT / path, folder / path, ignore=shutil.ignore_patterns(".terraform*", "*.tfstate*"))
        # The provider comes from conda-forge alone, which files it under Terraform's registry and not OpenTofu's.
        [packaged] = INSTALLED.glob("plugins/*/hashicorp/aws/*/*")
        place = str(packaged.relative_to(INSTALLED / "plugins")).replace("terraform.io", "opentofu.org")
        (folder / "mirror" / place).parent.mkdir(parents=True)
        (folder / "mirror" / place).symlink_to(packaged)
        mirror = f"filesystem_mirror {{\n path = {json.dumps(str(folder / 'mirror'))}\n }}"
        (folder / "tofurc").write_text(f"provider_installation {{\n {mirror}\n}}\n")
        provider = {"skip_metadata_api_check": True, "endpoints": [dict.fromkeys(("iam", "lambda", "sts"), endpoint)]}
        (self.folder / "sandbox.tf.json").write_text(json.dumps({"provider": {"aws": provider}}))
        self._environment = {name: value for name, value in os.environ.items() if name.startswith("AWS_")} | {
            "HOME": str(folder),
            "TF_CLI_CONFIG_FILE": str(folder / "tofurc"),
            "TF_CLI_ARGS": "-no-color",
            "TF_INPUT": "0",
            "AWS_ENDPOINT_URL": endpoint,
            "TF_VAR_subnet": self.client("ec2").describe_subnets()["Subnets"][0]["SubnetId"],
        }
        initialised = self.tofu("init")
        assert initialised.status == 0, initialised.text
        # With hashes, every command would first read the provider's whole gigabyte.
        lock = self.folder / ".terraform.lock.hcl"
        lock.write_text(re.sub(r"hashes = \[.*?\]", "", lock.read_text(), flags=re.DOTALL))

    def client(self, service):
        return boto3.client(service, endpoint_url=self._endpoint)

    def tofu(self, *arguments, **variables):
        command = [INSTALLED / "bin/tofu", *arguments, *(f"-var={name}={value}" for name, value in variables.items())]
        ran = subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=True, text=True)
        return SimpleNamespace(status=ran.returncode, text=" ".join((ran.stdout + ran.stderr).split()))

    def apply(self, **variables):
        return self.tofu("apply", "-auto-approve", **variables)

    def destroy(self, **variables):
        return self.tofu("destroy", "-auto-approve", **variables)

    def calls(self, *operations):
        calls = map(json.loads, self._call_log.read_text().splitlines())
        return [call for call in calls if call["operation"] in operations]

    def runs(self, machine):
        arn = f"arn:aws:states:us-east-1:123456789012:stateMachine:ebbtide-{machine}"
        return len(self.client("stepfunctions").list_executions(stateMachineArn=arn)["executions"])

    def tags(self):
        """The image tags of the running tasks."""
        ecs = self.client("ecs")
        tasks = ecs.describe_tasks(cluster="hello", tasks=ecs.list_tasks(cluster="hello")["taskArns"])["tasks"]
        return {task["containers"][0]["image"].rpartition(":")[2] for task in tasks}


@pytest.fixture
def project(request, tmp_path):
    """Its parameter is the sandbox's scenario."""
    (tmp_path / "scenario.json").write_text(json.dumps(getattr(request, "param", {})))
    command = [sys.executable, "-m", "ebbtide_cli", "sandbox", "--port", "0", "--speed", str(SPEED)]
    command += ["--scenario", tmp_path / "scenario.json", "--call-log", tmp_path / "calls.jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Project(tmp_path, json.loads(server.stdout.readline())["endpoint"])
        finally:
            server.terminate()
