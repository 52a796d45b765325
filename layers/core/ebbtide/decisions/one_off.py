"""Judging a one-off task. Only an explicit exit code 0 is success."""

import re

from ebbtide.decisions._diagnosis_rules import LOST, UNKNOWN
from ebbtide.decisions.diagnosis import RULE_BY_CODE, diagnose_task, has_run, rule_for
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Task
from ebbtide.model.journal import Failure

_MOST_DOUBTFUL_RESTARTS = 2


def judge_task(resource: str, task: Task, containers: list[str]) -> Failure | None:
    """Return why a STOPPED task failed, or None if it succeeded. The exit codes of `containers` count."""
    codes = {each["name"]: each.get("exitCode") for each in task.get("containers", [])}
    wrong = [name for name in containers if codes.get(name) != 0]
    # A program that is stopped from outside may well exit 0 with its work undone.
    ran_to_its_end = task.get("stopCode", "EssentialContainerExited") == "EssentialContainerExited"
    if ran_to_its_end and containers and not wrong:
        return None
    failure = diagnose_task(resource, task)
    is_cut_short = may_have_run(task) and RULE_BY_CODE[failure.problem.code].fault == "platform"
    if is_cut_short or failure.problem.code in (
        Code.CONTAINER_CRASHED,
        Code.CONTAINER_LOST,
        Code.INTERRUPTED,
        Code.UNKNOWN_CAUSE,
    ):
        exits = [
            f"{name} has no exit code" if codes.get(name) is None else f"{name} exited with {codes[name]}"
            for name in wrong
        ]
        failure.problem.code = Code.TASK_FAILED
        failure.problem.evidence += "".join(f". The container {text}" for text in exits)
        failure.problem.remedy = "Read the task's logs, and check what it left half done."
        if len(containers) > 1:
            failure.problem.remedy += " To judge the task by one container alone, name it in `container`."
        # A task that did not start was ended by an init container, whose logs are the only ones.
        if len(wrong) == 1 and has_run(task) and task.get("stopCode") != "TaskFailedToStart":
            failure.container = wrong[0]
    return failure


def may_start_again(task: Task, doubtful_starts: int = 0) -> bool:
    """Return whether something that may pass stopped this task before any of its containers can have run.

    `doubtful_starts` counts the earlier attempts whose cause may have been the release's fault.
    """
    if task["lastStatus"] != "STOPPED" or task.get("stopCode") == "UserInitiated" or may_have_run(task):
        return False
    problem = diagnose_task("", task).problem
    rule = RULE_BY_CODE[problem.code]
    if rule.fault == "platform":
        return not _asks_too_much(problem.evidence)
    may_pass = rule.patience == "second" or (rule.fault == "unknown" and rule not in (LOST, UNKNOWN))
    return may_pass and doubtful_starts < _MOST_DOUBTFUL_RESTARTS


def may_place_later(refusal: str) -> bool:
    """Return whether what kept RunTask from placing a task may pass."""
    return rule_for(refusal).fault == "platform" and not _asks_too_much(refusal)


def _asks_too_much(evidence: str) -> bool:
    """Return whether a refusal is about what the task asks of an instance, and not about how full the cluster is."""
    return bool(re.search(r"\b(ATTRIBUTE|LOCATION)\b|placement constraint|above your limit", evidence))


def may_have_run(task: Task) -> bool:
    """Return whether any of the task's containers may have begun its work.

    A task is PENDING while its init container works, and a container whose host is lost gets no exit code.
    """
    containers = task.get("containers", [])
    # An agent that reports a failed set-up is alive, and gives an exit code to whatever it has run.
    is_set_up_failure = task.get("stoppedReason", "").startswith(
        ("CannotPullContainerError", "ResourceInitializationError")
    )
    if is_set_up_failure and task.get("lastStatus") == "STOPPED":
        return has_run(task)
    return has_run(task) or any(each.get("runtimeId") or each.get("lastStatus") == "RUNNING" for each in containers)
