"""What a scenario file can set: how long things take in the sandbox, and what goes wrong."""

from random import Random
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Probability = Annotated[float, Field(ge=0, le=1)]
Times = Annotated[int, Field(ge=0)]
DrainEnd = Literal["INACTIVE", "MISSING", "NEVER"]
HookReply = Literal["SUCCEEDED", "FAILED", "IN_PROGRESS"]
FaultMoment = Literal["before", "during", "after"]
StaleKind = Literal["services", "tasks", "taskDefinitions", "executions"]
Behaviour = Literal[
    "healthy",
    "missing",
    "pull-denied",
    "registry-unreachable",
    "secret-missing",
    "secret-denied",
    "secret-unreachable",
    "log-group-missing",
    "role-not-assumable",
    "crash",
    "oom",
    "unhealthy",
    "container-unhealthy",
    "elb-unhealthy",
    "vcpu-quota",
    "fargate-capacity",
    "stuck-pending",
    "start-failure",
    "no-exit-code",
    "long-running",
    "storage-timeout",
    "interface-timeout",
    "pull-timeout",
    "volume-failure",
]


class Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid", validate_assignment=True)


class ClusterRule(Section):
    """The container instances that join a cluster when it is created."""

    instances: int = Field(0, ge=0, le=5000)
    cpu: int = Field(4096, gt=0)
    memory: int = Field(16384, gt=0)


class ServiceRule(Section):
    """Timings of one service. What is left out comes from the top of the scenario."""

    start_seconds: Seconds | None = None
    stop_seconds: Seconds | None = None
    drain_seconds: Seconds | None = None
    drain_ends: DrainEnd | None = None
    drain_blocked: bool | None = None


class ImageRule(Section):
    """What tasks do that run an image. With `times`, only that many do it, after `skip` healthy ones."""

    behaviour: Behaviour = "healthy"
    times: Times | None = None
    after_seconds: Seconds | None = None
    exit_code: int | None = None
    log_lines: list[str] | None = None
    reason: str | None = None
    skip: Times = 0
    prints: list[str] = []
    print_seconds: Seconds = 1


class EventDelivery(Section):
    delay_seconds: Seconds = 1
    drop: Probability = 0.0
    duplicate: Probability = 0.0


class InjectedError(Section):
    """Refuse the next `times` calls of an operation, or all of them when `times` is null."""

    operation: str
    code: str
    message: str = ""
    times: Times | None = 1


class LambdaError(Section):
    """Lambda's own error, under its name in Step Functions, for `times` invocations and at most `seconds`.

    `when` says whether the invoker gets it before the function would run, while the function goes on, or afterwards.
    """

    function: str = "*"
    error: str = Field(pattern=r"^Lambda\.\w+$")
    times: Times | None = 1
    seconds: Seconds | None = None
    when: FaultMoment = "before"


class StaleReads(Section):
    """`services` stands for clusters, capacity providers and deployment records too."""

    seconds: Seconds = 0
    probability: Probability = 1.0
    exact: bool = False
    of: tuple[StaleKind, ...] = get_args(StaleKind)

    def draw_lag(self, kind: StaleKind, random: Random) -> float | None:
        """Return how far one read lags, or None if it shows the present."""
        if not self.seconds or kind not in self.of or random.random() >= self.probability:
            return None
        return self.seconds if self.exact else random.uniform(0, self.seconds)


class Switches(Section):
    """Behaviour that AWS leaves open. Off is the likelier answer; a correct client copes with both."""

    service_token_expires: bool = False
    service_token_ignores_changes: bool = False
    service_token_outlives_service: bool = False
    create_cluster_refuses_differences: bool = False
    create_cluster_refuses_just_deleted_name: bool = False
    cluster_deletes_while_draining: bool = False
    inactive_vanishes_at_once: bool = False
    inactive_stays_forever: bool = False
    inactive_keeps_tags: bool = False
    breaker_misses_exits: bool = False
    unbounded_percent_rounds_down: bool = False
    failed_first_deployment_reads_in_progress: bool = False
    blue_green_reads_completed_while_baking: bool = False
    interrupted_deployments_are_silent: bool = False
    rollback_needs_active_revision: bool = False
    unchanged_update_revives_failed: bool = False
    omitted_rebalancing_is_refused: bool = False
    repeated_deregister_is_refused: bool = False
    repeated_cluster_delete_is_refused: bool = False
    refused_provider_delete_raises: bool = False
    limit_messages_are_terse: bool = False

    @classmethod
    def names(cls) -> list[str]:
        return list(cls.model_fields)


class _ScalingRule(Section):
    """What AWS leaves open about Application Auto Scaling."""

    lag_seconds: Seconds = 0
    echoes_defaults: bool = False


class Scenario(Section):
    """Keys of `clusters`, `services`, `images` and `hooks` are shell-style patterns; a later match wins."""

    start_seconds: Seconds = 20
    stop_seconds: Seconds = 5
    drain_seconds: Seconds = 20
    task_seconds: Seconds = 10
    attachment_seconds: Seconds = 10
    alarm_bake_seconds: Seconds = 180
    inactive_seconds: Seconds = 3600
    rate_limits: bool = True
    call_seconds: Seconds = 0
    cold_start_seconds: Seconds = 0
    lambda_concurrency: Times | None = None
    guard_duty_unpullable: bool = False
    lambda_errors: list[LambdaError] = Field(default_factory=list)
    clusters: dict[str, ClusterRule] = Field(default_factory=dict)
    services: dict[str, ServiceRule] = Field(default_factory=dict)
    images: dict[str, ImageRule] = Field(default_factory=dict)
    hooks: dict[str, Annotated[list[HookReply], Field(min_length=1)]] = Field(default_factory=dict)
    events: EventDelivery = Field(default_factory=EventDelivery)
    errors: list[InjectedError] = Field(default_factory=list)
    stale_reads: StaleReads = Field(default_factory=StaleReads)
    scaling: _ScalingRule = Field(default_factory=_ScalingRule)
    switches: Switches = Field(default_factory=Switches)
