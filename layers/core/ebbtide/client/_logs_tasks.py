"""Which tasks' logs to read. A stream's name says nothing of its stack, so only a task's id can vouch for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice

from ebbtide.aws import ecs
from ebbtide.client._installation import Installation
from ebbtide.decisions.live import family_of
from ebbtide.decisions.ownership import Owner, is_own_service
from ebbtide.model._ecs import Task
from ebbtide.model.records import RunRecord, StackState
from ebbtide.model.result import Timeline

_MOST_RUNS = 100


@dataclass(frozen=True)
class LoggedTask:
    resource: str
    arn: str
    definition: str
    runtime_ids: dict[str, str] = field(default_factory=dict)


class TaskFinder:
    def __init__(self, target: Installation, stack: str, service: str | None, run: RunRecord | None) -> None:
        self._store = target.store
        self._owner = Owner(target.name, stack)
        self._service = service
        self._run = run
        self._described: dict[str, Task] = {}

    def current(self) -> list[LoggedTask]:
        """Return the run's tasks, or else those of the stack that ECS still knows, running or stopped."""
        state = self._store.documents.state(self._owner.stack)
        return self._chosen(self._of_run(state, self._run) if self._run else self._of_stack(state))

    def recorded(self, since: float) -> list[LoggedTask]:
        """Return the tasks that recent runs and jobs started or saw fail. ECS may have forgotten them."""
        stack = self._owner.stack
        runs = chain(*(islice(each(stack), _MOST_RUNS) for each in (self._store.runs.history, self._store.runs.jobs)))
        ids = {run.result_id for run in runs if not run.is_dry_run and (run.finished_at or since) >= since}
        return self._chosen(task for each in sorted(ids) for task in _named_in(self._store.documents.timeline(each)))

    def _chosen(self, tasks: Iterable[LoggedTask]) -> list[LoggedTask]:
        return [task for task in tasks if self._service is None or task.resource == f"service/{self._service}"]

    def _of_stack(self, state: StackState) -> list[LoggedTask]:
        if state.cluster is None:
            return []
        # ECS cannot list stopped tasks by who started them.
        tasks = self._tasks(state.cluster, _listed(state.cluster, self._service))
        busy = {task.get("group") for task in tasks}
        found = ecs.describe_services(state.cluster, [name for name in state.services if f"service:{name}" in busy])
        resources = {
            f"service:{name}": f"service/{name}"
            for name, service in found.items()
            if service["status"] != "ACTIVE" or is_own_service(service, state.services[name], self._owner)
        }
        starters = (self._owner.started_by, f"{self._owner.started_by}/job")
        return [
            _logged(resources.get(task.get("group", "")) or f"task/{family_of(task['taskDefinitionArn'])}", task)
            for task in tasks
            if task.get("group") in resources or task.get("startedBy") in starters
        ]

    def _of_run(self, state: StackState, run: RunRecord) -> list[LoggedTask]:
        timeline = self._store.documents.timeline(run.result_id)
        named = {task.arn: task for task in _named_in(timeline)}
        if state.cluster:
            services = {each: name for name, ids in timeline.deployments.items() for each in ids}
            arns = [arn for name in timeline.deployments for arn in _listed(state.cluster, name)]
            arns += [arn for arn in named if f":task/{state.cluster}/" in arn]
            for task in self._tasks(state.cluster, arns):
                if known := named.get(task["taskArn"]):
                    named[known.arn] = _logged(known.resource, task)
                elif service := services.get(task.get("startedBy", "")):
                    named[task["taskArn"]] = _logged(f"service/{service}", task)
        return list(named.values())

    def _tasks(self, cluster: str, arns: list[str]) -> list[Task]:
        """Describe each task until its containers have started. What matters here does not change afterwards."""
        wanted = dict.fromkeys(arns)
        settled = {
            arn: task
            for arn, task in self._described.items()
            if arn in wanted and ("startedAt" in task or "stoppedAt" in task)
        }
        fresh = ecs.describe_tasks(cluster, [arn for arn in wanted if arn not in settled])
        self._described = settled | {task["taskArn"]: task for task in fresh}
        return list(self._described.values())


def _listed(cluster: str, service: str | None) -> list[str]:
    filters = {"serviceName": service} if service else {}
    # In this order, a task that stops in between is listed twice instead of never.
    return [arn for each in ("RUNNING", "STOPPED") for arn in ecs.list_tasks(cluster, desiredStatus=each, **filters)]


def _named_in(timeline: Timeline) -> list[LoggedTask]:
    return [LoggedTask(each.resource, each.arn, each.task_definition) for each in timeline.tasks]


def _logged(resource: str, task: Task) -> LoggedTask:
    runtime_ids = {each["name"]: each["runtimeId"] for each in task.get("containers", []) if "runtimeId" in each}
    return LoggedTask(resource, task["taskArn"], task["taskDefinitionArn"], runtime_ids)
