"""Scheduler's calls, and the timers that they set."""

import copy
import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime
from random import Random

from ebbtide_sandbox._constraints import check_request
from ebbtide_sandbox._paging import page
from ebbtide_sandbox._schedules import delivery, times
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import AwsFault, Json
from ebbtide_sandbox.iam.authorizer import Authorizer
from ebbtide_sandbox.scheduler import Scheduler, Timer

_INVALID = "ValidationException"
_NAME = re.compile(r"[0-9a-zA-Z_.-]{1,64}")
_DEFAULTS = {"GroupName": "default", "State": "ENABLED", "ScheduleExpressionTimezone": "UTC"}
_RETRIES = {"MaximumEventAgeInSeconds": 86_400, "MaximumRetryAttempts": 185}
_DATES = ("CreationDate", "LastModificationDate", "StartDate", "EndDate")
_SUMMARY = ("Arn", "Name", "GroupName", "State", "CreationDate", "LastModificationDate")


def arn_of(params: Json) -> str:
    return f"{delivery.ARN_PREFIX}schedule/{params.get('GroupName', 'default')}/{params.get('Name')}"


class Schedules:
    def __init__(self, scheduler: Scheduler, random: Random, authorizer: Authorizer, undelivered: list[str]) -> None:
        self._scheduler = scheduler
        self._random = random
        self._deliver = functools.partial(delivery.deliver, authorizer, undelivered)
        self._held: dict[str, Json] = {}  # By ARN, as are the next two.
        self._timers: dict[str, Timer] = {}
        self._tokens: dict[str, str | None] = {}
        self._duplicate = self._delay = 0.0
        self._operations: dict[str, Callable[[Json], Json | None]] = {
            "CreateSchedule": self._create,
            "UpdateSchedule": lambda params: self._put(params, self._get(params)["CreationDate"]),
            "GetSchedule": self._get,
            "DeleteSchedule": self._delete,
            "ListSchedules": self._list,
            "CreateScheduleGroup": self._check_new_group,
            "DeleteScheduleGroup": self._empty_group,
        }

    def all(self) -> dict[str, Json]:
        """Return every schedule by its name, as boto3's GetSchedule gives it."""
        return {
            each["Name"]: copy.deepcopy(each)
            | {key: datetime.fromtimestamp(each[key], UTC) for key in _DATES if key in each}
            for each in self._held.values()
        }

    def duplicate_deliveries(self, probability: float) -> None:
        """Send a firing twice: two messages with one scheduled time and two execution ids."""
        if not 0 <= probability <= 1:
            raise ValueError("A probability is from 0 to 1.")
        self._duplicate = probability

    def delay_deliveries(self, seconds: float) -> None:
        """Send each firing this late. It still arrives if its schedule changes or goes meanwhile."""
        self._delay = seconds

    def call(self, operation: str, params: Json) -> Json | None:
        """Answer a call, or with None leave it to moto."""
        if operation not in self._operations:
            return None
        for name in (params[key] for key in ("Name", "GroupName") if key in params):
            if not _NAME.fullmatch(name):
                raise AwsFault(_INVALID, f"Value '{name}' must satisfy regular expression pattern: {_NAME.pattern}")
        return self._operations[operation](params)

    def _create(self, params: Json) -> Json:
        arn, token = arn_of(params), params.get("ClientToken")
        if arn not in self._held:
            reply = self._put(params, self._scheduler.now)
            self._tokens[arn] = token
            return reply
        if token and token == self._tokens[arn]:
            return {"ScheduleArn": arn}
        raise AwsFault("ConflictException", f"Schedule {params['Name']} already exists.", 409)

    def _put(self, params: Json, created: float) -> Json:
        check_request("scheduler", "CreateSchedule", params, _INVALID)  # An update has the same members.
        arn, now = arn_of(params), self._scheduler.now
        schedule: Json = _DEFAULTS | {"ActionAfterCompletion": "NONE"} | params
        schedule |= {"Arn": arn, "CreationDate": created, "LastModificationDate": now}
        schedule["Target"] = {"RetryPolicy": dict(_RETRIES)} | params["Target"]
        schedule.pop("ClientToken", None)
        _check_group(schedule["GroupName"])
        if schedule.get("StartDate", now) < now - 300:
            raise AwsFault(_INVALID, "The StartDate you specify cannot be earlier than 5 minutes ago.")
        if "StartDate" in schedule and "EndDate" in schedule and schedule["EndDate"] <= schedule["StartDate"]:
            raise AwsFault(_INVALID, "The StartDate you specify must come before the EndDate.")
        try:
            due = times.first(schedule, now)
        except ValueError as error:
            raise AwsFault(_INVALID, f"Invalid Schedule Expression {params['ScheduleExpression']}. {error}") from None
        delivery.check_trust(schedule)

        self._stop(arn)
        self._held[arn] = schedule
        if schedule["State"] == "ENABLED":
            self._plan(schedule, due)
        return {"ScheduleArn": arn}

    def _get(self, params: Json) -> Json:
        _check_group(params.get("GroupName", "default"))
        if arn_of(params) not in self._held:
            raise AwsFault("ResourceNotFoundException", f"Schedule {params['Name']} does not exist.", 404)
        return self._held[arn_of(params)]

    def _delete(self, params: Json) -> Json:
        arn = self._get(params)["Arn"]
        self._stop(arn)
        del self._held[arn]
        return {}

    def _list(self, params: Json) -> Json:
        _check_group(params.get("GroupName", "default"))
        summaries = {
            arn: {key: each[key] for key in _SUMMARY} | {"Target": {"Arn": each["Target"]["Arn"]}}
            for arn, each in self._held.items()
            if each["Name"].startswith(params.get("NamePrefix", ""))
            and all(params.get(key, each[key]) == each[key] for key in ("GroupName", "State"))
        }
        found, token = page(summaries, int(params.get("MaxResults", 50)), params.get("NextToken"), _INVALID)
        return {"Schedules": found} | ({"NextToken": token} if token else {})

    def _check_new_group(self, params: Json) -> None:
        if params["Name"] in backend("scheduler").schedule_groups:
            raise AwsFault("ConflictException", f"Schedule group {params['Name']} already exists.", 409)

    def _empty_group(self, params: Json) -> None:
        _check_group(params["Name"])
        if params["Name"] == "default":
            raise AwsFault(_INVALID, "The default schedule group cannot be deleted.")
        for schedule in [each for each in self._held.values() if each["GroupName"] == params["Name"]]:
            self._delete(schedule)

    def _stop(self, arn: str) -> None:
        if timer := self._timers.pop(arn, None):
            timer.cancel()

    def _plan(self, schedule: Json, due: float | None) -> None:
        if due is not None:
            fire = functools.partial(self._fire, schedule, due)
            self._timers[schedule["Arn"]] = self._scheduler.timer(due - self._scheduler.now, fire, background=True)

    def _fire(self, schedule: Json, due: float) -> None:
        for _ in range(2 if self._random.random() < self._duplicate else 1):
            self._scheduler.call_later(self._delay, functools.partial(self._deliver, schedule, due))
        following = times.following(schedule, due)
        self._plan(schedule, following)
        if following is None and schedule["ActionAfterCompletion"] == "DELETE":
            self._delete(schedule)


def _check_group(name: str) -> None:
    if name not in backend("scheduler").schedule_groups:
        raise AwsFault("ResourceNotFoundException", f"Schedule group {name} does not exist.", 404)
