"""What a run does to each service, revision, task and cluster. The journal holds these."""

from typing import Literal

from ebbtide.model.base import Document, Json
from ebbtide.model.records import Baseline, OwnedFamily, Write
from ebbtide.model.result import Problem


class Failure(Document):
    """One failed task, or one service event that counts as such."""

    at: float
    problem: Problem
    task_arn: str | None = None
    task_definition: str | None = None
    container: str | None = None
    lifetime: float = 0
    is_certain: bool = True
    """Until it has stopped, a task may have neither an exit code nor its final reason."""


class Rollout(Document):
    """One service on its way to a target, forwards or back."""

    name: str
    kind: Literal["create", "update", "replace", "keep", "delete"]
    phase: Literal["waiting", "draining", "stopping", "rolling", "done", "failed"] = "waiting"
    desired: Json = {}
    applied: Json = {}
    echo: Json = {}
    resets: Json = {}
    """What fields that are no longer named return to, where that is not ECS's own default."""
    depends_on: list[str] = []
    preserve: list[str] = []
    force: bool = False
    adopt: bool = False
    autoscaled: bool = False
    first_count: int | None = None
    """For a new service with scaling: the count to create it with, which is inside the bounds."""
    unscaled_count: int | None = None
    """The count before this run wrote the service's scaling."""

    found: Baseline | None = None
    found_created_at: float | None = None
    found_deployments: list[str] = []
    """The ids that were there before this rollout, PRIMARY first."""
    found_healthy: bool = False
    found_short: bool = False
    """Fewer tasks ran than were wanted, which a healthy service does too while it scales out."""
    restores: Baseline | None = None
    """Going back: what the stack's record becomes."""

    begun_at: float | None = None
    """Saved before the first write, so that a repeat knows that the write may have happened."""
    deleted_at: float | None = None
    stopped_at: float | None = None
    is_overtaken: bool = False
    """Going back: something else has deployed since, so the service was left alone."""
    fields: list[str] = []
    write: Write | None = None
    deployment_id: str | None = None
    record_arn: str | None = None
    watched_from: float = 0
    at_count_since: float | None = None
    failures: dict[str, Failure] = {}
    earlier_failures: list[Failure] = []
    """The latest failures of a service that was failing when the run planned."""
    is_excused: bool = False
    """The service is unchanged and was already failing, so the run does not answer for its tasks."""
    has_run: bool = False
    """A task of the deployment has been seen running."""
    least_count: int | None = None
    """The lowest desired count above zero that was seen. Tasks that a scaler adds later are not waited for."""
    listed_at: float = 0
    """When its stopped tasks were last listed."""
    has_stopped_tasks: bool = False
    held_until: float | None = None
    """Until then, a listing is expected to show the task that ECS has replaced."""
    served_at: float | None = None
    is_late: bool = False
    """It failed only for lack of time, so ECS may yet finish it."""
    refused_since: float | None = None
    """Going back: when ECS first refused the write for a reason that passes."""
    unhealthy_targets: list[str] = []
    verified_settings: Json = {}
    status: str = ""
    hindrances: list[str] = []

    @property
    def resource(self) -> str:
        return f"service/{self.name}"

    @property
    def is_over(self) -> bool:
        return self.phase in ("done", "failed")

    @property
    def is_new_deployment(self) -> bool:
        return self.deployment_id is not None and self.deployment_id not in self.found_deployments

    # Only these methods change the phase.

    def keep(self, settings: Json, deployment_id: str | None) -> None:
        """The service needs no write."""
        self.kind = "keep"
        self.phase = "done"
        self.verified_settings = settings
        self.deployment_id = deployment_id

    def wait_for_drain(self, since: float) -> None:
        self.phase = "draining"
        self.deleted_at = since

    def wait_for_ecs_to_return(self, since: float) -> None:
        self.phase = "stopping"
        self.stopped_at = since

    def start_watching(self, since: float) -> None:
        """Every write is made. Failures from `since` on count against the rollout."""
        self.phase = "rolling"
        self.watched_from = since

    def resume_watching(self) -> None:
        self.phase = "rolling"

    def watch_for_count(self, count: int, since: float) -> None:
        """Its scaling has raised the count, and the new tasks must serve too."""
        self.phase = "rolling"
        self.least_count = count
        self.at_count_since = None
        self.watched_from = self.watched_from or since

    def mark_serving(self, settings: Json, at: float) -> None:
        self.phase = "done"
        self.verified_settings = settings
        self.served_at = at

    def mark_removed(self) -> None:
        self.phase = "done"

    def mark_failed(self, *, is_overtaken: bool) -> None:
        self.phase = "failed"
        self.is_overtaken = is_overtaken


class Deletion(Document):
    name: str
    created_at: float | None
    after: list[str] = []
    evicted: bool = False
    phase: Literal["waiting", "draining", "gone", "blocked", "left"] = "waiting"
    deleted_at: float | None = None
    status: str = ""

    @property
    def resource(self) -> str:
        return f"service/{self.name}"

    @property
    def is_over(self) -> bool:
        return self.phase in ("gone", "blocked", "left")

    # Only these methods change the phase.

    def wait_for_drain(self, since: float | None) -> None:
        self.phase = "draining"
        self.deleted_at = since

    def mark_gone(self) -> None:
        self.phase = "gone"

    def mark_blocked(self) -> None:
        self.phase = "blocked"

    def leave_alone(self) -> None:
        self.phase = "left"


class Revision(Document):
    """The task definition revision that a name in the request stands for."""

    family: str
    arn: str | None = None
    """None until it is registered."""
    copy_of: str | None = None
    retag: bool = False
    in_request: bool = False
    is_written: bool = False
    """This run has registered or retagged it, or may have."""
    family_before: OwnedFamily | None = None
    """The family's record when the run planned, for a rollback to return to."""


class OneOffTask(Document):
    name: str
    containers: list[str]
    """Those whose exit codes count."""
    is_after: bool = False
    """It runs once the services serve."""
    timeout_seconds: int | None = None
    arns: list[str] = []
    started_at: float | None = None
    done: bool = False
    never_ran: bool = False
    attempts: int = 0
    """How often it has been started again, after the platform kept it from starting."""
    status: str = ""


class ClusterWork(Document):
    desired: Json
    applied: Json = {}
    echo: Json = {}
    adopt: bool = False
    found: Json | None = None
    fields: list[str] = []
    created_at: float | None = None
    deleted: bool = False
    restores: Json | None = None
    attached: list[str] = []
    """The stack's own capacity providers. The cluster has these, and none of `detached`, whatever `desired` says."""
    detached: list[str] = []
