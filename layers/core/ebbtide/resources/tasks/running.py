"""Starting a one-off task exactly once, and judging how it ends.

A task that the platform kept from starting has not run, so it is started again until the deadline. If the
fault may be the release's, as when a pull times out, it is started at most twice more.
"""

import math
import sys

from ebbtide.aws import ecs
from ebbtide.decisions._tasks import OWN_KEYS, launch_of, with_command
from ebbtide.decisions.blockers import references_of
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.diagnosis import RULE_BY_CODE, diagnose
from ebbtide.decisions.live import STALE_SECONDS, short_name
from ebbtide.decisions.one_off import judge_task, may_have_run, may_place_later, may_start_again
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Task
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Busy, Failed, Gone, NotYetVisible
from ebbtide.model.journal import Failure, OneOffTask, _Setback
from ebbtide.model.result import Problem
from ebbtide.resources.attempts import begin_attempt
from ebbtide.resources.evidence import with_evidence
from ebbtide.resources.tasks.task_listing import job_tag, own_tasks, running_job
from ebbtide.runtime.run import Run

_MOST_TAGS = 50
_FIRST_PAUSE_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 60


def waits_for_earlier_run(run: Run) -> bool:
    """Return whether a one-off task of an earlier run is still going, before this run has started any."""
    earlier = [] if any(task.started_at for task in run.journal.tasks) else own_tasks(run)
    if not earlier:
        return False
    resource = f"task/{short_name(earlier[0]['taskArn'])}"
    if run.past_deadline:
        evidence = f"A one-off task of an earlier run is still {earlier[0]['lastStatus']}."
        remedy = "Let it finish, or stop it with `aws ecs stop-task`. Then deploy again."
        raise Failed(Problem(code=Code.EARLIER_TASK_RUNNING, resource=resource, evidence=evidence, remedy=remedy))
    if resource not in [moment.resource for moment in run.journal.timeline.moments[-1:]]:
        run.note(resource, "waiting for this task of an earlier run")
    return True


def advance(run: Run, task: OneOffTask) -> None:
    """Start the task, or look at it and mark it done if it has succeeded."""
    listed = next(each for each in run.desired.tasks if each["name"] == task.name)
    entry = with_command(launch_of(listed, run.desired.services), task.containers[0])
    with run.working_on(f"task/{task.name}"):
        if not task.arns:
            _check_deadline(run, task)
            if not seconds_to_pause(run, task):
                _start(run, task, entry)
        elif _has_succeeded(run, task, entry):
            task.done = True
            if run.record.action == "teardown":
                run.state.teardown_done.append(task.name)
            run.note(run.resource, "exited with 0")


def record_all_done(run: Run) -> None:
    run.state.tasks_open = None
    if run.journal.tasks and all(task.done for task in run.journal.tasks):
        run.state.tasks_done = run.journal.tasks_digest


def _check_deadline(run: Run, task: OneOffTask) -> None:
    """Fail a task that has not started by the deadline.

    A call that may already have been made is repeated even after the deadline, to learn what it started.
    """
    if run.past_deadline and task.never_ran:
        raise Failed(*_last_setback(run, task))
    if run.past_deadline and task.started_at is None:
        evidence = f"The run's {run.options.timeout_seconds} s were over before this task's turn came. It did not run."
        remedy = "If the run was only slow, raise timeoutSeconds."
        raise Failed(Problem(code=Code.DEADLINE_EXCEEDED, resource=run.resource, evidence=evidence, remedy=remedy))


def _start(run: Run, task: OneOffTask, entry: Json) -> None:
    is_job = run.record.action == "run"
    arguments = {key: value for key, value in entry.items() if key not in OWN_KEYS}
    arguments["taskDefinition"] = run.journal.revisions[entry["taskDefinition"]].arn
    arguments["tags"] = (arguments.get("tags", []) + run.owner.tags + [job_tag(run)] * is_job)[:_MOST_TAGS]
    arguments["startedBy"] = run.owner.job_started_by if is_job else run.owner.started_by
    is_first_try = task.started_at is None
    if is_first_try or task.never_ran:
        task.started_at = run.now
    task.never_ran = False
    if not is_job:
        _record_start(run, entry)
    run.save()
    # A job claims its task and then looks for this record, so one of the two sees the other.
    if not is_job and (job := running_job(run, task.name)):
        task.started_at = None if is_first_try else task.started_at
        raise Busy("RunTask", "AlreadyRunning", f"The job {job} is running this task.")
    # With the token, a repeat of this call returns the same task. So each new attempt needs its own.
    token = digest([run.id, task.name, task.attempts] if task.attempts else [run.id, task.name])
    try:
        reply = ecs.call("RunTask", cluster=run.cluster, clientToken=token, **arguments)
    except Gone as error:  # The cluster may be too new for RunTask to see.
        raise NotYetVisible(error.operation, error.code, error.message) from None
    except AwsError as error:
        if "No Container Instances" not in error.message and "provisioning capacity" not in error.message:
            raise
        _set_back(run, task, diagnose(run.resource, error.message))
        return
    task.arns = [each["taskArn"] for each in reply.get("tasks", [])]
    for arn in task.arns:
        run.note_task(run.resource, arn, arguments["taskDefinition"])
    if not is_job:
        run.state.tasks_open = task.arns
    if run.record.action == "teardown":
        run.state.teardown_started[task.name] = task.arns
    if reply.get("failures") or not task.arns:
        reasons = (
            " ".join(filter(None, (each.get("reason"), each.get("detail")))) for each in reply.get("failures", [])
        )
        problem = diagnose(run.resource, f"RunTask could not place the task: {'; '.join(reasons)}")
        if task.arns or not may_place_later(problem.evidence):
            raise Failed(problem)
        _set_back(run, task, problem)
    else:
        run.note(run.resource, f"started as {', '.join(map(short_name, task.arns))}")


def _record_start(run: Run, entry: Json) -> None:
    state = run.state
    if run.record.action != "teardown":
        begin_attempt(run)
    state.tasks_open = []
    state.tasks_done = None
    state.task_references = list(dict.fromkeys(state.task_references + references_of(entry, [], run.role_prefix)))


def _set_back(run: Run, task: OneOffTask, problem: Problem) -> None:
    """Give up an attempt in which nothing ran. Until the next begins, the task has `never_ran` and no ARNs."""
    if problem.code not in [each.code for each in _last_setback(run, task)]:
        run.note(run.resource, f"{problem.code}: {run.redacted(problem.evidence)} (it will be started again)")
    pause = min(_FIRST_PAUSE_SECONDS << task.attempts, _LONGEST_PAUSE_SECONDS)
    doubtful = _doubtful_starts(run, task) + (not _is_the_platforms(problem))
    run.journal.scratch.setbacks[task.name] = _Setback(problem=problem, until=run.now + pause, doubtful=doubtful)
    task.attempts += 1
    task.arns = []
    task.never_ran = True
    task.status = ""


def _is_the_platforms(problem: Problem) -> bool:
    return problem.code in RULE_BY_CODE and RULE_BY_CODE[problem.code].fault == "platform"


def _doubtful_starts(run: Run, task: OneOffTask) -> int:
    """Return how many attempts have failed by what may be the release's fault."""
    setback = run.journal.scratch.setbacks.get(task.name)
    return setback.doubtful if setback else 0


def _last_setback(run: Run, task: OneOffTask) -> list[Problem]:
    if not task.attempts:
        return []
    problem = run.journal.scratch.setbacks[task.name].problem.model_copy()
    problem.evidence += f" [{task.attempts} times]" if task.attempts > 1 else ""
    return [problem]


def seconds_left(run: Run, task: OneOffTask) -> int:
    """Return how long the task may still run. A job's time counts from its request, however many starts it takes."""
    if task.timeout_seconds is None:
        return sys.maxsize
    end = run.journal.deadline if run.record.action == "run" else (task.started_at or run.now) + task.timeout_seconds
    return max(0, math.ceil((end or 0) - run.now))


def seconds_to_wait(run: Run, task: OneOffTask, usual: int) -> int:
    return seconds_to_pause(run, task) or max(1, min(usual, seconds_left(run, task)))


def seconds_to_pause(run: Run, task: OneOffTask) -> int:
    """Return how long the next attempt must still wait. An event may wake the run sooner."""
    return max(0, math.ceil(run.journal.scratch.setbacks[task.name].until - run.now)) if task.never_ran else 0


def _has_succeeded(run: Run, task: OneOffTask, entry: Json) -> bool:
    found = ecs.describe_tasks(run.cluster, task.arns)
    stopped = [each for each in found if each["lastStatus"] == "STOPPED"]
    failures = [failure for each in stopped if (failure := judge_task(run.resource, each, task.containers))]
    # Of copies that failed in different ways, the release's fault is the one to show and to count.
    failures.sort(key=lambda failure: _is_the_platforms(failure.problem))
    may_repeat = all(may_start_again(each, _doubtful_starts(run, task)) for each in stopped)
    if len(stopped) == len(task.arns):
        task.status = "STOPPED"
    if failures and (any(map(may_have_run, found)) or not may_repeat):
        task.never_ran = len(stopped) == len(task.arns) and not any(map(may_have_run, stopped))
        raise Failed(with_evidence(failures[0].problem, failures, request=entry, reveal=run.options.reveal))
    if len(stopped) == len(task.arns):
        if failures:
            _set_back(run, task, failures[0].problem)
        return not failures
    status = ", ".join(sorted({each["lastStatus"] for each in found})) or "MISSING"
    is_lost = len(found) < len(task.arns) and run.now - (task.started_at or 0) > STALE_SECONDS
    if seconds_left(run, task) == 0:
        raise Failed(_timed_out(run, task, found, entry))
    if run.past_deadline or is_lost:
        unfinished = _unfinished(run, task, found, status)
        raise Failed(*(_last_setback(run, task) if task.never_ran else []), unfinished)
    if status != task.status:
        task.status = status
        run.note(run.resource, status)
    return False


def _timed_out(run: Run, task: OneOffTask, found: list[Task], entry: Json) -> Problem:
    going = [each for each in found if each["lastStatus"] != "STOPPED"]
    for each in going:
        ecs.call("StopTask", cluster=run.cluster, task=each["taskArn"], reason="It ran out of time")
    evidence = f"It had not ended after {task.timeout_seconds} s, and has been stopped."
    remedy = "Read its logs, and check what it left half done. If it was only slow, raise its timeoutSeconds."
    problem = Problem(code=Code.TASK_TIMED_OUT, resource=run.resource, evidence=evidence, remedy=remedy)
    last_words = [
        Failure(
            at=run.now,
            problem=problem,
            task_arn=each["taskArn"],
            task_definition=each["taskDefinitionArn"],
            container=task.containers[0],
        )
        for each in going[:1]
    ]
    return with_evidence(problem, last_words, request=entry, reveal=run.options.reveal)


def _unfinished(run: Run, task: OneOffTask, found: list[Task], status: str) -> Problem:
    """Return the problem for a task that is unfinished at the deadline, and stop it if it has not begun its work.

    One that has begun is never cut off: half a migration is worse than a slow one.
    """
    unstarted = [each for each in found if not may_have_run(each) and each["lastStatus"] != "STOPPED"]
    for each in unstarted:
        ecs.call("StopTask", cluster=run.cluster, task=each["taskArn"], reason="It had not started by the deadline")
    task.never_ran = len(found) == len(task.arns) and not any(map(may_have_run, found))
    if unstarted:
        evidence = f"It never started: it was still {status}, and has been stopped."
        remedy = "Check the cluster's capacity."
    else:
        evidence = f"It has no exit code: it is {status}."
        remedy = (
            "If it still runs, it is left to finish and the next run waits for it. Consider raising timeoutSeconds."
        )
    return Problem(code=Code.TASK_UNFINISHED, resource=run.resource, evidence=evidence, remedy=remedy)
