"""Judging a one-off task. Only an explicit exit code 0 is success."""

from ebbtide.decisions.diagnosis import diagnose_task, has_run
from ebbtide.model.base import Json
from ebbtide.model.journal import Failure


def judge_task(resource: str, task: Json, containers: list[str]) -> Failure | None:
    """`task` is STOPPED, and the exit codes of `containers` count."""
    codes = {each["name"]: each.get("exitCode") for each in task.get("containers", [])}
    wrong = [name for name in containers if codes.get(name) != 0]
    # A program that is stopped from outside may well exit 0 with its work undone.
    ran_to_its_end = task.get("stopCode", "EssentialContainerExited") == "EssentialContainerExited"
    if ran_to_its_end and containers and not wrong:
        return None
    failure = diagnose_task(resource, task)
    if failure.problem.code in ("ContainerCrashed", "Interrupted", "UnknownCause"):
        exits = [
            f"{name} has no exit code" if codes.get(name) is None else f"{name} exited with {codes[name]}"
            for name in wrong
        ]
        failure.problem.code = "TaskFailed"
        failure.problem.evidence += "".join(f". The container {text}" for text in exits)
        failure.problem.remedy = "No service was changed. Read the task's logs, and check what it left half done."
        if len(containers) > 1:
            failure.problem.remedy += " To judge the task by one container alone, name it in `container`."
        if len(wrong) == 1 and has_run(task):
            failure.container = wrong[0]
    return failure
