"""The parts of an environment value that a program may print alone, such as the password of a URL."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

_SECRET_NAME = r"(?i:pass(?:word|wd|phrase)?|pwd|secret|token|key|sig(?:nature)?|credentials?|auth)"
_QUOTED = r"""'([^']*)'|"([^"]*)"|\{([^}]*)\}"""
_PATTERNS_BY_SIGN = {
    # A password may hold an unescaped `@`, so it may end at the first or at the last.
    "@": (
        r"://[^\s:/@]*+:([^\s@]++)@",
        r"://[^\s:/@]*+:(\S{1,512})@",
        r"://([^\s:/@]++):?@",
        r"^[^\s:/@]++:(?!//)(\S{1,512})@",
    ),
    # Connection strings, queries and command lines each end a setting in their own way.
    f"{_SECRET_NAME}[ =:]": (
        rf"{_SECRET_NAME}(?: ?[=:] ?| )(?:{_QUOTED}|([^\s&;,]++))",
        rf"{_SECRET_NAME} ?[=:] ?([^;\n]++)",
        rf"{_SECRET_NAME}=(\S++)",
    ),
    " ": (r"\b(?:Bearer|Basic) (\S++)",),
}
"""A large request has hundreds of thousands of values, and most show none of the signs."""
_COMPILED_BY_SIGN = {re.compile(sign): list(map(re.compile, each)) for sign, each in _PATTERNS_BY_SIGN.items()}
_SEPARATOR = re.compile("[:=, ]")
_WORD = re.compile(r"[A-Za-z0-9_+-]{12,}")
_DIGITS_AMONG_LETTERS = re.compile(r"[0-9][A-Za-z].*?[0-9][A-Za-z]")
_URL = re.compile(r"""://[^\s/?#]*+(([^\s?#'"]*+)\??([^\s#'"]*+))""")
_SHORTEST_PATH = 8
_SHORTEST_SEGMENT = 16
"""Shorter ones, such as `/api/v1` or `notifications`, are in many a line that has nothing to do with the value."""


def parts_of(value: str) -> Iterator[str]:
    """Yield the value, its lines, the members of a JSON value, and whatever in those looks like a credential."""
    yield value
    if members := _json_members(value):
        for member in members:
            yield from parts_of(member)
        return
    yield from value.splitlines()
    if not _SEPARATOR.search(value):
        return
    for sign, patterns in _COMPILED_BY_SIGN.items():
        for pattern in patterns if sign.search(value) else ():
            for match in pattern.finditer(value):
                part = match[match.lastindex or 0]
                yield from (part, unquote(part))
    yield from filter(_looks_random, _WORD.findall(value))
    if "://" in value:
        yield from _url_parts(value)


def _url_parts(value: str) -> Iterator[str]:
    """Yield the paths and queries of URLs. A webhook's secret is its path, which clients print without the host."""
    for target, path, query in _URL.findall(value):
        parts = [part for part in (target, path, query) if len(part) >= _SHORTEST_PATH]
        parts += [segment for segment in path.split("/") if len(segment) >= _SHORTEST_SEGMENT]
        yield from parts
        yield from map(unquote, parts)


def _looks_random(word: str) -> bool:
    return bool(_DIGITS_AMONG_LETTERS.search(word))


def _json_members(value: str) -> list[str]:
    if value.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return list(_leaves(json.loads(value, parse_int=_long_number, strict=False)))
    return []


def _long_number(digits: str) -> str | None:
    """Return the digits unless they are few. A short number is a port or a time-out, which many lines contain."""
    return digits if len(digits) >= 6 else None


def _leaves(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for member in node.values() if isinstance(node, dict) else node:
            yield from _leaves(member)
