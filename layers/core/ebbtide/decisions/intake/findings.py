"""Gathers a request's problems, so that its author sees all of them at once and each cause only once."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import islice
from typing import Any

from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Problem

MAX_PROBLEMS = 200
ROOT = "request"
_FILE_KEYS = ("variables", "defaults", "environments")


class Findings:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._explained: list[str] = []
        self._lost: list[str] = []

    def add(self, code: Code, path: str, evidence: str, remedy: str) -> None:
        if self._is_explained(path):
            return
        if len(self.problems) == MAX_PROBLEMS:
            enough = f"Reading stopped after {MAX_PROBLEMS} problems."
            last = Problem(
                code=Code.TOO_MANY_PROBLEMS, resource=ROOT, evidence=enough, remedy="Fix these and try again."
            )
            raise Rejected(*self.problems, last)
        self.problems.append(Problem(code=code, resource=path or ROOT, evidence=evidence, remedy=remedy))

    def _is_explained(self, path: str) -> bool:
        return any(is_within(path, explained) for explained in self._explained)

    def add_root_cause(self, code: Code, path: str, evidence: str, remedy: str) -> None:
        """Add a problem, and hide any later one at this path, since it would follow from this one."""
        self.add(code, path, evidence, remedy)
        self._explained.append(path)

    settle = add_root_cause  # Its earlier name, for programs that use it.

    def lose(self, code: Code, path: str, evidence: str, remedy: str) -> None:
        """Add a problem that leaves the value unknown."""
        self.add(code, path, evidence, remedy)
        self.mark_lost(path)

    def mark_lost(self, path: str) -> None:
        if not any(is_within(path, lost) for lost in self._lost):
            self._explained.append(path)
            self._lost.append(path)

    def is_whole(self, path: str) -> bool:
        """Return whether everything at and under this path could be read. A rule about what is absent needs that."""
        return not any(is_within(lost, path) or is_within(path, lost) for lost in self._lost)

    def unknown_key(self, path: str, key: str, known: Iterable[str]) -> None:
        if self._is_explained(path):
            return
        meant = nearest(key, known)
        remedy = f"Did you mean {meant}?" if meant else f"Remove it. Known here: {listed(known, 20)}."
        if key == "file":
            meant = None
            remedy = (
                "Only the ebbtide CLI reads files, for the cluster, containers and the entries of a request's lists."
            )
        elif key in _FILE_KEYS and not path:
            meant = None
            remedy = "Only the ebbtide CLI and client resolve this. Send the output of `ebbtide validate FILE --json`."
        elif not meant and not path and (of_a_file := nearest(key, _FILE_KEYS)):
            remedy = f"Did you mean {of_a_file}?"
        self.add(Code.UNKNOWN_KEY, child(path, key), f"{shown(key)} is not a known key here.", remedy)
        if meant:
            self.mark_lost(child(path, meant))

    def unknown_reference(self, path: str, kind: str, name: str, known: Iterable[str]) -> None:
        if self._is_explained(path):
            return
        choices = sorted(set(known))
        meant = nearest(name, choices)
        remedy = f"Use one of: {listed(choices)}." if choices else "Define it, or remove the reference."
        evidence = f"There is no {kind} named {shown(name)}."
        self.add(Code.UNKNOWN_REFERENCE, path, evidence, f"Did you mean {shown(meant)}?" if meant else remedy)

    def repeats(self, kind: str, names: Iterable[tuple[str, str | None]], remedy: str) -> None:
        """Report each name that more than one path holds."""
        paths: dict[str, list[str]] = {}
        for path, name in names:
            if name:
                paths.setdefault(name, []).append(path)
        for name, places in paths.items():
            if len(places) > 1:
                evidence = f"The {kind} {shown(name)} is listed {len(places)} times: {listed(places)}."
                self.add(Code.DUPLICATE_NAME, places[1], evidence, remedy)

    def refuse(self, path: str, evidence: str, remedy: str) -> None:
        self.add(Code.ECS_WOULD_REFUSE, path, evidence, remedy)

    def raise_any(self) -> None:
        if self.problems:
            raise Rejected(*self.problems)


def is_within(path: str, ancestor: str) -> bool:
    return path.startswith(ancestor) and path[len(ancestor) : len(ancestor) + 1] in ("", ".", "[")


_PLAIN_KEY = r"[A-Za-z0-9_$/-]{1,80}"


def child(path: str, key: str) -> str:
    if not re.fullmatch(_PLAIN_KEY, key):
        return f"{path}[{shown(key)}]"
    return f"{path}.{key}" if path else str(key)


def each(parent: Json, key: str, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the items of the list under `key`, each with its path."""
    return ((f"{path}.{key}[{index}]", item) for index, item in enumerate(parent.get(key) or []))


def shown(text: str) -> str:
    """Quote a user's text: short, and with control characters and broken Unicode escaped."""
    return repr(text[:120]) + ("..." if len(text) > 120 else "")


def listed(names: Iterable[str], most: int = 10) -> str:
    first = [name if name.isprintable() and len(name) <= 120 else shown(name) for name in islice(names, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_letters = {_letters(name): name for name in islice(known, 1000)}
    matches = get_close_matches(_letters(word), by_letters, n=1, cutoff=0.7)
    return by_letters[matches[0]] if matches else None


def _letters(word: str) -> str:
    return re.sub(r"[\s_-]", "", word[:80].lower())
