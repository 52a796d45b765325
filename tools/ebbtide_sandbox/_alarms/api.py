"""The calls about alarms that moto lacks or answers wrongly, and the controls."""

from collections.abc import Iterator
from typing import Any

from ebbtide_sandbox._alarms.states import State, States, children, kind_of
from ebbtide_sandbox._constraints import check_request
from ebbtide_sandbox._paging import page
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import AwsFault, Call, Json
from ebbtide_sandbox.iam.needs import Need, needs_of

_METRIC_FIELDS = {
    "Namespace": "namespace",
    "MetricName": "metric_name",
    "ComparisonOperator": "comparison_operator",
    "EvaluationPeriods": "evaluation_periods",
    "DatapointsToAlarm": "datapoints_to_alarm",
    "Period": "period",
    "Threshold": "threshold",
    "Statistic": "statistic",
    "ExtendedStatistic": "extended_statistic",
    "TreatMissingData": "treat_missing_data",
}


class Alarms:
    def __init__(self, states: States) -> None:
        self._states = states
        self.notice = states.notice

    def add(self, name: str) -> None:
        """Create a metric alarm that is OK."""
        self._put(name)
        self.set(name, "OK")

    def add_composite(self, name: str, rule: str) -> None:
        self._put_composite({"AlarmName": name, "AlarmRule": rule})

    def set(self, name: str, value: str) -> None:
        self.notice()
        backend("cloudwatch").set_alarm_state(name, f"The sandbox set it to {value}.", "{}", value)
        self.notice()

    def delete(self, name: str) -> None:
        backend("cloudwatch").delete_alarms([name])
        self.notice()

    def call(self, operation: str, params: Json) -> Json | None:
        self.notice()  # Stacks and scaling policies make alarms without a call.
        answer = {
            "PutCompositeAlarm": self._put_composite,
            "DescribeAlarms": self._describe,
            "DescribeAlarmHistory": self._describe_history,
        }.get(operation)
        if answer is None:
            return None
        check_request("cloudwatch", operation, params, "ValidationError")
        return answer(params)

    def _put(self, name: str, **given: Any) -> None:
        metric = {"namespace": "Sandbox", "metric_name": "Errors", "statistic": "Sum", "period": 60}
        limit = {"comparison_operator": "GreaterThanThreshold", "threshold": 0, "evaluation_periods": 1}
        rest: Json = {"description": None, "dimensions": [], "alarm_actions": []}
        backend("cloudwatch").put_metric_alarm(name=name, **(metric | limit | rest | given))
        self.notice()

    def _put_composite(self, params: Json) -> Json:
        name, rule = params["AlarmName"], params["AlarmRule"]
        if missing := [child for child in children(rule) if child not in backend("cloudwatch").alarms]:
            raise AwsFault("ValidationError", f"Could not save the composite alarm as alarms {missing} do not exist")
        if name in self._below(rule):
            raise AwsFault("NotImplemented", "The sandbox has no cycles of composite alarms.")
        actions = params.get("AlarmActions", [])
        self._put(name, rule=rule, description=params.get("AlarmDescription"), alarm_actions=actions)
        return {}

    def _below(self, rule: str) -> Iterator[str]:
        for child in children(rule):
            yield child
            if inner := getattr(backend("cloudwatch").alarms.get(child), "rule", None):
                yield from self._below(inner)

    def _describe(self, params: Json) -> Json:
        if params.get("AlarmNames") and "AlarmNamePrefix" in params:
            raise AwsFault("ValidationError", "AlarmNames and AlarmNamePrefix cannot be used together.")
        found = {
            name: _view(state)
            for name, state in self._states.current.items()
            if kind_of(state.alarm) in _kinds(params)
            and name in (params.get("AlarmNames") or [name])
            and name.startswith(params.get("AlarmNamePrefix", ""))
            and state.value == params.get("StateValue", state.value)
            and any(each.startswith(params.get("ActionPrefix", "")) for each in state.alarm.alarm_actions or [""])
        }
        views, token = _page(found, params, 50)
        return token | {
            "MetricAlarms": [view for view in views if "AlarmRule" not in view],
            "CompositeAlarms": [view for view in views if "AlarmRule" in view],
        }

    def _describe_history(self, params: Json) -> Json:
        oldest_first = params.get("ScanBy") == "TimestampAscending"
        found = {
            f"{index if oldest_first else 10**9 - index:010}": item
            for index, item in enumerate(self._states.history)
            if item["AlarmType"] in _kinds(params)
            and all(item[key] == params.get(key, item[key]) for key in ("AlarmName", "HistoryItemType"))
            and params.get("StartDate", 0) <= item["Timestamp"] <= params.get("EndDate", item["Timestamp"])
        }
        items, token = _page(found, params, 100)
        return token | {"AlarmHistoryItems": items}


def alarm_needs(call: Call) -> Iterator[Need]:
    """Only a grant on `*` covers composite alarms."""
    if call.operation == "PutCompositeAlarm" or "CompositeAlarm" in _kinds(call.params):
        yield Need(f"cloudwatch:{call.operation}")
    else:
        yield from needs_of(call)


def _kinds(params: Json) -> list[str]:
    return params.get("AlarmTypes") or ["MetricAlarm"]


def _page(found: dict[str, Json], params: Json, size: int) -> tuple[list[Json], Json]:
    items, token = page(found, params.get("MaxRecords", size), params.get("NextToken"), "InvalidNextToken")
    return items, {"NextToken": token} if token else {}


def _view(state: State) -> Json:
    alarm = state.alarm
    view = {
        "AlarmName": alarm.name,
        "AlarmArn": alarm.alarm_arn,
        "AlarmDescription": alarm.description,
        "ActionsEnabled": alarm.actions_enabled,
        "AlarmActions": alarm.alarm_actions or [],
        "OKActions": alarm.ok_actions,
        "StateValue": state.value,
        "StateReason": state.reason,
        "StateUpdatedTimestamp": state.since,
        "StateTransitionedTimestamp": state.since,
        "AlarmRule": alarm.rule,
    }
    if not alarm.rule:
        view |= {field: getattr(alarm, attribute) for field, attribute in _METRIC_FIELDS.items()}
        view["Dimensions"] = [{"Name": each.name, "Value": each.value} for each in alarm.dimensions]
    return {field: value for field, value in view.items() if value is not None}
