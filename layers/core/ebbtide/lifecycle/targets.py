"""Choosing the whole stack that a deploy, an `images` request or a rollback is to bring about."""

from functools import partial

from ebbtide.decisions import boundaries, releases
from ebbtide.decisions.releases import Target
from ebbtide.lifecycle import access, bounds, open_deploys, pinning, turns
from ebbtide.lifecycle.release_history import load_request, migrate_releases
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run


def has_cancelled_its_target(run: Run) -> bool:
    """Return whether a rollback has cancelled the first adoption, whose findings it would have returned to."""
    return bool(run.journal.cancelled_runs) and not run.state.releases and not run.state.services


def choose_target(run: Run) -> tuple[Target, set[str]]:
    """Return the target, and the resources that a running deploy will have put back before this run's turn."""
    migrate_releases(run)
    is_rollback = run.record.action == "rollback"
    deploys = open_deploys.open_when_sent(run) if is_rollback else []
    being_undone = open_deploys.foresee_cancellation(run, deploys) if is_rollback and not run.holds_lock else set()
    target = releases.resolve(
        run.request,
        run.record.requested_at,
        run.state,
        partial(load_request, run),
        expires=run.head.expires_at is not None,
        open_deploys=deploys,
    )
    return target, being_undone


def set_target(run: Run, target: Target) -> None:
    """Give the run the target's request, options and cluster. Refuse a cluster that the stack cannot use."""
    journal = run.journal
    journal.options = releases.options_for(run.request, target)
    access.check_target(run, target.request)
    turns.check_images_turn(run, target.request)
    if run.record.action == "deploy" and run.options.pin_images:  # A rollback returns to the bytes of its release.
        target.request = pinning.with_digests(run, target.request)
    if target.request is not run.request:
        run.store.documents.put_request(run.id, target.request, "desired")
        journal.is_expanded = True
    run.aim_at(target.request)
    journal.cluster = target.request.cluster_name
    run.set_deadline()
    if problems := boundaries.cluster_problems(run.cluster, run.settings.cluster_patterns):
        raise bounds.refusal(run, problems)
    if run.state.occupies_cluster and run.state.cluster != run.cluster:
        evidence = f"The stack is in the cluster {run.state.cluster}, and cannot move to {run.cluster}."
        remedy = "Deploy a stack of another name there, then tear this one down."
        raise Rejected(Problem(code=Code.CLUSTER_CHANGED, resource="cluster", evidence=evidence, remedy=remedy))
