"""Simple resources for the client, which only reads: their drift, and those that an import could take."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from ebbtide.decisions.ownership import Owner
from ebbtide.model.base import Json
from ebbtide.model.errors import Denied
from ebbtide.model.records import StackState
from ebbtide.model.result import Drift
from ebbtide.resources.simple import comparing, kinds
from ebbtide.resources.terms import Place

IMPORT_WORDS = tuple(kind.IMPORT_AS for kind in kinds.KINDS if kind.IMPORT_AS)


def drift_in(state: StackState, owner: Owner) -> list[Drift]:
    drift = []
    for resource in kinds.known(state.resources):
        owned = state.resources[resource]
        with suppress(Denied):  # A client policy from an earlier release does not allow the reads.
            found = kinds.describe(Place(state.cluster or "", owner, owned.location), resource)
            drift += comparing.drift_of(resource, owned, found)
    return drift


def import_into(document: Json, words: Collection[str]) -> list[str]:
    """Add the kinds that `words` names to the request. Return notes on what is left out, or is another stack's."""
    notes: list[str] = []
    cluster = document["cluster"]
    for kind in kinds.KINDS:
        is_wanted = kind.IMPORT_AS in words
        try:
            notes += _import(document, cluster, kind, is_wanted=is_wanted)
        except Denied as error:
            if is_wanted:
                raise
            notes.append(f"The import did not look for {kind.IMPORT_AS}: that needs {error.operation}.")
    return notes


def _import(document: Json, cluster: str, kind: kinds.Kind, *, is_wanted: bool) -> Iterator[str]:
    for name, location in kind.discover(document["services"], document["taskDefinitions"]).items():
        resource = f"{kind.PREFIX}/{name}"
        found = None if "unfit" in location else kind.describe(Place(cluster, location=location), name)
        if unfit := found.unfit if found else location.get("unfit"):
            yield from [f"{resource} is left out: {unfit}."] if is_wanted else []
        elif found and is_wanted:
            kind.add_to_request(document, name, comparing.without_owner(found.settings))
            if found.scheduled:
                yield f"{resource}: a schedule may have set {' and '.join(found.scheduled)}. Check before you deploy."
            if owner := comparing.tagged_owner(found):
                yield f"{resource} belongs to the stack {owner.stack}; no other stack can adopt it until disowned."
        elif found:
            yield f"{resource} is left out, since another tool may own it. `--with {kind.IMPORT_AS}` takes it."
