"""The files that a request is made of, and the place in them that each key comes from."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Self

from ebbtide.client._request_yaml import Lines, lines_of, parse_yaml
from ebbtide.decisions.intake import documents
from ebbtide.decisions.intake.findings import child, shown
from ebbtide.model._codes import Code
from ebbtide.model.errors import Unreadable

STDIN = Path("-")


class File:
    """A file, or without a path, what a program or a flag gave."""

    def __init__(self, path: Path | None, name: str = "") -> None:
        self.path = path
        name = "standard input" if path == STDIN else str(path or name)
        self.name = name if name.isprintable() and len(name) < 1000 else shown(name)
        self.text = ""
        self.size = 0

    def beside(self, name: str) -> "File":
        path = (self.path.parent if self.path else Path()) / name
        return File(path.absolute() if path == STDIN else path)

    def read(self) -> str:
        try:
            if self.path is None or self.path == STDIN:
                data = sys.stdin.buffer.read(documents.MAX_REQUEST_BYTES + 1) if sys.stdin else b""
            else:
                with self.path.open("rb") as file:
                    data = file.read(documents.MAX_REQUEST_BYTES + 1)
        except (OSError, ValueError) as error:
            evidence = f"The file cannot be read: {getattr(error, 'strerror', None) or 'its name is not valid'}."
            remedy = "Check the path. One inside a file is relative to that file."
            raise documents.unreadable(Code.FILE_NOT_READABLE, evidence, remedy) from None
        self.size = len(data)
        self.text = documents.decode(data)
        return self.text

    def parse(self) -> object:
        text = self.read()
        if not text.lstrip().startswith(("{", "[", "//", "/*")):  # The last two start JSON with comments.
            return parse_yaml(text)
        try:
            return documents.parse_json(text)
        except Unreadable as error:
            # Read as YAML, broken JSON often means something else without a word. Only a YAML file gets that chance.
            is_yaml = self.path and self.path.suffix.lower() in (".yaml", ".yml")
            if error.problems[0].code != Code.INVALID_SYNTAX or not is_yaml:
                raise
        return parse_yaml(text)

    @cached_property
    def lines(self) -> Lines:
        """Worked out only when there is a problem to report."""
        return lines_of(self.text)


@dataclass(frozen=True, slots=True)
class Place:
    file: File
    steps: tuple[str | int, ...] = ()

    def __truediv__(self, step: str | int) -> "Place":
        return Place(self.file, (*self.steps, step))

    @property
    def path(self) -> str:
        path = ""
        for step in self.steps:
            path = f"{path}[{step}]" if isinstance(step, int) else child(path, step)
        return path

    @property
    def line(self) -> int | None:
        if not self.steps:  # The file may not even parse.
            return None
        lines = self.file.lines
        for step in self.steps:
            if step not in lines.inner:
                break
            lines = lines.inner[step]
        return lines.number

    def __str__(self) -> str:
        return f"{self.file.name}:{self.line}" if self.line else self.file.name


class Key(str):
    """A mapping's key that knows where it was written, so that it can be merged anywhere and still be found."""

    __slots__ = ("place",)
    place: Place

    @classmethod
    def at(cls, text: str, place: Place) -> Self:
        key = cls(text)
        key.place = place
        return key


def placed(value: object, place: Place, depth: int = 0) -> Any:
    """Return a parser's or a program's values as plain ones, with a `Key` for each key."""
    if depth > documents.MAX_DEPTH:
        raise documents.too_deep()
    if isinstance(value, Mapping):
        keys = (Key.at(str(key), place / str(key)) for key in value)
        return {key: placed(item, key.place, depth + 1) for key, item in zip(keys, value.values(), strict=True)}
    if isinstance(value, list | tuple):
        return [placed(item, place / index, depth + 1) for index, item in enumerate(value)]
    return str(value) if isinstance(value, PurePath) else value


def place_of(key: object, otherwise: Place) -> Place:
    return key.place if isinstance(key, Key) else otherwise


def place_of_key(mapping: Mapping[str, Any], name: str, otherwise: Place) -> Place:
    return place_of(next((key for key in mapping if key == name), None), otherwise)


def place_of_item(items: list[Any], index: int, place: Place) -> Place:
    """Return where a list's item was written. Merging moves mappings between lists, so their first key says."""
    item = items[index]
    return place_of(next(iter(item), None) if isinstance(item, dict) else None, place / index)
