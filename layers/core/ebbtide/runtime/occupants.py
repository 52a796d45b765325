"""What is in a cluster besides the stack's own."""

from dataclasses import dataclass

from ebbtide.aws import ecs
from ebbtide.decisions import blockers, live, ownership
from ebbtide.model.base import Json
from ebbtide.model.errors import Pause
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
    if cluster and ownership.tagged_owner(cluster) == run.owner:
        return cluster
    if run.now - (run.state.cluster_taken_at or 0) < live.STALE_SECONDS:
        raise Pause("DescribeClusters: ECS may not show the stack's new cluster yet.")
    if cluster is None or cluster["status"] == "DEPROVISIONING":
        return cluster
    run.warn(ownership.not_owned(resource, was_owned=True))
    return None


def foreign_services(run: Run) -> list[ForeignService]:
    """ACTIVE services that the run does not delete. One that has come back under a deleted name is among them."""
    deleting = {each.name: each.created_at for each in run.journal.deletions if each.phase != "left"}
    services = ecs.describe_services(run.cluster, ecs.list_services(run.cluster))
    foreign = {
        name: service
        for name, service in services.items()
        if live.is_active(service) and not (name in deleting and ownership.is_same_service(service, deleting[name]))
    }
    claims = run.store.claims.in_cluster(run.cluster) if foreign else {}
    return [
        ForeignService(service, ownership.other_owner(service, claims.get(f"service/{name}"), run.owner))
        for name, service in foreign.items()
    ]


def foreign_tasks(run: Run) -> list[Json]:
    """Standalone tasks that the stack did not start."""
    tasks = _unstopped_tasks(run, ecs.list_tasks(run.cluster))
    return [task for task in tasks if not service_of(task) and task.get("startedBy") != run.owner.started_by]


def foreign_problems(run: Run) -> list[Problem]:
    """What else runs in the cluster, once the run has deleted what it may."""
    return [foreign.problem for foreign in foreign_services(run)] + list(map(blockers.foreign_task, foreign_tasks(run)))


def own_tasks(run: Run) -> list[Json]:
    """The stack's one-off tasks that have not stopped. A listing hides those that are shutting down."""
    # A teardown does not trust the record, since a task that it missed would keep the cluster for good.
    if run.state.tasks_open is None and run.record.action != "teardown":
        return []
    arns = {*(run.state.tasks_open or []), *ecs.list_tasks(run.cluster, startedBy=run.owner.started_by)}
    return _unstopped_tasks(run, sorted(arns))


def stopping_tasks(run: Run) -> list[Json]:
    return _unstopped_tasks(run, ecs.list_tasks(run.cluster, desiredStatus="STOPPED"))


def unlisted_services(run: Run) -> list[Json]:
    """DRAINING services that the run is not watching. ECS lists none, so only their tasks give them away."""
    tasks = stopping_tasks(run) + _unstopped_tasks(run, ecs.list_tasks(run.cluster))
    names = {name for task in tasks if (name := service_of(task))} - {each.name for each in run.journal.deletions}
    return [each for each in ecs.describe_services(run.cluster, sorted(names)).values() if each["status"] == "DRAINING"]


def service_of(task: Json) -> str | None:
    group: str = task.get("group", "")
    return group.removeprefix("service:") if group.startswith("service:") else None


def instance_problems(run: Run, instances: list[Json]) -> list[Problem]:
    return [blockers.registered_instance(each, was_asked=run.options.release_instances) for each in instances]


def provider_problems(cluster: Json) -> list[Problem]:
    """A Managed Instances provider belongs to its cluster, and ECS will not delete the cluster before it."""
    names = blockers.own_providers(cluster)
    return [
        blockers.holding_provider(provider["name"], "This Managed Instances capacity provider belongs to the cluster.")
        for provider in ecs.describe_capacity_providers(names)
        if "managedInstancesProvider" in provider and provider.get("status") != "INACTIVE"
    ]


def _unstopped_tasks(run: Run, arns: list[str]) -> list[Json]:
    return [task for task in ecs.describe_tasks(run.cluster, arns) if task["lastStatus"] != "STOPPED"]
