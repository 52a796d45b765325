"""The words in which a simple kind of resource and the engine speak to each other.

A resource's *settings* are a flat map. A member of a group is a field of its own, such as `tags.team`, so that it can
be set, kept or reset alone. In a map of *changes*, None resets the field.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ebbtide.decisions.ownership import Owner
from ebbtide.model._stages import Stage
from ebbtide.model.base import Document, Json
from ebbtide.model.errors import Busy
from ebbtide.model.result import Problem


@dataclass(frozen=True)
class Traits:
    """How the engine treats a kind."""

    stages: tuple[Stage, ...] = ("beforeServices",)
    """Those in which it is put."""
    late_fields: tuple[str, ...] = ()
    """Of a kind that is put twice: those that are changed only once the services serve."""
    tuned_fields: tuple[str, ...] = ()
    """Their live value stays until the request changes its own."""
    naming_fields: tuple[str, ...] = ()
    """A request needs them to mean this very resource."""
    withdrawal: Json = field(default_factory=dict)
    """The changes that take a new one out of use, when the run that has finished creating it is undone."""
    belongs_to_service: bool = False
    """It has its service's name, and is part of that service's state."""
    goes_with_service: bool = False
    """AWS deletes it when the service is deleted."""
    is_attached_to_cluster: bool = False
    sends_requests: bool = False
    """It must not outlive its place in the stack: it goes once it is no longer named, on a disown, and first of all."""
    undoing_creation: Literal["delete", "delete last", "keep"] = "delete"
    """`delete last` waits until the services and the cluster have let go of it."""
    settle_seconds: int = 0
    """If a write is carried out after it is answered: how long until it works, or a read can say why not."""


@dataclass(frozen=True)
class Place:
    """Where a stack's resources are, and may be."""

    cluster: str
    owner: Owner | None = None
    location: Json = field(default_factory=dict)
    """For a resource that its name does not find, such as a route: the kind's own directions to it."""
    log_group_patterns: list[str] = field(default_factory=list)
    auto_scaling_group_patterns: list[str] = field(default_factory=list)
    schedule_target: Json = field(default_factory=dict)
    """The installation's queue, as EventBridge Scheduler takes it."""


class Found(Document):
    """A resource as AWS shows it."""

    arn: str
    created_at: float
    settings: Json
    unreported: list[str] = []
    """Fields whose value AWS does not show. They are taken to be as they were applied."""
    scheduled: list[str] = []
    """Fields that hold what a schedule of the resource's own has set. That is no drift."""
    replacement_warnings: list[Problem] = []
    """What would not be as before, if the resource were deleted and created again."""
    warnings: list[Problem] = []
    """What keeps it from working as its settings say."""
    is_busy: bool = False
    """AWS is still carrying out a change or a deletion."""
    failure: str | None = None
    """Why AWS did not carry out the last one, although it had answered with success."""
    unfit: str | None = None
    """Why no request could describe it as it is."""
    location: Json = {}
    """What to add to the directions, now that it has been found."""
    details: Json = {}
    """Whatever else the kind needs in order to write to it."""


@dataclass(frozen=True)
class Proposal:
    """What the three-way rule would change in one resource."""

    name: str
    changes: Json
    live: Json
    """Empty if the resource is to be created."""
    desired: Json
    action: Literal["deploy", "rollback", "undo"]


@dataclass
class Comparison:
    changes: Json
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def grouped(group: str, members: Mapping[str, Any]) -> Json:
    """Return the members as fields of the settings."""
    return {f"{group}.{name}": value for name, value in members.items()}


def members(group: str, settings: Json) -> Json:
    """Return the fields of one group, by their own names."""
    return {name.removeprefix(f"{group}."): value for name, value in settings.items() if name.startswith(f"{group}.")}


def after(settings: Json, changes: Json) -> Json:
    return {name: value for name, value in (settings | changes).items() if value is not None}


def with_defaults(changes: Json, defaults: Json, live: Json) -> Json:
    """Return the changes with each reset as its default, for an API that has no other way to reset a field."""
    spelled = {name: defaults.get(name) if value is None else value for name, value in changes.items()}
    return {name: value for name, value in spelled.items() if value != live.get(name)}


def tag_fields(tags: Mapping[str, str]) -> Json:
    """AWS's own tags can be neither written nor removed, so they are left out."""
    return grouped("tags", {key: value for key, value in tags.items() if not key.startswith("aws:")})


def tag_writes(changes: Json) -> tuple[dict[str, str], list[str]]:
    """Return the tags to put, and the keys to remove."""
    tags = members("tags", changes)
    return after({}, tags), [key for key, value in tags.items() if value is None]


class Emptying(Busy):
    """A resource's last users are leaving it, so a removal waits for as long as its run may."""
