"""Puts a request's document together: JSON, YAML or a mapping, with `file:` loaded and `${env:...}` filled in."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from ebbtide.client._request_yaml import parse_yaml
from ebbtide.decisions.intake import documents, exports
from ebbtide.decisions.intake.findings import ROOT, Findings, child, is_within, shown
from ebbtide.decisions.intake.scalars import Unquoted, is_null
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected, Unreadable
from ebbtide.model.result import Problem

_STDIN = Path("-")
_VARIABLE = re.compile(r"(?P<escape>\$\$\{env:)|\$\{env:(?:(?P<name>[A-Za-z_]\w*+)(?::-(?P<default>[^}]*+))?\})?")


def load_document(path: Path) -> object:
    """Return any JSON or YAML file as plain values, within a request's limits, or raise Rejected."""
    try:
        return _guessed(_parse(path, _read(path)))
    except Rejected as rejected:
        raise Rejected(*(_in_file(problem, path) for problem in rejected.problems)) from None


def _read(path: Path) -> bytes:
    try:
        if path == _STDIN:
            return sys.stdin.buffer.read(documents.MAX_REQUEST_BYTES + 1) if sys.stdin else b""
        with path.open("rb") as file:
            return file.read(documents.MAX_REQUEST_BYTES + 1)
    except (OSError, ValueError) as error:
        evidence = f"The file cannot be read: {getattr(error, 'strerror', None) or 'its name is not valid'}."
        remedy = "Check the path. One after file: is relative to the request."
        raise documents.unreadable(Code.FILE_NOT_READABLE, evidence, remedy) from None


def _parse(path: Path, data: bytes) -> object:
    text = documents.decode(data)
    if not text.lstrip().startswith(("{", "[", "//", "/*")):  # The last two start JSON with comments.
        return parse_yaml(text)
    try:
        return documents.parse_json(text)
    except Unreadable as error:
        # Read as YAML, broken JSON often means something else without a word. Only a YAML file gets that chance.
        if error.problems[0].code != Code.INVALID_SYNTAX or path.suffix.lower() not in (".yaml", ".yml"):
            raise
    return parse_yaml(text)


def _guessed(value: object) -> object:
    if isinstance(value, dict):
        return {key: _guessed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_guessed(item) for item in value]
    return value.guess() if isinstance(value, Unquoted) else value


def _plain(value: object, depth: int = 0) -> object:
    """Return a program's own values as a parser would have given them."""
    if depth > documents.MAX_DEPTH:
        raise documents.too_deep()
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else str(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    return str(value) if isinstance(value, PurePath) else value


def _in_file(problem: Problem, path: Path | None) -> Problem:
    if path is None:
        return problem
    name = "standard input" if path == _STDIN else str(path)
    name = name if name.isprintable() and len(name) < 1000 else shown(name)
    return problem.model_copy(update={"resource": name if problem.resource == ROOT else f"{name}: {problem.resource}"})


class Assembly:
    """Puts one document together from a request and its files, and remembers which part came from where."""

    def __init__(self, origin: Path | Mapping[str, Any], environ: Mapping[str, str]) -> None:
        self.origin = origin
        self.path = origin if isinstance(origin, Path) else None
        self.environ = environ
        self.findings = Findings()
        self.document: object = None
        """The request's own document, as far as it could be read."""
        self.sources: dict[str, Path | None] = {}
        self.bytes_read = self.characters_filled = 0

    def source(self, path: str) -> Path | None:
        places = [place for place in self.sources if is_within(path.lower(), place)]
        return self.sources[max(places, key=len)] if places else self.path

    def in_files(self, problems: list[Problem]) -> list[Problem]:
        return [_in_file(problem, self.source(problem.resource)) for problem in problems]

    def is_news(self, problem: Problem) -> bool:
        """Return False for a problem that only follows from a file or variable that is already reported."""
        own = self.findings.problems
        if "${env:" in problem.evidence and any(p.code == Code.UNSET_VARIABLE for p in own):
            return False
        return problem not in own and not any(is_within(problem.resource.lower(), p.resource.lower()) for p in own)

    def assemble(self) -> object:
        try:
            document = self.document = self.fill(self.own_document(), "")
        except documents.Ambiguous as error:
            self.document = error.document
            raise
        if isinstance(document, dict):
            if "cluster" in document:
                document["cluster"] = self.include(document["cluster"], "clusters", "cluster")
            for section in ("taskDefinitions", "services", "tasks", "logGroups", "capacityProviders"):
                if isinstance(entries := document.get(section), list):
                    document[section] = [self.include(e, section, f"{section}[{i}]") for i, e in enumerate(entries)]
        return document

    def own_document(self) -> object:
        if isinstance(self.origin, Path):
            return _parse(self.origin, _read(self.origin))
        documents.check_bounds(self.origin)
        return _plain(self.origin)

    def include(self, entry: object, section: str, path: str) -> object:
        if not isinstance(entry, dict) or "file" not in entry:
            return entry
        siblings = {key: value for key, value in entry.items() if key != "file"}
        if not self.findings.is_whole(f"{path}.file"):
            self.findings.add(Code.FILE_NOT_READABLE, path, "The file's name is incomplete.", "Set the variable in it.")
            return siblings
        if not isinstance(entry["file"], str) or is_null(entry["file"]):
            self.findings.add(
                Code.WRONG_TYPE, path, "file is not a path.", "Write file: PATH, relative to the request."
            )
            return siblings
        file = (self.path.parent if self.path else Path()) / entry["file"]
        self.sources |= {path.lower(): file} | {child(path, key).lower(): self.path for key in siblings}
        loaded = self.load(file.absolute() if file == _STDIN else file, path)
        if section == "taskDefinitions" and exports.is_container(loaded):
            loaded = [loaded]
        if isinstance(loaded, list):
            loaded = exports.from_list(loaded, section)
        if not isinstance(loaded, dict):
            self.findings.add(
                Code.WRONG_TYPE, path, "The file holds no definition.", "Point to a JSON or YAML mapping."
            )
            return siblings
        # What a sibling replaces is never used, so its variables need not be set.
        kept = {key: value for key, value in exports.overlay(loaded, siblings).items() if key not in siblings}
        return self.fill(kept, path) | siblings

    def load(self, file: Path, path: str) -> object:
        try:
            data = _read(file)
            self.bytes_read += len(data)
            if self.bytes_read <= documents.MAX_REQUEST_BYTES:
                return _parse(file, data)
        except Rejected as rejected:
            for problem in rejected.problems:
                inner = "" if problem.resource == ROOT else f" It is at {problem.resource}."
                self.findings.add(Code(problem.code), path, problem.evidence + inner, problem.remedy)
            self.findings.mark_lost(path)
            return None
        raise documents.too_large()

    def fill(self, value: Any, path: str) -> Any:
        self.spend(len(value) if isinstance(value, str) else 1)
        if isinstance(value, list):
            return [self.fill(item, f"{path}[{index}]") for index, item in enumerate(value)]
        if isinstance(value, dict):
            filled: Json = {}
            for key, item in value.items():
                if (name := self.fill(key, path)) in filled:
                    documents.duplicate_key(self.findings, path, name)
                filled[name] = self.fill(item, child(path, name))
            return filled
        if isinstance(value, str) and "${env:" in value:
            filled_text = _VARIABLE.sub(lambda match: self.variable(match, path), value)
            if any(problem.resource == path for problem in self.findings.problems):
                self.findings.mark_lost(path)
            return filled_text
        return value

    def variable(self, match: re.Match[str], path: str) -> str:
        name, default = match["name"], match["default"]
        literally = "For the text itself, write $${env:...}."
        if match["escape"]:
            return match[0][1:]
        if name is None:
            remedy = f"Write ${{env:NAME}} or ${{env:NAME:-default}}. {literally}"
            self.findings.add(Code.INVALID_VALUE, path, "A ${env:...} reference is malformed.", remedy)
        elif name in self.environ or default is not None:
            text = self.environ.get(name) or default or ""
            self.spend(len(text))
            return text
        else:
            remedy = f"Set it, or give a default with ${{env:NAME:-default}}. {literally}"
            self.findings.add(Code.UNSET_VARIABLE, path, f"The environment variable {shown(name)} is not set.", remedy)
        return match[0]

    def spend(self, characters: int) -> None:
        """Count characters towards the request's size limit.

        Aliases in many files, or one variable used many times, can make a small request huge.
        """
        self.characters_filled += characters
        if self.characters_filled > documents.MAX_REQUEST_BYTES:
            raise documents.too_large()
