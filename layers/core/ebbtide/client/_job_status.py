"""How a stack's named jobs are doing."""

from datetime import datetime

from ebbtide.model.base import Document
from ebbtide.model.records import StackState
from ebbtide.model.result import Drift, Outcome
from ebbtide.store import Store


class JobStatus(Document):
    task: str
    schedule: str | None = None
    time_zone: str | None = None
    is_disabled: bool = False
    """Its schedule is turned off."""
    last_run_id: str | None = None
    last_outcome: Outcome | None = None
    """None while that run is open."""
    last_success_at: datetime | None = None
    last_failure_at: datetime | None = None

    @property
    def is_failing(self) -> bool:
        """Whether the last of its jobs to end did not succeed."""
        return bool(self.last_failure_at and self.last_failure_at >= (self.last_success_at or self.last_failure_at))


def jobs_of(store: Store, stack: str, state: StackState, drift: list[Drift]) -> list[JobStatus]:
    schedules = {
        resource.removeprefix("schedule/"): owned.applied
        for resource, owned in state.resources.items()
        if resource.startswith("schedule/")
    }
    live_states = {each.resource: each.live for each in drift if each.field == "state"}
    records = {record.task: record for record in store.jobs.all(stack)}
    manual = [name for last in state.releases[-1:] for name, each in last.jobs.items() if each.startswith("manual")]
    deleted = {each.resource for each in drift if each.field == "exists"}
    jobs = []
    for task in sorted({*schedules, *records, *manual}):
        applied = schedules.get(task, {})
        record = records.get(task)
        jobs.append(
            JobStatus(
                task=task,
                schedule=None if f"schedule/{task}" in deleted else applied.get("schedule"),
                time_zone=applied.get("timeZone"),
                is_disabled=live_states.get(f"schedule/{task}", applied.get("state")) == "DISABLED",
                last_run_id=record.run_id if record else None,
                last_outcome=record.outcome if record else None,
                last_success_at=record.last_success_at if record else None,
                last_failure_at=record.last_failure_at if record else None,
            )
        )
    return jobs
