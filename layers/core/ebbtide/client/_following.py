"""Follows a run to its result, by reading the installation's store."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

from ebbtide.aws import workflows
from ebbtide.client._errors import OperationError, is_denial
from ebbtide.model.errors import AwsError, Pause
from ebbtide.model.result import Moment, Result
from ebbtide.store import Store

PATIENCE_SECONDS = 300
"""How long to wait for something that takes seconds when all is well."""


@dataclass(frozen=True)
class Started:
    run_id: str


class Waiting:
    """A look has found no result yet."""


def usual_poll_seconds(waited: float) -> float:
    return min(1 if waited < 180 else 5, max(0.25, waited / 10))


def updates(
    store: Store,
    execution_arn: str,
    *,
    poll_seconds: Callable[[float], float] = usual_poll_seconds,
    patience: float = PATIENCE_SECONDS,
    timeout: float = math.inf,
) -> Iterator[Started | Moment | Waiting | Result]:
    """Yield the run's start, each moment of its timeline, and last its result. A short outage is waited out."""
    follower = _Follower(store, execution_arn, patience)
    began = answered = time.time()
    while True:
        try:
            if result := (yield from follower.look()):
                yield result
                return
            answered = time.time()
        except Pause:
            if time.time() - answered > PATIENCE_SECONDS:
                raise
        waited = time.time() - began
        if waited >= timeout:
            raise OperationError(f"The run has no result after {timeout:g} s of waiting. It goes on.")
        yield Waiting()
        time.sleep(min(poll_seconds(waited), timeout - waited))


class _Follower:
    def __init__(self, store: Store, execution_arn: str, patience: float) -> None:
        self.store = store
        self.execution_arn = execution_arn
        self.patience = patience
        self.run_id: str | None = None
        self.position = 0
        self.known_alive_at = time.time()
        self.ended: str | None = None

    def look(self) -> Generator[Started | Moment, None, Result | None]:
        """Yield what is new, and return the result if there is one."""
        # Read again each time: a repeated request learns only later whose result it shares.
        record = self.store.runs.of_execution(self.execution_arn)
        if record is None:
            if time.time() - self.known_alive_at > self.patience:
                raise OperationError(
                    f"The request was sent, but no run has started after {self.patience:.0f} s. It may still start. "
                    "Look in the installation's dead-letter queue, and run `ebbtide doctor`."
                )
            return None
        if record.result_id != self.run_id:
            self.run_id, self.position = record.result_id, 0
            yield Started(self.run_id)
        # The result is read first, so that the timeline is complete whenever there is one.
        result = self.store.documents.result(self.run_id)
        timeline = self.store.documents.timeline(self.run_id)
        for moment in timeline.moments[max(0, self.position - timeline.dropped) :]:
            self.known_alive_at = time.time()
            yield moment
        self.position = timeline.dropped + len(timeline.moments)
        if result is None and time.time() - self.known_alive_at > 2 * PATIENCE_SECONDS:
            self._confirm_alive()
        return result

    def _confirm_alive(self) -> None:
        """Raise an error if the execution has ended and its run still has no result one round later.

        The installation gives a dead run its result, which takes a moment.
        """
        if self.ended:
            raise OperationError(f"The execution is {self.ended}, but its run has no result. Run `ebbtide doctor`.")
        try:
            execution = workflows.describe_execution(self.execution_arn)
        except AwsError as error:
            if not is_denial(error):
                raise
        else:
            status = execution["status"] if execution else "gone"
            self.ended = None if status == "RUNNING" else status
        self.known_alive_at = time.time()
