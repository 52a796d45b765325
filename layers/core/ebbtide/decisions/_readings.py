"""Undoing what programs do to a value as they print it: colour, quoting, escapes and wrapping.

Decoding one text is cheaper than encoding every value in every way, and also covers each encoder's own habits.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from html import unescape
from itertools import pairwise
from urllib.parse import unquote

_Step = tuple[str, Callable[[str], str]]
"""A pattern, and what each of its matches stands for."""

_LETTER_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "e": "\x1b", "E": "\x1b"}


@dataclass
class Reading:
    """A text, and the reading and the step from which it was decoded, if any."""

    text: str
    origin: tuple["Reading", _Step] | None = None

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        """Return where a part of this text stands in the text as it was printed."""
        if self.origin is None:
            return start, end
        return self.origin[0].original_span(self._sources[start][0], self._sources[end - 1][1])

    @cached_property
    def _sources(self) -> list[tuple[int, int]]:
        """Return the span that each character was decoded from. Only a reading that contains a value needs this."""
        assert self.origin is not None
        source, (pattern, decode) = self.origin
        spans: list[tuple[int, int]] = []
        done = 0
        for match in re.finditer(pattern, source.text):
            spans += pairwise(range(done, match.start() + 1))
            spans += [match.span()] * len(decode(match[0]))
            done = match.end()
        return [*spans, *pairwise(range(done, len(source.text) + 1))]


def readings(text: str) -> Iterable[Reading]:
    """Return the text as it is, and as each decoding that changes it leaves it."""
    found = {text: Reading(text)}
    for steps in _DECODINGS:
        reading = found[text]
        for step in steps:
            decoded = _decoded(reading.text, *step)
            reading = found.setdefault(decoded, Reading(decoded, (reading, step)))
    return found.values()


def _decoded(text: str, pattern: str, decode: Callable[[str], str]) -> str:
    return re.sub(pattern, lambda match: decode(match[0]), text)


def _unescape(escape: str) -> str:
    if len(escape) == 2:
        return _LETTER_ESCAPES.get(escape[1], escape[1])
    if escape[1] == "u":
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")
    if escape[1] == "U":
        return chr(int(escape[2:], 16))
    data = bytes(int(each[1:], 16) if each[0] == "x" else int(each, 8) for each in escape.split("\\")[1:])
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _unescape_entity(entity: str) -> str:
    return unescape(entity)


_UNIT = r"u[0-9a-fA-F]{4}"
_BYTE = r"(?:x[0-9a-fA-F]{2}|[0-3][0-7]{2})"
_COLOUR = (r"\x1b\[[0-9;?]*[A-Za-z]", lambda _: "")
_SHELL = (r"""'"'"'|'\\''""", lambda _: "'")
_BACKSLASH = (rf"\\(?:{_UNIT}(?:\\{_UNIT})*|U000[0-9a-fA-F]{{5}}|{_BYTE}(?:\\{_BYTE})*|.)", _unescape)
_PERCENT = (r"%[0-9a-fA-F]{2}(?:%[0-9a-fA-F]{2})*", unquote)
_ENTITY = (r"&#?\w{2,8};", _unescape_entity)
_WRAPPING = (r"\n(?<!\.\.\.\n)(?<!\u2026\n)\s*", lambda _: "")

# Each row starts from the original, since a decoding that does not apply can spoil a value for those after it.
_DECODINGS: list[list[_Step]] = [
    [_COLOUR, _BACKSLASH, _COLOUR, _BACKSLASH, _BACKSLASH, _PERCENT],
    [_SHELL, _BACKSLASH],
    [_PERCENT, _PERCENT],
    [_ENTITY],
    [("''", lambda _: "'")],
    [('""', lambda _: '"')],
    [_WRAPPING],
]
