"""Loads the definitions that `file:` names."""

from typing import Any

from ebbtide.client._request_merging import SECTIONS
from ebbtide.client._request_sources import Place, place_of_key, placed
from ebbtide.client._request_variables import Loaded, Variables
from ebbtide.decisions.intake import documents, exports
from ebbtide.decisions.intake.cleaning import canonical
from ebbtide.decisions.intake.findings import ROOT, Findings
from ebbtide.decisions.intake.scalars import is_null
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Problem

_CONTAINERS = "containerDefinitions"
_EXPORTED = {"clusters": exports.CLUSTER, "taskDefinitions": exports.TASK_DEFINITION, "services": exports.SERVICE}


class Includes:
    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.findings = variables.findings
        self.bytes_read = 0

    def request(self, layer: Json) -> Json:
        """Return the layer with its files loaded, and not yet filled in: what is overridden needs no variables."""
        loaded = {key: self.entries(value, key) if key in SECTIONS else value for key, value in layer.items()}
        if "cluster" in layer:
            loaded["cluster"] = self.single(layer["cluster"], "clusters")
        return loaded

    def default(self, kind: str, layer: Json) -> Any:
        return self.single(layer, next((key for key, named in SECTIONS.items() if named.kind == kind), _CONTAINERS))

    def entries(self, entries: Any, section: str) -> Any:
        if isinstance(entries, list):
            return [each for entry in entries for each in self.definitions(entry, section)]
        if isinstance(entries, dict) and self.findings.is_merged:
            return {name: self.single(entry, section) for name, entry in entries.items()}
        return entries

    def single(self, entry: Any, section: str) -> Any:
        first, *others = self.definitions(entry, section)
        if others:
            problem = _problem(Code.INVALID_VALUE, "This holds several definitions.", "Export only one.")
            return _marker(place_of_key(entry, "file", self.findings.root), problem)
        return first

    def definitions(self, entry: Any, section: str) -> list[Any]:
        found = [self.load(entry, section) if isinstance(entry, dict) and "file" in entry else entry]
        if self.findings.is_merged and section in _EXPORTED:
            # Merging needs what is inside an export. One that cannot be unwrapped stays for the reader to refuse.
            faults = Findings()
            inside = [each for _, each in exports.unwrap(found[0], _EXPORTED[section], "", faults)]
            found = found if faults.problems else inside
        return [self.with_containers(each) for each in found] if section == "taskDefinitions" else found

    def with_containers(self, definition: Any) -> Any:
        if not isinstance(definition, dict):
            return definition
        return {
            key: self.entries(value, _CONTAINERS) if canonical(key) == canonical(_CONTAINERS) else value
            for key, value in definition.items()
        }

    def load(self, entry: Json, section: str) -> Json:
        siblings = {key: value for key, value in entry.items() if key != "file"}
        place = place_of_key(entry, "file", self.findings.root)
        if not isinstance(entry["file"], str) or is_null(entry["file"]) or not entry["file"]:
            problem = _problem(Code.WRONG_TYPE, "file is not a path.", "Write file: PATH, relative to the request.")
            return siblings | _marker(place, problem)
        name = self.variables.text(entry["file"], place)
        if name is None:
            problem = _problem(Code.FILE_NOT_READABLE, "The file's name is incomplete.", "Set the variable in it.")
            return siblings | _marker(place, problem)
        file = place.file.beside(name)
        try:
            loaded = placed(file.parse(), Place(file))
        except Rejected as rejected:
            if self.findings.is_merged:
                named = (
                    each.model_copy(update={"evidence": f"{file.name}: {each.evidence}"}) for each in rejected.problems
                )
                return siblings | _marker(place, *named)
            return siblings | _marker(Place(file), *rejected.problems)
        finally:
            self.variables.note_mentions(file.text)
            self.bytes_read += file.size
            if self.bytes_read > documents.MAX_REQUEST_BYTES:
                raise documents.too_large()
        loaded = _as_entry(loaded, section)
        if not isinstance(loaded, dict):
            what = "no container, or several" if section == _CONTAINERS else "no definition"
            problem = _problem(Code.WRONG_TYPE, f"The file holds {what}.", "Point to a JSON or YAML mapping.")
            return siblings | _marker(Place(file), problem)
        return exports.overlay(loaded, siblings) | _marker(Place(file))


def _as_entry(loaded: object, section: str) -> object:
    if section == _CONTAINERS:
        return loaded[0] if isinstance(loaded, list) and len(loaded) == 1 else loaded
    if section == "taskDefinitions" and exports.is_container(loaded):
        loaded = [loaded]
    return exports.from_list(loaded, section) if isinstance(loaded, list) else loaded


def _marker(place: Place, *problems: Problem) -> Json:
    return {f"file {place.file.name} {place.path}": Loaded(place, list(problems))}


def _problem(code: Code, evidence: str, remedy: str) -> Problem:
    return Problem(code=code, resource=ROOT, evidence=evidence, remedy=remedy)
