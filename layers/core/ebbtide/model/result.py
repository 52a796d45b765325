"""The result of a run, and the progress that leads to it."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from ebbtide.model.base import Document


class Outcome(StrEnum):
    SUCCEEDED = "SUCCEEDED"
    UNCHANGED = "UNCHANGED"
    PLANNED = "PLANNED"
    FAILED = "FAILED"
    REJECTED = "REJECTED"
    ROLLED_BACK = "ROLLED_BACK"
    BLOCKED = "BLOCKED"
    SUPERSEDED = "SUPERSEDED"
    CANCELLED = "CANCELLED"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES.get(self, 0)

    @property
    def is_green(self) -> bool:
        return self.exit_code == 0


_EXIT_CODES = {"FAILED": 1, "REJECTED": 2, "ROLLED_BACK": 3, "BLOCKED": 4, "SUPERSEDED": 5, "CANCELLED": 6}


class Problem(Document):
    """Something wrong, or worth a warning: where, what was seen, and what to do."""

    code: str  # Made from a `Code`. Any string is kept, since another version may have stored it.
    resource: str
    """`service/web`, `cluster/shop`, `task-definition/web`, `task/migrate`, `stack/shop`, or a path in the request."""
    evidence: str
    remedy: str


class FieldChange(Document):
    field: str
    before: Any = None
    after: Any = None


class Change(Document):
    resource: str
    change: Literal["create", "update", "replace", "delete", "adopt", "disown", "run"]
    fields: list[str] = []
    details: list[FieldChange] = []
    restarts_tasks: bool = False


class Drift(Document):
    """A field whose live value is not the one that Ebbtide last applied."""

    resource: str
    field: str
    applied: Any = None
    live: Any = None
    kept: bool = False


class Serving(Document):
    service: str
    task_definition: str | None = None
    images: dict[str, str] = {}
    running: int = 0
    desired: int = 0
    digests: dict[str, str] = {}
    """By container, the digest that ECS resolved its image to. It has none before a task has run."""
    url: str | None = None
    """Where its route answers."""


class Released(Document, frozen=True):
    """A resource that no stack of the installation uses any more: another tool's, or a log group that is kept."""

    type: Literal["targetGroup", "loadBalancer", "role", "securityGroup", "serviceRegistry", "logGroup"]
    id: str


class Result(Document):
    version: Literal[1] = 1
    stack: str | None
    """None only when the request was too broken to name one."""
    action: str
    run_id: str
    request_id: str
    execution_arn: str
    outcome: Outcome
    reason: str | None = None
    labels: dict[str, str] = {}
    sent_by: str | None = None
    """The sender as SQS names it: a user's unique id, or a role's and the name of its session."""
    account: str | None = None
    region: str | None = None
    plan_id: str | None = None
    """For a dry run: what to give as the option `plan`, so that only this is done."""
    returns_to: str | None = None
    """For a rollback: the run that first deployed the release that it returns to."""
    started_at: datetime
    finished_at: datetime
    changes: list[Change] = []
    unchanged: list[str] = []
    problems: list[Problem] = []
    serving: list[Serving] = []
    warnings: list[Problem] = []
    drift: list[Drift] = []
    released: list[Released] = []
    expires_at: datetime | None = None


class Moment(Document):
    at: datetime
    resource: str
    text: str


class _SeenTask(Document):
    """A task that a run started, or saw fail. ECS forgets a task an hour after it stops, and its logs last longer."""

    resource: str
    arn: str
    task_definition: str


class Timeline(Document):
    """What a run has done and seen so far, oldest first."""

    version: Literal[1] = 1
    moments: list[Moment] = []
    dropped: int = 0
    """How many early moments were let go to bound the size; a reader's position counts them too."""
    tasks: list[_SeenTask] = []
    deployments: dict[str, list[str]] = {}
    """By service, the ids of the deployments that the run started. A task's `startedBy` is its deployment's id."""
