"""Planning the way back for everything that a failed run has changed."""

from ebbtide.decisions.live import family_of, is_active
from ebbtide.decisions.undo import plan_undo
from ebbtide.lifecycle.deadlines import restart_deadline
from ebbtide.model.base import Json
from ebbtide.model.journal import ClusterWork, Revision, Rollout
from ebbtide.model.records import OwnedFamily
from ebbtide.model.result import Outcome
from ebbtide.resources.services.stopped_tasks import forget_examined
from ebbtide.resources.simple import kinds
from ebbtide.resources.simple.undoing import to_delete_last, to_undo
from ebbtide.resources.task_definitions.reading import describe_revision
from ebbtide.resources.task_definitions.withdrawal import plan_withdrawals_after_failure
from ebbtide.runtime.run import Run


def turn_back(run: Run) -> None:
    """Put the way back in the journal, and schedule its stages."""
    journal = run.journal
    kept = [each for each in journal.rollouts if _stays(run, each)]
    undo = _undo_services(run, staying={each.name for each in kept})
    targets = {back.desired["taskDefinition"] for back in undo if "taskDefinition" in back.desired}
    # ECS refuses an update to a deregistered revision, so a copy stands in for it.
    deregistered = [arn for arn in sorted(targets) if not is_active(describe_revision(run, arn))]
    plan_withdrawals_after_failure(run, undo, kept)
    for arn in deregistered:
        journal.revisions[arn] = Revision(family=family_of(arn), copy_of=arn)
        run.state.families.setdefault(family_of(arn), OwnedFamily(claimed_at=run.now))
    work = None if kept else journal.cluster_work
    if work and work.found is not None:
        journal.cluster_work = _undo_cluster(work, work.found)
    journal.undo = undo
    journal.removals = to_delete_last(run)
    forget_examined(run)
    restart_deadline(run, undo)
    is_retagged = any(each.retag and each.is_written for each in journal.revisions.values())
    journal.schedule_needed(
        {
            "beforeServices": any(each.is_begun and kinds.service_of(each.resource) for each in journal.resources),
            "taskDefinitions": deregistered or is_retagged,
            "services": undo,
            "afterServices": to_undo(run),
            "settleCluster": work and work.fields,
            "removeResources": journal.removals,
            "revisions": journal.newest_revisions,
        }
    )


def _undo_services(run: Run, staying: set[str]) -> list[Rollout]:
    forward = {each.name: each for each in run.journal.rollouts if each.name not in staying}
    undo = plan_undo(list(forward.values()), run.state.services)
    for back in undo:
        back.earlier_failures = forward[back.name].earlier_failures
    return undo


def _undo_cluster(work: ClusterWork, found: Json) -> ClusterWork:
    desired = {name: value for name, value in found.items() if name in work.fields}
    applied = {name: value for name, value in (work.applied | work.desired).items() if name in work.fields}
    detached = [name for name in work.attached if name not in found.get("capacityProviders", [])]
    return ClusterWork(desired=desired, applied=applied, found=found, restores=work.applied, detached=detached)


def _stays(run: Run, rollout: Rollout) -> bool:
    """A requested rollback that fails keeps what it has restored, and leaves to ECS what is only slow."""
    if run.record.action == "restart":  # Going back would mean the last success, which a restart does not ask for.
        return not rollout.found_healthy
    if run.record.action != "rollback" or run.journal.outcome != Outcome.FAILED or rollout.begun_at is None:
        return False
    return rollout.phase != "failed" or rollout.is_overtaken or (rollout.is_late and rollout.write is not None)
