"""Opens an ECS Exec session in a task of a service, or names what stands in the way."""

import json
from dataclasses import dataclass, field
from typing import cast

from ebbtide.aws import ecs
from ebbtide.aws._clients import current_clients
from ebbtide.client._errors import NotFound, OperationError
from ebbtide.client._installation import Installation
from ebbtide.decisions.live import deployment_ids, short_name
from ebbtide.decisions.ownership import Owner, is_own_service
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Pause

_CHANNELS = "ssmmessages:CreateControlChannel, CreateDataChannel, OpenControlChannel and OpenDataChannel"


@dataclass(frozen=True)
class ExecSession:
    """A command that ECS has started. Only AWS's `session-manager-plugin` can talk to it."""

    task_id: str
    container: str
    region: str
    endpoint_url: str
    target: str
    session: Json = field(repr=False)  # It holds a token.

    def plugin_arguments(self, profile: str = "") -> list[str]:
        """Return the plugin's arguments, as the AWS CLI gives them."""
        target = json.dumps({"Target": self.target})
        return [json.dumps(self.session), self.region, "StartSession", profile, target, self.endpoint_url]


def start(target: Installation, stack: str, name: str, container: str | None, command: str) -> ExecSession:
    service = _own_service(target, stack, name)
    cluster = short_name(service["clusterArn"])
    task = _best_task(stack, service, container)
    definition = cast(Json, ecs.describe_task_definition(task["taskDefinitionArn"]) or {})
    declared = {each["name"]: each for each in definition.get("containerDefinitions", [])}
    live = _container(name, task, list(declared), container)
    task_id = short_name(task["taskArn"])

    def refusal(seen: str, usual_cause: str) -> OperationError:
        cause = _missing_condition(task, definition, declared.get(live["name"], {})) or usual_cause
        return OperationError(f"The exec agent of the container {live['name']} in task {task_id} {seen}. {cause}")

    agent = _agent(live)
    if agent.get("lastStatus") != "RUNNING":
        state = ": ".join(filter(None, [agent.get("lastStatus", "absent"), agent.get("reason")]))
        advice = f"If the task is new, try again shortly. Otherwise `ebbtide restart {stack} {name}` replaces it."
        raise refusal(f"is not running ({state})", advice)
    params = {"cluster": cluster, "task": task["taskArn"], "container": live["name"], "command": command}
    try:
        reply = ecs.call("ExecuteCommand", interactive=True, **params)
    except (AwsError, Pause) as error:  # ECS words this as an internal error, which would pass for an outage.
        if error.code != "TargetNotConnectedException":
            raise
        role = short_name(definition.get("taskRoleArn", "")) or "of its instance"
        advice = f"The role {role} must allow {_CHANNELS}, and the task needs a route to ssmmessages over IPv4."
        raise refusal("is not connected", advice) from error
    clients = current_clients.get()
    assert clients is not None
    meta = clients.get("ecs", 1).meta
    where = f"ecs:{cluster}_{task_id}_{live['runtimeId']}"
    return ExecSession(task_id, live["name"], meta.region_name, meta.endpoint_url, where, reply["session"])


def _own_service(target: Installation, stack: str, name: str) -> Service:
    state = target.store.documents.state(stack)
    if state.cluster is None or name not in state.services:
        names = ", ".join(sorted(state.services)) or "none"
        raise NotFound(f"The stack {stack} has no service {name}. It has: {names}.")
    service = ecs.describe_services(state.cluster, [name]).get(name)
    if service is None or service["status"] != "ACTIVE":
        raise NotFound(f"The service {name} has been deleted: deploy the stack {stack} again.")
    if not is_own_service(service, state.services[name], Owner(target.name, stack)):
        raise NotFound(f"The service {name} is not the one that the stack {stack} created, so it is left alone.")
    return service


def _best_task(stack: str, service: Service, container: str | None) -> Json:
    cluster = short_name(service["clusterArn"])
    name = service["serviceName"]
    tasks = cast(list[Json], ecs.describe_tasks(cluster, ecs.list_tasks(cluster, serviceName=name)))
    running = [task for task in tasks if task["lastStatus"] == task["desiredStatus"] == "RUNNING"]
    if not running:
        raise OperationError(f"The service {name} has no running task: see `ebbtide status {stack}`.")
    enabled = [task for task in running if task.get("enableExecuteCommand")]
    if not enabled and service.get("enableExecuteCommand"):
        raise OperationError(
            f"The tasks of {name} started before enableExecuteCommand was set: "
            f"`ebbtide restart {stack} {name}` replaces them."
        )
    if not enabled:
        raise OperationError(
            f"Exec is not enabled for the service {name}: deploy it with enableExecuteCommand: true, "
            f"and a task role that allows {_CHANNELS}."
        )

    def merit(task: Json) -> tuple[bool, bool, float]:
        agents = (_agent(each) for each in task["containers"] if container in (None, each["name"]))
        is_ready = any(agent.get("lastStatus") == "RUNNING" for agent in agents)
        # The oldest task of the newest deployment is the least likely to be stopped under the user.
        return is_ready, task.get("startedBy") in deployment_ids(service)[:1], -task.get("startedAt", 0)

    return max(enabled, key=merit)


def _container(service: str, task: Json, declared: list[str], wanted: str | None) -> Json:
    running: dict[str, Json] = {each["name"]: each for each in task["containers"] if each["lastStatus"] == "RUNNING"}
    # ECS adds containers of its own, such as Service Connect's.
    names = sorted(running.keys() & declared or running)
    if wanted is None and len(names) > 1:
        raise OperationError(f"The service {service} runs several containers: {', '.join(names)}. Add --container.")
    chosen = wanted or "".join(names)
    if chosen not in running:
        raise NotFound(f"The service {service} runs no container {chosen}. It runs: {', '.join(names) or 'none'}.")
    return running[chosen]


def _agent(container: Json) -> Json:
    return next((each for each in container.get("managedAgents", []) if each["name"] == "ExecuteCommandAgent"), {})


def _missing_condition(task: Json, definition: Json, container: Json) -> str | None:
    """Asked only after a failure, since volumes can make up for the first, and an instance's role for the second."""
    if container.get("readonlyRootFilesystem"):
        return "It must write to the root file system: deploy the container without readonlyRootFilesystem."
    if task.get("launchType") == "FARGATE" and not definition.get("taskRoleArn"):
        return f"The task has no task role: give its definition a taskRoleArn that allows {_CHANNELS}."
    return None
