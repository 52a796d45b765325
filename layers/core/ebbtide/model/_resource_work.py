"""What a run does to a simple resource, such as a log group. The journal holds these."""

from typing import Literal

from ebbtide.model.base import Document, Json
from ebbtide.model.records import _OwnedResource
from ebbtide.model.result import Change


class ResourceWork(Document):
    """One resource on its way to what the request says, and back if the run fails."""

    resource: str
    desired: Json
    applied: Json
    found: Json | None
    """Its settings when the run planned, or just before its service was replaced. None if it did not exist."""
    target: Json = {}
    """Everything that it is to hold, what operators tuned included, in case it has to be created."""
    standing: list[str] = []
    """The tuned fields whose requested value has not changed. If someone else has changed one, it stays."""
    location: Json = {}
    record_before: _OwnedResource | None = None
    is_listed: bool = True
    is_pruned: bool = False
    """Only an undo restores it."""
    has_changes: bool = False
    adopt: bool = False
    is_replaced: bool = False
    """Its service is replaced, which deletes it."""
    follows_removals: bool = False
    """It takes the place of something that the run removes, and gets its last settings then."""

    is_begun: bool = False
    """Saved before the first write, with the two fields below."""
    written: Json = {}
    displaced: Json = {}
    """What each written field held before."""
    is_created: bool = False
    written_at: float | None = None
    """When the last write was made, until that is known to have taken effect."""
    is_half_done: bool = False
    """Of a kind that is put twice: the first time is over."""
    is_done: bool = False
    needs_look: bool = False
    """A bake has passed since it was last read."""

    is_undone_early: bool = False
    is_created_again: bool = False
    undo_outcome: Literal["undone", "failed"] | None = None

    @property
    def is_needed(self) -> bool:
        return self.has_changes or (self.is_replaced and not self.is_pruned)


class Removal(Document):
    resource: str
    keeps: bool
    """The resource is given up, and not deleted."""
    is_replaced: bool = False
    found: Json | None = None
    """In a teardown: its settings, if the plan found it to be the stack's."""
    tried_at: float | None = None
    """When AWS first said that something still holds it."""
    deleted_at: float | None = None
    is_over: bool = False

    @property
    def change(self) -> Change:
        return Change(resource=self.resource, change="disown" if self.keeps else "delete")
