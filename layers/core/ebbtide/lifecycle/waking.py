"""Cutting other runs' waits short. A wake-up is only a hint: without it, the run's timer ends the wait."""

from collections.abc import Iterable

from ebbtide.aws import workflows
from ebbtide.runtime.run import Run
from ebbtide.store import Store


def wake_runs(run: Run, run_ids: Iterable[str]) -> None:
    """Wake those runs of the stack from a long sleep."""
    for run_id in run_ids:
        if token := run.store.sleepers.take_task_token(run.stack, run_id):
            workflows.wake(token)


def wake_holder(store: Store, stack: str, troubled_at: float | None = None) -> None:
    """Wake the run that holds the stack's lock, if it waits for an ECS event."""
    if token := store.stacks.take_task_token(stack, troubled_at):
        workflows.wake(token)


def wake_cancelled(run: Run, run_ids: Iterable[str]) -> None:
    """Wake the runs, whether they sleep or wait for an ECS event."""
    wake_holder(run.store, run.stack)
    wake_runs(run, run_ids)


def open_jobs(store: Store, stack: str) -> list[str]:
    return [each.run_id for each in store.runs.open_runs(stack) if each.action == "run"]


def wake_jobs(store: Store, stack: str) -> None:
    for run_id in open_jobs(store, stack):
        if token := store.sleepers.take_task_token(stack, run_id):
            workflows.wake(token)


def wake_watchers(store: Store, alarm: str, now: float) -> None:
    for stack in {each.stack for each in store.runs.open_runs() if each.stack and each.takes_lock}:
        if alarm in store.stacks.head(stack).alarms:
            wake_holder(store, stack, troubled_at=now)
