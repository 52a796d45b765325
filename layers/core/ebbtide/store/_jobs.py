"""Each named task's latest job, which keeps the task from running twice at once."""

from ebbtide.model.records import _JobRecord
from ebbtide.model.result import Outcome
from ebbtide.store.table import Key, Table

_IS_ITS_JOB = "#runId = :run"


class _Jobs:
    def __init__(self, table: Table) -> None:
        self._table = table

    def all(self, stack: str) -> list[_JobRecord]:
        return [_JobRecord.model_validate(item) for item in self._table.query(f"stack#{stack}", "task#")]

    def get(self, stack: str, task: str) -> _JobRecord | None:
        item = self._table.get(_key(stack, task))
        return _JobRecord.model_validate(item) if item else None

    def take(self, stack: str, task: str, run_id: str, after: str | None) -> bool:
        """Make this the task's latest job. Return False if another has come since the one of the run `after`."""
        change = "SET #runId = :run, #task = :task, #version = :one REMOVE #taskArns, #outcome, #finishedAt"
        condition = "#runId = :after" if after else "attribute_not_exists(#runId)"
        values = {"run": run_id, "task": task, "one": 1, "after": after}
        return self._table.update(_key(stack, task), change, condition, **values) is not None

    def finish(self, stack: str, task: str, run_id: str, outcome: Outcome, at: float, task_arns: list[str]) -> None:
        change = "SET #outcome = :outcome, #finishedAt = :at, #taskArns = :arns"
        change += ", #lastSuccessAt = :at" if outcome.is_green else ", #lastFailureAt = :at"
        self._table.update(_key(stack, task), change, _IS_ITS_JOB, run=run_id, outcome=outcome, at=at, arns=task_arns)

    def forget(self, stack: str, task: str) -> None:
        self._table.delete(_key(stack, task))


def _key(stack: str, task: str) -> Key:
    return f"stack#{stack}", f"task#{task}"
