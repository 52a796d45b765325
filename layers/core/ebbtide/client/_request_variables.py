"""Fills in `${env:NAME}` and `${var:NAME}`. A variable is worked out when it is first needed."""

import re
from copy import copy
from dataclasses import dataclass
from typing import Any

from ebbtide.client._errors import OperationError
from ebbtide.client._request_inputs import NAME, Inputs, Values
from ebbtide.client._request_lookups import KEYS, LookUps, is_misspelt, kind_of
from ebbtide.client._request_problems import FileFindings, Use
from ebbtide.client._request_sources import Key, Place, place_of, place_of_item
from ebbtide.decisions.intake import documents
from ebbtide.decisions.intake.findings import ROOT, child, listed, nearest, shown
from ebbtide.decisions.intake.scalars import Unfit, _Flexible, as_text, is_null
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.result import Problem

_ENV = r"(?P<escape>\$\$\{env:)|\$\{env:(?:(?P<env>[A-Za-z_]\w*+)(?::-(?P<default>[^}]*+))?\})?"
_WHOLE = re.compile(rf"\$\{{var:({NAME})\}}")
_ONLY_ENV = re.compile(_ENV)
_ENV_AND_VAR = re.compile(rf"{_ENV}|\$\$\{{var:|\$\{{var:(?:(?P<var>{NAME})\}})?")
_UNKNOWN: Any = object()


@dataclass(frozen=True)
class Loaded:
    """Stands in an entry for its `file`. Its problems wait until the entry is known to be part of the request."""

    place: Place
    problems: list[Problem]


class Variables:
    def __init__(self, inputs: Inputs, findings: FileFindings) -> None:
        self.findings = findings
        self.look_ups = LookUps(inputs.session)
        self.definitions: Values | None = None
        """None in a file without `variables`, where `${var:NAME}` is plain text."""
        self.set_in: dict[str, list[str]] = {}
        """The environments that give each variable a value."""
        self.mentioned: set[str] = set()
        self._environ = inputs.environ
        self.env_file = inputs.env_file_values(findings)
        self._given = self.env_file | inputs.given_values()
        self._values = dict(self._given)
        self._in_progress: list[str] = []
        self._unset: set[str] = set()

    def note_mentions(self, text: str) -> None:
        if self.definitions is not None:
            self.mentioned.update(re.findall(rf"\$\{{var:({NAME})", text))

    def as_in_the_file(self, definitions: Values) -> "Variables":
        """Return variables that report nothing, never call AWS, and take no given value over one of the file's."""
        other = copy(self)
        other.findings, other.look_ups = FileFindings(self.findings.root), LookUps(None)
        other.definitions, other._unset = definitions, set()
        own = {*self.set_in, *(name for name, (value, _) in definitions.items() if not is_null(value))}
        other._values = {name: value for name, value in self._given.items() if name not in own}
        return other

    def fill(self, value: Any, place: Place, path: str | None = None, uses: list[Use] | None = None) -> Any:
        """Return a copy with its variables filled in. What cannot be filled in is reported, and stays as written."""
        path = place.path if path is None else path
        self.findings.spend(len(value) if isinstance(value, str) else 1)
        if isinstance(value, list):
            items: list[Any] = []
            for index, item in enumerate(value):
                items.append(
                    self._fill_part(items, index, item, place_of_item(value, index, place), f"{path}[{index}]")
                )
            return items
        if isinstance(value, dict):
            return self._fill_mapping(value, place, path)
        if not isinstance(value, str) or "${" not in value:
            return value
        uses = [] if uses is None else uses
        if self.definitions is not None and (whole := _WHOLE.fullmatch(value)):
            found, origin = self._value(whole[1], place, path)
            if found is _UNKNOWN:
                return value
            self.findings.spend(len(str(found)))
            uses.append(Use(whole[1], origin, is_whole=True))
            return found
        return self._fill_text(value, place, path, uses)

    def text(self, value: Any, place: Place) -> str | None:
        """Return a name or a path, filled in. None means that a problem is reported."""
        unfilled = len(self.findings.unfilled)
        filled = self.fill(value, place)
        if len(self.findings.unfilled) > unfilled:
            return None
        if isinstance(filled, dict | list) or is_null(filled) or filled == "":
            self.findings.add_at(Code.WRONG_TYPE, place, "This is empty, or is not text.", "Write one value.")
            return None
        return filled if type(filled) is str else str(filled)

    def expand(self, value: Any, place: Place) -> Any:
        """Return the list or mapping that a reference stands for, so that it can be merged. Others stay as they are."""
        if self.definitions is None or not isinstance(value, str) or not _WHOLE.fullmatch(value):
            return value
        found = self.fill(value, place)
        found = found.as_collection() if isinstance(found, _Flexible) else found
        return _escaped(found) if isinstance(found, dict | list) else value

    def _fill_part(self, parent: object, step: str | int, value: Any, place: Place, path: str) -> Any:
        uses: list[Use] = []
        filled = self.fill(value, place, path, uses)
        if uses:
            self.findings.uses[id(parent), step] = uses
            self.findings.kept.append(parent)
        return filled

    def _fill_mapping(self, mapping: Json, place: Place, path: str) -> Json:
        filled: Json = {}
        for key, item in mapping.items():
            if isinstance(item, Loaded):
                self._report(item, filled, path)
                continue
            at = place_of(key, place)
            self.findings.spend(len(key))
            name = Key.at(self._fill_text(key, at, path, []), at) if "${" in key else key
            if name in filled:
                documents.duplicate_key(self.findings, path, name)
            filled[name] = self._fill_part(filled, name, item, at, child(path, name))
        return filled

    def _report(self, loaded: Loaded, entry: Json, path: str) -> None:
        if not self.findings.is_merged:
            self.findings.places[id(entry)] = loaded.place
            self.findings.kept.append(entry)
        for problem in loaded.problems:
            inner = "" if problem.resource == ROOT else f" It is at {problem.resource}."
            self.findings.add_at(Code(problem.code), loaded.place, problem.evidence + inner, problem.remedy, path)

    def _fill_text(self, text: str, place: Place, path: str, uses: list[Use]) -> str:
        def replace(match: re.Match[str]) -> str:
            if match[0].startswith("$$"):
                return match[0][1:]
            if match["env"] and (self.definitions is None or "${" not in (match["default"] or "")):
                found = self._from_environ(match["env"], match["default"], place, path)
            elif name := match.groupdict().get("var"):
                found = self._as_text(name, place, path, uses)
            else:
                kind = match[0][2:5]
                forms = "${env:NAME} or ${env:NAME:-default}" if kind == "env" else "${var:NAME}"
                remedy = f"Write {forms}. For the text itself, write $${{{kind}:...}}."
                self.findings.add_at(
                    Code.INVALID_VALUE, place, f"A ${{{kind}:...}} reference is malformed.", remedy, path
                )
                found = None
            if found is None:
                self.findings.unfilled.append(path)
                return match[0]
            self.findings.spend(len(found))
            return found

        filled, count = (_ONLY_ENV if self.definitions is None else _ENV_AND_VAR).subn(replace, text)
        return filled if count else text

    def _from_environ(self, name: str, default: str | None, place: Place, path: str) -> str | None:
        value = str(self.env_file[name][0]) if name in self.env_file else self._environ.get(name)
        if value is not None or default is not None:
            return value or default or ""
        remedy = "Set it, or give a default with ${env:NAME:-default}. For the text itself, write $${env:...}."
        self._report_unset(f"The environment variable {shown(name)} is not set.", remedy, place, path)
        return None

    def _as_text(self, name: str, place: Place, path: str, uses: list[Use]) -> str | None:
        found, origin = self._value(name, place, path)
        if found is _UNKNOWN:
            return None
        try:
            text = as_text(found)
        except Unfit as unfit:
            evidence = f"The variable {name} cannot be part of a text. {unfit.evidence}"
            self.findings.add_at(unfit.code, place, evidence, "Use a list or a mapping only as a whole value.", path)
            return None
        uses.append(Use(name, origin, is_whole=False))
        return text

    def _value(self, name: str, place: Place, path: str) -> tuple[Any, Place]:
        definition, origin = (self.definitions or {}).get(name, (None, place))
        is_text = isinstance(definition, str) and not is_null(definition)
        if name in self._given and self._given[name][0] == "" and not is_text:  # As from a script's unset variable.
            remedy = "Give it a value. An empty list is []. Only a variable with a text of its own can be emptied."
            self._report_unset(f"The value given for {shown(name)} is empty.", remedy, place, path)
            self._values[name] = _UNKNOWN, place
        elif name in self._in_progress:
            cycle = listed([*self._in_progress[self._in_progress.index(name) :], name])
            evidence = f"Each of these variables needs the next: {cycle}."
            self.findings.add_at(Code.DEPENDENCY_CYCLE, place, evidence, "Give one of them a value of its own.", path)
        elif name not in self._values and not is_null(definition):
            self._in_progress.append(name)
            self._values[name] = self._work_out(name, definition, origin)
            self._in_progress.pop()
        elif self._values.get(name, (None,))[0] is None:
            self._report_unset(f"The variable {shown(name)} has no value.", self._how_to_set(name), place, path)
        found, origin = self._values.get(name, (None, place))
        if found is None or found is _UNKNOWN:
            self.findings.unfilled.append(path)
            return _UNKNOWN, place
        return found, origin

    def _work_out(self, name: str, definition: Any, place: Place) -> tuple[Any, Place]:
        if is_misspelt(definition):
            remedy = f"A look-up has one of: {listed(KEYS)}. A secret's ARN goes under the container's secrets."
            self.findings.add_at(Code.UNKNOWN_KEY, place, f"No look-up has the keys: {listed(definition)}.", remedy)
            return _UNKNOWN, place
        if kind := kind_of(definition):
            return self._look_up(name, kind, definition, place), place
        unfilled = len(self.findings.unfilled)
        uses: list[Use] = []
        value = self.fill(definition, place, uses=uses)
        if len(self.findings.unfilled) > unfilled:
            return _UNKNOWN, place
        return value, uses[0].place if uses and uses[0].is_whole else place

    def _look_up(self, name: str, kind: str, definition: Json, place: Place) -> Any:
        if definition.keys() != set(KEYS[kind]):
            evidence = f"The look-up has these keys: {listed(definition)}."
            self.findings.add_at(Code.INVALID_VALUE, place, evidence, f"Give it just {' and '.join(KEYS[kind])}.")
            return _UNKNOWN
        look_up = {key: self.text(value, place_of(key, place)) or "" for key, value in definition.items()}
        if not all(look_up.values()):
            return _UNKNOWN
        try:
            return self.look_ups.fetch(look_up, place.file)
        except Unfit as unfit:
            self.findings.add_at(unfit.code, place, unfit.evidence, unfit.remedy.replace("--var NAME", f"--var {name}"))
            return _UNKNOWN
        except OperationError as error:
            sentence = f"{self.findings.where(place)}: {name} cannot be looked up, and no --var supplies it. {error}"
            raise type(error)(sentence.removeprefix(": ")) from error

    def _how_to_set(self, name: str) -> str:
        known = self.definitions or {}
        if name in self.set_in and self.findings.environment is None:
            return f"Choose an --env that sets it: {listed(self.set_in[name])}."
        if name not in known and (meant := nearest(name, known)):
            return f"Did you mean {meant}?"
        return f"Give it with --var {name}=VALUE or --env-file, or under variables."

    def _report_unset(self, evidence: str, remedy: str, place: Place, path: str) -> None:
        """Report a variable at its first use only."""
        if evidence not in self._unset:
            self._unset.add(evidence)
            self.findings.add_at(Code.UNSET_VARIABLE, place, evidence, remedy, path)


def _escaped(value: Any) -> Any:
    """Return a filled value in the form that filling turns back into it."""
    if isinstance(value, dict):
        return {_escaped(key): _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return re.sub(r"(?=\$\{(?:env|var):)", "$", value) if isinstance(value, str) and "${" in value else value
