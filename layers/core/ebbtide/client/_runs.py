"""Runs, as a caller sees them."""

import heapq
from datetime import datetime
from itertools import islice

from ebbtide.model.base import Document
from ebbtide.model.records import RunRecord
from ebbtide.model.result import Outcome, Result, Timeline
from ebbtide.store import Store


class RunHandle(Document):
    """A request that has been sent. It is all that `Client.wait` needs, also in another process."""

    stack: str
    execution_arn: str
    is_dry_run: bool = False
    run_id: str | None = None
    """None until the run is seen to start. For a repeated request, the run whose result it shares."""


class RunSummary(Document):
    run_id: str
    action: str
    request_id: str
    execution_arn: str
    stack: str | None
    reason: str | None
    outcome: Outcome | None
    """None while the run is open."""
    started_at: datetime
    finished_at: datetime | None
    labels: dict[str, str] = {}
    sent_by: str | None = None
    task: str | None = None
    """For a job: the name of its task."""
    is_dry_run: bool = False


class RunDetails(Document):
    run: RunSummary
    timeline: Timeline
    result: Result | None
    """None while the run is open, and once its result is no longer kept."""


def summary_of(record: RunRecord) -> RunSummary:
    return RunSummary.model_validate(record, from_attributes=True)


def history_of(store: Store, stack: str, limit: int, *, plans: bool, jobs: bool) -> list[RunSummary]:
    sources = [store.runs.history(stack), store.runs.jobs(stack) if jobs else iter(())]
    records = heapq.merge(*sources, key=lambda record: record.started_at, reverse=True)
    wanted = (record for record in records if plans or not record.is_dry_run)
    return [summary_of(record) for record in islice(wanted, limit)]
