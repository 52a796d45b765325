"""What is in a cluster besides the stack's own."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ebbtide.aws import ecs
from ebbtide.aws.calls import batches
from ebbtide.decisions import blockers, live, ownership
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Cluster, ContainerInstance, Service, Task
from ebbtide.model.errors import Gone, Pause
from ebbtide.model.journal import Deletion
from ebbtide.model.result import Problem
from ebbtide.resources import absence
from ebbtide.resources.services.deleting import express_blocker
from ebbtide.resources.tasks import task_listing
from ebbtide.resources.tasks.task_listing import service_of
from ebbtide.runtime.run import Run

_MOST_PAGES_FOR_A_HINT = 5
"""How far to read a listing that would only explain a wait. A busy cluster's has hundreds of pages."""


@dataclass
class ForeignService:
    service: Service
    other_owner: str | None

    @property
    def name(self) -> str:
        return self.service["serviceName"]

    @property
    def problem(self) -> Problem:
        if live.is_managed_by_ecs(self.service):
            return express_blocker(self.service, Code.FOREIGN_SERVICE)
        return blockers.foreign_service(self.name, self.other_owner)


def own_cluster(run: Run) -> Cluster | None:
    """Return the cluster, if it is there and the stack owns it."""
    if not run.state.owns_cluster:
        return None
    cluster = ecs.describe_cluster(run.cluster)
    resource = f"cluster/{run.cluster}"
    is_believable = absence.is_believable(run, resource, is_missing=cluster is None)
    if cluster and ownership.tagged_owner(cluster) == run.owner:
        return cluster
    if run.now - (run.state.cluster_taken_at or 0) < live.STALE_SECONDS:
        raise Pause("DescribeClusters: ECS may not show the stack's new cluster yet.")
    if not is_believable:
        raise Pause("DescribeClusters: ECS does not show the stack's cluster, which may not last.")
    if cluster is None or cluster["status"] == "DEPROVISIONING":
        return cluster
    run.warn(ownership.not_owned(resource, was_owned=True))
    return None


def foreign_services(run: Run, deletions: list[Deletion]) -> list[ForeignService]:
    """Return the ACTIVE services that the run does not delete, including any created again under a deleted name."""
    deleting = {each.name: each.created_at for each in deletions if each.phase != "left"}
    listed = run.remember("read services", partial(ecs.list_services, run.cluster))
    foreign = {
        service["serviceName"]: service
        for names in batches(listed, 10)
        for service in run.remember(f"read services from {names[0]}", partial(_foreign_among, run, names, deleting))
    }
    claims = run.store.claims.in_cluster(run.cluster) if foreign else {}
    return [
        ForeignService(service, ownership.other_owner(service, claims.get(f"service/{name}"), run.owner))
        for name, service in foreign.items()
    ]


def _foreign_among(run: Run, names: list[str], deleting: dict[str, float | None]) -> list[Service]:
    foreign = [
        service
        for name, service in ecs.describe_services(run.cluster, names).items()
        if live.is_active(service) and not (name in deleting and ownership.is_same_service(service, deleting[name]))
    ]
    for service in foreign:  # The journal keeps what is returned, and these two fields are long.
        service.pop("events", None)
        service.pop("deployments", None)
    return foreign


def foreign_tasks(run: Run) -> list[Task]:
    """Return the standalone tasks that the stack did not start."""
    tasks = _listed_tasks(run, "RUNNING")
    ours = (run.owner.started_by, run.owner.job_started_by)
    return [task for task in tasks if not service_of(task) and task.get("startedBy") not in ours]


def foreign_problems(run: Run) -> list[Problem]:
    """Return a blocker for each service and task that is left in the cluster once the run has deleted what it may."""
    services = foreign_services(run, run.journal.deletions)
    return [foreign.problem for foreign in services] + list(map(blockers.foreign_task, foreign_tasks(run)))


def stopping_tasks(run: Run) -> list[Task]:
    return _listed_tasks(run, "STOPPED", _MOST_PAGES_FOR_A_HINT)


def unlisted_services(run: Run) -> list[Service]:
    """Return the DRAINING services that the run is not watching. ECS lists none, so they are found by their tasks."""
    tasks = stopping_tasks(run) + _listed_tasks(run, "RUNNING", _MOST_PAGES_FOR_A_HINT)
    names = {name for task in tasks if (name := service_of(task))} - {each.name for each in run.journal.deletions}
    return [each for each in ecs.describe_services(run.cluster, sorted(names)).values() if each["status"] == "DRAINING"]


def capacity_problems(run: Run, cluster: Cluster, instances: list[ContainerInstance]) -> list[Problem]:
    """Return a blocker for each instance and Managed Instances provider that keeps ECS from deleting the cluster."""
    managed = [
        provider["name"]
        for provider in ecs.describe_capacity_providers(blockers.own_providers(cluster))
        if "managedInstancesProvider" in provider and provider.get("status") != "INACTIVE"
    ]
    evidence = "This Managed Instances capacity provider belongs to the cluster."
    return [
        blockers.registered_instance(
            each, was_asked=run.options.release_instances, is_managed=each.get("capacityProviderName") in managed
        )
        for each in instances
    ] + [blockers.holding_provider(name, evidence, cluster["clusterArn"]) for name in managed]


def _listed_tasks(run: Run, desired_status: str, most_pages: int | None = None) -> list[Task]:
    with suppress(Gone):
        return task_listing.unstopped(run, most_pages, desiredStatus=desired_status)[0]
    return []
