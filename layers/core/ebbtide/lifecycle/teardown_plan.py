"""What a teardown removes, and what would block it."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial

from ebbtide.aws import ecs
from ebbtide.decisions import blockers, live, ownership
from ebbtide.decisions.comparison import digest
from ebbtide.lifecycle import released, teardown_tasks, turns
from ebbtide.lifecycle.notices import stack_notices
from ebbtide.lifecycle.released_tasks import set_tasks
from ebbtide.lifecycle.waking import wake_jobs
from ebbtide.model._ecs import Cluster, Service
from ebbtide.model._resource_work import Removal
from ebbtide.model.base import Json
from ebbtide.model.journal import Deletion, Stage
from ebbtide.model.result import Change, Problem, Released
from ebbtide.resources import absence, change_list
from ebbtide.resources.cluster import contents, providers
from ebbtide.resources.services.deleting import express_blocker
from ebbtide.resources.simple import kinds
from ebbtide.resources.simple.removing import plan_removals
from ebbtide.resources.task_definitions import own_revisions
from ebbtide.resources.tasks import task_listing
from ebbtide.runtime.run import Run
from ebbtide.runtime.telemetry import logger


@dataclass
class TeardownPlan:
    deletions: list[Deletion] = field(default_factory=list)
    removals: list[Removal] = field(default_factory=list)
    tasks: teardown_tasks.TaskPlan = field(default_factory=teardown_tasks.TaskPlan)
    own_tasks: list[str] = field(default_factory=list)
    spared_revisions: list[str] = field(default_factory=list)
    """Those of the services that stay."""
    references: dict[str, list[Released]] = field(default_factory=dict)
    """What each service uses now."""
    changes: list[Change] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    blockers: list[Problem] = field(default_factory=list)
    """A real run meets them as it goes, but for those that keep its tasks from running."""

    @property
    def digest(self) -> str:
        """The same for two plans that remove the same things, a dry run's included."""
        return digest([change.to_json() for change in self.changes])

    def add_deletion(self, resource: str) -> None:
        self.changes.append(Change(resource=resource, change="delete"))


def choose_cluster(run: Run) -> None:
    run.journal.cluster = run.state.cluster
    if not run.state.cluster and (failed := released.failed_request(run)) and absence.follows_a_recent_run(run):
        run.journal.cluster = failed.cluster_name  # Its services have been deleted, but their tasks may be stopping.


def make_plan(run: Run) -> TeardownPlan:
    plan = TeardownPlan(warnings=stack_notices(run) if run.journal.expiry is None else [])
    if run.state.cluster:
        examined = absence.examine_own_services(run, partial(_examine, run))
        _plan_services(run, plan, examined)
        _plan_tasks(run, plan)
        if cluster := contents.own_cluster(run):
            _plan_cluster(run, plan, cluster)
        left = (each for each in plan.deletions if each.phase == "left")
        plan.spared_revisions += [examined[each.name]["taskDefinition"] for each in left]
    else:
        plan.warnings += teardown_tasks.make_plan(run).warnings
    _plan_revisions(run, plan)
    plan.removals, changes, in_the_way = plan_removals(run, plan.deletions)
    plan.changes += changes
    if run.options.dry_run:
        plan.blockers += in_the_way
    else:
        run.require_stages(*(stage for stage, has_work in _newer_stages(plan).items() if has_work))
    return plan


def report(run: Run, plan: TeardownPlan) -> None:
    """Put the plan in the run's result."""
    logger.info("Planned", digest=plan.digest, changes=len(plan.changes))
    change_list.record_planned(run, plan.changes)
    for warning in plan.warnings:
        run.warn(warning)
    run.report(*plan.blockers)


def commit(run: Run, plan: TeardownPlan) -> None:
    state = run.state
    turns.mark_applied(run)
    for name, references in plan.references.items():
        state.services[name].references = list(dict.fromkeys(state.services[name].references + references))
    run.journal.deletions = plan.deletions
    run.journal.removals = plan.removals
    own_revisions.spare(run, *plan.spared_revisions)
    state.tasks_open = plan.own_tasks or state.tasks_open  # A listing will miss a job that has stopped itself.
    wake_jobs(run.store, run.stack)
    state.teardown_done += plan.tasks.given_up
    run.set_deadline(sum(task.timeout_seconds or 0 for task in plan.tasks.tasks))
    if plan.tasks.tasks:
        set_tasks(run, plan.tasks.launches, plan.tasks.tasks)
    run.journal.schedule_needed(_newer_stages(plan))
    holds_anything = state.cluster or state.families or state.attempt
    run.journal.schedule_needed(
        {
            "deleteServices": plan.deletions,
            "stopTasks": holds_anything,
            "instances": state.owns_cluster and (run.options.release_instances or providers.in_teardown(run)),
            "deleteCluster": state.owns_cluster,
            "revisions": holds_anything,
        }
    )


def _newer_stages(plan: TeardownPlan) -> dict[Stage, object]:
    goes_first = [kinds.traits(each.resource).sends_requests for each in plan.removals]
    return {
        "removeFirst": any(goes_first),
        "teardownTasks": plan.tasks.tasks or plan.tasks.blockers,
        "removeResources": not all(goes_first),
    }


def _plan_tasks(run: Run, plan: TeardownPlan) -> None:
    plan.tasks = teardown_tasks.make_plan(run)
    plan.warnings += plan.tasks.warnings
    plan.blockers += plan.tasks.blockers
    resumed = {arn for task in plan.tasks.tasks for arn in task.arns}
    plan.own_tasks = [task["taskArn"] for task in task_listing.own_tasks(run) if task["taskArn"] not in resumed]
    for arn in plan.own_tasks:
        plan.add_deletion(f"task/{live.short_name(arn)}")
    plan.changes += [Change(resource=f"task/{task.name}", change="run") for task in plan.tasks.tasks]


def _examine(run: Run, name: str, service: Service) -> Json:
    """Return the little that the plan needs of a service."""
    owned = run.state.services[name]
    arn = service.get("taskDefinition", "")
    found = {"createdAt": service["createdAt"], "taskDefinition": arn}
    if live.is_active(service) and not ownership.is_own_service(service, owned, run.owner):
        return found | {"whose": "foreign"}
    if not ownership.is_same_service(service, owned.created_at):  # A DRAINING service may show no tags.
        return found | {"whose": "foreign, and draining"}
    family = run.state.families.get(live.family_of(arn))
    roles = family.roles if family and arn in family.revisions else own_revisions.roles_in(run, arn) if arn else []
    references = blockers.references_of(live.settings_of(service), roles, run.role_prefix)
    is_express = live.is_active(service) and live.is_managed_by_ecs(service)
    obstacle = express_blocker(service) if is_express else blockers.drain_obstacle(service)
    uses = [each.to_json() for each in references]
    return found | {"whose": "own", "obstacle": obstacle and obstacle.to_json(), "references": uses}


def _plan_services(run: Run, plan: TeardownPlan, examined: dict[str, Json]) -> None:
    owned_services = run.state.services
    for name in owned_services:
        if not (found := examined.get(name)):
            continue
        deletion = Deletion(name=name, created_at=found["createdAt"])
        if found["whose"] == "own":
            deletion.after = [other for other, each in owned_services.items() if name in each.depends_on]
            plan.deletions.append(deletion)
            plan.add_deletion(deletion.resource)
            plan.references[name] = [Released.model_validate(each) for each in found.get("references", [])]
            if run.options.dry_run and found["obstacle"]:
                plan.blockers.append(Problem.model_validate(found["obstacle"]))
        elif found["whose"] == "foreign":
            plan.warnings.append(ownership.not_owned(deletion.resource, was_owned=True))
            deletion.leave_alone()
            plan.deletions.append(deletion)


def _plan_cluster(run: Run, plan: TeardownPlan, cluster: Cluster) -> None:
    options = run.options
    in_the_way = []
    for foreign in contents.foreign_services(run, plan.deletions):
        may_evict = foreign.other_owner is None and not live.is_managed_by_ecs(foreign.service)
        if may_evict and any(fnmatchcase(foreign.name, pattern) for pattern in options.evict):
            _plan_eviction(plan, foreign.service)
        else:
            plan.spared_revisions.append(foreign.service.get("taskDefinition", ""))
            in_the_way.append(foreign.problem)
    instances = ecs.container_instances(run.cluster)
    own = providers.owned(run)
    leaving = [each for each in instances if options.release_instances or each.get("capacityProviderName") in own]
    for each in leaving:
        plan.add_deletion(f"container-instance/{live.short_name(each['containerInstanceArn'])}")
    plan.add_deletion(f"cluster/{run.cluster}")
    if options.dry_run:
        in_the_way += map(blockers.foreign_task, contents.foreign_tasks(run))
        staying = [each for each in instances if each not in leaving or (in_the_way and options.release_instances)]
        plan.blockers += [*in_the_way, *contents.capacity_problems(run, cluster, staying)]


def _plan_eviction(plan: TeardownPlan, service: Service) -> None:
    eviction = Deletion(name=service["serviceName"], created_at=service["createdAt"], evicted=True)
    # If someone put it in the place of one of the stack's own, it is not left alone after all.
    plan.warnings = [each for each in plan.warnings if each.resource != eviction.resource]
    plan.deletions = [each for each in plan.deletions if each.name != eviction.name] + [eviction]
    plan.add_deletion(eviction.resource)


def _plan_revisions(run: Run, plan: TeardownPlan) -> None:
    spared = set(plan.spared_revisions)
    for name, family in run.state.families.items():
        kept = run.remember(f"kept of {name}", partial(_kept_revisions, run, name, spared))
        for arn in family.revisions:
            if arn not in kept:
                plan.add_deletion(own_revisions.resource_of(arn))
        if run.options.dry_run:
            plan.warnings += map(Problem.model_validate, kept.values())


def _kept_revisions(run: Run, family: str, spared: set[str]) -> dict[str, Json]:
    return {arn: warning.to_json() for arn, warning in own_revisions.kept_revisions(run, family, spared).items()}
