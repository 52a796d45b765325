"""A service's attempts to launch tasks, and its back-off when they fail."""

from ebbtide_sandbox.ecs import events, images, placement, task_lifecycle, verdicts
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import Deployment, Instance, Tags, Task

RETRY_SECONDS = 45
LONGEST_RETRY_SECONDS = 900
IMPAIRED_AFTER_SETBACKS = 4


def can_launch(deployment: Deployment) -> bool:
    held_back = deployment.backing_off or deployment.failures_stopping
    return deployment.may_launch and deployment.state != "FAILED" and not held_back


def launch_tasks(
    account: Account, deployment: Deployment, count: int, on: Instance | None = None
) -> tuple[int, placement.NoRoom | None]:
    """Launch up to `count` tasks. Returns how many, and the obstacle if no instance had room."""
    service, definition = deployment.service, deployment.definition
    assert definition is not None
    request = service.settings | deployment.revision | {"group": f"service:{service.name}", "startedBy": deployment.id}
    started: list[Task] = []
    no_room = None
    while len(started) < count and can_launch(deployment):
        instance = None
        if placement.needs_instance(account, request):
            service.cluster.watching_instances[service.name] = service
            needs = placement.needs_of(definition)
            found = placement.choose_instance(account, service.cluster, needs, request, on)
            if isinstance(found, placement.NoRoom):
                no_room = found
                break
            instance = found
        fate = images.draw_fate(account, definition, deployment)
        if fate.behaviour in images.LAUNCH_REFUSALS:
            _refused(account, deployment, fate)
            break
        tags = _task_tags(deployment)
        started.append(task_lifecycle.launch(account, service.cluster, fate, request, tags, instance, deployment))
    if started:
        events.say(account, service, f"has started {len(started)} tasks: {task_list(started)}.")
    return len(started), no_room


def task_list(tasks: list[Task]) -> str:
    return " ".join(f"(task {task.id})" for task in tasks)


def report_no_room(account: Account, deployment: Deployment, no_room: placement.NoRoom) -> None:
    """Complain once for each retry period. Room that appears meanwhile is still used at once."""
    if deployment.placement_reported:
        return

    def retry() -> None:
        deployment.placement_reported = False
        account.wake(deployment.service)

    deployment.placement_reported = True
    account.later(_next_delay(deployment), retry, lambda: deployment.service.status == "ACTIVE")
    events.say(account, deployment.service, no_room.service_event)
    reason = no_room.reason if no_room.closest else "RESOURCE:INSTANCE"
    events.service_action(account, deployment.service, "ERROR", "SERVICE_TASK_PLACEMENT_FAILURE", reason)
    verdicts.count_failure(account, deployment)


def note_failed_task(account: Account, task: Task) -> None:
    assert task.deployment is not None
    task.deployment.failures_stopping -= 1
    _back_off(account, task.deployment, growing=task.failure == "start")
    if task.failure != "exit" or not account.switches.breaker_misses_exits:
        verdicts.count_failure(account, task.deployment)


def _refused(account: Account, deployment: Deployment, fate: images.Fate) -> None:
    service = deployment.service
    if fate.behaviour == "role-not-assumable":
        events.say(account, service, f"failed to launch a task with (error {fate.explanation}).")
        events.service_action(account, service, "ERROR", "SERVICE_TASK_CONFIGURATION_FAILURE", fate.explanation)
    else:
        events.say(account, service, f"was unable to place a task. Reason: {fate.explanation.rstrip('.')}.")
        events.service_action(account, service, "ERROR", "SERVICE_TASK_PLACEMENT_FAILURE", "RESOURCE:FARGATE")
    _back_off(account, deployment, growing=True)
    verdicts.count_failure(account, deployment)


def _next_delay(deployment: Deployment) -> float:
    deployment.setbacks += 1
    return float(min(RETRY_SECONDS << min(deployment.setbacks - 1, 10), LONGEST_RETRY_SECONDS))


def _back_off(account: Account, deployment: Deployment, *, growing: bool) -> None:
    if deployment.backing_off:
        return
    service = deployment.service

    def resume() -> None:
        deployment.backing_off = False
        account.wake(service)

    deployment.backing_off = True
    account.later(_next_delay(deployment) if growing else RETRY_SECONDS, resume, lambda: service.status == "ACTIVE")
    if growing and deployment.setbacks >= IMPAIRED_AFTER_SETBACKS:
        events.say(account, service, "is unable to consistently start tasks successfully.")
        events.service_action(account, service, "WARN", "SERVICE_TASK_START_IMPAIRED")


def _task_tags(deployment: Deployment) -> Tags:
    service = deployment.service
    assert deployment.definition is not None
    sources = {"SERVICE": service.tags, "TASK_DEFINITION": deployment.definition.tags}
    tags = dict(sources.get(service.settings["propagateTags"], {}))
    if service.settings["enableECSManagedTags"]:
        tags |= {"aws:ecs:clusterName": service.cluster.name, "aws:ecs:serviceName": service.name}
    return tags
