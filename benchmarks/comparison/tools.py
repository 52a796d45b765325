"""Each tool, set up as its best users would have it. A tool turns a wish into a shell script."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from shlex import join, quote

from ebbtide.model.base import Json
from ebbtide_sandbox.process import AWS_ENVIRONMENT
from tests import stacks

PATIENCE_SECONDS = 600
_SUBNET, _GROUP = (stacks.NETWORK["awsvpcConfiguration"][key][0] for key in ("subnets", "securityGroups"))


@dataclass(frozen=True)
class Wish:
    """These services, in this existing cluster, run this image tag. Each has a family of its own name."""

    cluster: str
    services: list[str]
    tag: str
    migration: str | None = None
    """A family whose task must succeed first. Its image exits 1."""
    is_new: bool = False
    bake_minutes: int = 0
    """Ebbtide bakes by itself, and ECS for the others. Both watch an alarm that has the cluster's name."""

    @property
    def patience_seconds(self) -> int:
        return PATIENCE_SECONDS + 60 * self.bake_minutes

    @property
    def ecs_bake(self) -> Json:
        alarms = {"alarmNames": [self.cluster], "enable": True, "rollback": True}
        return {**stacks.BREAKER, "alarms": alarms, "bakeTimeInMinutes": self.bake_minutes}

    @property
    def definitions(self) -> list[Json]:
        return [stacks.definition(name, self.tag) for name in self.services]

    @property
    def migrations(self) -> list[Json]:
        return [stacks.definition(self.migration, "crash")] if self.migration else []

    @property
    def service_inputs(self) -> list[Json]:
        return [stacks.service(name, deploymentConfiguration=stacks.BREAKER) for name in self.services]


class Tool:
    name: str
    program: str
    keeps_state = False
    """It must have made a service itself to change it later."""
    lacks: frozenset[str] = frozenset()

    def __init__(self, path: str) -> None:
        self.path = path

    def install(self, folder: Path) -> str:
        """Get ready to run, and return the version."""
        return str(re.findall(r"\d+\.\d+\.\d+", self._output(folder, "--version"))[0])

    def environment(self, folder: Path, endpoint: str | None = None) -> dict[str, str]:
        """Nothing of the user's own gets through: no profile, key, proxy or configuration file."""
        kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        own = {"HOME": str(folder), "CHECKPOINT_DISABLE": "1", "AWS_PAGER": "", "LANG": "C.UTF-8"}
        return kept | AWS_ENVIRONMENT | own | ({"AWS_ENDPOINT_URL": endpoint} if endpoint else {})

    def deploy(self, wish: Wish, folder: Path, endpoint: str) -> str:
        raise NotImplementedError

    def delete(self, wish: Wish) -> str:
        raise NotImplementedError

    def _command(self, *arguments: str) -> str:
        return join([self.path, *arguments])

    def _output(self, folder: Path, *arguments: str) -> str:
        script, environment = self._command(*arguments), self.environment(folder)
        return subprocess.check_output(["sh", "-c", script], cwd=folder, env=environment, text=True)


class Ebbtide(Tool):
    name, program, keeps_state = "Ebbtide", sys.executable, True

    def deploy(self, wish: Wish, folder: Path, endpoint: str) -> str:
        request = stacks.stack(
            wish.cluster,
            cluster=wish.cluster,
            options={"bakeSeconds": 60 * wish.bake_minutes, "alarms": [wish.cluster]} if wish.bake_minutes else None,
            taskDefinitions=wish.definitions + wish.migrations,
            services=wish.service_inputs,
            tasks=[stacks.task(wish.migration)] if wish.migration else None,
        )
        (folder / f"{wish.tag}.json").write_text(json.dumps(request))
        return self._command("deploy", f"{wish.tag}.json")

    def delete(self, wish: Wish) -> str:
        return self._command("teardown", wish.cluster, "--yes")

    def _command(self, *arguments: str) -> str:
        return super()._command("-m", "ebbtide_cli", *arguments)


class Terraform(Tool):
    name, program, keeps_state = "Terraform", "terraform", True
    lacks = frozenset({"migration"})  # aws_ecs_task_execution starts a task, and cannot wait for it.

    def install(self, folder: Path) -> str:
        mirror = Path(os.environ.get("EBBTIDE_BENCH_PROVIDERS") or Path(self.path).resolve().parents[1] / "plugins")
        if not any(mirror.glob("*/hashicorp/aws")):
            raise FileNotFoundError("its AWS provider is not in the mirror that EBBTIDE_BENCH_PROVIDERS names")
        self._home = folder
        installation = f"provider_installation {{\n filesystem_mirror {{\n path = {json.dumps(str(mirror))}\n }}\n}}\n"
        (folder / "terraformrc").write_text(installation)
        (folder / "main.tf.json").write_text(json.dumps({"provider": {"aws": {}}}))
        self._output(folder, "init", "-input=false")
        # With hashes, every command first reads the provider's whole gigabyte. That has no bearing on a verdict.
        lock = folder / ".terraform.lock.hcl"
        lock.write_text(re.sub(r"hashes = \[.*?\]", "", lock.read_text(), flags=re.DOTALL))
        versions = json.loads(self._output(folder, "version", "-json"))
        return (
            f"{versions['terraform_version']} with AWS provider {', '.join(versions['provider_selections'].values())}"
        )

    def environment(self, folder: Path, endpoint: str | None = None) -> dict[str, str]:
        own = {"TF_CLI_CONFIG_FILE": str(self._home / "terraformrc"), "TF_DATA_DIR": str(self._home / ".terraform")}
        return super().environment(folder, endpoint) | own | {"TF_IN_AUTOMATION": "1"}

    def deploy(self, wish: Wish, folder: Path, endpoint: str) -> str:
        provider = {
            "skip_metadata_api_check": True,
            "skip_credentials_validation": True,
            "skip_requesting_account_id": True,
            "endpoints": [dict.fromkeys(("ecs", "iam", "sts"), endpoint)],
        }
        resources = {
            "aws_ecs_task_definition": {each["family"]: self._definition(each) for each in wish.definitions},
            "aws_ecs_service": {name: self._service(wish.cluster, name) | self._bake(wish) for name in wish.services},
        }
        (folder / "main.tf.json").write_text(json.dumps({"provider": {"aws": provider}, "resource": resources}))
        shutil.copy(self._home / ".terraform.lock.hcl", folder)
        return self._command("apply", "-auto-approve", "-input=false", "-no-color")

    def delete(self, wish: Wish) -> str:
        return self._command("destroy", "-auto-approve", "-input=false", "-no-color")

    def _definition(self, definition: Json) -> Json:
        return {
            "family": definition["family"],
            "network_mode": definition["networkMode"],
            "requires_compatibilities": definition["requiresCompatibilities"],
            "cpu": definition["cpu"],
            "memory": definition["memory"],
            "execution_role_arn": definition["executionRoleArn"],
            "container_definitions": json.dumps(definition["containerDefinitions"]),
            "skip_destroy": True,
        }

    def _bake(self, wish: Wish) -> Json:
        if not wish.bake_minutes:
            return {}
        return {
            "alarms": {"alarm_names": [wish.cluster], "enable": True, "rollback": True},
            "deployment_configuration": {"strategy": "ROLLING", "bake_time_in_minutes": wish.bake_minutes},
        }

    def _service(self, cluster: str, name: str) -> Json:
        return {
            "name": name,
            "cluster": cluster,
            "task_definition": f"${{aws_ecs_task_definition.{name}.arn}}",
            "desired_count": 2,
            "launch_type": "FARGATE",
            "network_configuration": {"subnets": [_SUBNET], "security_groups": [_GROUP]},
            "deployment_circuit_breaker": {"enable": True, "rollback": True},
            "wait_for_steady_state": True,
            "force_delete": True,
            "lifecycle": {"ignore_changes": ["desired_count", "deployment_minimum_healthy_percent"]},
        }


class EcsDeploy(Tool):
    name, program = "ecs-deploy", "ecs"
    lacks = frozenset({"create", "delete"})

    def deploy(self, wish: Wish, folder: Path, endpoint: str) -> str:
        lines = []
        if wish.migration:
            network = ("--launchtype", "FARGATE", "--subnet", _SUBNET, "--securitygroup", _GROUP)
            lines.append(self._command("run", wish.cluster, wish.migration, *network))
        options = ("--tag", wish.tag, "--timeout", str(wish.patience_seconds), "--no-deregister")
        for number, name in enumerate(wish.services):
            lines.append(f"{self._command('deploy', wish.cluster, name, *options)} & job{number}=$!")
        return "\n".join([*lines, *(f"wait $job{number}" for number in range(len(wish.services)))])


class AwsCli(Tool):
    name, program = "AWS CLI", "aws"

    @property
    def _ecs(self) -> str:
        # Version 1 may ignore the variable and turn to AWS itself.
        return self._command("ecs") + ' --endpoint-url "${AWS_ENDPOINT_URL:?}"'

    def deploy(self, wish: Wish, folder: Path, endpoint: str) -> str:
        lines, cluster = [], f"--cluster {wish.cluster}"
        aws = self._ecs
        if wish.migration:
            task = {key: value for key, value in stacks.task(wish.migration).items() if key != "name"}
            lines.append(f"task=$({aws} run-task {cluster} {_input(task)} --query 'tasks[0].taskArn' --output text)")
            lines.append(f"{aws} wait tasks-stopped {cluster} --tasks $task")
            query = "--query 'tasks[0].containers[0].exitCode' --output text"
            lines.append(f'test "$({aws} describe-tasks {cluster} --tasks $task {query})" = 0')
        for definition, service in zip(wish.definitions, wish.service_inputs, strict=True):
            query = "--query taskDefinition.taskDefinitionArn --output text"
            lines.append(f"revision=$({aws} register-task-definition {_input(definition)} {query})")
            update = f"update-service --service {service['serviceName']}"
            write = f"create-service {_input(service)}" if wish.is_new else update
            lines.append(f"{aws} {write} {cluster} --task-definition $revision >/dev/null")
        return "\n".join([*lines, f"{aws} wait services-stable {cluster} --services {join(wish.services)}"])

    def delete(self, wish: Wish) -> str:
        aws, cluster = self._ecs, f"--cluster {wish.cluster}"
        lines = [f"{aws} delete-service {cluster} --service {name} --force >/dev/null" for name in wish.services]
        return "\n".join([*lines, f"{aws} wait services-inactive {cluster} --services {join(wish.services)}"])


def _input(document: Json) -> str:
    return f"--cli-input-json {quote(json.dumps(document))}"


TOOLS = (Ebbtide, Terraform, EcsDeploy, AwsCli)
