"""A task's schedule, as a simple kind. `simple/kinds.py` says what each name here is for.

A schedule sends a job's request to the installation's queue. It takes no tags, and is owned through the installation's
schedule group and its own name.
"""

import json
import re
from datetime import UTC, datetime, timedelta

from ebbtide.aws.calls import call
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.ownership import OWNER_TAG_KEYS, Owner
from ebbtide.model.base import Json
from ebbtide.model.errors import Gone
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.resources.terms import Comparison, Found, Place, Proposal, Traits, after, tag_fields, with_defaults

PREFIX = "schedule"
IMPORT_AS = ""
TRAITS = Traits(stages=("afterServices",), tuned_fields=("state",), sends_requests=True)
LATEST_SECONDS = 900
"""A firing that is later than this is skipped."""

_TIME = "<aws.scheduler.scheduled-time>"


def requested(request: Request, place: Place) -> dict[str, Json]:
    return {
        entry["name"]: {key: entry[key] for key in ("schedule", "timeZone") if key in entry}
        | {"state": "ENABLED", "target": f"task/{entry['name']}"}
        for entry in request.tasks
        if "schedule" in entry
    }


def add_to_request(document: Json, name: str, settings: Json) -> None:
    for entry in (each for each in document.get("tasks", []) if each["name"] == name and "schedule" in each):
        entry |= {key: settings[key] for key in ("schedule", "timeZone") if key in settings}


def discover(services: list[Json], definitions: list[Json]) -> dict[str, Json]:
    return {}  # No other tool's schedule sends Ebbtide's requests.


def claims(name: str, settings: Json, location: Json) -> dict[str, str]:
    return {}  # Its name holds the stack's.


def describe(place: Place, name: str) -> Found | None:
    try:
        schedule = call("scheduler", "GetSchedule", **_key(place, name))
    except Gone:
        return None
    target = schedule["Target"]
    is_our_queue = target["Arn"] == place.schedule_target.get("Arn", target["Arn"])
    settings = {
        "schedule": schedule["ScheduleExpression"],
        "timeZone": schedule.get("ScheduleExpressionTimezone", "UTC"),
        "state": schedule["State"],
        "target": f"task/{name}" if is_our_queue and target.get("Input") == _message(place, name) else "something else",
    }
    owner = tag_fields(dict(zip(OWNER_TAG_KEYS, _owner(place), strict=True)))
    return Found(arn=schedule["Arn"], created_at=schedule["CreationDate"], settings=settings | owner)


def compare(proposal: Proposal) -> Comparison:
    return Comparison(with_defaults(proposal.changes, {"timeZone": "UTC"}, proposal.live))


def put(place: Place, name: str, changes: Json, found: Found | None) -> None:
    """An update replaces everything, so it says again what an operator has set."""
    settings = after(found.settings if found else {}, changes)
    schedule = {
        "ScheduleExpression": settings["schedule"],
        "ScheduleExpressionTimezone": settings.get("timeZone", "UTC"),
        "State": settings["state"],
        "FlexibleTimeWindow": {"Mode": "OFF"},
        "Target": place.schedule_target
        | {"Input": _message(place, name), "RetryPolicy": {"MaximumEventAgeInSeconds": LATEST_SECONDS}},
    }
    if rate := re.fullmatch(r"rate\((\d+) (\w+?)s?\)", settings["schedule"]):  # It would fire at once.
        schedule["StartDate"] = datetime.now(UTC) + timedelta(**{f"{rate[2]}s": int(rate[1])})
    call("scheduler", "UpdateSchedule" if found else "CreateSchedule", **_key(place, name), **schedule)


def is_kept(applied: Json) -> bool:
    return False


def obstacle(name: str, found: Found) -> Problem | None:
    return None


def delete(place: Place, name: str) -> None:
    call("scheduler", "DeleteSchedule", **_key(place, name))


def _owner(place: Place) -> Owner:
    assert place.owner, "only an import has no owner, and it finds no schedule"
    return place.owner


def _key(place: Place, task: str) -> Json:
    installation, stack = _owner(place)
    name = f"{stack}.{task}"
    return {"GroupName": installation, "Name": name if len(name) <= 64 else f"{name[:55]}.{digest(task)[:8]}"}


def _message(place: Place, task: str) -> str:
    """Each delivery of one firing has the same time, and so the same request id."""
    job = {"action": "run", "stack": _owner(place).stack, "task": task}
    return json.dumps(job | {"requestId": f"{PREFIX}/{task}/{_TIME}", "requestedAt": _TIME})
