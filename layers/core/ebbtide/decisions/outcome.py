"""How a run ended, read from its journal."""

from ebbtide.model._codes import Code
from ebbtide.model.journal import Journal
from ebbtide.model.result import Change, Outcome, Problem

_EXPIRY_RETRY_SECONDS = 6 * 3600


def outcome_of(journal: Journal) -> Outcome:
    if journal.outcome is not None:
        return _after_failure(journal, journal.outcome)
    if journal.options.dry_run:
        return Outcome.PLANNED
    if journal.problems:
        return Outcome.BLOCKED if journal.run.action == "teardown" else Outcome.FAILED
    did_nothing = (
        not journal.changes
        and journal.baking_since is None
        and all(rollout.kind == "keep" for rollout in journal.rollouts)
    )
    return Outcome.UNCHANGED if journal.run.action == "deploy" and did_nothing else Outcome.SUCCEEDED


def _after_failure(journal: Journal, outcome: Outcome) -> Outcome:
    if journal.undo is None:
        return outcome
    unreturned = [back for back in journal.undo if back.phase != "done"]
    has_failed = journal.rollback_failed or any(each.undo_outcome == "failed" for each in journal.resources)
    if has_failed or any(not back.is_overtaken for back in unreturned):
        return Outcome.FAILED
    if unreturned:
        return Outcome.SUPERSEDED
    is_whole = len(journal.undo) == sum(rollout.begun_at is not None for rollout in journal.rollouts)
    is_whole &= not any(each.begun_at is None and each.phase in ("rolling", "failed") for each in journal.rollouts)
    has_restored = any(back.kind != "delete" for back in journal.undo)
    has_kept_a_service = any(each.kind == "keep" for each in journal.rollouts)
    has_restored |= has_kept_a_service and any(each.undo_outcome for each in journal.resources)
    serves_again = is_whole and has_restored
    # Of a requested rollback, `ROLLED_BACK` would read as success.
    is_deploy = journal.run.action == "deploy"
    return Outcome.ROLLED_BACK if outcome == Outcome.FAILED and serves_again and is_deploy else outcome


def changes_begun(journal: Journal, outcome: Outcome) -> list[Change]:
    """Return the planned changes, without those that a stopped run never reached."""
    if outcome.is_green or outcome == Outcome.REJECTED:
        return journal.changes if outcome.is_green else []
    unreached = {each.resource for each in journal.rollouts if each.begun_at is None}
    unreached |= {each.resource for each in journal.deletions if each.phase == "waiting"}
    unreached |= {f"task/{each.name}" for each in journal.tasks if each.started_at is None}
    unreached |= {f"task-definition/{each.family}" for each in journal.revisions.values() if each.arn is None}
    unreached |= {f"task-definition/{each.family}" for each in journal.revisions.values() if each.retag}
    unreached |= {change.resource for change in journal.changes if _needs_a_mark(change)} - set(journal.carried_out)
    return [change for change in journal.changes if change.resource not in unreached]


def _needs_a_mark(change: Change) -> bool:
    """Return whether only `carried_out` can tell that this change was made."""
    kind = change.resource.partition("/")[0]
    has_own_record = kind in ("service", "task-definition") or change.change == "run"
    return not has_own_record or change.change == "disown" or (change.change == "delete" and kind != "service")


def next_expiry(journal: Journal, outcome: Outcome, expires_at: float | None, now: float) -> float | None:
    """Return the stack's expiry after a run that was applied."""
    if journal.run.action == "deploy":
        seconds = journal.options.expires_after_seconds
        return round(now + seconds, 3) if seconds else None
    if journal.run.action in ("teardown", "disown") and outcome.is_green:
        return None
    is_overdue = journal.run.action == "teardown" and expires_at is not None and expires_at <= now
    return round(now + _EXPIRY_RETRY_SECONDS, 3) if is_overdue else expires_at


def closing_warnings(journal: Journal, outcome: Outcome) -> list[Problem]:
    is_refused = outcome in (Outcome.REJECTED, Outcome.SUPERSEDED, Outcome.FAILED) and journal.earlier_releases is None
    if is_refused and journal.options.freeze:
        evidence = "The rollback was refused, so the stack was not frozen."
        remedy = "Run `ebbtide freeze` if you need that."
        return [Problem(code=Code.NOT_FROZEN, resource=f"stack/{journal.run.stack}", evidence=evidence, remedy=remedy)]
    if outcome.is_green:
        return [
            Problem(
                code=Code.NO_TASKS,
                resource=f"service/{serving.service}",
                evidence="The service runs no tasks, so nothing shows that its task definition works.",
                remedy="Nothing, if you meant that or a schedule did. A DAEMON service needs container instances.",
            )
            for serving in journal.serving.values()
            if 0 in (serving.running, serving.desired) and outcome != Outcome.PLANNED
        ]
    return _what_stays(journal, outcome) + _not_restored(journal) + _not_taken_over(journal) + _task_effects(journal)


def _task_effects(journal: Journal) -> list[Problem]:
    return [
        Problem(
            code=Code.TASK_EFFECTS_REMAIN,
            resource=f"task/{task.name}",
            evidence="The task ran, and nothing undoes what it did."
            if task.done
            else "The task may have done part of its work.",
            remedy="Check that what is serving now can live with that, such as a migrated database.",
        )
        for task in journal.tasks
        if task.arns and not task.never_ran and not journal.verified and journal.run.action != "run"
    ]


def _what_stays(journal: Journal, outcome: Outcome) -> list[Problem]:
    """Warn where the outcome would mislead: a stopped run that undid nothing, or a service that is short of tasks."""
    has_changed = any(each.begun_at for each in journal.rollouts) or any(each.is_begun for each in journal.resources)
    if journal.run.action == "scale":
        evidence = "The counts stay as this request has set them, and ECS goes on trying."
        stays = Problem(
            code=Code.NOT_UNDONE,
            resource=f"stack/{journal.run.stack}",
            evidence=evidence,
            remedy="Scale again if you want other counts.",
        )
        return [stays] if has_changed and journal.changes and outcome == Outcome.FAILED else []
    is_too_late = journal.undo is None and (journal.verified or not journal.may_undo)
    if is_too_late and has_changed and journal.outcome in (Outcome.CANCELLED, Outcome.FAILED):
        evidence = "The rollout had finished, and the run was tidying up. Nothing was undone."
        remedy = "Roll back if you do not want this release."
        return [Problem(code=Code.NOT_UNDONE, resource=f"stack/{journal.run.stack}", evidence=evidence, remedy=remedy)]
    if journal.baking_since and has_changed and journal.undo is None and not journal.verified:
        evidence = "The release did not finish its bake, and nothing was undone. It may still be serving."
        remedy = "Deploy it again to bake it, or roll back."
        return [Problem(code=Code.NOT_UNDONE, resource=f"stack/{journal.run.stack}", evidence=evidence, remedy=remedy)]
    unchanged = (
        journal.serving.get(each.name) for each in journal.rollouts if each.begun_at is None and not each.is_excused
    )
    return [
        Problem(
            code=Code.BELOW_COUNT,
            resource=f"service/{serving.service}",
            evidence=f"The run did not change this service, and {serving.running} of {serving.desired} tasks run.",
            remedy="Look at it with `ebbtide status`.",
        )
        for serving in unchanged
        if serving and serving.running < serving.desired and outcome == Outcome.ROLLED_BACK
    ]


def _not_restored(journal: Journal) -> list[Problem]:
    """Name what went with a replaced service, where the run has ended before it could put that back."""
    has_failed = journal.outcome is not None and not journal.verified
    replaced = {each.name for each in journal.rollouts if each.deleted_at and has_failed}
    return [
        Problem(
            code=Code.NOT_UNDONE,
            resource=work.resource,
            evidence="It was deleted with its service, and the run ended before restoring it.",
            remedy="Deploy or roll back. Either restores it as it was.",
        )
        for work in journal.resources
        if work.is_replaced and work.resource.partition("/")[2] in replaced and not (work.is_done or work.undo_outcome)
    ]


def _not_taken_over(journal: Journal) -> list[Problem]:
    return [
        Problem(
            code=Code.ROUTE_DOWNTIME,
            resource=work.resource,
            evidence="The run ended in the middle of replacing a route. The old rule may still get the requests, "
            "and answers 503 once its tasks have gone.",
            remedy="Deploy or roll back now. Either finishes with one route.",
        )
        for work in journal.resources
        if work.follows_removals and work.is_begun and not (work.is_done or work.undo_outcome)
    ]
