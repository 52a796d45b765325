"""Finding tasks that have not stopped, in a cluster that may hold many thousands of other stacks' that have."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from ebbtide.aws import ecs
from ebbtide.model._ecs import Task
from ebbtide.model.base import Json
from ebbtide.model.errors import Gone
from ebbtide.model.records import _JobRecord
from ebbtide.resources import absence
from ebbtide.runtime.run import Run

_KEPT_FIELDS = ("taskArn", "taskDefinitionArn", "group", "startedBy", "createdAt", "lastStatus", "desiredStatus")
_DESIRED_STATUSES = ("RUNNING", "STOPPED")
"""In this order, so that a task that is told to stop between the two listings shows in one of them."""


def service_of(task: Task) -> str | None:
    group = task.get("group", "")
    return group.removeprefix("service:") if group.startswith("service:") else None


def unstopped(run: Run, most_pages: int | None = None, **filters: str) -> tuple[list[Task], bool]:
    """Return the listed tasks that have not stopped, and whether the listing was read to its end.

    Pages are remembered, so that the step can pause. A step that looks again calls `forget_reads` first.
    """
    tasks: list[Task] = []
    token = None
    for page in count(1):
        found, token = run.remember(f"read tasks {filters} {page}", partial(_read_page, run, filters, token))
        tasks += found
        if not token or page == most_pages:
            break
    return tasks, not token


def forget_reads(run: Run) -> None:
    run.forget("read ")


def of_services(run: Run, families: dict[str, set[str]]) -> list[Task]:
    """Return the tasks of these services that have not stopped. `families` holds each service's, by its name."""
    tasks = (task for status in _DESIRED_STATUSES for task in _candidates(run, families, status))
    return list({task["taskArn"]: task for task in tasks if service_of(task) in families}.values())


def _candidates(run: Run, families: dict[str, set[str]], status: str) -> Iterator[Task]:
    # One listing of the cluster is cheapest, until it has cost as much as asking for each service would.
    with suppress(Gone):
        tasks, is_whole = unstopped(run, 1 + len(families) // 2, desiredStatus=status)
        if is_whole:
            yield from tasks
            return
        for name, own_families in families.items():
            try:
                yield from unstopped(run, desiredStatus=status, serviceName=name)[0]
            except Gone:  # ECS may forget a deleted service before its tasks have stopped.
                for family in sorted(own_families):
                    yield from unstopped(run, desiredStatus=status, family=family)[0]


def _read_page(run: Run, filters: dict[str, str], token: str | None) -> tuple[list[Any], str | None]:
    """Return a page of tasks, cut down to what the journal keeps, and the token for the next page."""
    page = {"nextToken": token} if token else {}
    reply = ecs.call("ListTasks", cluster=run.cluster, maxResults=100, **filters, **page)
    tasks = (task for task in ecs.describe_tasks(run.cluster, reply["taskArns"]) if task["lastStatus"] != "STOPPED")
    kept = [{key: value for key, value in task.items() if key in _KEPT_FIELDS} for task in tasks]
    return kept, reply.get("nextToken")


def own_tasks(run: Run) -> list[Task]:
    """Return the stack's one-off tasks that have not stopped. A listing hides those that are shutting down."""
    # A teardown does not trust the record, since a task that it missed would keep the cluster for good.
    if run.state.tasks_open is None and run.record.action != "teardown":
        return []
    known = run.state.tasks_open or []
    arns = {*known, *ecs.list_tasks(run.cluster, startedBy=run.owner.started_by)}
    if run.record.action == "teardown":
        arns.update(ecs.list_tasks(run.cluster, startedBy=run.owner.job_started_by))
    found = ecs.describe_tasks(run.cluster, sorted(arns))
    absence.require_known_tasks(run, arns, found, may_be_new=True)
    return [task for task in found if task["lastStatus"] != "STOPPED"]


def job_tag(run: Run) -> Json:
    return {"key": "ebbtide:job", "value": run.id}


def tasks_of_job(run: Run) -> list[str]:
    """Find what this job has started, for when it died before it could note that."""
    listed = ecs.list_tasks(run.cluster, startedBy=run.owner.job_started_by)
    found = ecs.describe_tasks(run.cluster, listed, include=["TAGS"])
    return [task["taskArn"] for task in found if job_tag(run) in task.get("tags", [])]


def running_job(run: Run, name: str) -> str | None:
    """Return the id of another run that is a job of this task, and is open or has left the task running."""
    job = run.store.jobs.get(run.stack, name)
    return job.run_id if job and job.run_id != run.id and is_running(run, job) else None


def is_running(run: Run, job: _JobRecord) -> bool:
    if job.outcome is None or job.outcome.is_green:
        return job.outcome is None and not run.store.runs.is_finished(run.stack, job.run_id)
    return any(task["lastStatus"] != "STOPPED" for task in ecs.describe_tasks(run.cluster, job.task_arns))
