"""Eventual consistency: what ECS's resources looked like a moment ago."""

import math

from ebbtide_sandbox.ecs.account import Account, Described
from ebbtide_sandbox.ecs.resources import CapacityProvider, Cluster, Service, Task, TaskDefinition, arn_of
from ebbtide_sandbox.ecs.views import cluster_view, provider_view, record_view, service_view, task_view
from ebbtide_sandbox.ecs.world import Json
from ebbtide_sandbox.scenario import StaleKind


class Reader:
    """Reads the present."""

    def __init__(self, account: Account) -> None:
        self.account = account

    def cluster(self, name: str) -> Json | None:
        cluster = self.account.clusters.get(name)
        return cluster_view(self.account, cluster) if cluster and self.account.is_visible(cluster) else None

    def service(self, cluster: str, name: str) -> Json | None:
        service = self._find(cluster, name)
        return service_view(self.account, service) if service else None

    def service_status(self, cluster: str, name: str) -> str | None:
        service = self._find(cluster, name)
        return service.status if service else None

    def records(self, cluster: str, name: str) -> list[Json]:
        service = self._find(cluster, name)
        return [record_view(self.account, record) for record in service.records] if service else []

    def task(self, task: Task) -> Json | None:
        return task_view(task)

    def task_fields(self, task: Task) -> Json | None:
        """Return enough of the task to filter a list by."""
        return task.fields

    def definition(self, definition: TaskDefinition) -> Json | None:
        return dict(definition.fields) if self.account.still_exists(definition) else None

    def provider(self, name: str) -> Json | None:
        provider = self.account.providers.get(name)
        return provider_view(provider) if provider else None

    def _find(self, cluster: str, name: str) -> Service | None:
        owner = self.account.clusters.get(cluster)
        service = owner.services.get(name) if owner else None
        return service if service and self.account.is_visible(service) else None


class History:
    """Snapshots, taken only while the scenario asks for stale reads."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._present = Reader(account)
        self._snapshots: dict[tuple[str, ...], list[tuple[float, Json]]] | None = None
        self._instant = -math.inf

    def catch_up(self) -> None:
        """Run before anything changes: once time has moved on, keep how the last instant ended."""
        account = self._account
        if not account.scenario.stale_reads.seconds:
            self._snapshots = None
        elif self._snapshots is None:
            self._snapshots = {}
            tasks = (task for cluster in account.clusters.values() for task in cluster.tasks.values())
            definitions = (each for family in account.families.values() for each in family)
            self._keep(list(account.providers.values()), -math.inf)
            self._keep([*account.clusters.values(), *account.services(), *tasks, *definitions], -math.inf)
        elif account.now() > self._instant:
            self._keep(list(account.changed), self._instant)
        else:
            return
        account.changed.clear()
        self._instant = account.now()

    def reader(self, kind: StaleKind = "services") -> Reader:
        account = self._account
        lag = account.scenario.stale_reads.draw_lag(kind, account.world.random)
        if self._snapshots is None or lag is None:
            return self._present
        return _PastReader(account, self._snapshots, account.now() - lag)

    def _keep(self, resources: list[Described], instant: float) -> None:
        assert self._snapshots is not None
        horizon = self._account.now() - self._account.scenario.stale_reads.seconds
        for resource in resources:
            key: tuple[str, ...]
            snapshot: Json
            if isinstance(resource, Cluster):
                key, snapshot = (resource.name,), {"view": self._present.cluster(resource.name)}
            elif isinstance(resource, CapacityProvider):
                key, snapshot = (resource.fields["capacityProviderArn"],), {"view": provider_view(resource)}
            elif isinstance(resource, Task):
                key, snapshot = (resource.arn,), {"view": self._present.task(resource)}
            elif isinstance(resource, TaskDefinition):
                key, snapshot = (resource.arn,), {"view": self._present.definition(resource)}
            else:
                key = (resource.cluster.name, resource.name)
                snapshot = {"view": self._present.service(*key)}
                snapshot["records"] = self._present.records(*key)
            kept = self._snapshots.setdefault(key, [])
            kept.append((instant, snapshot))
            while len(kept) > 1 and kept[1][0] <= horizon:
                del kept[0]


class _PastReader(Reader):
    def __init__(
        self, account: Account, snapshots: dict[tuple[str, ...], list[tuple[float, Json]]], instant: float
    ) -> None:
        super().__init__(account)
        self._snapshots = snapshots
        self._instant = instant

    def cluster(self, name: str) -> Json | None:
        return self._then(name).get("view")

    def service(self, cluster: str, name: str) -> Json | None:
        return self._then(cluster, name).get("view")

    def service_status(self, cluster: str, name: str) -> str | None:
        return (self.service(cluster, name) or {}).get("status")

    def records(self, cluster: str, name: str) -> list[Json]:
        return list(self._then(cluster, name).get("records", []))

    def task(self, task: Task) -> Json | None:
        return self._snapshot(task.arn)[1].get("view")

    def task_fields(self, task: Task) -> Json | None:
        return self.task(task)

    def definition(self, definition: TaskDefinition) -> Json | None:
        return self._snapshot(definition.arn)[1].get("view") if self.account.still_exists(definition) else None

    def provider(self, name: str) -> Json | None:
        return self._snapshot(arn_of("capacity-provider", name))[1].get("view")

    def _then(self, *key: str) -> Json:
        instant, snapshot = self._snapshot(*key)
        # Purging an INACTIVE resource is no event, so it leaves no snapshot.
        inactive = (snapshot.get("view") or {}).get("status") == "INACTIVE"
        return {} if inactive and self.account.is_purged(instant) else snapshot

    def _snapshot(self, *key: str) -> tuple[float, Json]:
        kept = reversed(self._snapshots.get(key, []))
        return next((each for each in kept if each[0] <= self._instant), (self._instant, {}))
