"""The sandbox from the command line. Only here is it imported, and only when a command needs it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import boto3
import click
from pydantic import ValidationError

from ebbtide.aws import calls, ecs
from ebbtide.client import Client
from ebbtide.decisions._capacity import auto_scaling_group_name
from ebbtide.decisions._scaling_shapes import SHORT_FORMS, TRACKING
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.request import Request
from ebbtide.model.result import Problem, Result
from ebbtide_cli import output, progress
from ebbtide_cli.command import Command
from ebbtide_cli.errors import Trouble
from ebbtide_cli.request_files import load_document

if TYPE_CHECKING:
    from ebbtide_sandbox import Sandbox
    from ebbtide_sandbox.scenario import Scenario

_EXTRA = ("moto", "samtranslator", "time_machine", "greenlet", "croniter", "aws_lambda_powertools")
_IN_THE_SANDBOX = "arn:aws:elasticloadbalancing:us-east-1:123456789012:"
_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "sandbox",
    "AWS_SECRET_ACCESS_KEY": "sandbox",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


@click.command(cls=Command)
@click.option("--port", type=click.IntRange(0, 65535), default=4599, show_default=True, help="0 picks a free one.")
@click.option("--speed", type=float, default=1, metavar="N", help="Virtual seconds for each real one. [default: 1]")
@click.option("--scenario", type=click.Path(path_type=Path), help="A file that sets timings and faults.")
@click.option(
    "--call-log", type=click.Path(path_type=Path, dir_okay=False), help="Write a JSON line for each AWS call."
)
def sandbox(port: int, speed: float, scenario: Path | None, call_log: Path | None) -> None:
    """Serve a simulated AWS account on 127.0.0.1.

    Ebbtide is installed in it. Point AWS_ENDPOINT_URL at the endpoint that this prints.
    """
    if not 0 < speed < float("inf"):
        raise click.BadParameter("It must be a number above 0.", param_hint="--speed")
    with _away_from_aws():
        settings = _read_scenario(scenario) if scenario else None
        from ebbtide_sandbox.server import serve

        serve(port, speed, settings, call_log)


def rehearse(request: Request) -> Result:
    """Deploy into a fresh sandbox that has what the request takes for granted: its cluster, and room in it."""
    request = Request.model_validate(request.to_wire())  # Without its environment's guard: no account is reached.
    tasks = [service.get("desiredCount", 1) for service in request.services]
    # Fixed host ports allow one task on an instance, and a rollout doubles the tasks.
    instances = {"instances": min(max(2, sum(tasks)), 200), "cpu": 196_608, "memory": 1_572_864}
    with throw_away({"clusters": {"*": instances}}) as running:
        output.note("Rehearsing in a sandbox: nothing reaches AWS, and all times are virtual.")
        if isinstance(request.cluster, str):
            ecs.call("CreateCluster", clusterName=request.cluster_name, capacityProviders=["FARGATE", "FARGATE_SPOT"])
            # An ARN would name an account and a Region that the sandbox is not.
            request = request.model_copy(update={"cluster": request.cluster_name})
        return progress._follow_locally(Client(), _with_made_up_neighbours(running, request))


def _with_made_up_neighbours(running: "Sandbox", request: Request) -> Request:
    """The sandbox has none of the user's listeners, Auto Scaling groups, KMS keys or load balancers."""
    request = request.model_copy(deep=True)
    routes = [service["route"] for service in request.services if "route" in service]
    for route in routes:
        route["listenerArn"] = _IN_THE_SANDBOX + route["listenerArn"].rpartition(":")[2]
        route.get("targetGroup", {}).pop("vpcId", None)
    for listener in sorted({route["listenerArn"] for route in routes}):
        running.balancers.make_up_listener(listener)
    for group_provider in (each["autoScalingGroupProvider"] for each in request.capacity_providers):
        name = group_provider["autoScalingGroupArn"] = auto_scaling_group_name(group_provider["autoScalingGroupArn"])
        is_scaled = group_provider.get("managedScaling", {}).get("status") == "ENABLED"
        running.ecs.add_auto_scaling_group(
            name,
            cluster=request.cluster_name or "",
            min_size=0 if is_scaled else 20,
            max_size=200,
            protects_instances=True,
        )
    for group in (each for each in request.log_groups if "kmsKeyId" in each):
        group["kmsKeyId"] = "arn:aws:kms:us-east-1:123456789012:key/" + group["kmsKeyId"].rpartition("/")[2]
    for service in (each for each in request.services if "route" not in each):
        for policy in service.get("scaling", {}).get("policies", []):
            metric = policy.get(TRACKING, {}).get("predefinedMetricSpecification")
            if metric == {"predefinedMetricType": SHORT_FORMS["requestsPerTarget"]}:
                target_group = service["loadBalancers"][0]["targetGroupArn"].rpartition(":")[2]
                metric["resourceLabel"] = f"app/rehearsal/0123456789abcdef/{target_group}"
    return request


@contextmanager
def throw_away(scenario: Json) -> Iterator["Sandbox"]:
    with _away_from_aws():
        from ebbtide_sandbox import Sandbox

        with Sandbox(scenario) as running:
            yield running


@contextmanager
def _away_from_aws() -> Iterator[None]:
    """Hide the user's profile, keys and endpoint, so that nothing in a sandbox can reach a real account."""
    if not all(map(find_spec, _EXTRA)):
        raise Trouble(
            "This needs Ebbtide's `sandbox` extra: run `pip install '.[sandbox]'` in a checkout, "
            "or `pip install 'ebbtide[sandbox] @ git+URL'` with the repository's URL."
        )
    from ebbtide_sandbox import SandboxError

    theirs = _swap_aws_environment(_ENVIRONMENT)
    try:
        yield
    except SandboxError as error:
        raise Trouble(str(error)) from error
    finally:
        _swap_aws_environment(theirs)


def _swap_aws_environment(variables: dict[str, str]) -> dict[str, str]:
    before = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("AWS_")}
    os.environ.update(variables)
    boto3.DEFAULT_SESSION = None
    calls.client.cache_clear()
    return before


def _read_scenario(file: Path) -> "Scenario":
    from ebbtide_sandbox.scenario import Scenario

    try:
        return Scenario.model_validate(load_document(file))
    except ValidationError as error:
        remedy = "Correct it; docs/ecs-model.md describes a scenario."
        places = ((".".join(map(str, each["loc"])) or "the scenario", each["msg"]) for each in error.errors())
        problems = (
            Problem(code=Code.INVALID_VALUE, resource=f"{file}: {path}", evidence=f"{text}.", remedy=remedy)
            for path, text in places
        )
        raise Rejected(*problems) from None
