"""Stop the stack's one-off tasks, wait until every task of the stack has STOPPED, and list what that frees."""

from ebbtide.aws import ecs
from ebbtide.decisions import blockers, live
from ebbtide.decisions.boundaries import role_arn
from ebbtide.decisions.pacing import stop_poll_seconds
from ebbtide.decisions.refusals import refusal
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError
from ebbtide.model.result import Released
from ebbtide.runtime import leftovers, occupants
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("stopTasks")
def handler(run: Run) -> Next:
    journal, one_off = run.journal, occupants.own_tasks(run)
    run.state.tasks_open = [task["taskArn"] for task in one_off] or None
    stopping = [task for task in one_off if task["desiredStatus"] == "STOPPED" or _stop(run, task)]
    staying = {deletion.name for deletion in journal.deletions if deletion.phase in ("blocked", "left")}
    stopping += _service_tasks(run, staying)
    if stopping and not run.past_deadline:
        return Next.wait(stop_poll_seconds(run.now - run.remember("since", lambda: run.now)))
    leftovers.block(run, *map(blockers.lingering_task, stopping))
    staying |= {name for task in stopping if (name := occupants.service_of(task))}
    journal.released = _released(run, staying, is_task_running=bool(one_off))
    return Next.done()


def _stop(run: Run, task: Json) -> bool:
    with run.working_on(f"task/{live.short_name(task['taskArn'])}"):
        try:
            ecs.call("StopTask", cluster=run.cluster, task=task["taskArn"], reason=f"Teardown of the stack {run.stack}")
        except AwsError as error:
            leftovers.block(run, refusal(error, run.resource))
            return False
        run.note(run.resource, "stopping")
        return True


def _service_tasks(run: Run, staying: set[str]) -> list[Json]:
    """A service is INACTIVE as soon as its tasks are stopping, and they hold roles and addresses until STOPPED."""
    journal = run.journal
    gone = {*run.state.services, *(each.name for each in journal.deletions)} - staying
    if journal.lingering_tasks is not None:
        found = ecs.describe_tasks(run.cluster, journal.lingering_tasks)
    else:
        found = occupants.stopping_tasks(run) if gone else []
    tasks = [task for task in found if occupants.service_of(task) in gone and task["lastStatus"] != "STOPPED"]
    journal.lingering_tasks = [task["taskArn"] for task in tasks]
    return tasks


def _released(run: Run, staying: set[str], *, is_task_running: bool) -> list[Released]:
    state = run.state
    roles = {
        name: {Released(type="role", id=role_arn(role, run.role_prefix)) for role in family.roles}
        for name, family in state.families.items()
    }
    everything = set(state.task_references).union(*roles.values())
    in_use = set(everything) if is_task_running else set()
    for name, owned in state.services.items():
        references = {*owned.references, *blockers.references_of(owned.applied, [], run.role_prefix)}
        everything |= references
        if name in staying:  # Its tasks may be of any revision of the family.
            in_use |= references | roles.get(live.family_of(owned.applied.get("taskDefinition", "")), set())
    return sorted(everything - in_use, key=lambda each: (each.type, each.id))
