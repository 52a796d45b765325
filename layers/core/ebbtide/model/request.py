"""The request: what a stack should be, or what to do with it."""

from typing import Literal

from pydantic import AwareDatetime, ConfigDict, Field

from ebbtide.model.base import Document, Json

Action = Literal[
    "deploy", "teardown", "rollback", "cancel", "freeze", "unfreeze", "disown", "run", "restart", "scale", "continue"
]

STACK_NAME = r"^[a-z0-9][a-z0-9-]{0,39}$"


class Options(Document):
    model_config = ConfigDict(extra="forbid")

    dry_run: bool = Field(default=False, description="Plan only; change nothing.")
    timeout_seconds: int = Field(default=3600, ge=1, le=86400, description="Deadline, from taking the lock.")
    on_failure: Literal["rollback", "leave"] = Field(default="rollback", description="What follows a failed rollout.")
    preserve: list[str] = Field(
        default=["desiredCount"], description="Service fields whose live value stays until the request changes its own."
    )
    force: bool = Field(
        default=False, description="Deploy even when nothing differs, or repeat a teardown task whose end is unknown."
    )
    prune: bool = Field(default=False, description="Remove what the stack owns and the request no longer lists.")
    allow_replace: bool = Field(default=False, description="Permit delete, drain and create where ECS cannot update.")
    adopt: bool = Field(default=False, description="Take over what the request lists and no stack owns.")
    preflight: bool = Field(default=True, description="Check the resources that the request refers to.")
    keep_revisions: int = Field(default=10, ge=1, description="Owned revisions left ACTIVE per family.")
    expires_after_seconds: int | None = Field(
        default=None, ge=1, le=315_360_000, description="Tear the stack down this long after this deploy ends."
    )
    only: list[str] | None = Field(default=None, description="Rollback, restart: only these services.")
    freeze: bool = Field(default=False, description="Rollback: freeze the stack in the same run.")
    skip_tasks: bool = Field(default=False, description="Run none of the stack's one-off tasks.")
    bake_seconds: int = Field(
        default=0, ge=0, le=86400, description="Watch this long after the rollout, and roll back on trouble."
    )
    alarms: list[str] = Field(default=[], max_length=100, description="CloudWatch alarms that roll the deploy back.")
    pin_images: bool = Field(default=False, description="Resolve the tags of ECR images to digests.")
    plan: str | None = Field(
        default=None, pattern=r"^[0-9a-f]{16}$", description="Do only what this dry run's planId showed."
    )
    to: str | None = Field(
        default=None, min_length=1, max_length=100, description="Rollback: the run id of the release to return to."
    )
    protect: bool = Field(
        default=False, description="Refuse teardown, disown, expiry, prune and replacement until lifted."
    )
    override_freeze: bool = Field(default=False, description="Let this one deploy through a freeze. It needs a reason.")
    reveal: list[str] = Field(default=[], description="Patterns of environment variables whose values may be shown.")
    evict: list[str] = Field(default=[], description="Teardown: patterns of unowned services that may be deleted.")
    release_instances: bool = Field(default=False, description="Teardown: drain and deregister container instances.")


class Request(Document):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    action: Action = "deploy"
    stack: str = Field(pattern=STACK_NAME)
    request_id: str | None = Field(default=None, min_length=1, max_length=200)
    requested_at: AwareDatetime | None = None
    reason: str | None = Field(default=None, max_length=1000)
    labels: dict[str, str] = {}
    cluster: str | Json | None = None
    task_definitions: list[Json] = []
    services: list[Json] = []
    tasks: list[Json] = []
    log_groups: list[Json] = []
    capacity_providers: list[Json] = []
    images: dict[str, str] = {}
    task: str | Json | None = None
    counts: dict[str, int] = {}
    options: Options = Field(default_factory=Options)

    @property
    def cluster_name(self) -> str | None:
        if isinstance(self.cluster, dict):
            return str(self.cluster["clusterName"])
        return self.cluster.rpartition("/")[2] if self.cluster else None

    def to_wire(self) -> Json:
        """The request as its author would write it: only what was said, so that defaults stay defaults."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)
