"""A deploy's plan while it is being made. The planner of each kind of resource adds its lines."""

from dataclasses import dataclass, field

from ebbtide.decisions import boundaries
from ebbtide.decisions._capacity import is_fargate
from ebbtide.decisions.preflight import Workload
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.request import Request
from ebbtide.model.result import Change, Drift, Problem
from ebbtide.resources import launch_checks
from ebbtide.runtime.run import Run


@dataclass
class Draft:
    run: Run
    request: Request
    """The whole stack that the run is to bring about."""
    services: dict[str, Service]
    """Those that are ACTIVE, requested or owned."""
    claims: dict[str, str]
    """The claiming stack, by resource of the cluster."""

    cluster_found: Json = field(default_factory=dict)
    cluster: Json = field(default_factory=dict)
    """The cluster's settings as this run will leave them."""
    instances: int | None = None
    """How many container instances the cluster has. None if it is yet to be created."""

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
        self.workloads.append(Workload(resource, entry, definition, is_fargate(capacity), namespace))
        self.warnings += launch_checks.launch_warnings(resource, entry, capacity, self.instances)
        self.check_roles(resource, [entry, definition if is_registered else {}])

    def check_roles(self, resource: str, settings: object) -> None:
        run = self.run
        self.problems += boundaries.role_problems(resource, settings, run.role_prefix, run.settings.role_patterns)
