"""Runs, found by execution, by stack, by request id, or among those still open."""

from collections.abc import Iterator

from ebbtide.decisions.order import _is_job
from ebbtide.model.records import RequestUse, RunRecord
from ebbtide.store.table import Key, Table

# Step Functions frees an execution's name after 90 days, and a name is the default request id.
NAME_DAYS = 89
HISTORY_DAYS = 400
_JOB_DAYS = 30


class Runs:
    def __init__(self, table: Table) -> None:
        self._table = table

    def of_execution(self, execution_arn: str) -> RunRecord | None:
        return self._get((f"execution#{execution_arn}", "run"))

    def register(self, run: RunRecord) -> RunRecord:
        """Give the execution its run, or return the one that it already has."""
        if self._table.put((f"execution#{run.execution_arn}", "run"), run, days=NAME_DAYS, only_new=True):
            return run
        return self.of_execution(run.execution_arn) or run

    def join(self, run: RunRecord) -> None:
        self._table.put((f"execution#{run.execution_arn}", "run"), run, days=NAME_DAYS)

    def use_request_id(self, run: RunRecord, digest: str) -> RequestUse:
        """Record a use of the run's request id, and return its first use, which may be this one."""
        key = (f"stack#{run.stack}", f"request#{run.request_id}")
        use = RequestUse(run_id=run.run_id, digest=digest)
        if self._table.put(key, use, days=min(NAME_DAYS, _days(run) - 1), only_new=True):
            return use
        return RequestUse.model_validate(self._table.get(key) or use)

    def open(self, run: RunRecord) -> None:
        self._table.put(_ticket(run), run)
        if run.stack:
            self._table.put(_key(run.stack, run.run_id), run, days=_days(run), only_new=True)

    def close(self, run: RunRecord) -> None:
        if run.stack and not self.is_finished(run.stack, run.run_id):
            self._table.put(_key(run.stack, run.run_id), run, days=_days(run))
        self._table.delete(_ticket(run))

    def open_runs(self, stack: str | None = None) -> list[RunRecord]:
        """Return the runs that have not ended, oldest request first within each stack."""
        return [RunRecord.model_validate(item) for item in self._table.query("open", f"{stack}#" if stack else "")]

    def get(self, stack: str, run_id: str) -> RunRecord | None:
        return self._get(_key(stack, run_id))

    def is_finished(self, stack: str, run_id: str) -> bool:
        run = self.get(stack, run_id)
        return run is not None and run.outcome is not None

    def is_closed(self, run: RunRecord) -> bool:
        return bool(run.stack and self.is_finished(run.stack, run.run_id)) and not self._table.get(_ticket(run))

    def history(self, stack: str) -> Iterator[RunRecord]:
        """Yield the stack's runs, newest first."""
        return map(RunRecord.model_validate, self._table.query(f"stack#{stack}", "run#", newest_first=True))

    def jobs(self, stack: str) -> Iterator[RunRecord]:
        """Yield the stack's jobs, newest first. They are not in its history, which one a minute would bury."""
        return map(RunRecord.model_validate, self._table.query(f"stack#{stack}", "job#", newest_first=True))

    def _get(self, key: Key) -> RunRecord | None:
        item = self._table.get(key)
        return RunRecord.model_validate(item) if item else None


def _key(stack: str, run_id: str) -> Key:
    return f"stack#{stack}", f"{'job' if _is_job(run_id) else 'run'}#{run_id}"


def _days(run: RunRecord) -> int:
    return _JOB_DAYS if _is_job(run.run_id) else HISTORY_DAYS


def _ticket(run: RunRecord) -> Key:
    return "open", f"{run.stack or ''}#{run.requested_at:018.6f}#{run.run_id}"
