"""Merges a request's layers: maps merge, lists replace, lists of named things merge by name, and null removes."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from ebbtide.client._request_problems import FileFindings
from ebbtide.client._request_sources import Key, Place, place_of, place_of_item
from ebbtide.client._request_variables import Variables
from ebbtide.decisions.intake._pairs import NO_VALUE, PAIRS, is_one_pair
from ebbtide.decisions.intake.cleaning import canonical
from ebbtide.decisions.intake.findings import listed, nearest, shown
from ebbtide.decisions.intake.scalars import _is_blank, is_null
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


def check_removal(value: object, place: Place, known: list[str], is_there: bool, findings: FileFindings) -> None:
    """Refuse a null that is probably a slip: a key left blank, or one that removes nothing."""
    if _is_blank(value):
        remedy = "Write null to remove it, or delete the line to keep it."
        findings.add_at(Code.MISSING_FIELD, place, "There is nothing under this key.", remedy)
    elif not is_there:
        name = str(place.steps[-1]) if place.steps else ""
        meant = nearest(name, known)
        remedy = f"Did you mean {shown(meant)}?" if meant else f"Delete the line. There is: {listed(known) or 'none'}."
        findings.add_at(Code.UNKNOWN_REFERENCE, place, f"There is no {shown(name)} to remove.", remedy)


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
            at = place_of(key, place)
            if field in earlier and (is_null(value) or value == []) and self.is_loaded(at):
                continue
            below = merged.pop(earlier.pop(field)) if field in earlier else None
            if not is_null(value):
                inner = _INNER_LISTS if lists and canonical(key) not in _FREE_MAPS else {}
                merged[key] = self.value(below, value, at, lists.get(field), inner)
            elif not is_null(below) or self.is_in_environment(at):
                check_removal(value, at, list(under), not is_null(below), self.findings)
            elif lists:
                merged[key] = value  # It is not set, but the reader still checks its key.
        return merged

    def is_loaded(self, place: Place) -> bool:
        """An export has null or [] for whatever it does not use, which says nothing against the defaults."""
        return place.file is not self.findings.root.file and place.file.path is not None

    def is_in_environment(self, place: Place) -> bool:
        return place.file is self.findings.root.file and place.steps[:1] == ("environments",)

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
        if over == []:
            return []
        if isinstance(under, dict):
            under = self.entries(None, under, place, named)
        merged = dict(enumerate(under)) if isinstance(under, list) else {}
        names = {index: self.name_of(entry, place, named) for index, entry in merged.items()}
        earlier = {name: index for index, name in names.items()}
        entries = self.listed(over, place, named)
        mentioned = {name for name, _, _ in entries}
        untouched = [name for name in earlier if name and name not in mentioned]
        for number, (name, entry, at) in enumerate(entries, len(merged)):
            if entry is None:
                check_removal(None, at, untouched, not name or name in names.values(), self.findings)
                merged = {index: each for index, each in merged.items() if not name or names.get(index) != name}
                continue
            if name and name not in earlier and self.is_in_environment(at):
                self.warn_if_similar(name, untouched, at, named)
            # A name that is missing or repeated matches nothing, so the entry stays for the reader to refuse.
            index = earlier.pop(name, number) if name else number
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
            if is_null(item) and self.is_loaded(at) and not _is_blank(item):
                continue
            if _is_blank(item):
                if named.value:
                    self.findings.add_at(Code.MISSING_FIELD, at, *NO_VALUE, place.path)
                else:
                    check_removal(item, at, [], True, self.findings)
                continue
            name = self.variables.text(str(key), at)
            entry = {Key.at(named.name, at): str(key)}
            if is_null(item):
                entry = None
            elif named.value:
                entry[Key.at(named.value, at)] = item
            elif isinstance(item := self.variables.expand(item, at), dict):
                own = self.name_of(item, at, named)
                if name and own and own != name:
                    evidence = f"This entry's key is {shown(name)}, but its {named.name} is {shown(own)}."
                    remedy = f"Make them the same. Beside file, {named.name} replaces the file's own."
                    self.findings.add_at(Code.INVALID_NAME, at, evidence, remedy)
                entry = item if any(canonical(each) == named.name.lower() for each in item) else entry | item
            else:
                entry = item
            found.append((name, entry, at))
        return found

    def name_of(self, entry: object, place: Place, named: Named) -> str | None:
        for key, name in entry.items() if isinstance(entry, dict) else ():
            if canonical(key) == named.name.lower():
                return self.variables.text(name, place_of(key, place)) if "${" in str(name) else str(name)
        return None

    def warn_if_similar(self, name: str, others: list[str], place: Place, named: Named) -> None:
        """An environment may add an entry, so a misspelt override is no error."""
        if named.value:  # DB_HOST and DB_PORT are alike on purpose.
            alike = [other for other in others if other.lower() == name.lower()]
        else:
            alike = [other for other in others if other.startswith(name)]
            alike += get_close_matches(name[:80], others[:100], n=1, cutoff=0.65)
        if alike:
            evidence = f"This adds {shown(name)}, and leaves {shown(alike[0])} as it is."
            remedy = f"Did you mean {shown(alike[0])}? If not, name that here too, and this warning goes."
            self.findings.warn_at(Code.SIMILAR_NAME, place, evidence, remedy)
