"""The deploys that a rollback interrupts: finding them, and cancelling them once the rollback is sure to go ahead."""

from contextlib import suppress
from functools import partial

from ebbtide.decisions import releases
from ebbtide.decisions._rollback_choice import OpenDeploy, others_left_changed, services_that_differ
from ebbtide.lifecycle.release_history import load_request
from ebbtide.lifecycle.waking import wake_cancelled
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected
from ebbtide.model.journal import Rollout
from ebbtide.model.records import RunRecord
from ebbtide.model.result import Outcome, Problem
from ebbtide.resources.simple import kinds
from ebbtide.runtime.run import Run


def open_when_sent(run: Run) -> list[OpenDeploy]:
    """Return the deploys that were sent before this rollback and had not ended by then, whatever became of them."""
    sent_at = run.record.requested_at
    found = []
    oldest_start = 0.0
    for each in run.store.runs.history(run.stack):
        if each.started_at < oldest_start:
            break
        # Times are only good to a millisecond, and a deploy that this rollback has cancelled ended after it was sent.
        moment = sent_at - 0.001 if each.run_id in run.journal.cancelled_runs else sent_at
        has_ended = each.finished_at is not None and each.finished_at <= moment
        if has_ended and each.applied_run_id == each.run_id:
            # Every run that was ahead of this one in the queue has ended too, and those behind it started after this.
            oldest_start = max(oldest_start, each.requested_at)
        is_deploy = each.action == "deploy" and not each.is_dry_run and each.outcome != Outcome.PLANNED
        is_deploy = is_deploy and not each.is_turned_away
        if is_deploy and each.requested_at < sent_at and not has_ended and not _has_result_before(run, each, moment):
            found.append(OpenDeploy(each.run_id, _would_change(run, each) if run.options.only else ()))
    return found


def earlier_deploys(run: Run, queue: list[RunRecord]) -> list[RunRecord]:
    sent_at = run.record.requested_at
    return [each for each in queue if each.takes_lock and each.action == "deploy" and each.requested_at < sent_at]


def foresee_cancellation(run: Run, deploys: list[OpenDeploy]) -> set[str]:
    """Before its turn, a rollback plans as if the running deploy had already stopped.

    Return the resources that the deploy will have put back by then. Their present state is no ground for a refusal.
    """
    holder = run.store.stacks.head(run.stack).lock_run_id
    journal = run.store.documents.journal(holder) if holder else None
    if journal is None:
        return set()
    if not earlier_deploys(run, [journal.run]):  # It is left to finish, so what it has changed so far is meant to stay.
        # A plan is for the whole stack, so it also settles what a failed run has left.
        if run.state.attempt and (run.state.attempt.run_id == holder or journal.earlier_releases is not None):
            run.state.attempt = None
        return set()
    has_succeeded = journal.verified or (journal.outcome is None and journal.is_past_rollout)
    if journal.options.on_failure == "leave" and not has_succeeded:
        changing = {name for deploy in deploys if deploy.run_id == holder for name in deploy.services}
        if others := changing - {*(run.options.only or [])}:
            raise others_left_changed(run.stack, f"Cancelling the deploy {holder} would leave changes to", others)
        return set()
    attempt = run.state.attempt
    if attempt and attempt.states and attempt.run_id != holder and not has_succeeded:
        returning = {each.name for each in journal.rollouts if _returns_to_last_success(run, each)}
        attempt.states = {name: state for name, state in attempt.states.items() if name not in returning}
    elif attempt and (attempt.run_id == holder or has_succeeded):
        run.state.attempt = None
    return set() if has_succeeded else {change.resource for change in journal.changes}


def cancel_earlier_deploys(run: Run) -> None:
    run_ids = [each.run_id for each in earlier_deploys(run, run.store.runs.open_runs(run.stack))]
    run.journal.cancelled_runs = sorted({*run.journal.cancelled_runs, *run_ids})
    run.store.stacks.cancel(run.stack, run.record.requested_at, only_deploys=True, run_ids=run_ids)
    wake_cancelled(run, run_ids)


def cancellations(run: Run) -> list[Problem]:
    """Name each deploy that this rollback has cancelled. One that ended by itself first is not among them."""
    results = {run_id: run.store.documents.result(run_id) for run_id in run.journal.cancelled_runs}
    return [
        Problem(
            code=Code.DEPLOY_CANCELLED,
            resource=run.resource,
            evidence=f"This rollback cancelled the deploy {run_id}.",
            remedy="Send that deploy again, under a new requestId, if you still want it.",
        )
        for run_id, result in results.items()
        if result is None or any(problem.code == Code.CANCELLED for problem in result.problems)
    ]


def _returns_to_last_success(run: Run, rollout: Rollout) -> bool:
    """A service that was found healthy returns to that state instead, even if an earlier failed run left it."""
    owned = run.state.services.get(rollout.name)
    if rollout.begun_at is None or rollout.found is None or owned is None or owned.last_success is None:
        return False
    return not rollout.found_healthy or rollout.found.applied == owned.last_success.applied


def _has_result_before(run: Run, deploy: RunRecord, moment: float) -> bool:
    """A run that has ended stays open until that has been announced."""
    result = run.store.documents.result(deploy.run_id) if deploy.outcome is None else None
    return result is not None and result.finished_at.timestamp() <= moment


def _would_change(run: Run, deploy: RunRecord) -> set[str]:
    journal = run.store.documents.journal(deploy.run_id)
    if journal and journal.earlier_releases is not None:  # It has a plan.
        changed = (each.resource for each in journal.changes if each.resource.startswith("service/"))
        attached = (kinds.service_of(each.resource) for each in journal.resources if each.is_needed)
        return {resource.removeprefix("service/") for resource in changed} | {name for name in attached if name}
    request = run.store.documents.request(deploy.run_id)
    if request is None or not run.state.releases:
        return set()
    load = partial(load_request, run)
    with suppress(Rejected):  # Then it would change nothing.
        before = load(run.state.releases[-1])
        after = releases.resolve(request, deploy.requested_at, run.state, load, expires=False).request
        listed = {entry["serviceName"] for entry in after.services}
        pruned = run.state.services.keys() - listed if request.options.prune else set()
        if request.images:  # It holds the services of outside families at their revisions, which changes nothing.
            families = {each["family"] for each in after.task_definitions}
            listed = {entry["serviceName"] for entry in after.services if entry.get("taskDefinition") in families}
        return pruned | (listed if request.options.force else listed & services_that_differ(before, after))
    return set()
