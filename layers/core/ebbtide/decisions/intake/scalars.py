"""Single values. The field decides the type, not the way that the value was written."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from ebbtide.decisions.intake.findings import listed, nearest, shown
from ebbtide.model._codes import Code

_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?"
_SURROGATE = "[\ud800-\udfff]"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MEMORY_UNITS = {"gb": 1024, "gib": 1024, "mb": 1, "mib": 1}
UNITS = {"cpu": {"vcpu": 1024, "vcpus": 1024}, "memory": _MEMORY_UNITS, "memoryReservation": _MEMORY_UNITS}
_LARGEST_INTEGER = 2**31 - 1


class Unquoted(str):
    """A YAML scalar without quotes. It may be text, a number, a boolean or null."""

    __slots__ = ()

    def guess(self) -> object:
        """Return the scalar's value where no field says what type it has. Only JSON's own spellings stop being text."""
        if is_null(self):
            return None
        if self.lower() in ("true", "false"):
            return self.lower() == "true"
        if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", self):
            return int(self)
        if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})?\.[0-9]{1,17}", self):
            return float(self)
        return str(self)


class _Flexible(str):
    """A variable's value from a place that has only text. Where a list or a mapping belongs, it is one."""

    written: object = None
    """What it means as YAML, if it starts with a bracket or a brace."""

    def as_collection(self) -> object:
        if self.written is not None:
            return self.written
        return [item.strip() for item in self.split(",")] if self.strip() else []


def _as_collection(value: object) -> object:
    return value.as_collection() if isinstance(value, _Flexible) else value


class Spelled(float):
    """A JSON number that remembers its digits, so that 1.10 in a text field stays 1.10."""

    def __init__(self, digits: str) -> None:
        self.digits = digits


class Unfit(ValueError):
    """The value cannot be what the field needs."""

    def __init__(self, code: Code, evidence: str, remedy: str) -> None:
        super().__init__(evidence)
        self.code = code
        self.evidence = evidence
        self.remedy = remedy


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Unquoted) and value in ("", "~", "null", "Null", "NULL"))


def _is_blank(value: object) -> bool:
    """Return whether a YAML key has nothing after it, which is more often a slip than a null."""
    return isinstance(value, Unquoted) and not value


def wrong_type(value: object, wanted: str, remedy: str = "") -> Unfit:
    """Return the error for a value of the wrong type. It names only the type, since the value may be a secret."""
    kinds = ((dict, "a mapping"), (list, "a list"), (bool, "true or false"), (int | float, "a number"))
    found = "null" if is_null(value) else next((name for kind, name in kinds if isinstance(value, kind)), "text")
    return Unfit(Code.WRONG_TYPE, f"Expected {wanted}, found {found}.", remedy or f"Write {wanted} here.")


def as_text(value: object) -> str:
    if isinstance(value, str):
        if not value.isascii() and re.search(_SURROGATE, value):
            evidence = "The text holds half of a UTF-16 surrogate pair, which is no character."
            raise Unfit(Code.INVALID_VALUE, evidence, "Complete or remove the \\uD800-\\uDFFF escape.")
        return str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Spelled):
        return value.digits
    if isinstance(value, int | float):
        return str(finite(value))
    raise wrong_type(value, "text", "Write one value, in quotes.")


def finite(number: float) -> float:
    if abs(number) > 1e300 or math.isnan(number):
        raise Unfit(Code.INVALID_VALUE, "The number is NaN, infinite or too large.", "Write an ordinary number.")
    return number


def as_boolean(value: object) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip().lower() in _BOOLEANS:
        return _BOOLEANS[value.strip().lower()]
    raise wrong_type(value, "true or false")


def as_number(value: object, field: str = "") -> Decimal:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise wrong_type(value, "a number")
    if not isinstance(value, str):
        return Decimal(str(finite(value)))
    text = value.strip().lower()
    units = UNITS.get(field, {})
    unit = next((unit for unit in units if text.endswith(unit)), "")
    digits = text.removesuffix(unit).rstrip()
    if len(digits) > 40 or not re.fullmatch(_NUMBER, digits):
        example = {"cpu": ", such as 256 or 0.25 vCPU", "memory": ", such as 512 or 0.5 GB"}.get(field, "")
        raise Unfit(Code.WRONG_TYPE, f"{shown(value)} is not a number.", f"Write a number{example}.")
    return Decimal(digits) * units.get(unit, 1)


def as_integer(value: object, field: str = "") -> int:
    number = as_number(value, field)
    if abs(number) > _LARGEST_INTEGER:
        raise Unfit(Code.INVALID_VALUE, "The number is too large.", f"Write at most {_LARGEST_INTEGER}.")
    if number != int(number):
        unit = {"cpu": " of CPU units (1024 is 1 vCPU)", "memory": " of MiB (1024 is 1 GB)"}.get(field, "")
        raise Unfit(Code.INVALID_VALUE, f"{number} is not a whole number.", f"Write a whole number{unit}.")
    return int(number)


def as_choice(value: object, choices: Sequence[str]) -> str:
    text = as_text(value)
    word = text.strip().lower()
    by_lower_case = {choice.lower(): choice for choice in choices}
    if word in _BOOLEANS and by_lower_case.keys() == {"enabled", "disabled"}:
        word = "enabled" if _BOOLEANS[word] else "disabled"
    if word in by_lower_case:
        return by_lower_case[word]
    meant = nearest(word, choices)
    remedy = f"Did you mean {meant}?" if meant else f"Use one of: {listed(choices, 30)}."
    raise Unfit(Code.INVALID_VALUE, f"{shown(text)} is not a value that this field takes.", remedy)


def _as_moment(value: object) -> datetime:
    text = value.isoformat() if isinstance(value, datetime) else as_text(value)
    remedy = "Write it with its time zone, such as 2026-01-05T10:00:00Z."
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise Unfit(Code.INVALID_VALUE, f"{shown(text)} is not a date and time.", remedy) from None
    offset = moment.utcoffset()
    if offset is None or offset.total_seconds() % 60 or not 1970 <= moment.year < 9999:
        raise Unfit(Code.INVALID_VALUE, f"{shown(text)} has no proper time zone, or is out of range.", remedy)
    return moment
