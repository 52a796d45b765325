"""A task's way from launch to STOPPED."""

from collections.abc import Callable
from hashlib import sha256
from ipaddress import IPv4Address

from ebbtide_sandbox.ecs import _container_order, events, images, targets
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.images import Fate
from ebbtide_sandbox.ecs.placement import NoRoom, choose_instance, is_fargate, needs_of, provider_of
from ebbtide_sandbox.ecs.resources import REGION, Cluster, Deployment, Instance, Tags, Task, arn_of
from ebbtide_sandbox.ecs.shapes import only_members
from ebbtide_sandbox.ecs.views import platform_version
from ebbtide_sandbox.ecs.world import Json
from ebbtide_sandbox.scenario import ImageRule

HEALTH_CHECK_SECONDS = 60
PROVISIONING_SECONDS = 1800
TERMINATED = 143
SCHEDULER = "ServiceSchedulerInitiated"
_SIDECAR = "aws-guardduty-agent-AbCdEf"
_SIDECAR_REGISTRY = f"593207742271.dkr.ecr.{REGION}.amazonaws.com"
_SIDECAR_NOT_PULLED = (
    "CannotPullContainerError: pull image manifest has been retried 1 time(s): failed to resolve ref "
    f"{_SIDECAR_REGISTRY}/aws-guardduty-agent-fargate:v1.0.1-Fg_x86_64: pulling from host {_SIDECAR_REGISTRY} failed"
)

Step = Callable[[Account, Task, Fate], None]


def launch(
    account: Account,
    cluster: Cluster,
    fate: Fate,
    request: Json,
    tags: Tags,
    instance: Instance | None,
    deployment: Deployment | None = None,
) -> Task:
    """Create a task. `request` is in the shape of RunTask's input, with `group` and the capacity settled."""
    account.tasks_launched += 1
    account.forget_old_tasks(cluster)
    arn, definition = arn_of("task", cluster.name, account.hex_id()), fate.definition
    fields = _task_fields(account, cluster, fate, request, instance) | {"taskArn": arn}
    containers = {
        each["name"]: {
            "containerArn": f"{arn.replace(':task/', ':container/')}/{account.uuid()}",
            "taskArn": arn,
            "name": each["name"],
            "image": each["image"],
            "lastStatus": "PENDING",
            "healthStatus": "UNKNOWN",
            **{key: str(each[key]) for key in ("cpu", "memory", "memoryReservation") if key in each},
        }
        for each in definition.containers
    }
    if account.scenario.guard_duty_unpullable and is_fargate(request):
        sidecar = {"taskArn": arn, "name": _SIDECAR, "lastStatus": "STOPPED", "reason": _SIDECAR_NOT_PULLED}
        containers = {_SIDECAR: sidecar} | containers
    serial = account.tasks_launched
    address = str(IPv4Address("10.0.0.10") + serial)
    task = Task(serial, cluster, definition, fields, containers, needs_of(definition), address, tags)
    task.instance, task.deployment = instance, deployment
    for owner in (cluster, instance, task.service):
        if owner:
            owner.tasks[task.id] = task
    if task.service:
        cluster.tasks_by_service.setdefault(task.service.name, {})[task.id] = task
    group = None if instance else account.group_of(provider_of(request))
    _move(account, task, "PROVISIONING" if definition.uses_awsvpc or group else "PENDING")
    if group:
        group.waiting[task] = request, lambda: _start(account, task, fate)
        account.review_groups()
        account.later(
            PROVISIONING_SECONDS, lambda: _give_up(account, task, request), lambda: task.wanted and not task.instance
        )
    else:
        _start(account, task, fate)
    return task


def place(account: Account, task: Task, instance: Instance) -> None:
    """Give a task that waited for room its instance."""
    task.instance, task.fields["containerInstanceArn"] = instance, instance.arn
    instance.tasks[task.id] = task
    _move(account, task, "PENDING")


def _give_up(account: Account, task: Task, request: Json) -> None:
    found = choose_instance(account, task.cluster, task.needs, request)
    reason = found.reason if isinstance(found, NoRoom) and found.closest else "EMPTY CAPACITY PROVIDER"
    task.failure = "start"
    stop(account, task, "TaskFailedToStart", f"TaskFailedToStart: {reason}")


def _start(account: Account, task: Task, fate: Fate) -> None:
    pull_seconds = account.timing(task.service, "start_seconds") / 2
    if fate.behaviour == "stuck-pending":
        account.later(pull_seconds, lambda: _move(account, task, "PENDING"), lambda: task.wanted)
    elif fate.behaviour in images.START_FAILURES:
        seconds = fate.after(images.SLOW_FAILURE_SECONDS.get(fate.behaviour, pull_seconds))
        account.later(seconds, lambda: _fail_to_start(account, task, fate), lambda: task.wanted)
    else:
        account.later(pull_seconds, lambda: _run(account, task, fate), lambda: task.wanted)


def stop(account: Account, task: Task, code: str, reason: str, *, hold: bool = False) -> None:
    """Begin to stop a task. With `hold` it stays DEACTIVATING until `release`."""
    if not task.wanted:
        return
    task.healthy = False
    if task.failure and task.deployment:
        task.deployment.failures_stopping += 1
    task.fields |= {"desiredStatus": "STOPPED", "stopCode": code, "stoppedReason": reason, "stoppingAt": account.now()}
    ran = "startedAt" in task.fields
    if ran:
        targets.report_health(account, task, targets.DRAINING)
    if hold and ran:
        _move(account, task, "DEACTIVATING")
    elif ran and not task.failure and (delay := targets.deregistration_seconds(account, task)):
        _move(account, task, "DEACTIVATING")
        account.later(delay, lambda: release(account, task), lambda: task.status == "DEACTIVATING")
    else:
        release(account, task)


def release(account: Account, task: Task) -> None:
    ended = task.fields["stopCode"] in ("TaskFailedToStart", "EssentialContainerExited")
    _move(account, task, "DEPROVISIONING" if ended else "STOPPING")
    account.later(account.timing(task.service, "stop_seconds"), lambda: finish(account, task))


def finish(account: Account, task: Task) -> None:
    if task.status == "STOPPED":
        return
    ran = "startedAt" in task.fields
    for container in task.containers.values():
        if ran and container["lastStatus"] != "STOPPED":
            container["exitCode"] = TERMINATED
        container["lastStatus"] = "STOPPED"
        if agents := container.get("managedAgents"):
            container["managedAgents"] = [agent | {"lastStatus": "STOPPED"} for agent in agents]
    task.fields |= {"stoppedAt": account.now(), "executionStoppedAt": account.now()}
    task.cluster.stopped_tasks.append(task)
    if ran:
        targets.report_health(account, task, None)
    if service := task.service:
        del service.tasks[task.id]
        if task.failure:
            service.failures.append(task)
    if task.instance:
        del task.instance.tasks[task.id]
        account.capacity_changed(task.cluster)
    _move(account, task, "STOPPED")


def exit_now(account: Account, task: Task, fate: Fate) -> None:
    """The deciding container ends of its own accord."""
    for container in task.definition.containers:
        rule = fate.images[container["name"]].rule
        is_running = task.containers[container["name"]]["lastStatus"] != "STOPPED"
        if is_running and (container["name"] == fate.container["name"] or task.service is None):
            task.containers[container["name"]] |= {"lastStatus": "STOPPED", **images.exit_of(rule)}
            _write_log(account, task, container, rule.log_lines, rule.behaviour)
    task.failure = "exit"
    stop(account, task, "EssentialContainerExited", "Essential container in task exited")


def fail_health_checks(account: Account, task: Task, fate: Fate) -> None:
    assert task.service is not None
    balancers = targets.balancers_of(task)
    if balancers and fate.behaviour != "container-unhealthy":
        where = targets.label(balancers[0])
        reason = f"Task failed ELB health checks in {where}"
        why = fate.rule.reason or "Health checks failed"
        port = balancers[0]["containerPort"]
        events.say(
            account, task.service, f"(task {task.id}) (port {port}) is unhealthy in {where} due to (reason {why})."
        )
    else:
        reason = "Task failed container health checks"
        task.fields["healthStatus"] = task.containers[fate.container["name"]]["healthStatus"] = "UNHEALTHY"
        events.say(account, task.service, f"(task {task.id}) failed container health checks.")
    _write_log(account, task, fate.container, fate.rule.log_lines, fate.behaviour)
    task.failure = "health"
    stop(account, task, SCHEDULER, reason)


def _task_fields(account: Account, cluster: Cluster, fate: Fate, request: Json, instance: Instance | None) -> Json:
    definition, fargate = fate.definition, is_fargate(request)
    needs = needs_of(definition)
    overrides = request.get("overrides", {})
    overridden = {each.get("name"): each for each in overrides.get("containerOverrides", [])}
    container_overrides = [overridden.get(each["name"], {"name": each["name"]}) for each in definition.containers]
    fields = {
        "clusterArn": cluster.arn,
        "taskDefinitionArn": definition.arn,
        "attachments": [],
        "availabilityZone": f"{REGION}a",
        "capacityProviderName": provider_of(request),
        "containerInstanceArn": instance.arn if instance else None,
        "cpu": overrides.get("cpu", str(needs.cpu)),
        "memory": overrides.get("memory", str(needs.memory)),
        "createdAt": account.now(),
        "desiredStatus": "RUNNING",
        "enableExecuteCommand": request.get("enableExecuteCommand", False),
        "group": request["group"],
        "healthStatus": "UNKNOWN",
        "launchType": "FARGATE" if fargate else request.get("launchType", "EC2"),
        "overrides": overrides | {"containerOverrides": container_overrides},
        "platformVersion": platform_version(request.get("platformVersion")) if fargate else None,
        "platformFamily": "Linux" if fargate else None,
        "startedBy": request.get("startedBy"),
        "version": 0,
    }
    return only_members("Task", fields)


def _move(account: Account, task: Task, status: str) -> None:
    counts = task.cluster.task_counts
    if "lastStatus" in task.fields:
        counts[task.status] -= 1
    counts[status] += 1
    task.fields["lastStatus"] = status
    events.task_changed(account, task)
    account.touch(task)
    if task.deployment:
        task.deployment.updated_at = account.now()
        account.wake(task.deployment.service)


def _fail_to_start(account: Account, task: Task, fate: Fate) -> None:
    if fate.explanation.startswith("CannotPull"):
        task.containers[fate.container["name"]]["reason"] = fate.explanation
    if task.service and fate.explanation.startswith(("CannotPull", "ResourceInitialization")):
        events.say(account, task.service, f"was unable to place a task. Reason: {fate.explanation}.")
    task.failure = "start"
    if fate.behaviour == "volume-failure":
        details = [{"name": "volumeName", "value": "data"}, {"name": "statusReason", "value": fate.explanation}]
        volume = {"id": account.uuid(), "type": "AmazonElasticBlockStorage", "status": "FAILED", "details": details}
        task.fields["attachments"] = [volume]
    reason = images.START_FAILURES["start-failure"] if task.fields["attachments"] else fate.explanation
    stop(account, task, "TaskFailedToStart", reason)


def _start_containers(account: Account, task: Task, fate: Fate) -> bool:
    """Start the containers in their order. Returns whether every essential one could start."""
    exits, held_back = _container_order.early_exits(fate), _container_order.held_back(fate)
    for each in task.definition.containers:
        name = each["name"]
        image, container = fate.images[name], task.containers[name]
        container |= {"lastStatus": "RUNNING", "imageDigest": image.digest}
        _create_log_group(account, each)
        if task.definition.uses_awsvpc:
            container["networkInterfaces"] = [{"privateIpv4Address": task.address}]
        if name not in held_back:
            container["runtimeId"] = _runtime_id(task, name)
            if task.fields["enableExecuteCommand"]:
                status = "STOPPED" if each.get("readonlyRootFilesystem") else "RUNNING"
                container["managedAgents"] = [{"name": "ExecuteCommandAgent", "lastStatus": status}]
            _print(account, task, each, image.rule)
        if name in held_back:
            container["lastStatus"] = "STOPPED"
            # Only the EC2 agent says why.
            if task.fields["launchType"] != "FARGATE":
                container |= {"exitCode": TERMINATED, "reason": held_back[name]}
        elif name in exits:
            container |= {"lastStatus": "STOPPED", **exits[name]}
            _write_log(account, task, each, image.rule.log_lines, image.rule.behaviour)
    return not any(each["essential"] and each["name"] in held_back for each in task.definition.containers)


def _run(account: Account, task: Task, fate: Fate) -> None:
    if not _start_containers(account, task, fate):
        task.failure = "start"
        stop(account, task, "TaskFailedToStart", images.START_FAILURES["start-failure"])
        return
    now, service = account.now(), task.service
    task.fields |= {"startedAt": now, "pullStartedAt": task.fields["createdAt"], "pullStoppedAt": now}
    task.fields |= {"connectivity": "CONNECTED", "connectivityAt": task.fields["createdAt"]}
    _move(account, task, "RUNNING")

    def schedule(seconds: float, step: Step) -> None:
        account.later(seconds, lambda: step(account, task, fate), lambda: task.wanted)

    if service is None:
        if fate.behaviour != "long-running":
            schedule(fate.after(account.scenario.task_seconds), exit_now)
        return
    if gone := targets.deleted_group(account, task):
        error = f"The target group {gone} does not exist."
        events.say(account, service, f"failed to register targets in (target-group {gone}) with (error {error})")
        return
    for balancer in targets.balancers_of(task):
        events.say(account, service, f"registered 1 targets in {targets.label(balancer)}")
    failing = fate.behaviour in ("unhealthy", "elb-unhealthy")
    targets.report_health(account, task, targets.UNHEALTHY if failing else targets.INITIAL)
    warm_up = account.timing(service, "start_seconds") / 2
    if fate.behaviour in images.UNHEALTHY:
        grace = service.settings.get("healthCheckGracePeriodSeconds", 0)
        schedule(fate.after(max(grace, HEALTH_CHECK_SECONDS)), fail_health_checks)
        return
    if fate.behaviour in images.EXITS:
        schedule(fate.after(warm_up / 2), exit_now)
    schedule(max(warm_up, targets.first_check_seconds(account, task)), _become_healthy)


def _become_healthy(account: Account, task: Task, fate: Fate) -> None:
    assert task.deployment is not None
    if targets.deleted_group(account, task):
        return
    task.healthy = True
    account.touch(task)
    for container in task.definition.containers:
        if "healthCheck" in container:
            task.fields["healthStatus"] = task.containers[container["name"]]["healthStatus"] = "HEALTHY"
    targets.report_health(account, task, targets.HEALTHY)
    deployment, service = task.deployment, task.deployment.service
    deployment.setbacks = 0
    if deployment.state != "FAILED" and service.configuration["deploymentCircuitBreaker"]["resetOnHealthyTask"]:
        deployment.failed_tasks = 0
        if (record := service.open_record) and record.target is deployment:
            record.failure_count = 0
    account.wake(service)


def _runtime_id(task: Task, container: str) -> str:
    digest = sha256(f"{task.id}/{container}".encode()).hexdigest()
    return f"{task.id}-{int(digest[:8], 16)}" if task.fields["launchType"] == "FARGATE" else digest


def _print(account: Account, task: Task, container: Json, rule: ImageRule, index: int = 0) -> None:
    """Write the image's lines one by one, for as long as the container runs."""
    if index < len(rule.prints):
        _write_log(account, task, container, [rule.prints[index]], rule.behaviour)
        account.later(
            rule.print_seconds,
            lambda: _print(account, task, container, rule, index + 1),
            lambda: task.containers[container["name"]]["lastStatus"] == "RUNNING",
        )


def _create_log_group(account: Account, container: Json) -> None:
    options = container.get("logConfiguration", {}).get("options", {})
    if options.get("awslogs-create-group", "").lower() in ("true", "t", "1") and "awslogs-group" in options:
        account.world.create_log_group(options["awslogs-group"])


def _write_log(account: Account, task: Task, container: Json, lines: list[str] | None, behaviour: str) -> None:
    if lines is None:
        lines = images.CRASH_LOG if behaviour == "crash" else []
    logging = container.get("logConfiguration", {})
    options = logging.get("options", {})
    if lines and logging.get("logDriver") == "awslogs" and "awslogs-group" in options:
        prefix = options.get("awslogs-stream-prefix")
        stream = f"{prefix}/{container['name']}/{task.id}" if prefix else _runtime_id(task, container["name"])
        account.world.write_log(options["awslogs-group"], stream, list(lines))
