"""A run's plan and progress. Each step reads it, does a part, and writes it back."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from ebbtide.model._access import Access
from ebbtide.model._ecs_work import ClusterWork as ClusterWork
from ebbtide.model._ecs_work import Deletion as Deletion
from ebbtide.model._ecs_work import Failure as Failure
from ebbtide.model._ecs_work import OneOffTask as OneOffTask
from ebbtide.model._ecs_work import Revision as Revision
from ebbtide.model._ecs_work import Rollout as Rollout
from ebbtide.model._resource_work import Removal, ResourceWork
from ebbtide.model._stages import STAGES, is_after_rollout, position
from ebbtide.model._stages import Stage as Stage
from ebbtide.model.base import Document, Json
from ebbtide.model.records import Record, Release, RunRecord
from ebbtide.model.request import Options
from ebbtide.model.result import Change, Drift, Outcome, Problem, Released, Serving, Timeline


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
    access: Access | None = None
    """None if no access rules bind the run."""
    expiry: float | None = None
    """For a teardown that the sweep started: the expiry that it acts on."""
    is_expanded: bool = False
    """The request was for images or a rollback, and the whole stack that it comes to is stored."""
    cluster: str | None = None
    cluster_work: ClusterWork | None = None
    revisions: dict[str, Revision] = {}
    tasks: list[OneOffTask] = []
    tasks_digest: str | None = None
    jobs: dict[str, str] = {}
    """The `jobs` of this run's release."""
    rollouts: list[Rollout] = []
    undo: list[Rollout] | None = None
    deletions: list[Deletion] = []
    resources: list[ResourceWork] = []
    removals: list[Removal] = []
    may_undo: bool = True
    """False once the run has done what it cannot take back, such as deleting the services that it prunes."""
    alarms_since: float | None = None
    """From when the run's alarms count. None if it watches none."""
    baking_since: float | None = None
    emptied_at: float | None = None
    """When the bake last saw a changed service scaled to zero."""
    is_bake_over: bool = False
    """The routes are read once more, and then the bake takes its last look."""
    plan_id: str | None = None
    replaced_images: dict[str, list[str]] = {}
    """The `replaced_images` of this run's release."""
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
    returns_to: str | None = None
    dropped_releases: list[str] = []


class _Observations(Document):
    """What the run has seen and done in AWS. Only `resources` writes these fields."""

    changes: list[Change] = []
    carried_out: list[str] = []
    """Resources whose planned change has been made, where no rollout, deletion, task or revision says so."""
    kept: list[Released] = []
    """What the run has given up rather than deleted."""
    serving: dict[str, Serving] = {}
    serving_deployments: dict[str, str] = {}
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
    def has_rolled_out(self) -> bool:
        """Whether its services have been seen to serve, and its release is being tested, baked or tidied up after."""
        return self.earlier_releases is not None and position(self.stage) >= position("afterTasks")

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
