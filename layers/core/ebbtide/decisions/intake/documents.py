"""Bytes to JSON, in any encoding that an editor or shell writes, and within limits."""

import json
import re
from collections.abc import Callable
from typing import Any, get_args

import chardet

from ebbtide.decisions.intake.findings import ROOT, Findings, child, nearest, shown
from ebbtide.decisions.intake.scalars import Spelled, wrong_type
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected, Unreadable
from ebbtide.model.request import Action
from ebbtide.model.result import Problem

MAX_REQUEST_BYTES = 10 * 1024 * 1024
MAX_DEPTH = 40
MAX_VALUES = 1_000_000

# The closing quote is optional, which keeps the search linear in broken input.
_JSON_STRING = r'(?s)"(?:[^"\\]++|\\.)*+"?'
# With more code pages to choose from, a short file with one accented letter is often read in the wrong one.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252"
_PADDING = "\x00\x1a"


class Ambiguous(Rejected):
    """A key is given twice. `document` is one reading of the text, good only for naming what was refused."""

    def __init__(self, problems: list[Problem], document: object) -> None:
        super().__init__(*problems)
        self.document = document


def parse_document(data: bytes | str) -> Json:
    """Parse a JSON object. Raise Unreadable for anything else, and Rejected for a duplicate key."""
    return _an_object(parse_json(decode(data)))


def peek_document(data: bytes | str) -> Json:
    """Parse a JSON object, letting the last of duplicate keys win. Use it only to route a message."""
    return _an_object(_load(decode(data), dict))


def intended_action(document: object) -> str | None:
    """Return the action that a document asks for, even if misspelled, so that its refusal names the right one."""
    fields = document if isinstance(document, dict) else {}
    for key in ("action", "Action", "ACTION"):
        if isinstance(word := fields.get(key), str):
            return word if word in get_args(Action) else nearest(word, get_args(Action))
    return None


def unreadable(code: Code, evidence: str, remedy: str) -> Unreadable:
    return Unreadable(Problem(code=code, resource=ROOT, evidence=evidence, remedy=remedy))


def too_large() -> Unreadable:
    evidence = f"The document has more than {MAX_REQUEST_BYTES // 2**20} MiB or {MAX_VALUES:,} values."
    return unreadable(Code.TOO_LARGE, evidence, "Split it into several stacks.")


def too_deep() -> Unreadable:
    evidence = f"The document is nested more than {MAX_DEPTH} levels deep."
    return unreadable(Code.TOO_DEEP, evidence, "No ECS definition is that deep; check what generated it.")


def duplicate_key(findings: Findings, path: str, key: str) -> None:
    findings.add(Code.DUPLICATE_KEY, child(path, key), f"The key {shown(key)} is given more than once.", "Keep one.")


def decode(data: bytes | str) -> str:
    if len(data) > MAX_REQUEST_BYTES:
        raise too_large()
    text = data if isinstance(data, str) else _decode_bytes(data)
    return text.lstrip("\ufeff").rstrip(_PADDING)


def _decode_bytes(data: bytes) -> str:
    # Padding would make a short file look binary. Trimming it can halve a character, which chardet accepts only in a
    # sample that it has cut short itself.
    sample = data.rstrip(_PADDING.encode()) + b"\n\n"
    found = chardet.detect(
        sample, max_bytes=len(sample) - 1, include_encodings=_ENCODINGS.split(), no_match_encoding="utf-8"
    )
    if found["encoding"] is None:
        raise unreadable(Code.UNKNOWN_ENCODING, "The file is not text.", "Save the file as UTF-8.")
    try:
        return data.decode(found["encoding"])
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        evidence = f"Line {line} is not valid {error.encoding.upper()}."
        raise unreadable(Code.UNKNOWN_ENCODING, evidence, "Save the file as UTF-8.") from None


def check_bounds(document: object) -> int:
    """Count the values, refusing too many or too deep. Goes level by level, so that it needs no recursion."""
    level, count = [document], 1
    for _ in range(MAX_DEPTH + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return count
        count += sum(map(len, containers))
        if count > MAX_VALUES:
            raise too_large()
        level = [item for value in containers for item in (value.values() if isinstance(value, dict) else value)]
    raise too_deep()


class _Repeating(dict[str, Any]):
    """An object that was written with duplicate keys."""

    repeated: list[str]


def parse_json(text: str) -> object:
    """Parse any JSON value, and refuse duplicate keys."""
    repeating: list[Json] = []

    def build(pairs: list[tuple[str, Any]]) -> Json:
        members = dict(pairs)
        if len(members) == len(pairs):
            return members
        marked, unseen = _Repeating(members), members
        marked.repeated = list({key: None for key, _ in pairs if unseen.pop(key, marked) is marked})
        repeating.append(marked)
        return marked

    document = _load(text, build)
    if repeating:
        findings = Findings()
        _find_repeats(document, "", findings)
        raise Ambiguous(findings.problems, document)
    return document


def _find_repeats(value: object, path: str, findings: Findings) -> None:
    if isinstance(value, _Repeating):
        for key in value.repeated:
            duplicate_key(findings, path, key)
    if isinstance(value, dict):
        for key, item in value.items():
            _find_repeats(item, child(path, key), findings)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _find_repeats(item, f"{path}[{index}]", findings)


def _load(text: str, build: Callable[[list[tuple[str, Any]]], Json]) -> object:
    # Counted before parsing, since a few megabytes of "[]," take hundreds in memory.
    if _marks(text) > MAX_VALUES and _marks(re.sub(_JSON_STRING, "", text)) > MAX_VALUES:
        raise too_large()
    try:
        document = json.loads(text, object_pairs_hook=build, parse_float=Spelled, parse_int=_integer)
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError as error:
        raise _syntax_error(text, error) from None
    check_bounds(document)
    return document


def _marks(text: str) -> int:
    return text.count(",") + text.count("[") + text.count("{")


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= 40 else Spelled(digits)


def _syntax_error(text: str, error: json.JSONDecodeError) -> Unreadable:
    if not text.strip():
        return unreadable(Code.INVALID_SYNTAX, "The document is empty.", "Check the command that wrote it.")
    near = text[max(0, error.pos - 80) : error.pos + 80]
    remedy = "Correct it there. JSON has double quotes, no comments and no trailing commas."
    if "{{" in near:
        remedy = "Fill in the template first; for ecspresso's files, use the output of `ecspresso render`."
    elif re.search("[\u201c\u201d\u00a0]", near):
        remedy = "Replace the curly quotes or no-break spaces there with plain ones."
    evidence = f"Not valid JSON at line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}."
    return unreadable(Code.INVALID_SYNTAX, evidence, remedy)


def _an_object(document: object) -> Json:
    if not isinstance(document, dict):
        evidence = wrong_type(document, "a JSON object").evidence
        raise unreadable(Code.NOT_A_REQUEST, evidence, 'Send an object such as {"stack": "shop", ...}.')
    return document
