"""What is in a cluster besides the stack's own."""

from dataclasses import dataclass

from ebbtide.aws import ecs
from ebbtide.decisions import blockers, live, ownership
from ebbtide.model.base import Json
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run


@dataclass
class ForeignService:
    service: Json
    other_owner: str | None

    @property
    def name(self) -> str:
        return str(self.service["serviceName"])

    @property
    def problem(self) -> Problem:
        return blockers.foreign_service(self.name, self.other_owner)


def own_cluster(run: Run) -> Json | None:
    """The cluster, if it is there and the stack owns it."""
    if not run.state.owns_cluster:
        return None
    cluster, resource = ecs.describe_cluster(run.cluster), f"cluster/{run.cluster}"
    if cluster is None or cluster["status"] == "DEPROVISIONING" or ownership.tagged_owner(cluster) == run.owner:
        return cluster
    run.warn(ownership.not_owned(resource, was_owned=True))
    return None


def foreign_services(run: Run, besides: set[str]) -> list[ForeignService]:
    names = [name for name in ecs.list_services(run.cluster) if name not in besides]
    claims = run.store.claims.in_cluster(run.cluster) if names else {}
    return [
        ForeignService(service, ownership.other_owner(service, claims.get(f"service/{name}"), run.owner))
        for name, service in ecs.describe_services(run.cluster, names).items()
        if live.is_active(service)
    ]


def foreign_tasks(run: Run) -> list[Json]:
    """Standalone tasks that the stack did not start."""
    tasks = ecs.describe_tasks(run.cluster, ecs.list_tasks(run.cluster))
    standalone = (task for task in tasks if not task.get("startedBy", "").startswith("ecs-svc/"))
    return [
        task for task in standalone if task.get("startedBy") != run.owner.started_by and task["lastStatus"] != "STOPPED"
    ]


def foreign_problems(run: Run) -> list[Problem]:
    """What else runs in the cluster, once the run has deleted what it may."""
    deleted = {deletion.name for deletion in run.journal.deletions if deletion.phase != "left"}
    services = [foreign.problem for foreign in foreign_services(run, deleted)]
    return services + [blockers.foreign_task(task) for task in foreign_tasks(run)]


def own_tasks(run: Run) -> list[Json]:
    """The stack's one-off tasks that have not stopped. A listing hides those that are shutting down."""
    if run.state.tasks_open is None:
        return []
    arns = {*run.state.tasks_open, *ecs.list_tasks(run.cluster, startedBy=run.owner.started_by)}
    return [task for task in ecs.describe_tasks(run.cluster, sorted(arns)) if task["lastStatus"] != "STOPPED"]


def provider_problems(run: Run) -> list[Problem]:
    """A Managed Instances provider belongs to its cluster, and ECS will not delete the cluster before it."""
    names = blockers.own_providers(ecs.describe_cluster(run.cluster) or {})
    return [
        blockers.holding_provider(provider["name"], "This Managed Instances capacity provider belongs to the cluster.")
        for provider in ecs.describe_capacity_providers(names)
        if "managedInstancesProvider" in provider and provider.get("status") != "INACTIVE"
    ]
