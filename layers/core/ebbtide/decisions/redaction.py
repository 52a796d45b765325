"""Keeping environment values out of text that came from elsewhere: AWS's messages and containers' logs."""

import re
from collections.abc import Iterator
from typing import Any

HIDDEN = "(hidden)"
_SHORTEST = 4


def environment_values(document: Any) -> set[str]:
    """Those worth hiding: a value that the document also shows elsewhere, such as a service's name, is no secret."""
    texts = list(_texts(document, ""))
    public = {text for is_value, text in texts if not is_value}
    values = {line.strip() for is_value, text in texts if is_value for line in (text, *text.splitlines())}
    return {value for value in values - public if len(value) >= _SHORTEST}


def redact(text: str, values: set[str]) -> str:
    for value in sorted((value for value in values if value in text), key=len, reverse=True):
        # A short value is hidden only as a whole word, or `info` would garble `information`.
        pattern = re.escape(value) if len(value) >= 8 else rf"(?<!\w){re.escape(value)}(?!\w)"
        text = re.sub(pattern, HIDDEN, text)
    return text


def _texts(value: Any, field: str) -> Iterator[tuple[bool, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            if field == "environment" and key == "value" and isinstance(member, str):
                yield True, member
            else:
                yield from _texts(member, key)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, field)
    elif isinstance(value, str) and field in ("name", "family", "serviceName", "stack", "cluster", "clusterName"):
        yield False, value
    elif isinstance(value, str) and field == "image":  # A variable often repeats the tag, which results show anyway.
        yield from ((False, text) for text in (value, value.rpartition(":")[2]))
