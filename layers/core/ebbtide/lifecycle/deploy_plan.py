"""Comparing a requested stack with what is there. Making a plan writes nothing; `committing` acts on one."""

from dataclasses import dataclass

from ebbtide.aws import ecs
from ebbtide.decisions import live
from ebbtide.decisions._rollback_choice import left_changed
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.intake.placeholders import environment_warnings
from ebbtide.decisions.preflight import Kind, Subject
from ebbtide.decisions.releases import Target
from ebbtide.lifecycle import access, alarms
from ebbtide.lifecycle.deadlines import plan_bake_seconds
from ebbtide.lifecycle.notices import stack_notices
from ebbtide.lifecycle.preflight import preflight
from ebbtide.lifecycle.protection import plan_protection
from ebbtide.model._ecs import Service
from ebbtide.model.journal import ClusterWork, Deletion, OneOffTask, Rollout
from ebbtide.model.result import Change, Drift, Problem
from ebbtide.resources import absence
from ebbtide.resources.cluster.planning import plan_cluster
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.routing.planning import plan_routes
from ebbtide.resources.services.already_failing import plan_for_failing_services
from ebbtide.resources.services.planning import plan_services, plan_unlisted_services
from ebbtide.resources.simple.planning import ResourcePlan, plan_resources
from ebbtide.resources.task_definitions.planning import plan_revisions
from ebbtide.resources.task_definitions.resolving import Resolved
from ebbtide.resources.tasks.planning import plan_tasks
from ebbtide.runtime.run import Run


@dataclass(frozen=True)
class DeployPlan:
    target: Target
    services: dict[str, Service]
    """Those that were ACTIVE at `read_at`, requested or owned."""
    read_at: float
    claims: dict[str, str]

    cluster_work: ClusterWork | None
    revisions: dict[str, Resolved]
    rollouts: list[Rollout]
    deletions: list[Deletion]
    lost: list[str]
    """Services on record that the request does not list, and that are gone or no longer the stack's."""
    resources: ResourcePlan
    tasks: list[OneOffTask]
    tasks_digest: str | None
    bakes: bool
    bake_seconds: int
    """What bakes and tasks' time limits add to the deadline."""

    changes: list[Change]
    unchanged: list[str]
    drift: list[Drift]
    warnings: list[Problem]
    problems: list[Problem]

    @property
    def digest(self) -> str:
        """The same for two plans that make the same changes to reach the same stack, a dry run's included."""
        stack = self.target.request.model_dump(
            mode="json", exclude={"request_id", "requested_at", "reason", "labels", "options"}
        )
        return digest([stack, [change.to_json() for change in self.changes]])


def make_plan(run: Run, target: Target, *, is_trial: bool, being_undone: set[str]) -> DeployPlan | None:
    """Return the plan, or None if ECS may not show the stack's services as they are.

    A trial is a rollback's plan before its turn. The resources in `being_undone` are no ground for a refusal then.
    """
    names = {*(entry["serviceName"] for entry in target.request.services), *run.state.services}
    services = ecs.describe_services(run.cluster, sorted(names))
    read_at = run.now
    if not is_trial and not absence.shows_own_services(run, services, run.state.services):
        return None
    active = {name: service for name, service in services.items() if live.is_active(service)}
    draft = Draft(run, target.request, active, run.store.claims.in_cluster(run.cluster))

    cluster_work = plan_cluster(draft)
    revisions = plan_revisions(draft, target)
    access.check_revisions(run, revisions.values())
    access.check_services(draft)
    has_routes_placed = plan_routes(draft, revisions)
    rollouts = plan_services(draft, revisions)
    deletions, lost = plan_unlisted_services(draft)
    replaced = {each.name for each in rollouts if each.kind == "replace"}
    definitions = [each.definition for each in revisions.values()]
    resources = plan_resources(draft, replaced, definitions) if has_routes_placed else ResourcePlan()
    # An earlier run may have left this very release serving, and ended before it had passed its tests.
    is_unproven = run.record.action == "deploy" and (not run.state.releases or bool(left_changed(run.state)))
    tasks, tasks_digest = plan_tasks(draft, revisions, is_unproven=is_unproven)
    is_news = is_unproven or bool(draft.changes)
    has_tests = run.options.bake_seconds or alarms.watched(run) or any(task.is_after for task in tasks)
    bakes = run.record.action == "deploy" and is_news and bool(has_tests)
    draft.problems += alarms.refusals(run)
    draft.problems = [problem for problem in draft.problems if problem.resource not in being_undone]
    plan_protection(draft, resources, being_undone)
    if not is_trial:
        plan_for_failing_services(draft, rollouts)
    bake_seconds = plan_bake_seconds(draft, rollouts) + sum(task.timeout_seconds or 0 for task in tasks)
    bake_seconds += run.options.bake_seconds if bakes else 0
    if run.options.preflight and not draft.problems:
        coming = {Subject(Kind.LOG_GROUP, group["logGroupName"]) for group in target.request.log_groups}
        for problem, is_certain in preflight(draft.workloads, run.account, run.remember, coming):
            (draft.problems if is_certain else draft.warnings).append(problem)
    return DeployPlan(
        target=target,
        services=active,
        read_at=read_at,
        claims=draft.claims,
        cluster_work=cluster_work,
        revisions=revisions,
        rollouts=rollouts,
        deletions=deletions,
        lost=lost,
        resources=resources,
        tasks=tasks,
        tasks_digest=tasks_digest,
        bakes=bakes,
        bake_seconds=bake_seconds,
        changes=draft.changes,
        unchanged=draft.unchanged,
        drift=draft.drift,
        warnings=stack_notices(run) + draft.warnings + environment_warnings(run.request),
        problems=draft.problems,
    )
