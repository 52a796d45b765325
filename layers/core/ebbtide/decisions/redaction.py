"""Keeping environment values out of text that came from elsewhere: AWS's messages and containers' logs."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from ebbtide.decisions._common_words import COMMON_WORDS
from ebbtide.decisions._readings import readings
from ebbtide.decisions._value_parts import parts_of
from ebbtide.model.base import Json

HIDDEN = "(hidden)"
_SHORTEST = 4
_DISTINCTIVE = 8
"""From this length a value is hidden inside a word, and so is its start where a line was cut."""

# A cut may fall inside an escape. What follows an ellipsis directly is the value's end.
_CUT = r"""(?m)(?:\\\w{0,4}|%\w?)?(?:(?:\.\.\.|\u2026)([^\s'"]*)| ?[\[(<]truncated|['"]?\r?$)"""
_REGION = r"[a-z]{2}(-gov)?-[a-z]+-\d"


class Redactor:
    """Hides a set of values. Once it is built, the work for a text hardly grows with their number."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = sorted({_folded(value) for value in values if len(value) >= _SHORTEST})
        self._heads = {value[:_SHORTEST] for value in self._values}
        self._shorter: list[int] = []
        """For each value, the index of the longest other one that it starts with, or -1."""
        for index, value in enumerate(self._values):
            self._shorter.append(self._longest_start(value, index - 1))

    def hide(self, text: str) -> str:
        """Hide the values in a message. One that is also a word of AWS's stays, unless it is quoted or assigned."""
        return self._hide(text, keep_common=True)

    def hide_all(self, text: str) -> str:
        """Hide the values in what a container printed, where any word may be one of them."""
        return self._hide(text, keep_common=False)

    def _hide(self, text: str, *, keep_common: bool) -> str:
        spans = [
            reading.original_span(start, end)
            for reading in (readings(text) if self._values else ())
            for start, end in self._spans(_folded(reading.text), keep_common)
        ]
        pieces = []
        done = 0
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], HIDDEN]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def _spans(self, text: str, keep_common: bool) -> Iterator[tuple[int, int]]:
        starts = [start for start in range(len(text)) if text[start : start + _SHORTEST] in self._heads]
        cuts = list(re.finditer(_CUT, text)) if starts else []
        done = 0
        for start in starts:
            end = max(self._end_of_value(text, start), self._end_of_cut_value(text, start, cuts))
            if end > max(start, done) and not (keep_common and _is_prose(text, start, end)):
                done = end
                yield start, end

    def _end_of_value(self, text: str, start: int) -> int:
        rest = text[start:]
        index = self._longest_start(rest, bisect_right(self._values, rest) - 1)
        while index >= 0:
            end = start + len(self._values[index])
            # A short value is hidden only as a whole word, or `info` would garble `information`.
            if end - start >= _DISTINCTIVE or not re.search(r"\w", text[start - 1 : start] + text[end : end + 1]):
                return end
            index = self._shorter[index]
        return start

    def _end_of_cut_value(self, text: str, start: int, cuts: list[re.Match[str]]) -> int:
        following = bisect_left(cuts, start + _DISTINCTIVE, key=re.Match.start)
        for cut in cuts[following : following + 1]:
            piece = text[start : cut.start()]
            index = bisect_left(self._values, piece)
            if index < len(self._values) and self._values[index].startswith(piece):
                return cut.end() if cut[1] else cut.start()
        return start

    def _longest_start(self, text: str, index: int) -> int:
        """Return the index of the longest value that the text starts with, or a negative number if there is none.

        Any value that the text starts with also starts the value at `index`, the last that sorts before it.
        """
        while index >= 0 and not text.startswith(self._values[index]):
            index = self._shorter[index]
        return index


def environment_values(document: Any, reveal: Collection[str] = ()) -> set[str]:
    """Return the environment values to hide.

    One that the document also shows elsewhere, such as a service's name, is no secret.
    """
    texts = set(_texts(document, "", reveal))
    public = {text for is_value, text in texts if not is_value}
    values = {part.strip() for is_value, text in texts if is_value for part in parts_of(text)}
    return {value for value in values - public if len(value) >= _SHORTEST and value.removeprefix("/") not in public}


def redact(text: str, values: set[str]) -> str:
    """Hide the values in one message. For many, keep a `Redactor`."""
    return Redactor(values).hide(text)


def _folded(text: str) -> str:
    """Return the text with each `+` as a space, which is how URL-encoding may write one."""
    return text.replace("+", " ")


def _is_prose(text: str, start: int, end: int) -> bool:
    words = text[start:end].lower().split(" ")
    is_common = (len(words) <= 2 and COMMON_WORDS.issuperset(words)) or re.fullmatch(_REGION, text[start:end])
    before = text[start - 1 : start]
    is_quoted = before in ("'", '"', "`") and text[end : end + 1] == before
    return bool(is_common) and before != "=" and not is_quoted


def _is_revealed(variable: Json, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(str(variable.get("name", "")), pattern) for pattern in patterns)


def _texts(value: Any, field: str, reveal: Collection[str]) -> Iterator[tuple[bool, str]]:
    if isinstance(value, dict):
        if field == "environment" and _is_revealed(value, reveal):
            return
        for key, member in value.items():
            if field == "environment" and key == "value" and isinstance(member, str):
                yield True, member
            else:
                yield from _texts(member, key, reveal)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, field, reveal)
    elif field in ("name", "family", "serviceName", "stack", "cluster", "clusterName", "containerPort", "hostPort"):
        yield False, str(value)
    elif isinstance(value, str) and field == "image":  # A variable often repeats the tag, which results show anyway.
        yield from ((False, text) for text in (value, value.rpartition(":")[2]))
    elif isinstance(value, str) and field.endswith("Arn"):
        yield from ((False, account) for account in value.split(":")[4:5])
