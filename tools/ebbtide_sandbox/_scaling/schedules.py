"""Reads AWS's `at()`, `rate()` and `cron()` expressions."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterBadDateError, CroniterError, croniter

Schedule = Callable[[float], float | None]  # Gives the first time after this one, or None when there is no more.

_AT = re.compile(r"at\((\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\)")
_RATE = re.compile(r"rate\(([1-9]\d{0,8}) (minute|hour|day)s?\)")
_CRON = re.compile(r"cron\(([\d*,/-]+) +([\d*,/-]+) +([\d*,/LW-]+|\?) +([\w*,/-]+) +([\w*,/#-]+|\?) +([\d*,/-]+)\)")
_UNIT_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400}
_zone_names = cache(available_timezones)


def read(expression: str, zone_name: str, start: float) -> Schedule:
    """Raise ValueError for what AWS would refuse. A rate counts from `start`."""
    if zone_name != "UTC" and zone_name not in _zone_names():
        raise ValueError(f"{zone_name} is not a valid time zone.")
    zone = ZoneInfo(zone_name)
    if found := _AT.fullmatch(expression):
        once = datetime.fromisoformat(found[1]).replace(tzinfo=zone).timestamp()
        return lambda after: once if once > after else None
    if found := _RATE.fullmatch(expression):
        period, first = int(found[1]) * _UNIT_SECONDS[found[2]], int(start)
        return lambda after: first + ((after - first) // period + 1) * period
    if found := _CRON.fullmatch(expression):
        return _read_cron(found, zone, start)
    raise ValueError("Schedule expressions must be at(yyyy-mm-ddThh:mm:ss), rate(value unit) or cron(six fields).")


def _read_cron(found: re.Match[str], zone: ZoneInfo, start: float) -> Schedule:
    minute, hour, day, month, weekday, year = found.groups()
    if (day == "?") == (weekday == "?"):
        raise ValueError("A cron expression needs ? for either the day of the month or the day of the week.")
    fields = " ".join([minute, hour, day, month, _in_unix_terms(weekday), "0", year]).replace("?", "*")

    def next_time(after: float) -> float | None:
        try:
            return float(croniter(fields, datetime.fromtimestamp(after, zone)).get_next(float))
        except CroniterBadDateError:
            return None
        except CroniterError:
            raise ValueError(f"{found[0]} is not a valid cron expression.") from None

    next_time(start)
    return next_time


def _in_unix_terms(weekday: str) -> str:
    """AWS counts from Sunday as 1, and writes a month's last Friday as 6L. croniter counts from 0, and writes L5."""

    def renumber(day: re.Match[str]) -> str:
        if not 1 <= int(day[1]) <= 7:
            raise ValueError("The day of the week must be between 1 and 7.")
        return f"{day[2]}{int(day[1]) - 1}"

    return "SAT" if weekday == "L" else re.sub(r"(?<![/#\d])(\d+)(L?)", renumber, weekday)
