"""A run's plan and progress. Each step reads it, does a part, and writes it back."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ebbtide.model._resource_work import Removal, ResourceWork
from ebbtide.model._stages import STAGES, is_after_rollout, position
from ebbtide.model._stages import Stage as Stage
from ebbtide.model.base import Document, Json
from ebbtide.model.records import Baseline, OwnedFamily, Record, Release, RunRecord, Write
from ebbtide.model.request import Options
from ebbtide.model.result import Change, Drift, Outcome, Problem, Released, Serving, Timeline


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


class _Setback(Document):
    """A one-off task's last attempt, in which nothing ran."""

    problem: Problem
    until: float
    """When the next attempt may begin."""
    doubtful: int
    """How many attempts have failed by what may be the release's fault."""


class _Scratch(Document):
    """What the pending stage keeps from one step to the next."""

    waiting_since: float | None = None
    waiting_for: str | None = None
    looked_at: float | None = None
    """When the rollout stage last looked at every service."""
    finished_families: list[str] = []
    own_cluster_arn: str | None = None
    """For a disown. It is empty if the cluster has turned out not to be the stack's."""
    refused_since: dict[str, float] = {}
    """By task definition, when ECS first refused to register it."""
    setbacks: dict[str, _Setback] = {}


class _Course(Document):
    """Where the run stands. Only `runtime` writes these fields."""

    machine_version: int = 1
    """Of the state machine's definition, as it was when the execution began."""
    pending: list[Stage] = []
    """The stage that is running, then those to come. Only the methods below edit it."""
    locked_at: float | None = None
    deadline: float | None = None
    bake_seconds: int = 0
    """What ECS's fixed bake times add to the run's time."""
    looked_at: float | None = None
    """When every service was last seen to serve. Any later step unsets it."""
    crashed_at_step: int | None = None
    progress: int = 0
    """Counts the reads that have succeeded, to tell a stage that is slow from one that is stuck."""
    stalled_since: dict[str, float] = {}
    memo: dict[str, Any] = {}
    """The cache behind `Run.remember`: reads that the pending stage has made, so that it can pause and go on."""
    scratch: _Scratch = Field(default_factory=_Scratch)
    verified: bool = False
    """The rollout succeeded, whatever became of the tidying after it."""
    rollback_failed: bool = False
    outcome: Outcome | None = None
    problems: list[Problem] = []
    warnings: list[Problem] = []
    timeline: Timeline = Field(default_factory=Timeline)

    @model_validator(mode="after")
    def _take_scratch_from_memo(self) -> Self:
        """A run that began before an upgrade keeps the start of its wait in the cache."""
        self.scratch.waiting_since = self.memo.pop("since", self.scratch.waiting_since)
        return self

    @property
    def stage(self) -> Stage:
        return self.pending[0] if self.pending else "finish"

    def can_run(self, *stages: Stage) -> bool:
        return all(STAGES[stage].since <= self.machine_version for stage in stages)

    def schedule(self, *stages: Stage) -> None:
        """Add stages behind the one that is running, in the table's order. One that is already to come stays once."""
        assert self.can_run(*stages), "an execution must never be given a stage that its definition lacks"
        self.pending[1:] = sorted({*self.pending[1:], *stages}, key=position)

    def schedule_needed(self, work: Mapping[Stage, object]) -> None:
        """Schedule the stages that have work. An idle one would cost a cold start."""
        self.schedule(*(stage for stage, has_work in work.items() if has_work))

    def interrupt_with(self, stage: Stage) -> None:
        """Run this stage now. The one that was running goes on after it."""
        self.pending.insert(0, stage)

    def switch_to(self, stage: Stage) -> None:
        """Run this stage in place of the one that was running."""
        self.pending[0] = stage

    def finish_stage(self) -> None:
        del self.pending[0]
        self._forget_stage()

    def drop_pending(self, *, then: Stage | None = None) -> None:
        self.pending = [then] if then else []
        self._forget_stage()

    def _forget_stage(self) -> None:
        self.memo = {}
        self.scratch = _Scratch()


class _Intent(Document):
    """What the run sets out to do. Only `lifecycle` writes these fields; `resources` moves their items on."""

    run: RunRecord
    options: Options = Field(default_factory=Options)
    expiry: float | None = None
    """For a teardown that the sweep started: the expiry that it acts on."""
    is_expanded: bool = False
    """The request was for images or a rollback, and the whole stack that it comes to is stored."""
    cluster: str | None = None
    cluster_work: ClusterWork | None = None
    revisions: dict[str, Revision] = {}
    tasks: list[OneOffTask] = []
    tasks_digest: str | None = None
    rollouts: list[Rollout] = []
    undo: list[Rollout] | None = None
    deletions: list[Deletion] = []
    resources: list[ResourceWork] = []
    removals: list[Removal] = []
    may_undo: bool = True
    """False once the run has done what it cannot take back, such as deleting the services that it prunes."""
    has_turned_back: bool = False
    """The last look has sent the run back to its rollouts."""
    cancelled_runs: list[str] = []
    unchanged: list[str] = []
    drift: list[Drift] = []
    released: list[Released] = []

    earlier_releases: list[Release] | None = None
    """The stack's releases when the run planned. None if the run makes no release."""
    rewound: dict[str, str] = {}
    states: dict[str, str] | None = None
    """The `services` of this run's release, and below its `rest`. None in a journal of the first format."""
    rest: str | None = None
    escapes: list[str] = []
    """For a rollback: the digests that it moves away from."""
    target_deployments: dict[str, str] = {}
    """For a rollback: the `deployments` of the release that it returns to."""
    dropped_releases: list[str] = []


class _Observations(Document):
    """What the run has seen and done in AWS. Only `resources` writes these fields."""

    changes: list[Change] = []
    carried_out: list[str] = []
    """Resources whose planned change has been made, where no rollout, deletion, task or revision says so."""
    kept: list[Released] = []
    """What the run has given up rather than deleted."""
    serving: dict[str, Serving] = {}
    images: dict[str, dict[str, str]] = {}
    """Container images by task definition ARN."""
    examined_tasks: list[str] = []
    is_cluster_crowded: bool = False
    """A listing of the whole cluster's stopped tasks has proved too long."""
    lingering_tasks: list[str] | None = None
    spared_revisions: list[str] = []
    newest_revisions: dict[str, int] = {}
    """By family, the revision number above which the stack's revisions are deregistered at the end."""
    missing_since: dict[str, float] = {}
    """When each resource of the stack's was first found missing, in an unbroken series of reads."""


class Journal(_Observations, _Course, _Intent, Record):
    """Stored as one flat document. A test checks that each group of fields is written by its own package alone."""

    @property
    def is_past_rollout(self) -> bool:
        """Whether the run has a plan, and has nothing left to do but tidy up."""
        return self.earlier_releases is not None and all(map(is_after_rollout, self.pending))

    @property
    def has_anything_to_undo(self) -> bool:
        return (
            any(each.begun_at for each in self.rollouts)
            or any(each.is_written for each in self.revisions.values())
            or any(each.is_begun for each in self.resources)
            or bool(self.cluster_work and self.cluster_work.fields)
        )

    @property
    def active(self) -> list[Rollout]:
        return self.rollouts if self.undo is None else self.undo


class Status(Document):
    """All that passes between the states of an execution."""

    run_id: str
    stack: str | None = None
    pending: Stage
    wait_seconds: int = 0
    hold_seconds: int = 0
    """The debounce: how long to sleep before waiting for events, so that a flood of them cannot fill the history."""
    wakeups: int = 0
    steps: int = 0
    due_at: float | None = None
    """When the next step will start at the latest, if Lambda is well."""
    summary: str = ""
    error: Json | None = None
    """What the state machine caught."""
