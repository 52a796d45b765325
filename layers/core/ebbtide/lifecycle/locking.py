"""A stack's lock, and the queue of runs that wait for it: one run at a time, oldest request first."""

import math
from dataclasses import dataclass

from ebbtide.decisions.order import check_not_cancelled
from ebbtide.decisions.pacing import queue_poll_seconds
from ebbtide.lifecycle.baking import why_waiting
from ebbtide.model._codes import Code
from ebbtide.model.errors import Cancelled, Stop
from ebbtide.model.records import RunRecord, StackHead
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run


@dataclass
class Queue:
    waiting: list[RunRecord]
    """The open runs that still want the lock."""
    run_ids: list[str]
    """Theirs, this run's and the holder's, oldest request first."""


def read_queue(run: Run) -> Queue:
    open_runs = [each for each in run.store.runs.open_runs(run.stack) if each.takes_lock]
    # A cancelled run will never take the lock, however long it sleeps.
    waiting = [each for each in open_runs if not _is_cancelled(each, run.head)]
    queued = {run.id, run.head.lock_run_id, *(each.run_id for each in waiting)}
    run_ids = [each.run_id for each in open_runs if each.run_id in queued]
    if run.id not in run_ids:
        evidence = "The execution ended before its turn came."
        remedy = "Send the request again."
        raise Cancelled(Problem(code=Code.ABORTED, resource=run.resource, evidence=evidence, remedy=remedy))
    return Queue(waiting, run_ids)


def take_lock(run: Run, queue: Queue) -> bool:
    """Take the lock if the run's turn has come. Runs that have ended are dropped from the queue."""
    stacks = run.store.stacks
    holder = run.head.lock_run_id
    run_ids = queue.run_ids
    if holder and holder not in run_ids:
        # A run frees the lock before it leaves the queue, so this one was taken by a dead run's last Lambda.
        stacks.revoke(run.stack, holder, run.now + run.settings.step_seconds)
    while holder is None and run_ids[0] != run.id and run.store.documents.result(run_ids[0]):
        del run_ids[0]  # It has finished, and stays open only until that can be announced.
    if run.id in (run_ids[0], holder) and stacks.lock(run.stack, run.id, run.now):
        run.note_locked()
        return True
    text = f"waiting for the run {holder or run_ids[0]}{why_waiting(run.head)}"
    if text not in [moment.text for moment in run.journal.timeline.moments[-1:]]:
        run.note(run.resource, text)
    return False


def seconds_to_wait(run: Run, queue: Queue) -> int:
    if run.head.lock_free_at is not None and run.head.lock_free_at > run.now:
        return math.ceil(run.head.lock_free_at - run.now)
    if run.head.is_baking:  # The end of that run wakes this one.
        return max(60, queue_poll_seconds(run.now - run.record.started_at, run.steps))
    seconds = queue_poll_seconds(run.now - run.record.started_at, run.steps)
    ahead = [each for each in queue.run_ids[: queue.run_ids.index(run.id)] if each != run.head.lock_run_id]
    return max(seconds, min(10 * len(ahead), 30))  # Only the next in line need look often.


def _is_cancelled(record: RunRecord, head: StackHead) -> bool:
    try:
        check_not_cancelled(record, head)
    except Stop:
        return True
    return False
