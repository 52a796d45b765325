"""A stack's teardown tasks: where they come from, which are still to run, and what their failure means."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ebbtide.aws import ecs
from ebbtide.decisions._rollback_choice import FOUND
from ebbtide.decisions._tasks import launch_of, tasks_at, work_for
from ebbtide.decisions.one_off import judge_task
from ebbtide.lifecycle import released
from ebbtide.lifecycle.released_tasks import pinned_launch
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Failed, Rejected
from ebbtide.model.journal import OneOffTask
from ebbtide.model.records import Release
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run

_GIVING_UP = " To give the stack's tasks up, set skipTasks."


@dataclass
class TaskPlan:
    launches: list[tuple[Json, Json]] = field(default_factory=list)
    tasks: list[OneOffTask] = field(default_factory=list)
    given_up: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    blockers: list[Problem] = field(default_factory=list)


def make_plan(run: Run) -> TaskPlan:
    state = run.state
    release = state.unproven or next(reversed(state.releases), None)
    request = run.store.documents.release(run.stack, release.run_id) if release and release.jobs else None
    if release is None or request is None:
        failed = None if _has_succeeded(run) else released.failed_request(run)
        why = "no deploy of the stack has got past its `before` tasks"
        return TaskPlan(warnings=[_skipped(each, why) for each in (tasks_at(failed, "teardown") if failed else [])])
    entries = [each for each in tasks_at(request, "teardown") if each["name"] not in state.teardown_done]
    if run.options.skip_tasks:
        warnings = [_skipped(each, "the request has skipTasks") for each in entries]
        return TaskPlan(given_up=[each["name"] for each in entries], warnings=warnings)
    plan = TaskPlan()
    for entry in entries:
        try:
            launch = pinned_launch(run, entry, request, release)
            task = _resumed(run, work_for(*launch))
        except Rejected as rejected:
            plan.blockers += [
                each.model_copy(update={"remedy": each.remedy + _GIVING_UP}) for each in rejected.problems
            ]
        else:
            plan.launches.append(launch)
            plan.tasks.append(task)
    return plan


def needs_remembering(run: Run, request: Request) -> bool:
    is_skipping = run.options.skip_tasks and tasks_at(request, "before")
    return bool(tasks_at(request, "teardown")) and not is_skipping and not _has_succeeded(run)


def remember_unproven(run: Run) -> None:
    """The `before` tasks may have made what the teardown tasks remove, even if no deploy ever succeeds."""
    request = run.desired
    if not needs_remembering(run, request):
        return
    launches = [launch_of(entry, request.services) for entry in tasks_at(request, "teardown")]
    used = {each["taskDefinition"]: run.journal.revisions[each["taskDefinition"]].arn or "" for each in launches}
    run_id = f"{run.id}+tasks"
    run.store.documents.put_release(run.stack, run_id, request.model_copy(update={"tasks": launches, "services": []}))
    if run.state.unproven and run.state.unproven.run_id != run_id:
        forget_unproven(run)
    run.state.unproven = Release(
        run_id=run_id, digest="", services={}, revisions={}, references=used, jobs=run.journal.jobs
    )


def forget_unproven(run: Run) -> None:
    if run.state.unproven:
        run.journal.dropped_releases.append(run.state.unproven.run_id)
        run.state.unproven = None


@contextmanager
def blocking(run: Run) -> Iterator[None]:
    """Run no task while something is blocked, since a service may still be at work."""
    if run.journal.problems:
        raise Failed
    try:
        yield
    except Failed as failure:
        for problem in failure.problems:
            problem.remedy += " The next teardown tries again." + _GIVING_UP
        is_stopped = any(each.code == Code.TASK_TIMED_OUT for each in failure.problems)
        for task in run.journal.tasks:
            if is_stopped or task.never_ran or task.status == "STOPPED":  # It is known not to have succeeded.
                run.state.teardown_started.pop(task.name, None)
        raise


def record_done(run: Run) -> None:
    released.note_stopped(run, {each.name for each in run.journal.deletions if each.phase == "left"})


def _has_succeeded(run: Run) -> bool:
    return any(not release.run_id.endswith(FOUND) for release in run.state.releases)


def _resumed(run: Run, task: OneOffTask) -> OneOffTask:
    """An earlier teardown may have ended before its task did. Unless that has failed, it is not started again."""
    arns = run.state.teardown_started.get(task.name, [])
    found = ecs.describe_tasks(run.cluster, arns)
    if len(found) < len(arns) and not run.options.force:
        evidence = "An earlier teardown started it and ended first. ECS no longer says whether it succeeded."
        remedy = "Read its log. To run it again, tear down with force."
        raise Rejected(
            Problem(code=Code.TASK_UNFINISHED, resource=f"task/{task.name}", evidence=evidence, remedy=remedy)
        )
    ending = (each for each in found if each["desiredStatus"] == "STOPPED")
    if found and len(found) == len(arns) and not any(judge_task("", each, task.containers) for each in ending):
        task.arns = arns
        task.started_at = min(each["createdAt"] for each in found)
    return task


def _skipped(entry: Json, why: str) -> Problem:
    remedy = "If it had something to remove, remove that yourself."
    resource = f"task/{entry['name']}"
    return Problem(code=Code.TASKS_SKIPPED, resource=resource, evidence=f"It is not run, since {why}.", remedy=remedy)
