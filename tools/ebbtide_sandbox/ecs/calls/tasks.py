"""Running, stopping and reading tasks."""

import json
import re

from ebbtide_sandbox.ecs import images, limits, placement, task_lifecycle
from ebbtide_sandbox.ecs.account import STOPPED_TASK_SECONDS, Account
from ebbtide_sandbox.ecs.history import Reader
from ebbtide_sandbox.ecs.launch_rules import check_launch, settle_capacity, settle_network, usable_definition
from ebbtide_sandbox.ecs.resources import Cluster, Task, TaskDefinition, arn_of, name_in
from ebbtide_sandbox.ecs.tags import read_tags
from ebbtide_sandbox.ecs.views import as_requested, task_view
from ebbtide_sandbox.ecs.world import EcsError, Json, client_error, invalid

TOKEN_SECONDS = 24 * 3600
LIST_FILTERS = ("containerInstance", "family", "serviceName", "desiredStatus", "launchType")


def run_task(account: Account, params: Json) -> Json:
    cluster = account.live_cluster(params)
    if repeated := _repeated_reply(account, cluster, params):
        return repeated
    definition = usable_definition(account, params["taskDefinition"], "InvalidParameterException")
    request = {"group": f"family:{definition.fields['family']}"} | params | settle_capacity(cluster, params)
    _check_request(definition, request)
    tags = (definition.tags if params.get("propagateTags") == "TASK_DEFINITION" else {}) | read_tags(params)
    if params.get("enableECSManagedTags"):
        tags["aws:ecs:clusterName"] = cluster.name

    tasks: list[Task] = []
    failures: list[Json] = []
    for _ in range(params.get("count", 1)):
        instance = None
        if placement.needs_instance(account, request):
            found = placement.choose_instance(account, cluster, placement.needs_of(definition), request)
            if isinstance(found, placement.NoRoom):
                if found.closest is None:
                    raise invalid("No Container Instances were found in your cluster.")
                failures.append({"arn": found.closest.arn, "reason": found.reason})
                continue
            instance = found
        fate = images.draw_fate(account, definition)
        if fate.behaviour == "role-not-assumable" and not tasks:
            raise client_error(fate.explanation)
        if fate.behaviour in images.LAUNCH_REFUSALS:
            failures.append({"reason": fate.explanation})
        else:
            tasks.append(task_lifecycle.launch(account, cluster, fate, request, dict(tags), instance))
    if token := params.get("clientToken"):
        cluster.run_tokens[token] = (account.now(), params, tasks, failures)
    return {"tasks": [task_view(task) for task in tasks], "failures": failures}


def _repeated_reply(account: Account, cluster: Cluster, params: Json) -> Json | None:
    if params.get("clientToken") not in cluster.run_tokens:
        return None
    first_used, first_params, tasks, failures = cluster.run_tokens[params["clientToken"]]
    ended = max((task.fields.get("stoppedAt", account.now()) for task in tasks), default=first_used)
    if account.now() > min(first_used + TOKEN_SECONDS, ended + STOPPED_TASK_SECONDS):
        return None
    if params != first_params:
        message = "The clientToken was already used with different parameters."
        raise EcsError("ConflictException", message, {"resourceIds": [task.arn for task in tasks]})
    return {"tasks": [task_view(task) for task in tasks], "failures": failures}


def _check_request(definition: TaskDefinition, request: Json) -> None:
    if not 1 <= request.get("count", 1) <= 10:
        raise invalid("count must be between 1 and 10.")
    if len(request.get("clientToken", "")) > 64:
        raise invalid("idempotency token longer than 64.")
    # The API reference lists no space, yet real tasks are started by "AWS Step Functions" and "ECS Deploy".
    if not re.fullmatch(r"[A-Za-z0-9 _/-]{0,128}", request.get("startedBy", "")):
        raise invalid("startedBy can have up to 128 letters, numbers, hyphens, forward slashes and underscores.")
    if request.get("propagateTags") == "SERVICE":
        raise invalid("propagateTags SERVICE is not valid when running a task.")
    overrides = request.get("overrides", {})
    if len(json.dumps(overrides, separators=(",", ":"))) > 8192:
        raise invalid("Container Overrides length must be at most 8192")
    names = {container["name"] for container in definition.containers}
    for override in overrides.get("containerOverrides", []):
        if override.get("name") not in names:
            raise invalid(
                f"Override for container named {override.get('name')} is not a container in the TaskDefinition."
            )
    settle_network(request.get("networkConfiguration", {}))
    check_launch(definition, request)


def stop_task(account: Account, params: Json) -> Json:
    task = account.cluster(params).tasks.get(name_in(params["task"]))
    if task is None:
        raise invalid("The referenced task was not found.")
    task_lifecycle.stop(account, task, "UserInitiated", params.get("reason") or "Task stopped by user")
    return {"task": task_view(task)}


def describe_tasks(reader: Reader, params: Json) -> Json:
    ids = [name_in(each) for each in limits.batch(reader.account, params, "tasks", 100)]
    cluster = reader.account.cluster(params)
    found = {each: view for each in ids if each in cluster.tasks and (view := reader.task(cluster.tasks[each]))}
    return {
        "tasks": [as_requested(found[each], params) for each in ids if each in found],
        "failures": [limits.missing(arn_of("task", cluster.name, each)) for each in ids if each not in found],
    }


def list_tasks(reader: Reader, params: Json) -> Json:
    account = reader.account
    cluster = account.cluster(params)
    if params.get("startedBy") and any(params.get(key) for key in LIST_FILTERS):
        raise invalid("cannot specify startedBy with other arguments")
    wanted = {"desiredStatus": params.get("desiredStatus", "RUNNING")}
    wanted |= {key: params[key] for key in ("startedBy", "launchType") if params.get(key)}
    tasks = cluster.tasks
    if params.get("serviceName"):
        service = account.service({"cluster": cluster.name, "service": params["serviceName"]})
        tasks = cluster.tasks_by_service.get(service.name, {})

    def arn_if_listed(task: Task) -> str | None:
        fields = reader.task_fields(task) or {}
        is_listed = (
            wanted.items() <= fields.items()
            and params.get("family") in (None, "", task.definition.fields["family"])
            and name_in(params.get("containerInstance", "")) in ("", name_in(fields.get("containerInstanceArn", "")))
        )
        return task.arn if is_listed else None

    return limits.page(params, "taskArns", ((task.serial, task) for task in tasks.values()), show=arn_if_listed)
