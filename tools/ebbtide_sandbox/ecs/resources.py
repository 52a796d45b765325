"""The things that ECS keeps.

A `fields`, `settings` or `revision` dictionary is in the API's own shape. Its nested values are replaced and never
edited, so that descriptions can share them.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ebbtide_sandbox.ecs.world import Json
from ebbtide_sandbox.scenario import ImageRule

ACCOUNT_ID = "123456789012"
REGION = "us-east-1"
CALLER = f"arn:aws:iam::{ACCOUNT_ID}:root"
FARGATE_PROVIDERS = ("FARGATE", "FARGATE_SPOT")
OPEN_STATUSES = ("PENDING", "IN_PROGRESS", "STOP_REQUESTED", "ROLLBACK_REQUESTED", "ROLLBACK_IN_PROGRESS")

Tags = dict[str, str]
Script = Iterator[Callable[[], bool]]
"""A rollout, written as a generator that yields each condition it waits for."""


def arn_of(kind: str, *path: str) -> str:
    return f"arn:aws:ecs:{REGION}:{ACCOUNT_ID}:{kind}/{'/'.join(path)}"


def name_in(reference: str) -> str:
    """The last part of an ARN, or the plain name itself."""
    return reference.rsplit("/", 1)[-1]


def role_arn(role: str) -> str:
    return role if role.startswith("arn:") else f"arn:aws:iam::{ACCOUNT_ID}:role/{role}"


@dataclass(eq=False)
class Cluster:
    name: str
    status: str = "ACTIVE"
    fields: Json = field(default_factory=dict)
    tags: Tags = field(default_factory=dict)
    created_with: Json = field(default_factory=dict)
    deleted_at: float = 0
    attachment_updates: int = 0
    services: dict[str, Service] = field(default_factory=dict)
    active_services: int = 0
    tasks: dict[str, Task] = field(default_factory=dict)
    tasks_by_service: dict[str, dict[str, Task]] = field(default_factory=dict)
    stopped_tasks: deque[Task] = field(default_factory=deque)
    task_counts: Counter[str] = field(default_factory=Counter)
    instances: dict[str, Instance] = field(default_factory=dict)
    watching_instances: dict[str, Service] = field(default_factory=dict)
    run_tokens: dict[str, tuple[float, Json, list[Task], list[Json]]] = field(default_factory=dict)

    @property
    def arn(self) -> str:
        return arn_of("cluster", self.name)

    def registered_instances(self) -> list[Instance]:
        return [instance for instance in self.instances.values() if instance.status != "INACTIVE"]


@dataclass(eq=False)
class CapacityProvider:
    fields: Json
    tags: Tags = field(default_factory=dict)
    updates_under_way: int = 0


@dataclass(eq=False)
class Instance:
    cluster: Cluster
    arn: str
    ec2_id: str
    cpu: int
    memory: int
    registered_at: float
    status: str = "ACTIVE"
    version: int = 0
    tasks: dict[str, Task] = field(default_factory=dict)
    tags: Tags = field(default_factory=dict)
    provider: str | None = None

    @property
    def free_cpu(self) -> int:
        return self.cpu - sum(task.needs.cpu for task in self.tasks.values())

    @property
    def free_memory(self) -> int:
        return self.memory - sum(task.needs.memory for task in self.tasks.values())

    @property
    def used_ports(self) -> set[int]:
        return {port for task in self.tasks.values() for port in task.needs.ports}


@dataclass(eq=False)
class AutoScalingGroup:
    name: str
    arn: str
    cluster: str
    min_size: int
    max_size: int
    protects_instances: bool
    machines: dict[str, Instance | None] = field(default_factory=dict)  # By EC2 id; None until it has registered.
    booting: list[str] = field(default_factory=list)
    growing: bool = False
    idle_since: dict[Instance, float] = field(default_factory=dict)
    waiting: dict[Task, tuple[Json, Callable[[], None]]] = field(default_factory=dict)  # Its request, and its start.

    @property
    def instances(self) -> list[str]:
        """The ids of the machines that run in EC2, whether or not ECS knows them."""
        return list(self.machines)

    def registered(self) -> list[Instance]:
        return [each for each in self.machines.values() if each and each.status != "INACTIVE"]


@dataclass(eq=False)
class TaskDefinition:
    fields: Json
    tags: Tags

    @property
    def arn(self) -> str:
        return str(self.fields["taskDefinitionArn"])

    @property
    def status(self) -> str:
        return str(self.fields["status"])

    @property
    def containers(self) -> list[Json]:
        return list(self.fields["containerDefinitions"])

    @property
    def uses_awsvpc(self) -> bool:
        return self.fields.get("networkMode") == "awsvpc"


@dataclass(frozen=True)
class Needs:
    cpu: int
    memory: int
    ports: frozenset[int]


@dataclass(frozen=True)
class Image:
    """One push of an image."""

    digest: str
    rule: ImageRule


@dataclass(eq=False)
class Task:
    serial: int
    cluster: Cluster
    definition: TaskDefinition
    fields: Json
    containers: dict[str, Json]
    needs: Needs
    address: str
    tags: Tags
    instance: Instance | None = None
    deployment: Deployment | None = None
    healthy: bool = False
    failure: str | None = None
    protected: bool = False

    @property
    def arn(self) -> str:
        return str(self.fields["taskArn"])

    @property
    def id(self) -> str:
        return name_in(self.arn)

    @property
    def status(self) -> str:
        return str(self.fields["lastStatus"])

    @property
    def wanted(self) -> bool:
        return bool(self.fields["desiredStatus"] == "RUNNING")

    @property
    def service(self) -> Service | None:
        return self.deployment.service if self.deployment else None


@dataclass(eq=False)
class Deployment:
    """An entry of `deployments[]`, which is also a service revision."""

    service: Service
    digits: str
    revision: Json
    definition: TaskDefinition | None
    created_at: float
    updated_at: float
    state: str = "IN_PROGRESS"
    reason: str = ""
    desired: int = 0
    failed_tasks: int = 0
    pinned: dict[str, Image] = field(default_factory=dict)
    failures_stopping: int = 0
    setbacks: int = 0
    backing_off: bool = False
    placement_reported: bool = False
    stall_reported: bool = False
    may_launch: bool = True
    keeps_old_tasks: bool = False
    on_alternate_target_group: bool = False
    reads_as: str | None = None
    protection_reported: bool = False

    @property
    def id(self) -> str:
        return f"ecs-svc/{self.digits}"

    @property
    def revision_arn(self) -> str:
        return arn_of("service-revision", self.service.cluster.name, self.service.name, self.digits)

    @property
    def tasks(self) -> list[Task]:
        return [task for task in self.service.tasks.values() if task.deployment is self]


@dataclass(eq=False)
class Record:
    """A service deployment: the lasting account of one rollout."""

    fields: Json
    target: Deployment
    sources: list[Deployment]
    breaker_status: str = "DISABLED"
    failure_count: int = 0
    alarm_status: str = "DISABLED"
    triggered_alarms: list[str] = field(default_factory=list)
    polling_alarms: bool = False
    hooks: list[Json] = field(default_factory=list)
    test_weight: float | None = None
    production_weight: float | None = None
    shift_back: Callable[[], Script] | None = None

    @property
    def arn(self) -> str:
        return str(self.fields["serviceDeploymentArn"])

    @property
    def status(self) -> str:
        return str(self.fields["status"])

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES


@dataclass(eq=False)
class Service:
    cluster: Cluster
    name: str
    settings: Json
    tags: Tags
    created_at: float
    created_with: Json
    launch_type: str | None
    status: str = "ACTIVE"
    deployments: list[Deployment] = field(default_factory=list)
    revisions: dict[str, Deployment] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)
    tasks: dict[str, Task] = field(default_factory=dict)
    events: deque[Json] = field(default_factory=lambda: deque(maxlen=100))
    failures: list[Task] = field(default_factory=list)
    script: Script | None = None
    waiting_for: Callable[[], bool] | None = None
    sleeping_until: float = 0
    reconcile_due: bool = False
    reconciled_at: float = 0
    steady: bool = False
    deleted_at: float = 0
    inactive_at: float = 0
    drain_plan: int = 0

    @property
    def arn(self) -> str:
        return arn_of("service", self.cluster.name, self.name)

    @property
    def primary(self) -> Deployment:
        return self.deployments[0]

    @property
    def desired(self) -> int:
        return int(self.settings["desiredCount"])

    @property
    def configuration(self) -> Json:
        return dict(self.settings["deploymentConfiguration"])

    @property
    def controller(self) -> str:
        return str(self.settings["deploymentController"]["type"])

    @property
    def is_daemon(self) -> bool:
        return bool(self.settings["schedulingStrategy"] == "DAEMON")

    @property
    def reports_rollout(self) -> bool:
        classic = any(balancer.get("loadBalancerName") for balancer in self.primary.revision["loadBalancers"])
        return self.controller == "ECS" and not classic

    @property
    def open_record(self) -> Record | None:
        return self.records[-1] if self.records and self.records[-1].is_open else None
