"""The words in which a simple kind of resource and the engine speak to each other.

A resource's *settings* are a flat map. A member of a group is a field of its own, such as `tags.team`, so that it can
be set, kept or reset alone. In a map of *changes*, None resets the field.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ebbtide.model.base import Document, Json
from ebbtide.model.result import Problem


@dataclass(frozen=True)
class Place:
    """Where a stack's resources are."""

    cluster: str
    log_group_patterns: list[str] = field(default_factory=list)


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


def tag_fields(tags: Mapping[str, str]) -> Json:
    """AWS's own tags can be neither written nor removed, so they are left out."""
    return grouped("tags", {key: value for key, value in tags.items() if not key.startswith("aws:")})


def tag_writes(changes: Json) -> tuple[dict[str, str], list[str]]:
    """Return the tags to put, and the keys to remove."""
    tags = members("tags", changes)
    return after({}, tags), [key for key, value in tags.items() if value is None]
