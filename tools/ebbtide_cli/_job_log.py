"""A job's log, printed while `ebbtide run` waits. No trouble with the log changes the job's verdict."""

import time
from collections.abc import Callable
from typing import Any

from ebbtide.client import AccessDenied, Client, LogReader, Moment, OperationError, Result, RunHandle
from ebbtide_cli import output
from ebbtide_cli.logs import log_line

_READ_SECONDS = 3
_LATE_SECONDS = 3
"""A container's last lines reach CloudWatch a little after it has stopped."""


class JobLog:
    def __init__(self, client: Client, *, stderr: bool) -> None:
        self._client = client
        self._stderr = stderr
        self._run: RunHandle | None = None
        self._reader: LogReader | None = None
        self._noted = 0
        self._read_at = 0.0

    def run(self, on_run: Callable[[RunHandle], None], on_progress: Callable[[Moment], None], **job: Any) -> Result:
        """As `Client.run`, with the log."""

        def started(run: RunHandle) -> None:
            on_run(run)
            self._run, self._reader = run if run.run_id and not run.is_dry_run else None, None

        result = self._client.run(on_run=started, on_progress=on_progress, on_poll=self._poll, **job)
        if self._run and result.outcome != "REJECTED":
            time.sleep(_LATE_SECONDS)
            if error := self._print():
                output.note(f"The log may not be whole. {error}")
        return result

    def _poll(self) -> None:
        if time.time() - self._read_at >= _READ_SECONDS and isinstance(error := self._print(), AccessDenied):
            output.note(f"The log is not shown. {error}")
            self._run = None

    def _print(self) -> OperationError | None:
        if self._run is None:
            return None
        self._read_at = time.time()
        try:
            self._reader = self._reader or self._client.log_reader(self._run.stack, run_id=self._run.run_id)
            lines = self._reader.read()
        except OperationError as error:
            return error
        output.show(*self._reader.notes[self._noted :], stderr=True)
        self._noted = len(self._reader.notes)
        output.show(*map(log_line, lines), stderr=self._stderr, verbatim=True)
        return None
