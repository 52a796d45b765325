"""Follows the alarms that moto holds, and adds what a change of state brings: a time, history and an event."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ebbtide_sandbox._alarms import rules
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import Json
from ebbtide_sandbox.patches.eventbridge import Bus
from ebbtide_sandbox.scheduler import Scheduler


@dataclass
class State:
    alarm: Any  # moto's, which an update replaces.
    value: str
    reason: str
    since: float


def kind_of(alarm: Any) -> str:
    return "CompositeAlarm" if alarm.rule else "MetricAlarm"


class States:
    def __init__(self, scheduler: Scheduler, bus: Bus) -> None:
        self.current: dict[str, State] = {}
        self.history: list[Json] = []  # Oldest first. It outlives its alarm.
        self._scheduler = scheduler
        self._bus = bus

    def notice(self) -> None:
        held = backend("cloudwatch").alarms
        self.current = {name: state for name, state in self.current.items() if name in held}
        for name, alarm in list(held.items()):
            state = self.current.get(name)
            if state is None:
                created = alarm.configuration_updated_timestamp.replace(tzinfo=UTC).timestamp()
                state = self.current[name] = State(None, "INSUFFICIENT_DATA", alarm.state_reason, created)
            if state.alarm is not alarm:
                state.alarm = alarm
                if not alarm.history:  # moto says OK of every alarm that was just put.
                    alarm.state_value, alarm.state_reason = state.value, state.reason
                if alarm.rule:
                    self._evaluate(alarm)
            self._announce(state)

    def _evaluate(self, alarm: Any) -> None:
        held = backend("cloudwatch").alarms
        fires = rules.holds(alarm.rule, lambda name: held[name].state_value if name in held else "INSUFFICIENT_DATA")
        if (value := "ALARM" if fires else "OK") != alarm.state_value:
            alarm.update_state(f"The rule {alarm.rule} is {str(fires).lower()}.", "{}", value)

    def _announce(self, state: State) -> None:
        alarm = state.alarm
        if alarm.state_value == state.value:
            return
        old, previous = _for_history(state), _for_event(state)
        state.value, state.reason, state.since = alarm.state_value, alarm.state_reason, self._scheduler.now
        self.history.append(
            {
                "AlarmName": alarm.name,
                "AlarmType": kind_of(alarm),
                "Timestamp": state.since,
                "HistoryItemType": "StateUpdate",
                "HistorySummary": f"Alarm updated from {old['stateValue']} to {state.value}",
                "HistoryData": json.dumps({"version": "1.0", "oldState": old, "newState": _for_history(state)}),
            }
        )
        detail = {"alarmName": alarm.name, "state": _for_event(state), "previousState": previous}
        self._bus.publish("aws.cloudwatch", "CloudWatch Alarm State Change", [alarm.alarm_arn], detail)
        for parent in self.parents(alarm.name):
            self._evaluate(parent.alarm)
            self._announce(parent)

    def parents(self, name: str) -> list[State]:
        return [state for state in self.current.values() if state.alarm.rule and name in children(state.alarm.rule)]


def children(rule: str) -> list[str]:
    names: list[str] = []

    def note(name: str) -> str:
        names.append(name)
        return "OK"

    rules.holds(rule, note)
    return names


def _for_history(state: State) -> Json:
    return {"stateValue": state.value, "stateReason": state.reason}


def _for_event(state: State) -> Json:
    time = datetime.fromtimestamp(state.since, UTC).isoformat(timespec="milliseconds").replace("+00:00", "+0000")
    return {"value": state.value, "reason": state.reason, "timestamp": time}
