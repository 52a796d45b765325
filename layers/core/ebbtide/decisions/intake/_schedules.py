"""Checks AWS's schedule expressions. AWS would refuse a bad one only after the rollout."""

import re
from datetime import datetime
from functools import cache
from zoneinfo import available_timezones

from ebbtide.decisions.intake.findings import Findings, nearest, shown
from ebbtide.model._codes import Code

_CRON_FIELDS = {
    "minute": (0, 59),
    "hour": (0, 23),
    "day of the month": (1, 31),
    "month": (1, 12),
    "day of the week": (1, 7),
    "year": (1970, 2199),
}
_NAMES = "JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC|SUN|MON|TUE|WED|THU|FRI|SAT"
_zones = cache(available_timezones)


def check_schedule(expression: str, path: str, findings: Findings) -> None:
    if mistake := _mistake(expression):
        remedy = "Write the like of cron(0 8 ? * MON-FRI *) or rate(1 day). Scaling also takes at(2030-01-31T08:00:00)."
        findings.add(Code.INVALID_VALUE, path, f"{shown(expression)} is not a schedule: {mistake}.", remedy)


def check_time_zone(name: str, path: str, findings: Findings) -> None:
    if name not in _zones():
        meant = nearest(name, sorted(_zones()))
        remedy = f"Did you mean {meant}?" if meant else "Write an IANA name, such as Europe/Oslo."
        findings.add(Code.INVALID_VALUE, path, f"{shown(name)} is not a time zone.", remedy)


def _mistake(expression: str) -> str | None:
    if once := re.fullmatch(r"at\((\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\)", expression):
        try:
            datetime.fromisoformat(once[1])
        except ValueError as error:
            return str(error)
        return None
    if cron := re.fullmatch(r"cron\((.*)\)", expression):
        return _cron_mistake(cron[1].split())
    return None if re.fullmatch(r"rate\([1-9]\d* (minute|hour|day)s?\)", expression) else "it has none of AWS's forms"


def _cron_mistake(fields: list[str]) -> str | None:
    if len(fields) != len(_CRON_FIELDS):
        return f"AWS's cron has six fields, which are {', '.join(_CRON_FIELDS)}"
    if (fields[2] == "?") == (fields[4] == "?"):
        return "either the day of the month or the day of the week must be ?"
    for text, (name, (low, high)) in zip(fields, _CRON_FIELDS.items(), strict=True):
        # A number after / is a step, and one after # counts weeks.
        numbers = map(int, re.findall(r"(?<![/#\d])\d+", text))
        if not re.fullmatch(rf"(?i)([\d*,/#?LW-]|{_NAMES})+", text) or any(not low <= each <= high for each in numbers):
            return f"the {name} goes from {low} to {high}"
    return None
