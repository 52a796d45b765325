"""How a run ended, read from its journal."""

from ebbtide.model.journal import Journal
from ebbtide.model.result import Outcome, Problem

_EXPIRY_RETRY_SECONDS = 6 * 3600


def outcome_of(journal: Journal) -> Outcome:
    if journal.outcome is not None:
        return _after_failure(journal, journal.outcome)
    if journal.options.dry_run:
        return Outcome.PLANNED
    if journal.problems:
        return Outcome.BLOCKED if journal.run.action == "teardown" else Outcome.FAILED
    did_nothing = not journal.changes and all(rollout.kind == "keep" for rollout in journal.rollouts)
    return Outcome.UNCHANGED if journal.run.action == "deploy" and did_nothing else Outcome.SUCCEEDED


def _after_failure(journal: Journal, outcome: Outcome) -> Outcome:
    if journal.undo is None:
        return outcome
    unreturned = [back for back in journal.undo if back.phase != "done"]
    if journal.rollback_failed or any(not back.is_overtaken for back in unreturned):
        return Outcome.FAILED
    if unreturned:
        return Outcome.SUPERSEDED
    is_whole = len(journal.undo) == sum(rollout.begun_at is not None for rollout in journal.rollouts)
    serves_again = is_whole and any(back.kind != "delete" for back in journal.undo)
    return Outcome.ROLLED_BACK if outcome == Outcome.FAILED and serves_again else outcome


def next_expiry(journal: Journal, outcome: Outcome, expires_at: float | None, now: float) -> float | None:
    """The stack's expiry after a run that was applied."""
    if journal.run.action == "deploy":
        seconds = journal.options.expires_after_seconds
        return round(now + seconds, 3) if seconds else None
    if journal.run.action in ("teardown", "disown") and outcome.is_green:
        return None
    is_overdue = journal.run.action == "teardown" and expires_at is not None and expires_at <= now
    return round(now + _EXPIRY_RETRY_SECONDS, 3) if is_overdue else expires_at


def closing_warnings(journal: Journal, outcome: Outcome) -> list[Problem]:
    if outcome.is_green:
        return [
            Problem(
                code="NoTasks",
                resource=f"service/{serving.service}",
                evidence="The service runs no tasks, so nothing shows that its task definition works.",
                remedy="Nothing, if you meant that. A DAEMON service needs container instances.",
            )
            for serving in journal.serving.values()
            if serving.running == 0 and outcome != Outcome.PLANNED
        ]
    return [
        Problem(
            code="TaskEffectsRemain",
            resource=f"task/{task.name}",
            evidence="The task ran, and nothing undoes what it did."
            if task.done
            else "The task may have done part of its work.",
            remedy="Check that what is serving now can live with that, such as a migrated database.",
        )
        for task in journal.tasks
        if task.arns and not task.never_ran and not journal.verified
    ]
