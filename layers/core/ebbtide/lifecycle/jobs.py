"""A job: one task of the stack's release, run without the stack's lock."""

from contextlib import suppress

from ebbtide.aws import ecs
from ebbtide.decisions import boundaries, live
from ebbtide.decisions._tasks import JOB_SECONDS
from ebbtide.decisions.intake.findings import listed, nearest
from ebbtide.decisions.intake.references import check_task
from ebbtide.lifecycle import access
from ebbtide.lifecycle.baking import release_on_trial
from ebbtide.lifecycle.released_tasks import pinned_launch, set_tasks
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Busy, Cancelled, Rejected
from ebbtide.model.request import Request
from ebbtide.model.result import Change, Problem, Result
from ebbtide.resources import change_list, schedules
from ebbtide.resources.tasks import task_listing
from ebbtide.runtime.run import Run

_UNNAMED = "command"


def check_not_torn_down(run: Run) -> None:
    if run.head.is_torn_down:
        evidence = "The stack has been torn down, or its teardown has begun."
        problem = Problem(
            code=Code.STACK_TORN_DOWN, resource=run.resource, evidence=evidence, remedy="Deploy it first."
        )
        raise (Cancelled if any(task.started_at for task in run.journal.tasks) else Rejected)(problem)


def plan(run: Run) -> None:
    """Choose the job's task and revision, and claim both."""
    journal = run.journal
    _check_not_late(run)
    release = next(reversed(run.state.releases), None)
    request = None
    if on_trial := release_on_trial(run):
        release, request = on_trial
    elif release:
        request = run.store.documents.release(run.stack, release.run_id)
    if release is None or request is None:
        _wait_for_a_deploy(run)
        raise _refusal(
            Code.NO_RELEASE,
            run.resource,
            "No deploy of this stack has succeeded.",
            "Check its name, or deploy it first.",
        )
    journal.cluster = request.cluster_name
    launch, definition = pinned_launch(run, _entry(run, request), request, release)
    access.check_job(run, launch, definition)
    resource = f"task/{launch['name']}"
    problems = boundaries.cluster_problems(run.cluster, run.settings.cluster_patterns)
    problems += boundaries.role_problems(resource, [launch, definition], run.role_prefix, run.settings.role_patterns)
    if problems := problems + check_task(launch, definition, "task"):
        raise Rejected(*problems)
    if run.record.task:
        _claim(run, launch)
    if "timeout_seconds" not in run.request.options.model_fields_set:
        journal.options = run.options.model_copy(update={"timeout_seconds": launch.get("timeoutSeconds", JOB_SECONDS)})
    run.set_deadline(since=run.now)
    set_tasks(run, [(launch | {"timeoutSeconds": run.options.timeout_seconds}, definition)])
    change_list.record_planned(run, [Change(resource=resource, change="run")])
    run.save()  # Whoever ends the run must know what to give back.
    run.note(
        resource,
        f"to run {live.short_name(launch['taskDefinition'])}: {', '.join(live.images_of(definition).values())}",
    )


def keep_revision(run: Run) -> None:
    """No deploy deregisters a revision that is borrowed."""
    for arn, revision in run.journal.revisions.items():
        run.store.claims.borrow(revision.family, _borrower(run), [arn])


def plan_again(run: Run, error: AwsError) -> None:
    """A rollback deregisters the release that it leaves just before it records the one that it returns to."""
    if "inactive" not in error.message.lower() or run.now - run.record.started_at > schedules.LATEST_SECONDS:
        raise error
    [task] = run.journal.tasks
    task.never_ran = True
    state = run.store.documents.state(run.stack)
    if not run.store.stacks.head(run.stack).is_locked(run.now) and state.releases == run.state.releases:
        raise error
    _give_revision_back(run)
    run.journal.tasks = []


def close(run: Run, result: Result) -> None:
    """However the job has ended, its task may not go on without a time limit."""
    arns = []
    for task in run.journal.tasks:
        arns = task.arns
        if task.started_at and not arns:
            with suppress(AwsError):
                arns = task_listing.tasks_of_job(run)
        for arn in arns if task.status != "STOPPED" else []:
            with suppress(AwsError):
                ecs.call("StopTask", cluster=run.cluster, task=arn, reason=f"Its job ended {result.outcome}")
    _give_revision_back(run)
    if run.record.task:
        run.store.jobs.finish(run.stack, run.record.task, run.id, result.outcome, result.finished_at.timestamp(), arns)


def close_if_aborted(run: Run) -> None:
    """An aborted job is closed at once, and its step may have gone on to claim and start its task."""
    if result := run.store.documents.result(run.id):
        close(run, result)


def _is_scheduled(run: Run) -> bool:
    return run.record.request_id.startswith(f"{schedules.PREFIX}/{run.record.task}/")


def _check_not_late(run: Run) -> None:
    if _is_scheduled(run) and (late := run.now - run.record.requested_at) > schedules.LATEST_SECONDS:
        evidence = f"The schedule fired {late / 60:.0f} minutes ago, so this firing is skipped."
        remedy = f"If it should still run: `ebbtide run {run.stack} {run.record.task}`."
        raise _refusal(Code.FIRING_TOO_LATE, f"task/{run.record.task}", evidence, remedy)


def _wait_for_a_deploy(run: Run) -> None:
    """A new schedule exists a little before the release that has its task."""
    if _is_scheduled(run) and run.head.is_locked(run.now):
        raise Busy("RunTask", "NoRelease", "The deploy that adds this task has not finished.")


def _entry(run: Run, request: Request) -> Json:
    asked = run.request.task
    if isinstance(asked, dict):
        services = [each["serviceName"] for each in request.services]
        if "like" in asked and asked["like"] not in services:
            raise _unknown(Code.UNKNOWN_SERVICE, "service", asked["like"], services)
        return asked | {"name": _UNNAMED}
    if entry := next((each for each in request.tasks if each["name"] == asked), None):
        if entry.get("when") == "teardown":
            remedy = "To run it on request too, list it again under another name, with when: manual."
            raise _refusal(Code.NOT_FOR_THIS_ACTION, f"task/{asked}", "Only a teardown runs this task.", remedy)
        return entry
    _wait_for_a_deploy(run)
    raise _unknown(Code.UNKNOWN_TASK, "task", str(asked), [each["name"] for each in request.tasks])


def _claim(run: Run, launch: Json) -> None:
    name = launch["name"]
    last = run.store.jobs.get(run.stack, name)
    if not (last and last.run_id == run.id):
        if last and task_listing.is_running(run, last):
            raise _already_running(run, f"The job {last.run_id} is still running this task.")
        if not run.store.jobs.take(run.stack, name, run.id, after=last.run_id if last else None):
            raise _already_running(run, "Another job has just begun to run this task.")
    if launch.get("when") != "manual" and run.store.documents.state(run.stack).tasks_open is not None:
        is_locked = run.store.stacks.head(run.stack).is_locked(run.now)
        if is_locked or ecs.list_tasks(run.cluster, startedBy=run.owner.started_by):
            raise _already_running(run, "A deploy is running the stack's tasks, or has left one running.")


def _give_revision_back(run: Run) -> None:
    for revision in run.journal.revisions.values():
        run.store.claims.borrow(revision.family, _borrower(run), [])


def _borrower(run: Run) -> str:
    return f"{run.stack}/{run.id}"


def _already_running(run: Run, evidence: str) -> Rejected:
    remedy = "Wait for that to end."
    remedy += " If this keeps happening, fire the schedule less often or lower timeoutSeconds." * _is_scheduled(run)
    return _refusal(Code.ALREADY_RUNNING, f"task/{run.record.task}", evidence, remedy)


def _unknown(code: Code, kind: str, name: str, known: list[str]) -> Rejected:
    meant = nearest(name, known)
    remedy = f"Did you mean {meant}?" if meant else f"It has: {listed(known) or 'none'}."
    return _refusal(code, f"{kind}/{name}", f"The stack's release has no {kind} of this name.", remedy)


def _refusal(code: Code, resource: str, evidence: str, remedy: str) -> Rejected:
    return Rejected(Problem(code=code, resource=resource, evidence=evidence, remedy=remedy))
