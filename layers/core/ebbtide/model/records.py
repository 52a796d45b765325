"""What an installation remembers between runs. Times are epoch seconds."""

from typing import Any, Literal

from pydantic import ConfigDict

from ebbtide.model.base import Document, Json
from ebbtide.model.result import Outcome, Released


class _Stored(Document):
    """Keeps the fields that it does not know, so that a downgrade forgets nothing that a newer version wrote."""

    model_config = ConfigDict(extra="allow")


class Record(_Stored):
    """A stored item or document. A change that older readers would misread needs a new version and a migration."""

    version: Literal[1] = 1


class RunRecord(Record):
    run_id: str
    execution_arn: str
    stack: str | None = None
    action: str
    request_id: str
    requested_at: float
    started_at: float
    reason: str | None = None
    labels: dict[str, str] = {}
    sent_by: str | None = None
    task: str | None = None
    """For a job: the name of its task, unless the request gave a whole entry."""
    takes_lock: bool = False
    is_dry_run: bool = False
    is_turned_away: bool = False
    """It has not passed the access rules as it arrived, so it must not bear on any other run."""
    joins: str | None = None
    """For a repeated request: the run whose result this execution shares."""
    outcome: Outcome | None = None
    finished_at: float | None = None
    applied_run_id: str | None = None
    """The stack's last applied run when this one finished. While that holds, this result is current."""
    event_refusal: str | None = None
    """What EventBridge said, if it refused one of the run's events."""

    @property
    def result_id(self) -> str:
        return self.joins or self.run_id


class _JobRecord(Record):
    """The latest job of one of a stack's named tasks."""

    task: str
    run_id: str
    task_arns: list[str] = []
    outcome: Outcome | None = None
    """None while that job is open."""
    finished_at: float | None = None
    last_success_at: float | None = None
    last_failure_at: float | None = None


class RequestUse(Record):
    run_id: str
    digest: str


class StackHead(Record):
    """The small part of a stack that is read and written without its lock."""

    stack: str
    cluster: str | None = None
    """Set while the stack holds anything."""
    is_given_up: bool = False
    """The last request that was applied is a teardown or a disown."""
    is_torn_down: bool = False
    """That request is a teardown, so no job may run."""
    lock_run_id: str | None = None
    lock_free_at: float | None = None
    """Set once the holder is known to be dead: its last Lambda may run until then."""
    frozen: bool = False
    frozen_at: float = 0
    frozen_reason: str | None = None
    cancel_before: float = 0
    cancel_deploys_before: float = 0
    cancelled_deploys: list[str] | None = None
    """Those that were open when a rollback set `cancel_deploys_before`. One that comes after that is superseded."""
    expires_at: float | None = None
    applied_run_id: str | None = None
    last_run_id: str | None = None
    last_outcome: Outcome | None = None
    alarms: list[str] = []
    """Those that the run which holds the lock watches."""
    baking_run_id: str | None = None
    """The last run that began to bake and has not turned back, and below from when until when."""
    baking_since: float = 0
    baking_until: float = 0
    continued_run_id: str | None = None
    """The run whose bake a `continue` has ended."""
    wakeups: int = 0
    troubled_at: float = 0
    """When the last wake-up came that was not good news."""
    task_token: str | None = None

    def is_held_by(self, run_id: str) -> bool:
        return self.lock_run_id == run_id and self.lock_free_at is None

    @property
    def is_baking(self) -> bool:
        return self.baking_run_id is not None and self.is_held_by(self.baking_run_id)

    def is_locked(self, now: float) -> bool:
        return self.lock_run_id is not None and (self.lock_free_at is None or now < self.lock_free_at)


class Claim(Record):
    """A stack's title to a name, such as a cluster's or a service's."""

    stack: str
    resource: str
    drift_reported: str | None = None
    trouble_deployment: str | None = None
    trouble_at: float | None = None


class FamilyUse(Record):
    """Revisions of one family that a stack serves or would return to, without owning them."""

    stack: str
    revisions: list[str]


class Write(_Stored):
    """What ECS showed when a service was last written, to tell a stale read from a later change."""

    at: float
    deleted: bool = False
    activity: float = 0
    echo: Json = {}


class Baseline(_Stored):
    """A service at one moment, and what Ebbtide had applied to it by then."""

    settings: Json
    applied: Json = {}
    echo: Json = {}


class OwnedService(_Stored):
    created_at: float | None = None
    """Tells this service from a later one of the same name. None until its creation is seen."""
    launch_type: str | None = None
    """The one that it was created with, if known. Clearing its capacity providers returns it there."""
    applied: Json = {}
    echo: Json = {}
    """How ECS spelled each applied field in its reply."""
    displaced: Json = {}
    """What each field held before a deploy began to name it. A rollback past that deploy puts it back."""
    paused_rebalancing: bool = False
    """Zone rebalancing is off only because a request ruled it out, and not by an operator's choice."""
    depends_on: list[str] = []
    write: Write | None = None
    unconfirmed_at: float | None = None
    """When a write began whose reply has not been recorded. It may have been made."""
    deployments: list[str] = []
    """Recent deployment ids that a run started or accepted."""
    verified: bool = False
    failed_deployment: str | None = None
    unproven_revision: str | None = None
    """One that a run has deployed, and that has yet to pass its tests or its bake."""
    last_success: Baseline | None = None
    references: list[Released] = []

    @property
    def latest_write(self) -> Write | None:
        """What a later run must see in a read before it believes it."""
        return Write(at=self.unconfirmed_at, activity=self.unconfirmed_at) if self.unconfirmed_at else self.write


class OwnedFamily(_Stored):
    claimed_at: float
    revisions: list[str] = []
    latest: str | None = None
    """The revision last used for this family, and the digest and tags of the definition behind it."""
    digest: str | None = None
    tags: list[Json] = []
    roles: list[str] = []


class _OwnedResource(_Stored):
    """A simple resource, such as a log group or a service's scaling."""

    service: str | None = None
    """The one that it is attached to."""
    location: Json = {}
    """How its kind finds it, where its name is not enough."""
    applied: Json = {}
    attempted: Json = {}
    """The changes of a write that may have been cut off."""
    verified: bool = False
    rolled_back_from: dict[str, list[Any]] = {}
    """What tuned fields were before the rollbacks since the last whole request. To ask for that again is no change."""
    saved: Json | None = None
    """What it held before its service was replaced, until it is restored."""
    created_at: float | None = None
    """For one that was kept: tells it from a later one of the same name."""


class _TaskImages(_Stored):
    revision: str
    images: dict[str, str]
    """By container."""


class Release(_Stored):
    """A request that was verified to serve. The request itself is a document of its own."""

    run_id: str
    digest: str
    services: dict[str, str]
    """A digest of each service's settings and task definition."""
    revisions: dict[str, str]
    """The task definition ARN of each service."""
    tasks: str | None = None
    """A digest of its one-off tasks."""
    rewound: dict[str, str] = {}
    """For a service that was rolled back alone: the release that it came from."""
    rest: str | None = None
    """A digest of its cluster and other task definitions. None in the first format, whose digests hold ARNs."""
    is_partial: bool = False
    """A rollback of only some services made it."""
    first_run_id: str | None = None
    """The run that made it current, if later ones have only repeated it."""
    deployments: dict[str, str] = {}
    """The id of each service's deployment, by which ECS knows the image digests that it ran."""
    origin_run_id: str | None = None
    """If a rollback has returned to it: the run that had first deployed it."""
    references: dict[str, str] = {}
    """The ARN behind each name of a task definition that its one-off tasks use or watch."""
    jobs: dict[str, str] = {}
    """A digest of each task that no deploy runs."""
    has_skipped_tasks: bool = False
    replaced_images: dict[str, list[str]] = {}
    """By `FAMILY/CONTAINER`, the images that `images` requests have replaced since the last whole request."""
    task_images: dict[str, _TaskImages] | None = None
    """By one-off task. None if they are not known."""

    @property
    def deployed_by(self) -> str:
        """Return the id of the run whose result says who sent this release, and when."""
        return self.origin_run_id or self.first_run_id or self.run_id


class _ReviewedPlan(Record):
    """What a dry run would have done, to compare a later run with."""

    stack: str
    digests: dict[str, str]
    """Of each change, by resource, and of each part of the request."""
    summaries: dict[str, str]
    """Each change in words."""


class Attempt(_Stored):
    """A run that began to run tasks or change services, and did not succeed."""

    run_id: str
    restored_at: float | None = None
    states: dict[str, str] | None = None
    """For each service that it set out to change, the digest that a release would have."""
    is_rollback: bool = False


class StackState(Record):
    """What a stack owns and last applied. Written only under the stack's lock."""

    cluster: str | None = None
    owns_cluster: bool = False
    cluster_taken_at: float | None = None
    """When it was created or adopted. For a while, reads may still show it missing or untagged."""
    cluster_applied: Json = {}
    cluster_echo: Json = {}
    services: dict[str, OwnedService] = {}
    families: dict[str, OwnedFamily] = {}
    resources: dict[str, _OwnedResource] = {}
    kept: dict[str, _OwnedResource] = {}
    """Resources that a teardown or a prune has given up, and that the stack may take again without `adopt`."""
    claim_scopes: dict[str, str] = {}
    """The claims that the stack may hold outside its cluster, each with its scope."""
    borrowed: list[str] = []
    releases: list[Release] = []
    escaped: list[str] = []
    """Digests of services, or of whole releases, that a requested rollback has moved away from."""
    is_protected: bool = False
    attempt: Attempt | None = None
    tasks_done: str | None = None
    """A digest of the one-off tasks that last succeeded."""
    tasks_open: list[str] | None = None
    """Not None while a one-off task may be running; holds the ARNs that are known."""
    unproven: Release | None = None
    """Until a deploy succeeds: the last request whose `before` tasks did, for the sake of its teardown tasks."""
    teardown_started: dict[str, list[str]] = {}
    """The ARNs of each teardown task that has been started since the last deploy."""
    teardown_done: list[str] = []
    task_references: list[Released] = []
    requested_references: list[Released] = []
    """What services were to use, by the last request and the failed ones just before it."""
    released: list[Released] = []
    """What a teardown has stopped using. The other records still name it until the teardown is complete."""
    requested_at: float = 0
    images_requested_at: dict[str, float] = {}

    @property
    def occupies_cluster(self) -> bool:
        has_tasks = self.tasks_open is not None or self.unproven or any(each.jobs for each in self.releases[-1:])
        return bool(self.owns_cluster or self.services or has_tasks)

    def url_of(self, service: str) -> str | None:
        route = self.resources.get(f"route/{service}")
        is_attached = service in self.services and self.services[service].applied.get("loadBalancers")
        return route.applied.get("url") if route and is_attached else None

    def emptied(self) -> "StackState":
        """The place in the order stays, so that an older request cannot bring the stack back. So does what was kept."""
        return StackState(requested_at=self.requested_at, images_requested_at=self.images_requested_at, kept=self.kept)
