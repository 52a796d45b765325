"""What a simple kind of resource provides, and the list of those that there are."""

from collections.abc import Collection
from typing import Protocol

from ebbtide.model.base import Json
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.resources import capacity_providers, log_groups, routes, scaling, schedules
from ebbtide.resources.terms import Comparison, Found, Place, Proposal, Traits


class Kind(Protocol):
    """A module with these names. It knows AWS's calls, and nothing of runs or records."""

    PREFIX: str
    """In results a resource is `PREFIX/NAME`."""
    IMPORT_AS: str
    """Its word in `ebbtide import --with`, unless there is nothing to import."""
    TRAITS: Traits

    def requested(self, request: Request, place: Place) -> dict[str, Json]:
        """Return the settings that the request gives, by name. Raise Rejected if they cannot be had."""

    def add_to_request(self, document: Json, name: str, settings: Json) -> None:
        """Write the settings into a request: the reverse of `requested`."""

    def discover(self, services: list[Json], definitions: list[Json]) -> dict[str, Json]:
        """Return the names that these services and task definitions may be using, each with its location.

        A location that has `unfit` says there why no request could describe the resource.
        """

    def claims(self, name: str, settings: Json, location: Json) -> dict[str, str]:
        """Return what no other stack may have too, each with the scope in which it is unique."""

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
        """Delete the resource. Raise Gone if it is not there, and Busy if something may yet let go of it."""


KINDS: tuple[Kind, ...] = (log_groups, capacity_providers, routes, scaling, schedules)
"""In the order in which they are put. Removal goes the other way."""


def parse(resource: str) -> tuple[Kind, str]:
    """Return the kind and the name of `PREFIX/NAME`."""
    prefix, _, name = resource.partition("/")
    return next(kind for kind in KINDS if prefix == kind.PREFIX), name


def known(resources: Collection[str]) -> list[str]:
    """Return these in the order of their kinds, without any whose kind only a newer version knows."""
    return [each for kind in KINDS for each in resources if each.startswith(f"{kind.PREFIX}/")]


def traits(resource: str) -> Traits:
    return parse(resource)[0].TRAITS


def service_of(resource: str) -> str | None:
    """While a service's resource is being replaced, the new one is `PREFIX/SERVICE/ID`."""
    kind, name = parse(resource)
    return name.partition("/")[0] if kind.TRAITS.belongs_to_service else None


def usual_name(resource: str) -> str:
    """Return the name that a replacement will have once the one that it replaces has gone."""
    service = service_of(resource)
    return f"{parse(resource)[0].PREFIX}/{service}" if service else resource


def deleted_with(resource: str) -> str | None:
    """Return the service whose deletion deletes the resource."""
    return service_of(resource) if traits(resource).goes_with_service else None


def describe(place: Place, resource: str) -> Found | None:
    kind, name = parse(resource)
    return kind.describe(place, name)
