"""Stopping the stack's one-off tasks, and finding the tasks that its deleted services have left."""

from collections.abc import Callable

from ebbtide.aws import ecs
from ebbtide.decisions import live
from ebbtide.decisions.refusals import refusal
from ebbtide.model._ecs import Task
from ebbtide.model.errors import AwsError
from ebbtide.model.request import Request
from ebbtide.resources import absence, change_list
from ebbtide.resources.tasks import task_listing
from ebbtide.runtime.run import Run


def stop_own_tasks(run: Run) -> list[Task]:
    """Stop the stack's one-off tasks, and return those that are on their way down."""
    resumed = {arn for task in run.journal.tasks for arn in task.arns}  # An earlier teardown has started those.
    tasks = [task for task in task_listing.own_tasks(run) if task["taskArn"] not in resumed]
    run.state.tasks_open = [task["taskArn"] for task in tasks] or None
    return [task for task in tasks if _stop(run, task)]


def _stop(run: Run, task: Task) -> bool:
    resource = f"task/{live.short_name(task['taskArn'])}"
    if task["desiredStatus"] != "STOPPED":
        with run.working_on(resource):
            reason = f"Teardown of the stack {run.stack}"
            try:
                ecs.call("StopTask", cluster=run.cluster, task=task["taskArn"], reason=reason)
            except AwsError as error:
                change_list.report_blocker(run, refusal(error, resource))
                return False
            run.note(resource, "stopping")
    change_list.mark_done(run, resource)
    return True


def service_tasks(run: Run, staying: set[str], failed_request: Callable[[], Request | None]) -> list[Task]:
    """Return the tasks of deleted services that have not STOPPED. Until then they hold roles and addresses."""
    journal = run.journal
    if journal.lingering_tasks is None:
        by_service = _families_by_service(run, failed_request())
        gone = {name: families for name, families in by_service.items() if name not in staying}
        found = task_listing.of_services(run, gone) if gone else []
        # A task that is meant to run and is younger than the deletion is of a new service of the same name.
        deleted_at = {each.name: each.deleted_at for each in journal.deletions if each.deleted_at}
        found = [
            task
            for task in found
            if task["desiredStatus"] == "STOPPED"
            or task["createdAt"] <= deleted_at.get(task_listing.service_of(task) or "", 0)
        ]
        task_listing.forget_reads(run)
    else:
        found = ecs.describe_tasks(run.cluster, journal.lingering_tasks)
        absence.require_known_tasks(run, journal.lingering_tasks, found, may_be_new=False)
    tasks = [task for task in found if task["lastStatus"] != "STOPPED"]
    journal.lingering_tasks = [task["taskArn"] for task in tasks]
    return tasks


def _families_by_service(run: Run, failed: Request | None) -> dict[str, set[str]]:
    """Return every service that may have left tasks: the stack's, the evicted, and those of a deploy that failed."""
    settings = [(entry["serviceName"], entry) for entry in (failed.services if failed else [])]
    for name, owned in run.state.services.items():
        settings += [(name, owned.applied), (name, owned.last_success.settings if owned.last_success else {})]
    families: dict[str, set[str]] = {deletion.name: set() for deletion in run.journal.deletions}
    for name, each in settings:
        families.setdefault(name, set())
        if "taskDefinition" in each:
            families[name].add(live.family_of(each["taskDefinition"]))
    return families
