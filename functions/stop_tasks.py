"""Stop the stack's one-off tasks, wait until every task of the stack has STOPPED, and list what that frees."""

from ebbtide.aws import ecs
from ebbtide.decisions import blockers, live
from ebbtide.decisions.boundaries import role_arn
from ebbtide.decisions.pacing import drain_poll_seconds
from ebbtide.model.base import Json
from ebbtide.model.result import Released
from ebbtide.runtime.occupants import own_tasks
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("stopTasks")
def handler(run: Run) -> Next:
    journal, state = run.journal, run.state
    one_off = own_tasks(run)
    if state.tasks_open is not None:
        state.tasks_open = [task["taskArn"] for task in one_off] or None
    for task in (task for task in one_off if task["desiredStatus"] != "STOPPED"):
        with run.working_on(f"task/{live.short_name(task['taskArn'])}"):
            ecs.call("StopTask", cluster=run.cluster, task=task["taskArn"], reason=f"Teardown of the stack {run.stack}")
            run.note(run.resource, "stopping")
    blocked = {deletion.name for deletion in journal.deletions if deletion.phase == "blocked"}
    lingering = one_off + _service_tasks(run, blocked)
    if lingering and not run.past_deadline:
        since = run.remember("since", lambda: run.now)
        return Next.wait(drain_poll_seconds(run.now - since))
    run.report(*map(blockers.lingering_task, lingering))
    busy = blocked | {task.get("group", "").removeprefix("service:") for task in lingering}
    journal.released = _released(run, busy, is_task_running=bool(one_off))
    return Next.done()


def _service_tasks(run: Run, blocked: set[str]) -> list[Json]:
    """A service is INACTIVE as soon as its tasks are stopping, and they hold roles and addresses until STOPPED."""
    journal = run.journal
    groups = {f"service:{name}" for name in {*run.state.services, *(each.name for each in journal.deletions)} - blocked}
    arns = journal.lingering_tasks
    if arns is None:
        arns = ecs.list_tasks(run.cluster, desiredStatus="STOPPED") if groups else []
    tasks = [
        task
        for task in ecs.describe_tasks(run.cluster, arns)
        if task.get("group") in groups and task["lastStatus"] != "STOPPED"
    ]
    journal.lingering_tasks = [task["taskArn"] for task in tasks]
    return tasks


def _released(run: Run, busy: set[str], *, is_task_running: bool) -> list[Released]:
    state = run.state
    roles = {role_arn(role, run.role_prefix) for family in state.families.values() for role in family.roles}
    of_tasks = {*state.task_references, *(Released(type="role", id=arn) for arn in roles)}
    everything, in_use = set(of_tasks), set(of_tasks) if is_task_running else set()
    for name, owned in state.services.items():
        references = {*owned.references, *blockers.references_of(owned.applied, [], run.role_prefix)}
        everything |= references
        in_use |= references if name in busy else set()
    return sorted(everything - in_use, key=lambda each: (each.type, each.id))
