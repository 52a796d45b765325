"""Acting on a deploy's plan: reporting it, and making it the run's work."""

from ebbtide.decisions import live
from ebbtide.decisions._tasks import job_digests
from ebbtide.lifecycle import alarms, bounds, hotfixes, protection, reviewed_plans, teardown_tasks, turns
from ebbtide.lifecycle.adoption import record_found_release
from ebbtide.lifecycle.claims import claim_names, claim_resources
from ebbtide.lifecycle.deploy_plan import DeployPlan
from ebbtide.lifecycle.release_history import say_what_it_returns_to, states_of_deploy
from ebbtide.lifecycle.stack_state import set_borrowed
from ebbtide.model._codes import Code
from ebbtide.model.journal import Stage
from ebbtide.model.records import Baseline, OwnedFamily, OwnedService
from ebbtide.model.result import Problem
from ebbtide.resources import change_list
from ebbtide.resources.services.serving import note_serving
from ebbtide.resources.simple import kinds
from ebbtide.resources.task_definitions.withdrawal import plan_withdrawals
from ebbtide.resources.tasks.task_listing import own_tasks
from ebbtide.runtime.run import Run
from ebbtide.runtime.telemetry import logger


def check(run: Run, plan: DeployPlan) -> None:
    """Pass on the plan's warnings and drift, and reject the run if it has problems."""
    run.replace_warnings(plan.warnings + ([] if plan.problems else hotfixes.warnings(run, plan)))
    run.journal.drift = plan.drift
    if plan.problems:
        raise bounds.refusal(run, plan.problems)
    defined = {each["family"] for each in plan.target.request.task_definitions}
    borrowed = {name: each.label for name, each in plan.revisions.items() if name not in defined}
    reviewed_plans.settle(run, plan.changes, borrowed)
    if not run.options.dry_run:
        run.require_stages(*(stage for stage, work in _newer_stages(plan).items() if work))


def report(run: Run, plan: DeployPlan) -> None:
    """Put the plan in the run's result."""
    logger.info("Planned", digest=plan.digest, changes=len(plan.changes))
    change_list.record_planned(run, plan.changes)
    run.journal.unchanged = plan.unchanged
    for rollout in plan.rollouts:
        if rollout.name in plan.services:
            note_serving(run, plan.services[rollout.name])
    if plan.target.returns_to:
        say_what_it_returns_to(run, plan, plan.target.returns_to)


def commit(run: Run, plan: DeployPlan) -> None:
    """Claim the plan's names, record what the stack now owns, and schedule the work."""
    names = [rollout.resource for rollout in plan.rollouts] + ([f"cluster/{run.cluster}"] if plan.cluster_work else [])
    claim_names(run, [name for name in names if plan.claims.get(name) != run.stack])
    claim_resources(run, plan.resources.works)
    borrowed = {each.revision.arn for each in plan.revisions.values() if each.revision.arn and not each.is_own}
    borrowed |= {plan.services[each.name].get("taskDefinition", "") for each in plan.rollouts if each.adopt} - {""}
    set_borrowed(run, {*run.state.borrowed, *borrowed})
    record_found_release(run, plan)
    freeze_if_asked(run)
    turns.mark_applied(run)

    protection.begin(run)
    _record_ownership(run, plan)
    _record_work(run, plan)
    _plan_release(run, plan)
    plan_withdrawals(run)
    _schedule(run, plan)
    run.set_deadline(plan.bake_seconds)
    run.note_all_serving(plan.read_at)
    for change in plan.changes:
        run.note(change.resource, f"to {change.change}" + (f": {', '.join(change.fields)}" if change.fields else ""))


def freeze_if_asked(run: Run) -> None:
    if run.options.freeze:
        run.store.stacks.freeze(run.stack, True, run.record.requested_at, run.record.reason)


def _changes_cluster(plan: DeployPlan) -> bool:
    return any(change.resource.startswith("cluster/") for change in plan.changes)


def _record_ownership(run: Run, plan: DeployPlan) -> None:
    state = run.state
    state.owns_cluster = plan.cluster_work is not None
    if plan.cluster_work and not _changes_cluster(plan):
        state.cluster_applied = plan.cluster_work.desired
    for name in plan.lost:
        del state.services[name]
    for resource in plan.resources.lost:
        del state.resources[resource]
    for rollout in plan.rollouts:
        if rollout.kind == "create" or rollout.adopt:
            state.services[rollout.name] = OwnedService(depends_on=rollout.depends_on)
        if service := plan.services.get(rollout.name):
            state.services[rollout.name].created_at = service["createdAt"]
            if rollout.adopt and live.is_settled(service):
                state.services[rollout.name].last_success = Baseline(settings=live.settings_of(service))
    for resolved in plan.revisions.values():
        if resolved.revision.arn is None:
            state.families.setdefault(resolved.revision.family, OwnedFamily(claimed_at=run.now))


def _record_work(run: Run, plan: DeployPlan) -> None:
    journal = run.journal
    journal.cluster_work = plan.cluster_work if _changes_cluster(plan) else None
    journal.revisions = {reference: resolved.revision for reference, resolved in plan.revisions.items()}
    journal.rollouts = plan.rollouts
    journal.deletions = plan.deletions
    journal.resources = plan.resources.works
    journal.removals = plan.resources.removals
    journal.tasks = plan.tasks
    journal.tasks_digest = plan.tasks_digest
    journal.alarms_since = plan.read_at if alarms.watched(run) else None
    journal.jobs = job_digests(plan.target.request)


def _plan_release(run: Run, plan: DeployPlan) -> None:
    journal = run.journal
    target = plan.target
    journal.earlier_releases = run.state.releases
    journal.replaced_images = hotfixes.replaced_images(run, plan)
    journal.rewound = target.rewound
    journal.escapes = sorted(target.escapes)
    if target.returns_to:
        journal.states = target.returns_to.services
        journal.rest = target.returns_to.rest
        journal.target_deployments = target.returns_to.deployments
    else:
        journal.states, journal.rest = states_of_deploy(run, plan)


def _schedule(run: Run, plan: DeployPlan) -> None:
    new = {each.revision.family for each in plan.revisions.values() if each.revision.arn is None}
    counts = (len(family.revisions) + (name in new) for name, family in run.state.families.items())
    has_rollouts = any(rollout.phase == "waiting" for rollout in plan.rollouts)
    is_task_left = run.state.tasks_open is not None and (plan.changes or has_rollouts)
    if run.state.tasks_open is not None and not (is_task_left or plan.tasks):
        _warn_of_running_tasks(run)
    has_tasks_before = any(not task.is_after for task in plan.tasks)
    has_surplus = plan.changes and any(count > run.options.keep_revisions for count in counts)
    run.journal.schedule_needed(
        {
            "cluster": run.journal.cluster_work,
            "taskDefinitions": any(each.change for each in plan.revisions.values()),
            "tasks": has_tasks_before or is_task_left or teardown_tasks.needs_remembering(run, plan.target.request),
            "services": has_rollouts,
            "rollout": not has_rollouts and any(not rollout.is_over for rollout in plan.rollouts),
            "deleteServices": plan.deletions,
            "revisions": has_surplus or run.journal.newest_revisions,
        }
    )
    run.journal.schedule_needed(_newer_stages(plan))


def _warn_of_running_tasks(run: Run) -> None:
    """A run that changes nothing does not wait for them."""
    for task in own_tasks(run):
        evidence = f"An earlier run's task of {live.short_name(task['taskDefinitionArn'])} is still running."
        remedy = "Let it finish, or stop it in ECS. The next run that changes anything waits for it."
        resource = f"task/{live.short_name(task['taskArn'])}"
        run.warn(Problem(code=Code.EARLIER_TASK_RUNNING, resource=resource, evidence=evidence, remedy=remedy))


def _newer_stages(plan: DeployPlan) -> dict[Stage, object]:
    needed = (work for work in plan.resources.works if work.is_needed)
    stages: dict[Stage, object] = {stage: True for work in needed for stage in kinds.traits(work.resource).stages}
    takes_time = plan.tasks or any(not rollout.is_over for rollout in plan.rollouts)
    if takes_time and any("route" in entry for entry in plan.target.request.services):
        stages["afterServices"] = True  # For a last look at the routes.
    stages |= {"afterTasks": any(task.is_after for task in plan.tasks), "bake": plan.bakes}
    return stages | {"removeResources": plan.resources.removals}
