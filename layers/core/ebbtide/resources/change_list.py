"""The run's list of changes, kept true as it goes: what it has done, and what it meant to do and leaves."""

from typing import Literal

from ebbtide.aws import ecs
from ebbtide.decisions import live, ownership
from ebbtide.decisions.ownership import OWNER_TAG_KEYS
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.result import Change, Problem
from ebbtide.runtime.run import Run


def record_planned(run: Run, changes: list[Change]) -> None:
    run.journal.changes = list(changes)


def add_unforeseen(run: Run, change: Change) -> None:
    run.journal.changes.append(change)


def mark_changed(run: Run, resource: str) -> None:
    """Record that a planned change has been made. A run that stops lists the resource only after this."""
    if resource not in run.journal.carried_out:
        run.journal.carried_out.append(resource)


def mark_done(run: Run, resource: str, change: Literal["delete", "disown"] = "delete") -> None:
    """Record a removal, which the plan may not have foreseen. A run that stops lists no others."""
    journal = run.journal
    if resource not in journal.carried_out:
        journal.carried_out.append(resource)
        if not any(each.resource == resource for each in journal.changes):
            journal.changes.append(Change(resource=resource, change=change))


def disown(run: Run, resource: str, arn: str, *, is_tagged: bool) -> None:
    """Take Ebbtide's tags off an ECS resource, and record that."""
    with run.working_on(resource):
        if is_tagged:
            ecs.retag(arn, [], OWNER_TAG_KEYS)
        mark_done(run, resource, "disown")
        run.note(resource, "disowned")


def find_unrecorded(run: Run, services: dict[str, Service]) -> None:
    """Learn from ECS what a step deleted before it was cut off. `services` is a fresh read of the run's deletions."""
    journal = run.journal
    if not any(problem.code in (Code.ABORTED, Code.INTERNAL_ERROR) for problem in journal.problems):
        return
    for deletion in journal.deletions:
        service = services.get(deletion.name)
        is_deleted = service and not live.is_active(service) and ownership.is_same_service(service, deletion.created_at)
        if deletion.phase == "waiting" and is_deleted:
            deletion.wait_for_drain(deletion.deleted_at)
    done = set(journal.carried_out)
    for change in journal.changes:
        kind, _, name = change.resource.partition("/")
        if (kind, change.change) == ("task-definition", "delete") and change.resource not in done:
            run.check_time()
            if (ecs.describe_task_definition(name) or {}).get("deregisteredAt", 0) < journal.run.started_at:
                return  # They go in this order, so the step came no further.
            journal.carried_out.append(change.resource)


def report_blocker(run: Run, *problems: Problem) -> None:
    run.report(*problems)
    drop_from_changes(run, *(problem.resource for problem in problems))


def drop_from_changes(run: Run, *resources: str) -> None:
    left = set(resources)
    run.journal.changes = [
        each for each in run.journal.changes if each.change not in ("delete", "disown") or each.resource not in left
    ]
