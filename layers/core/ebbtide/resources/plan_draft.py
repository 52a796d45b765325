"""A deploy's plan while it is being made. The planner of each kind of resource adds its lines."""

from dataclasses import dataclass, field

from ebbtide.decisions import boundaries
from ebbtide.decisions._capacity import is_fargate
from ebbtide.decisions._routes import group_name
from ebbtide.decisions.preflight import Workload
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.request import Request
from ebbtide.model.result import Change, Drift, Problem
from ebbtide.resources import launch_checks
from ebbtide.runtime.run import Run


@dataclass
class Placement:
    """Which resource in AWS a request's entry stands for, where its name does not say."""

    resource: str
    """Its name on record. A replacement has one of its own, until the one that it replaces has gone."""
    location: Json = field(default_factory=dict)
    settings: Json = field(default_factory=dict)
    """Those that follow from the rest of the stack. They count as named."""
    initial: Json = field(default_factory=dict)
    """What it starts with if it is created. They do not count as named."""
    replaces: Json | None = None
    """The settings of the one that it replaces."""
    follows_removals: bool = False


@dataclass
class Draft:
    run: Run
    request: Request
    """The whole stack that the run is to bring about. Once routes are planned, their groups are in `loadBalancers`."""
    services: dict[str, Service]
    """Those that are ACTIVE, requested or owned."""
    claims: dict[str, str]
    """The claiming stack, by resource of the cluster."""

    cluster_found: Json = field(default_factory=dict)
    cluster: Json = field(default_factory=dict)
    """The cluster's settings as this run will leave them."""
    instances: int | None = None
    """How many container instances the cluster has. None if it is yet to be created."""

    placements: dict[str, Placement] = field(default_factory=dict)

    changes: list[Change] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    workloads: list[Workload] = field(default_factory=list)
    """What will start tasks, for preflight to check."""

    def add(self, resource: str, change: Change | None) -> None:
        if change:
            self.changes.append(change)
        else:
            self.unchanged.append(resource)

    def add_launch(self, resource: str, entry: Json, definition: Json, capacity: Json, *, is_registered: bool) -> None:
        """Note what will start tasks. The roles of a definition that is still to be registered are checked with it."""
        namespace = self.cluster.get("serviceConnectDefaults", {}).get("namespace", "")
        self.workloads.append(
            Workload(resource, self._without_own_groups(entry), definition, is_fargate(capacity), namespace)
        )
        self.warnings += launch_checks.launch_warnings(resource, entry, capacity, self.instances)
        self.check_roles(resource, [entry, definition if is_registered else {}])

    def _without_own_groups(self, entry: Json) -> Json:
        """A route's groups may be yet to come, and its planner has checked them."""
        route = self.placements.get(f"route/{entry.get('serviceName')}")
        if route is None:
            return entry
        own = route.location["groups"]
        others = [each for each in entry["loadBalancers"] if group_name(each.get("targetGroupArn", "")) not in own]
        return entry | {
            "loadBalancers": others,
            "route": entry["route"] | {"vpcId": route.initial["targetGroup.vpcId"]},
        }

    def check_roles(self, resource: str, settings: object) -> None:
        run = self.run
        self.problems += boundaries.role_problems(resource, settings, run.role_prefix, run.settings.role_patterns)
