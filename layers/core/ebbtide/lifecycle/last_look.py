"""A verdict is about now, so a run that has waited since it last saw its services looks once more."""

from ebbtide.decisions.cluster_changes import cluster_changes
from ebbtide.decisions.outcome import outcome_of
from ebbtide.decisions.verdict import out_of_time
from ebbtide.model.errors import Failed
from ebbtide.model.journal import Status
from ebbtide.model.result import Outcome
from ebbtide.resources.routing.last_look import check_forwarding
from ebbtide.resources.services.rollouts import rolling
from ebbtide.resources.services.watching import watch
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, attempt, status_of

_FRESH_SECONDS = 3
"""Enough for the last step to save, and for this one to start cold."""
_RECOVERY_SECONDS = 300
"""A drain may have used up the deadline, and a task that was interrupted just now still gets time to be replaced."""


def take_last_look(run: Run, status: Status) -> Status | None:
    """Return the status with which the run goes on, if it is not over after all."""
    journal = run.journal
    if journal.pending and journal.has_turned_back and status.pending == "finish" and run.holds_lock:
        return status_of(run, Next())  # This step has already sent the run back, and its reply was lost.
    if not _needs_look(run):
        return None
    # Once the release is on record, or services are pruned, the stack cannot be put back as it was.
    is_recorded = any(release.run_id == run.id for release in run.state.releases)
    work = journal.cluster_work
    attached = (work.found or {}).get("capacityProviders", []) if work and "capacityProviders" in work.fields else []
    after = cluster_changes(work, work.found or {}).get("capacityProviders", attached) if work else attached
    has_detached = not {*attached} <= {*after}
    journal.may_undo = run.can_turn_back and not (is_recorded or journal.deletions or journal.removals or has_detached)
    journal.schedule("rollout")
    if not journal.has_turned_back:
        run.allow_at_least(_RECOVERY_SECONDS)
    result = attempt(run, _look)
    if journal.pending and not run.can_turn_back:
        _end_now(run)
    if not journal.pending:
        return None
    journal.has_turned_back = True
    run.save()
    return status_of(run, result)


def _look(run: Run) -> Next:
    if run.journal.deletions and run.journal.outcome is None:
        check_forwarding(run)
    return watch(run)


def _needs_look(run: Run) -> bool:
    journal = run.journal
    if journal.pending or not journal.active or not run.holds_lock:
        return False
    is_fresh = journal.looked_at is not None and run.now - journal.looked_at <= _FRESH_SECONDS and not run.retries
    return not is_fresh and (journal.outcome is None or outcome_of(journal) == Outcome.ROLLED_BACK)


def _end_now(run: Run) -> None:
    """An execution from before an upgrade cannot go back to waiting, so what is not serving now has failed."""
    seconds = int(run.now - (run.journal.locked_at or run.now))
    if problems := [problem for each in rolling(run) for problem in out_of_time(each, None, seconds)]:
        run.stop(Failed(*problems))
    run.journal.drop_pending()
