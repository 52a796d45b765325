"""Reads a composite alarm's rule."""

import re
from collections import deque
from collections.abc import Callable

from ebbtide_sandbox.calls import AwsFault

_TOKEN = re.compile(r'(ALARM|OK|INSUFFICIENT_DATA)\s*\(\s*(?:"([^"]+)"|([^\s()"]+))\s*\)|\w+|\S')


def holds(rule: str, state_of: Callable[[str], str]) -> bool:
    """Every alarm that the rule names is asked for. NOT binds tightest, then AND, then OR."""
    tokens = deque(_TOKEN.finditer(rule))
    invalid = AwsFault("ValidationError", f"Error in AlarmRule: {rule}")

    def take(word: str) -> bool:
        return bool(tokens and tokens[0][0] == word and tokens.popleft())

    def joined(word: str, read: Callable[[], bool]) -> list[bool]:
        values = [read()]
        while take(word):
            values.append(read())
        return values

    def whole() -> bool:
        return any(joined("OR", lambda: all(joined("AND", term))))

    def term() -> bool:
        if take("NOT"):
            return not term()
        if take("("):
            value = whole()
            if take(")"):
                return value
        elif tokens:
            token = tokens.popleft()
            if token[1]:
                return state_of((token[2] or token[3]).rpartition(":alarm:")[2]) == token[1]
            if token[0] in ("TRUE", "FALSE"):
                return token[0] == "TRUE"
        raise invalid

    value = whole()
    if tokens:
        raise invalid
    return value
