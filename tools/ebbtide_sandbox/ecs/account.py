"""One account in one Region: its resources, its timers and how references are resolved."""

from collections import Counter
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any
from uuid import UUID

from ebbtide_sandbox.ecs.resources import (
    FARGATE_PROVIDERS,
    AutoScalingGroup,
    CapacityProvider,
    Cluster,
    Service,
    Task,
    TaskDefinition,
    arn_of,
    name_in,
)
from ebbtide_sandbox.ecs.world import EcsError, Json, World
from ebbtide_sandbox.scenario import ImageRule, InjectedError, Scenario, Switches

STOPPED_TASK_SECONDS = 3600
FIRST_TIMER_STEP = 60

Described = CapacityProvider | Cluster | Service | Task | TaskDefinition


class Account:
    def __init__(
        self, world: World, scenario: Scenario, reconcile: Callable[[Service], None], before_change: Callable[[], None]
    ) -> None:
        self.world = world
        self.scenario = scenario
        # Deleted clusters and services keep their entries, so that stale reads and page tokens still find them.
        self.clusters: dict[str, Cluster] = {}
        self.families: dict[str, list[TaskDefinition]] = {}
        self.providers = {name: _fargate_provider(name) for name in FARGATE_PROVIDERS}
        self.groups: list[AutoScalingGroup] = []
        self.capacity_watchers: list[Callable[[], None]] = []
        self.refused_provider_deletions: dict[str, str] = {}  # The reason, by provider name.
        self.failing_provider_updates: dict[str, str] = {}
        self.pushes: Counter[str] = Counter()
        self.hook_calls: Counter[tuple[str, str]] = Counter()
        self.changed: dict[Described, None] = {}
        self.tasks_launched = 0
        self.disturbances: list[tuple[str, ImageRule, float]] = []  # Family pattern, what its tasks do, until when.
        self._uses: dict[int, tuple[object, int]] = {}
        self._reconcile = reconcile
        self._before_change = before_change

    @property
    def switches(self) -> Switches:
        return self.scenario.switches

    def now(self) -> float:
        return self.world.now()

    def hex_id(self, length: int = 32) -> str:
        return f"{self.world.random.getrandbits(length * 4):0{length}x}"

    def uuid(self) -> str:
        return str(UUID(self.hex_id(), version=4))

    def later(self, delay: float, callback: Callable[[], None], while_: Callable[[], bool] | None = None) -> None:
        """Call back after `delay`, unless `while_` has turned false.

        The world cannot cancel a timer. A long one therefore runs in growing steps, and an obsolete one soon lapses.
        """

        def arm(remaining: float, step: float) -> None:
            def fire() -> None:
                if while_ is not None and not while_():
                    return
                if remaining > step:
                    arm(remaining - step, step * 2)
                else:
                    self._before_change()
                    callback()

            self.world.call_later(min(remaining, step), fire)

        arm(delay, delay if while_ is None else FIRST_TIMER_STEP)

    def touch(self, resource: Described) -> None:
        """Note that a resource's description has changed."""
        self.changed[resource] = None
        if isinstance(resource, Service | Task):
            self.changed[resource.cluster] = None

    def wake(self, service: Service) -> None:
        """Have the scheduler look at a service, once for everything that happens in this instant."""
        self.touch(service)
        if not service.reconcile_due:
            service.reconcile_due = True
            self.later(0, lambda: self._reconcile(service))

    def capacity_changed(self, cluster: Cluster) -> None:
        self.touch(cluster)
        for service in cluster.watching_instances.values():
            self.wake(service)
        self.review_groups()

    def review_groups(self) -> None:
        for watcher in self.capacity_watchers:
            self.later(0, watcher)

    def group(self, reference: str) -> AutoScalingGroup | None:
        return next((each for each in self.groups if reference in (each.name, each.arn)), None)

    def group_of(self, provider: str | None) -> AutoScalingGroup | None:
        """None also for a group that is taken on trust."""
        fields = self.providers[provider].fields if provider in self.providers else {}
        return self.group(fields.get("autoScalingGroupProvider", {}).get("autoScalingGroupArn", ""))

    def take(self, rule: ImageRule | InjectedError) -> bool:
        """Use up one of a rule's `times`; false when none is left."""
        _, used = self._uses.get(id(rule), (rule, 0))
        self._uses[id(rule)] = (rule, used + 1)
        used -= rule.skip if isinstance(rule, ImageRule) else 0
        return used >= 0 and (rule.times is None or used < rule.times)

    def timing(self, service: Service | None, key: str) -> Any:
        """A ServiceRule value for this service, else the scenario's own."""
        own = self.own_timing(service, key)
        return getattr(self.scenario, key, None) if own is None else own

    def own_timing(self, service: Service | None, key: str) -> Any:
        for pattern, rule in reversed(self.scenario.services.items()):
            if service and fnmatchcase(service.name, pattern) and getattr(rule, key) is not None:
                return getattr(rule, key)
        return None

    def is_purged(self, inactive_since: float) -> bool:
        if self.switches.inactive_vanishes_at_once:
            return True
        return not self.switches.inactive_stays_forever and (
            self.now() >= inactive_since + self.scenario.inactive_seconds
        )

    def is_visible(self, resource: Cluster | Service) -> bool:
        if resource.status != "INACTIVE":
            return resource.status != "MISSING"
        return not self.is_purged(resource.inactive_at if isinstance(resource, Service) else resource.deleted_at)

    def cluster(self, params: Json) -> Cluster:
        cluster = self.clusters.get(name_in(params.get("cluster") or "default"))
        if cluster is None or not self.is_visible(cluster):
            raise cluster_not_found()
        self.forget_old_tasks(cluster)
        return cluster

    def live_cluster(self, params: Json) -> Cluster:
        cluster = self.cluster(params)
        if cluster.status == "INACTIVE":
            raise EcsError("ClusterNotFoundException", "The referenced cluster was inactive.")
        return cluster

    def service(self, params: Json) -> Service:
        service = self.cluster(params).services.get(name_in(params["service"]))
        if service is None or not self.is_visible(service):
            raise service_not_found()
        return service

    def services(self) -> list[Service]:
        return [service for cluster in self.clusters.values() for service in cluster.services.values()]

    def task_definition(self, reference: str) -> TaskDefinition | None:
        """Resolve an ARN, `family:revision`, or a family to its newest ACTIVE revision."""
        if reference.startswith("arn:") and not reference.startswith(arn_of("task-definition")):
            return None
        family, colon, revision = name_in(reference).partition(":")
        revisions = self.families.get(family, [])
        if not colon:
            return next((each for each in reversed(revisions) if each.status == "ACTIVE"), None)
        if not revision.isdecimal() or len(revision) > 9 or not 1 <= int(revision) <= len(revisions):
            return None
        found = revisions[int(revision) - 1]
        return found if self.still_exists(found) else None

    def still_exists(self, definition: TaskDefinition) -> bool:
        """A deleted revision lingers until nothing uses it."""
        if definition.status != "DELETE_IN_PROGRESS":
            return True
        if self.now() < definition.fields["deleteRequestedAt"] + FIRST_TIMER_STEP:
            return True
        deployments = (d for s in self.services() if s.status in ("ACTIVE", "DRAINING") for d in s.deployments)
        tasks = (t for cluster in self.clusters.values() for t in cluster.tasks.values() if t.status != "STOPPED")
        return any(d.definition is definition for d in deployments) or any(t.definition is definition for t in tasks)

    def forget_old_tasks(self, cluster: Cluster) -> None:
        horizon = self.now() - STOPPED_TASK_SECONDS
        while cluster.stopped_tasks and cluster.stopped_tasks[0].fields["stoppedAt"] < horizon:
            task = cluster.stopped_tasks.popleft()
            del cluster.tasks[task.id]
            if task.service:
                del cluster.tasks_by_service[task.service.name][task.id]


def cluster_not_found() -> EcsError:
    return EcsError("ClusterNotFoundException", "Cluster not found.")


def service_not_found() -> EcsError:
    return EcsError("ServiceNotFoundException", "Service not found.")


def _fargate_provider(name: str) -> CapacityProvider:
    arn = arn_of("capacity-provider", name)
    return CapacityProvider({"capacityProviderArn": arn, "name": name, "status": "ACTIVE", "type": name})
