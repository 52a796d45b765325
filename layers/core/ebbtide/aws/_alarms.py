"""Reading CloudWatch alarms."""

import json
from datetime import UTC, datetime

from ebbtide.aws.calls import call, pages
from ebbtide.model.base import Json

_TYPES = ["MetricAlarm", "CompositeAlarm", "LogAlarm"]
"""Unless it is asked for each type, CloudWatch answers with metric alarms alone."""


def describe_alarms(names: list[str]) -> dict[str, Json]:
    """Return those of up to 100 alarms that exist."""
    params: Json = {"AlarmNames": names, "AlarmTypes": _TYPES, "MaxRecords": 100}
    alarms = []
    while True:
        reply = call("cloudwatch", "DescribeAlarms", **params)
        alarms += [alarm for kind in _TYPES for alarm in reply.get(f"{kind}s", [])]
        if not reply.get("NextToken"):
            return {alarm["AlarmName"]: alarm for alarm in alarms}
        params["NextToken"] = reply["NextToken"]


def state_changes(name: str, since: float) -> list[Json]:
    """Return each change since then, with its `Timestamp`, `oldState` and `newState`."""
    query = {"AlarmName": name, "AlarmTypes": _TYPES, "HistoryItemType": "StateUpdate"}
    start = datetime.fromtimestamp(since, UTC)
    items = pages(
        "cloudwatch", "DescribeAlarmHistory", "AlarmHistoryItems", token="NextToken", StartDate=start, **query
    )
    return [json.loads(each["HistoryData"]) | {"Timestamp": each["Timestamp"]} for each in items]
