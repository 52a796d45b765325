"""Which one-off tasks a deploy will run."""

from ebbtide.decisions._capacity import capacity_in, default_capacity
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.task_definitions import essential_containers
from ebbtide.model.base import Json
from ebbtide.model.journal import OneOffTask
from ebbtide.model.result import Change
from ebbtide.resources import launch_checks
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.task_definitions.resolving import Resolved


def plan_tasks(draft: Draft, revisions: dict[str, Resolved]) -> tuple[list[OneOffTask], str | None]:
    """Return the tasks to run, and a digest of all that the request lists. Plan them last: any change runs them."""
    entries = draft.request.tasks
    state = draft.run.state
    runnable = [
        (entry, revisions[entry["taskDefinition"]]) for entry in entries if entry["taskDefinition"] in revisions
    ]
    if not runnable:
        return [], None
    tasks_digest = digest([[entry, resolved.definition] for entry, resolved in runnable])
    done = [state.tasks_done, *(release.tasks for release in state.releases[-1:])]
    if draft.run.record.action != "deploy" or (not draft.changes and tasks_digest in done):
        return [], tasks_digest
    tasks = [_plan_task(draft, entry, resolved, f"tasks[{entries.index(entry)}]") for entry, resolved in runnable]
    return tasks, tasks_digest


def _plan_task(draft: Draft, entry: Json, resolved: Resolved, path: str) -> OneOffTask:
    resource = f"task/{entry['name']}"
    capacity = capacity_in(entry) or default_capacity(draft.cluster)
    draft.changes.append(Change(resource=resource, change="run"))
    draft.add_launch(resource, entry, resolved.definition, capacity, is_registered=bool(resolved.revision.arn))
    draft.problems += launch_checks.task_refusals(entry, path, resolved.as_ecs_judges, capacity, draft.cluster)
    containers = [entry["container"]] if "container" in entry else essential_containers(resolved.definition)
    return OneOffTask(name=entry["name"], containers=containers)
