"""Giving a run its one result, whether it finished or its execution died."""

from contextlib import suppress
from datetime import UTC, datetime

from ebbtide.aws import ecs
from ebbtide.decisions import live, outcome, refusals
from ebbtide.decisions.explanation import abridged
from ebbtide.decisions.ownership import is_own_service
from ebbtide.decisions.refusals import crash
from ebbtide.lifecycle import jobs
from ebbtide.lifecycle.announcements import announce
from ebbtide.lifecycle.open_deploys import cancellations
from ebbtide.lifecycle.stack_state import record_outcome
from ebbtide.lifecycle.task_images import note_task_images
from ebbtide.lifecycle.waking import wake_runs
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Failed, Pause
from ebbtide.model.journal import Status
from ebbtide.model.result import Outcome, Problem, Result
from ebbtide.resources.change_list import find_unrecorded
from ebbtide.resources.services.image_digests import digest_warnings, name_digests
from ebbtide.resources.services.serving import replace_serving, say_what_runs
from ebbtide.resources.task_definitions.reading import describe_revision
from ebbtide.runtime.run import Run
from ebbtide.runtime.telemetry import count_run, logger

_EVENT_BYTES = 200_000


def store_result(run: Run) -> Result:
    journal = run.journal
    ending = outcome.outcome_of(journal)
    with suppress(AwsError, Pause):  # The last look will do. A result matters more than a fresh one.
        if not ending.is_green and ending != Outcome.REJECTED:
            _look_again(run)
        _name_images(run)
        name_digests(run)
    for serving in journal.serving.values():
        serving.url = run.state.url_of(serving.service)
    expires_at = run.head.expires_at if run.stack else None
    has_failed_to_expire = journal.expiry is not None and ending == Outcome.FAILED
    if has_failed_to_expire or (run.stack and run.head.applied_run_id == run.id):
        expires_at = outcome.next_expiry(journal, ending, expires_at, run.now)
    warnings = journal.warnings + digest_warnings(run) + cancellations(run)
    if expires_at is None and ending != Outcome.PLANNED:  # The run was refused after its plan had warned.
        warnings = [each for each in warnings if each.code != Code.EXPIRY_ADDED]
    result = Result(
        **run.record.model_dump(by_alias=False, include=_IDENTITY),
        outcome=ending,
        account=run.account.id,
        region=run.account.region,
        plan_id=journal.plan_id if ending == Outcome.PLANNED else None,
        returns_to=journal.returns_to,
        started_at=_moment(run.record.started_at),
        finished_at=_moment(run.now),
        changes=outcome.changes_begun(journal, ending),
        unchanged=[each for each in journal.unchanged if each not in journal.carried_out],
        problems=journal.problems,
        serving=list(journal.serving.values()),
        warnings=warnings + outcome.closing_warnings(journal, ending),
        drift=journal.drift,
        released=journal.released + journal.kept,
        expires_at=_moment(expires_at) if expires_at else None,
    )
    return run.store.documents.put_result(result)


_IDENTITY = {"stack", "action", "run_id", "request_id", "execution_arn", "reason", "labels", "sent_by"}


def close_run(run: Run, result: Result) -> None:
    """Free the stack, announce the result, and close the run last, so that the sweep finds one that stopped short."""
    store = run.store
    record = run.record
    applied_run_id = run.head.applied_run_id if run.stack else None
    if record.takes_lock and run.head.lock_run_id == run.id:
        fields: Json = {"last_run_id": run.id, "last_outcome": result.outcome}
        fields["expires_at"] = result.expires_at.timestamp() if result.expires_at else None
        if run.head.is_held_by(run.id):
            store.stacks.unlock(run.stack, run.id, cluster=run.state.cluster, **fields)
        else:
            store.stacks.update_for_dead_run(run.stack, run.id, **fields)
    if record.takes_lock and run.stack:
        queue = (each for each in store.runs.open_runs(run.stack) if each.takes_lock and each.run_id != run.id)
        wake_runs(run, [each.run_id for each in queue][:1])
    if record.action == "run":
        jobs.close(run, result)
    if not (run.stack and store.runs.is_finished(run.stack, run.id)):
        detail = abridged(result, store.documents.result_uri(run.id), _EVENT_BYTES)
        announce(run, "Job Finished" if record.action == "run" else "Run Finished", detail)
        count_run(run.settings.installation, result)
        logger.info("Run finished", outcome=result.outcome)
    ending = {
        "outcome": result.outcome,
        "finished_at": result.finished_at.timestamp(),
        "applied_run_id": applied_run_id,
    }
    store.runs.close(record.model_copy(update=ending))


def mark_dead(run: Run, execution: Json) -> None:
    run.journal.undo = None
    if execution["status"] == "ABORTED":
        evidence = "The execution was aborted. Nothing was rolled back, and ECS carries on with what it was told."
        remedy = f"Look at `ebbtide status {run.stack}`, then send the request again, or roll back."
        if run.record.action == "run":
            evidence, remedy = "The execution was aborted, which stops its task.", "Check what that left half done."
        aborted = Problem(code=Code.ABORTED, resource=run.resource, evidence=evidence, remedy=remedy)
        run.end_abruptly(Outcome.CANCELLED, aborted)
    else:
        caught = {"Error": execution.get("error") or execution["status"], "Cause": execution.get("cause")}
        run.end_abruptly(Outcome.FAILED, refusals.crash(run.resource, caught))


def _look_again(run: Run) -> None:
    """A run that held the lock also reports the stack's services that no plan of its own names."""
    journal = run.journal
    planned = [each.name for each in journal.rollouts] + [each.name for each in journal.deletions]
    owned = run.state.services if journal.locked_at is not None else {}
    cluster = run.state.cluster if owned and not planned else journal.cluster
    if not cluster or run.record.action == "run":
        return
    services = ecs.describe_services(cluster, dict.fromkeys([*planned, *owned]))
    active = {name: service for name, service in services.items() if live.is_active(service)}
    ours = (each for name, each in active.items() if name in planned or is_own_service(each, owned[name], run.owner))
    replace_serving(run, ours)
    find_unrecorded(run, services)
    for problem in journal.problems:
        if problem.code == Code.ROLLBACK_FAILED:
            say_what_runs(problem, services.get(live.short_name(problem.resource)))


def _name_images(run: Run) -> None:
    for serving in run.journal.serving.values():
        if serving.task_definition and not serving.images:
            describe_revision(run, serving.task_definition)
            serving.images = run.journal.images.get(serving.task_definition, {})


def _moment(epoch_seconds: float) -> datetime:
    return datetime.fromtimestamp(epoch_seconds, UTC)


def conclude(run: Run, status: Status) -> Result:
    """Record how the run has ended, in the stack's state and as its result."""
    journal = run.journal
    if journal.locked_at is not None and not run.holds_lock:
        mark_dead(run, {"status": "ABORTED"})
        return store_result(run)
    if journal.pending:
        run.stop(Failed(crash(run.resource, status.error or {})))
        journal.drop_pending()
    if run.holds_lock:
        record_outcome(run)
        note_task_images(run)
    run.save()
    for run_id in journal.dropped_releases:
        run.store.documents.delete_release(run.stack, run_id)
    return store_result(run)
