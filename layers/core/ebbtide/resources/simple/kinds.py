"""What a simple kind of resource provides, and the list of those that there are."""

from collections.abc import Collection
from typing import Protocol

from ebbtide.model.base import Json
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.resources import log_groups, scaling
from ebbtide.resources.terms import Comparison, Found, Place, Proposal


class Kind(Protocol):
    """A module with these names. It knows AWS's calls, and nothing of runs or records."""

    PREFIX: str
    """In results a resource is `PREFIX/NAME`."""
    IMPORT_AS: str
    """Its word in `ebbtide import --with`."""
    ATTACHES_TO_SERVICE: bool
    """It has its service's name, is put after the rollout, and goes when the service is deleted."""
    SURVIVES_ROLLBACK: bool
    TUNED_FIELDS: tuple[str, ...]
    """Their live value stays until the request changes its own."""

    def requested(self, request: Request, place: Place) -> dict[str, Json]:
        """Return the settings that the request gives, by name. Raise Rejected if they cannot be had."""

    def add_to_request(self, document: Json, name: str, settings: Json) -> None:
        """Write the settings into a request: the reverse of `requested`."""

    def discover(self, services: list[Json], definitions: list[Json]) -> list[str]:
        """Return the names that these services and task definitions may be using."""

    def claim_scope(self, place: Place) -> str | None:
        """Return the scope in which a name is unique, or None if the resource needs no claim of its own."""

    def describe(self, place: Place, name: str) -> Found | None:
        """Read the resource, with its tags."""

    def compare(self, proposal: Proposal) -> Comparison:
        """Fit the changes to what AWS allows, and say what it would refuse."""

    def put(self, place: Place, name: str, changes: Json, found: Found | None) -> None:
        """Make the changes. Create the resource, with its tags in the same call, if `found` is None."""

    def is_kept(self, applied: Json) -> bool:
        """Return whether a teardown or a prune gives the resource up, rather than delete it."""

    def obstacle(self, name: str, found: Found) -> Problem | None:
        """Return what keeps the resource from being deleted."""

    def delete(self, place: Place, name: str) -> None:
        """Delete the resource. Raise Gone if it is not there."""


KINDS: tuple[Kind, ...] = (log_groups, scaling)
"""In the order in which they are put. Removal goes the other way."""


def parse(resource: str) -> tuple[Kind, str]:
    """Return the kind and the name of `PREFIX/NAME`."""
    prefix, _, name = resource.partition("/")
    return next(kind for kind in KINDS if prefix == kind.PREFIX), name


def known(resources: Collection[str]) -> list[str]:
    """Return these in the order of their kinds, without any whose kind only a newer version knows."""
    return [each for kind in KINDS for each in resources if each.startswith(f"{kind.PREFIX}/")]


def service_of(resource: str) -> str | None:
    kind, name = parse(resource)
    return name if kind.ATTACHES_TO_SERVICE else None


def describe(place: Place, resource: str) -> Found | None:
    kind, name = parse(resource)
    return kind.describe(place, name)
