"""After a failure, turn the run around: plan the way back for everything that it changed."""

from ebbtide.decisions.live import family_of, is_active
from ebbtide.decisions.undo import plan_undo
from ebbtide.model.journal import ClusterWork, Revision, Stage
from ebbtide.model.records import OwnedFamily
from ebbtide.runtime.definitions import describe_revision
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("rollBack")
def handler(run: Run) -> Next:
    journal = run.journal
    undo = plan_undo(journal.rollouts, run.state.services)
    targets = {back.desired["taskDefinition"] for back in undo if "taskDefinition" in back.desired}
    # ECS refuses an update to a deregistered revision, so a copy stands in for it.
    deregistered = [arn for arn in sorted(targets) if not is_active(describe_revision(run, arn))]
    for arn in deregistered:
        journal.revisions[arn] = Revision(family=family_of(arn), copy_of=arn)
        run.state.families.setdefault(family_of(arn), OwnedFamily(claimed_at=run.now))
    work = journal.cluster_work
    if work and work.found is not None:
        found = {name: value for name, value in work.found.items() if name in work.fields}
        applied = {name: value for name, value in (work.applied | work.desired).items() if name in work.fields}
        journal.cluster_work = ClusterWork(desired=found, applied=applied, found=work.found, restores=work.applied)

    needed: dict[Stage, object] = {
        "taskDefinitions": deregistered,
        "services": undo,
        "settleCluster": work and work.fields,
    }
    journal.pending += [stage for stage, has_work in needed.items() if has_work]
    journal.undo, journal.examined_tasks = undo, []
    journal.deadline = run.now + run.options.timeout_seconds
    run.note(run.resource, "rolling back")
    return Next.done()
