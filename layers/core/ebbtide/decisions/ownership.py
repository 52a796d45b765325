"""Whose a resource is. Owned means that the claim and the tags agree, and for a service also its creation time."""

from typing import NamedTuple

from ebbtide.decisions.comparison import digest
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Cluster, Service, TaskDefinition
from ebbtide.model.base import Json
from ebbtide.model.records import OwnedService
from ebbtide.model.result import Problem

OWNER_TAG_KEYS = ["ebbtide:installation", "ebbtide:stack"]


class Owner(NamedTuple):
    installation: str
    stack: str

    @property
    def tags(self) -> list[Json]:
        return [{"key": key, "value": value} for key, value in zip(OWNER_TAG_KEYS, self, strict=True)]

    @property
    def started_by(self) -> str:
        """Return the `startedBy` of the stack's one-off tasks. ECS can list tasks by this, and not by tag."""
        return f"ebbtide/{digest(self.installation)[:8]}/{self.stack}"

    @property
    def job_started_by(self) -> str:
        """Return the `startedBy` of the stack's jobs, for which no deploy waits."""
        return f"{self.started_by}/job"


def tagged_owner(resource: Service | Cluster | TaskDefinition) -> Owner | None:
    tags = {tag["key"]: tag.get("value", "") for tag in resource.get("tags", [])}
    return Owner(*(tags[key] for key in OWNER_TAG_KEYS)) if all(key in tags for key in OWNER_TAG_KEYS) else None


def is_same_service(service: Service, created_at: float | None) -> bool:
    """Return whether this is the service that was created at that time. One created again gets the same ARN."""
    return created_at is None or abs(service["createdAt"] - created_at) < 0.002


def is_own_service(service: Service, owned: OwnedService | None, owner: Owner) -> bool:
    return owned is not None and tagged_owner(service) == owner and is_same_service(service, owned.created_at)


def other_owner(resource: Service | Cluster | TaskDefinition | None, claimant: str | None, owner: Owner) -> str | None:
    """Name the other stack that has this resource or its name, if there is one."""
    return _other_stack(tagged_owner(resource or {}), claimant, owner)


def _other_stack(tagged: Owner | None, claimant: str | None, owner: Owner) -> str | None:
    if claimant not in (None, owner.stack):
        return f"stack {claimant}"
    if tagged and tagged.installation != owner.installation:
        return f"stack {tagged.stack} of the installation {tagged.installation}"
    return None


def owned_by_other(resource: str, other: str) -> Problem:
    return Problem(
        code=Code.OWNED_BY_ANOTHER_STACK,
        resource=resource,
        evidence=f"{resource} belongs to {other}.",
        remedy="Choose another name, or have that stack tear it down or disown it. `adopt` never takes from a stack.",
    )


def _claimed_by_other(resource: str, claimed: str, stack: str) -> Problem:
    """`claimed` is the resource itself, or something that it needs for itself alone."""
    return owned_by_other(claimed, f"stack {stack}").model_copy(update={"resource": resource})


def not_owned(resource: str, *, was_owned: bool) -> Problem:
    evidence = (
        f"{resource} is not the one that this stack created: it was created again or its ebbtide tags were changed."
        if was_owned
        else f"{resource} already exists, and no stack owns it."
    )
    remedy = "It was left alone. Deploy with `adopt` to take it over, or choose another name."
    return Problem(code=Code.NOT_OWNED, resource=resource, evidence=evidence, remedy=remedy)
