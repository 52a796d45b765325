"""A service's target group and listener rule, as a simple kind. `simple/kinds.py` says what each name here is for.

A route's location has its `listenerArn`, the names of its two `groups` and, once that is known, its
`ruleArn`. The second group exists only where ECS swaps the two. `resources/routing` works the location out.
"""

from ebbtide.model.base import Json
from ebbtide.resources.routes.exporting import add_to_request, discover
from ebbtide.resources.routes.reading import describe, obstacle
from ebbtide.resources.routes.settings import BEHIND, PREFIX, claims, compare, requested
from ebbtide.resources.routes.writing import delete, put
from ebbtide.resources.terms import Traits

__all__ = [
    "IMPORT_AS",
    "PREFIX",
    "TRAITS",
    "add_to_request",
    "claims",
    "compare",
    "delete",
    "describe",
    "discover",
    "is_kept",
    "obstacle",
    "put",
    "requested",
]

IMPORT_AS = "routes"
TRAITS = Traits(
    stages=("beforeServices", "afterServices"),
    late_fields=("hosts", "paths", "priority"),  # A release that fails then neither loses an address nor takes one.
    naming_fields=("targetGroup.name", "hosts", "paths"),
    withdrawal={"priority": BEHIND},
    belongs_to_service=True,
    undoing_creation="delete last",
    settle_seconds=12,  # A rule's change reaches traffic about 10 s later.
)


def is_kept(applied: Json) -> bool:
    return False
