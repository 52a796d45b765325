"""The problems of a request file, each traced to the line that supplied the value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ebbtide.client._request_sources import Place, place_of, place_of_item
from ebbtide.decisions.intake import documents
from ebbtide.decisions.intake.cleaning import canonical
from ebbtide.decisions.intake.findings import ROOT, Findings, child, is_within
from ebbtide.decisions.intake.scalars import is_null
from ebbtide.model._codes import Code
from ebbtide.model.result import Problem


@dataclass(frozen=True)
class Use:
    """A variable that went into a value."""

    name: str
    place: Place
    """Where the variable got its value."""
    is_whole: bool


class FileFindings(Findings):
    def __init__(self, root: Place) -> None:
        super().__init__()
        self.root = root
        self.document: Any = None
        """The request, as far as it could be put together."""
        self.environment: str | None = None
        self.is_merged = False
        self.unfilled: list[str] = []
        self.warnings: list[Problem] = []
        # These go by the id of a problem, or of a list or mapping in `document`.
        self.places: dict[int, Place] = {}
        self.uses: dict[tuple[int, str | int], list[Use]] = {}
        self.kept: list[object] = []
        """What those ids belong to, so that Python reuses none of them."""
        self._characters = 0
        self._parts: dict[str, dict[str, list[tuple[str, Any]]]] = {}

    def add_at(self, code: Code, place: Place, evidence: str, remedy: str, path: str | None = None) -> None:
        """Add a problem, unless it is known: a default is merged many times."""
        path = place.path if path is None else path
        if not any((each.resource, each.evidence) == (path or ROOT, evidence) for each in self.problems):
            self.add(code, path, evidence, remedy)
            self.places[id(self.problems[-1])] = place

    def warn_at(self, code: Code, place: Place, evidence: str, remedy: str) -> None:
        warning = Problem(code=code, resource=place.path, evidence=evidence, remedy=remedy)
        if warning not in self.warnings:
            self.warnings.append(warning)
            self.places[id(warning)] = place

    def spend(self, characters: int) -> None:
        """Count towards the size limit. Aliases, defaults or a variable used many times can make a small file huge."""
        self._characters += characters
        if self._characters > documents.MAX_REQUEST_BYTES:
            raise documents.too_large()

    def is_news(self, problem: Problem) -> bool:
        """Return False for a problem that only follows from a file or variable that is already reported."""
        if "${env:" in problem.evidence and any(each.code == Code.UNSET_VARIABLE for each in self.problems):
            return False
        causes = [*self.unfilled, *(each.resource for each in self.problems)]
        return problem not in self.problems and not any(
            is_within(problem.resource.lower(), cause.lower()) for cause in causes
        )

    def where(self, place: Place) -> str:
        environment = f"(environment {self.environment})" if self.environment else ""
        return f"{place} {environment}".strip()

    def traced(self, problems: list[Problem]) -> list[Problem]:
        """Return the problems with their places. A mistake in a default or a variable is given once."""
        alike: dict[object, list[tuple[Problem, Place, list[Use]]]] = {}
        for problem in problems:
            place, uses = (self.places[id(problem)], []) if id(problem) in self.places else self._find(problem.resource)
            cause = (place, problem.evidence, problem.remedy) if self.is_merged else id(problem)
            alike.setdefault(cause, []).append((problem, place, uses))
        return [self._traced(*first, repeats=len(others)) for first, *others in alike.values()]

    def _traced(self, problem: Problem, place: Place, uses: list[Use], repeats: int) -> Problem:
        evidence = problem.evidence + (f" This shows in {repeats + 1} places." if repeats else "")
        for use in uses:
            evidence += f" The variable {use.name} is from {use.place}." if str(use.place) else ""
        if self.is_merged:
            where = self.where(place)
        else:  # Programs read this form of `resource`, so the line goes elsewhere.
            where = place.file.name
            evidence += f" See line {place.line}." if place.line else ""
        resource = ": ".join(part for part in (where, "" if problem.resource == ROOT else problem.resource) if part)
        return problem.model_copy(update={"resource": resource or ROOT, "evidence": evidence})

    def _find(self, target: str) -> tuple[Place, list[Use]]:
        """Return the place of the nearest thing to the path that was written, and the variables that are in it."""
        value, path, place = self.document, "", self.root
        uses: list[Use] = []
        ends = [match.start() for match in re.finditer(r"[.\[]|$", target)]
        while True:
            parts = self._parts_of(value, path)
            steps = [step for end in ends if end > len(path) for step in parts.get(target[:end].lower(), [])]
            if not steps:
                return self.places.get(id(value), place), uses
            path, step = next((step for step in steps if is_within(target, step[0])), steps[0])
            place = place_of_item(value, step, place) if isinstance(step, int) else place_of(step, place / step)
            uses = self.uses.get((id(value), step), [])
            if uses and uses[0].is_whole:
                place, uses = uses[0].place, []
            value = value[step]

    def _parts_of(self, value: object, path: str) -> dict[str, list[tuple[str, Any]]]:
        if path not in self._parts:
            self._parts[path] = {}
            for step in _steps(value, path):
                self._parts[path].setdefault(step[0].lower(), []).append(step)
        return self._parts[path]


def _steps(value: object, path: str) -> Iterator[tuple[str, Any]]:
    """Yield each path that the reader may give a part of the value, with its key or index.

    The reader corrects keys' spelling, and turns maps of pairs into lists and back.
    """
    if isinstance(value, dict):
        for key in value:
            yield child(path, key), key
            yield child(path, canonical(key)), key
        for index, key in enumerate(key for key in value if not is_null(value[key])):
            yield f"{path}[{index}]", key
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield f"{path}[{index}]", index
            if isinstance(item, dict) and isinstance(item.get("key"), str):
                yield child(path, item["key"]), index
