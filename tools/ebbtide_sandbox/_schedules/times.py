"""When a schedule is due."""

import math
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from ebbtide_sandbox._scaling import schedules
from ebbtide_sandbox.calls import Json


def first(schedule: Json, now: float) -> float | None:
    """Raise ValueError for an expression or zone that AWS would refuse."""
    if schedule["ScheduleExpression"].startswith("rate(") and "StartDate" not in schedule:
        now = int(now) - 1  # It fires at once.
    return following(schedule, now)


def following(schedule: Json, after: float) -> float | None:
    expression, zone = schedule["ScheduleExpression"], schedule["ScheduleExpressionTimezone"]
    start: float = schedule["StartDate" if "StartDate" in schedule else "LastModificationDate"]
    next_time = schedules.read(expression, zone, start)
    if expression.startswith("at("):
        return next_time(after)  # A single firing ignores both dates.
    if expression.startswith("cron("):
        next_time = _by_the_wall_clock(schedules.read(expression, "UTC", start), ZoneInfo(zone))
    due = next_time(max(after, int(start) - 1) if "StartDate" in schedule or expression.startswith("rate(") else after)
    return due if due is not None and due <= schedule.get("EndDate", math.inf) else None


def _by_the_wall_clock(in_utc: schedules.Schedule, zone: ZoneInfo) -> schedules.Schedule:
    """A time that daylight saving skips does not fire, and one that it repeats fires once."""

    def reading(instant: float) -> float:
        return datetime.fromtimestamp(instant, zone).replace(tzinfo=UTC).timestamp()

    def next_time(after: float) -> float | None:
        wall = in_utc(reading(after))
        while wall is not None:
            instant = datetime.fromtimestamp(wall, UTC).replace(tzinfo=zone).timestamp()
            if instant > after and reading(instant) == wall:
                return instant
            wall = in_utc(wall)
        return None

    return next_time
