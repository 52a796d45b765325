"""Merges a request's layers: maps merge, lists replace, lists of named things merge by name, and null removes."""

from dataclasses import dataclass
from typing import Any

from ebbtide.client._request_sources import Key, Place, place_of, place_of_item
from ebbtide.client._request_variables import Variables
from ebbtide.decisions.intake._pairs import PAIRS, is_one_pair
from ebbtide.decisions.intake.cleaning import canonical
from ebbtide.decisions.intake.findings import listed, nearest, shown
from ebbtide.decisions.intake.scalars import is_null
from ebbtide.model._codes import Code
from ebbtide.model.base import Json


@dataclass(frozen=True)
class Named:
    """A list whose entries have names."""

    name: str
    kind: str | None = None
    """The key of `defaults` that its entries start from."""
    value: str | None = None
    """The other key of an entry that is only a name and a value."""


SECTIONS = {
    "taskDefinitions": Named("family", "taskDefinition"),
    "services": Named("serviceName", "service"),
    "tasks": Named("name", "task"),
    "logGroups": Named("logGroupName", "logGroup"),
    "capacityProviders": Named("name", "capacityProvider"),
}
INNER_LISTS = {
    "containerDefinitions": Named("name", "container"),
    "policies": Named("policyName"),
    "scheduledActions": Named("scheduledActionName"),
    **dict.fromkeys(("containerOverrides", "volumes", "volumeConfigurations", "ulimits", "settings"), Named("name")),
    **{
        field: Named(PAIRS[shape][0], value=PAIRS[shape][1])
        for field, shape in {
            "environment": "KeyValuePair",
            "secrets": "Secret",
            "secretOptions": "Secret",
            "tags": "Tag",
        }.items()
    },
}
KINDS = [named.kind for named in (*SECTIONS.values(), *INNER_LISTS.values()) if named.kind]
_INNER_LISTS = {canonical(field): named for field, named in INNER_LISTS.items()}
# The keys in these are the user's own, so their letter case counts and none of them is a list of named things.
_FREE_MAPS = {
    "dockerlabels",
    "labels",
    "options",
    "driveropts",
    "attributes",
    "hookdetails",
    "images",
    "counts",
    "task",
}


class Merger:
    def __init__(self, variables: Variables, defaults: dict[str, list[Json]]) -> None:
        self.variables = variables
        self.findings = variables.findings
        self.defaults = defaults
        """For each kind, the layers that a new entry starts from."""

    def request(self, under: Json, over: Json) -> Json:
        return self.mapping(under, over, self.findings.root, SECTIONS)

    def mapping(self, under: Json, over: Json, place: Place, lists: dict[str, Named]) -> Json:
        """Merge two mappings, in which `lists` are the lists of named things."""
        spelling = canonical if lists is _INNER_LISTS else str
        merged = dict(under)
        earlier = {spelling(key): key for key in under}
        for key, value in over.items():
            self.findings.spend(10)  # A million values reach the limit.
            field = spelling(key)
            below = merged.pop(earlier.pop(field)) if field in earlier else None
            if not is_null(value):
                inner = _INNER_LISTS if lists and canonical(key) not in _FREE_MAPS else {}
                merged[key] = self.value(below, value, place_of(key, place), lists.get(field), inner)
        return merged

    def value(self, under: Any, over: Any, place: Place, named: Named | None, lists: dict[str, Named]) -> Any:
        if isinstance(under, dict) or (named and (under or named.kind)):
            over = self.variables.expand(over, place)
        if isinstance(over, dict) or (named and isinstance(over, list)):
            under = self.variables.expand(under, place)
        if named and isinstance(over, dict | list) and not (named.value and is_one_pair(over, named.name, named.value)):
            return self.entries(under, over, place, named)
        if isinstance(over, dict):
            return self.mapping(under if isinstance(under, dict) else {}, over, place, lists)
        return over

    def entries(self, under: Any, over: Json | list[Any], place: Place, named: Named) -> list[Any]:
        # An export has an empty list for whatever it does not use, which says nothing against the defaults.
        if over == [] and place.file is self.findings.root.file:
            return []
        if isinstance(under, dict):
            under = self.entries(None, under, place, named)
        merged = dict(enumerate(under)) if isinstance(under, list) else {}
        earlier = {self.name_of(entry, place, named): index for index, entry in merged.items()}
        for number, (name, entry, at) in enumerate(self.listed(over, place, named), len(merged)):
            # A name that is missing or repeated matches nothing, so the entry stays for the reader to refuse.
            index = earlier.pop(name, number) if name else number
            if entry is None and merged.pop(index, None) is None and named.kind and name:
                self.report_unknown(name, [each for each in earlier if each], at, named)
            elif entry is not None:
                merged[index] = self.entry(merged.get(index), entry, at, named)
        return list(merged.values())

    def entry(self, under: Json | None, over: Any, place: Place, named: Named) -> Any:
        if named.value or not isinstance(over, dict):
            return over
        first = next(iter(under or over), None)
        if under is None:
            under = {}
            for layer in self.defaults.get(named.kind or "", []):
                under = self.mapping(under, layer, place, _INNER_LISTS)
        merged = self.mapping(under, over, place, _INNER_LISTS)
        # An entry's first key says where the entry was written.
        return {key: merged[key] for key in sorted(merged, key=lambda key: key != first)}

    def listed(self, entries: Json | list[Any], place: Place, named: Named) -> list[tuple[str | None, Any, Place]]:
        """Return each entry in the form that a list holds, with its name and place. None is one to remove."""
        found: list[tuple[str | None, Any, Place]] = []
        if isinstance(entries, list):
            for index, item in enumerate(entries):
                at = place_of_item(entries, index, place)
                entry = self.variables.expand(item, at)
                found.append((self.name_of(entry, at, named), "" if entry is None else entry, at))
            return found
        for key, item in entries.items():
            at = place_of(key, place)
            entry = {Key.at(named.name, at): str(key)}
            if is_null(item):
                entry = None
            elif named.value:
                entry[Key.at(named.value, at)] = item
            elif isinstance(item := self.variables.expand(item, at), dict):
                entry = item if any(canonical(each) == named.name.lower() for each in item) else entry | item
            else:
                entry = item
            found.append((self.variables.text(str(key), at), entry, at))
        return found

    def name_of(self, entry: object, place: Place, named: Named) -> str | None:
        for key, name in entry.items() if isinstance(entry, dict) else ():
            if canonical(key) == named.name.lower():
                return self.variables.text(name, place_of(key, place)) if "${" in str(name) else str(name)
        return None

    def report_unknown(self, name: str, known: list[str], place: Place, named: Named) -> None:
        meant = nearest(name, known)
        remedy = f"Did you mean {shown(meant)}?" if meant else f"Use one of: {listed(known) or 'none'}."
        self.findings.add_at(
            Code.UNKNOWN_REFERENCE, place, f"There is no {named.kind} {shown(name)} to remove.", remedy
        )
