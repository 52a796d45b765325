"""One run in virtual time, and everything that it can be counted by."""

import json
from dataclasses import dataclass
from datetime import datetime

from ebbtide.model.base import Json
from ebbtide.model.result import Result
from ebbtide_sandbox.calls import CLIENT, Call
from ebbtide_sandbox.functions import Invocation
from tests import stacks
from tests.driver import Driver

_AFTERMATH_SECONDS = 5
"""Events that the run caused still arrive after its end."""


@dataclass
class Trace:
    result: Result
    sent_at: float
    calls: list[Call]
    invocations: list[Invocation]
    events: list[Json]
    history: list[Json]

    @property
    def ecs_calls(self) -> int:
        return sum(call.service == "ecs" for call in self.calls)

    @property
    def transitions(self) -> int:
        """Each state entered, and the start and the end."""
        return 2 + sum(event["type"].endswith("StateEntered") for event in self.history)

    @property
    def largest_payload(self) -> int:
        details = (value for event in self.history for key, value in event.items() if key.endswith("EventDetails"))
        return max(len(each.get(key, "").encode()) for each in details for key in ("input", "output", "parameters"))

    @property
    def stored_at(self) -> float:
        puts = (call for call in self.calls if call.operation == "PutObject")
        return next(call.time for call in puts if call.params["Key"].endswith("/result.json"))

    def time_of(self, operation: str) -> float:
        return next(call.time for call in self.calls if call.operation == operation and not call.error)

    def noted_at(self, sandbox: Driver, text: str) -> float:
        moments = sandbox.store.documents.timeline(self.result.run_id).moments
        at: datetime = next(moment.at for moment in moments if moment.text.startswith(text))
        return at.timestamp()


def trace(sandbox: Driver, request: Json, outcome: str = "SUCCEEDED") -> Trace:
    calls, invocations, events = len(sandbox.calls), len(sandbox.invocations), len(sandbox.events)
    arn = sandbox.send(request)
    sent_at, result = sandbox.now, sandbox.result(arn)
    if result.outcome != outcome:
        raise RuntimeError(f"The run ended {result.outcome}, not {outcome}: {result.problems}")
    sandbox.advance(_AFTERMATH_SECONDS)
    return Trace(
        result,
        sent_at,
        [call for call in sandbox.calls[calls:] if call.caller not in (CLIENT, "Sweep")],
        [each for each in sandbox.invocations[invocations:] if each.function != "Sweep"],
        sandbox.events[events:],
        sandbox.history(arn),
    )


def rollouts_take(sandbox: Driver, seconds: float) -> None:
    """From UpdateService to COMPLETED: new tasks start, then the old ones stop."""
    sandbox.ecs.set_timing("*", start_seconds=seconds - 5, stop_seconds=5)


def settled_at(sandbox: Driver, cluster: str = "shop") -> float:
    """When the last deployment in the cluster ended, by ECS's own records."""
    names = [each["serviceName"] for each in sandbox.ecs.services() if each["clusterArn"].endswith(f"/{cluster}")]
    replies = (sandbox.ecs.peek("ListServiceDeployments", {"cluster": cluster, "service": name}) for name in names)
    return float(max(record["finishedAt"] for reply in replies for record in reply["serviceDeployments"]))


def fleet(size: int, tag: str, name: str = "shop") -> Json:
    """`size` services of two tasks, each with a task definition of its own."""
    names = [f"{name}-{number:03}" for number in range(size)]
    container = {"environment": [{"name": f"SETTING_{n}", "value": f"value-of-setting-{n}"} for n in range(10)]}
    request: Json = stacks.stack(
        name,
        taskDefinitions=[stacks.definition(each, tag, container) for each in names],
        services=[stacks.service(each, deploymentConfiguration=stacks.BREAKER) for each in names],
    )
    return request


def with_preflight(sandbox: Driver, request: Json) -> Json:
    """The same request with preflight on, and so with a network and a role that exist."""
    ec2, iam = sandbox.client("ec2"), sandbox.client("iam")
    if not any(role["RoleName"] == "execution" for role in iam.list_roles()["Roles"]):
        trust = {"Effect": "Allow", "Principal": {"Service": "ecs-tasks.amazonaws.com"}, "Action": "sts:AssumeRole"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
        iam.create_role(RoleName="execution", AssumeRolePolicyDocument=policy)
    network = {
        "subnets": [ec2.describe_subnets()["Subnets"][0]["SubnetId"]],
        "securityGroups": [ec2.describe_security_groups()["SecurityGroups"][0]["GroupId"]],
        "assignPublicIp": "ENABLED",
    }
    services = [each | {"networkConfiguration": {"awsvpcConfiguration": network}} for each in request["services"]]
    return request | {"services": services, "options": {}}
