"""Replaces moto's event delivery: asynchronous, subject to permissions, to more targets, with schedules."""

import functools
import json
import re
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from moto.core.exceptions import ServiceException
from werkzeug.exceptions import HTTPException

from ebbtide_sandbox import _senders
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault, Json
from ebbtide_sandbox.deliveries import Deliveries
from ebbtide_sandbox.functions import Functions
from ebbtide_sandbox.iam.authorizer import Authorizer
from ebbtide_sandbox.iam.needs import Need
from ebbtide_sandbox.scheduler import Scheduler

REQUEST_LIMIT = 1024 * 1024

_RATE = re.compile(r"rate\((\d+) (minute|hour|day)s?\)")
_UNIT_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400}
_TEMPLATE_PARTS = re.compile(r'\\.|"|<([\w.-]+)>')
_MISSING = object()


class Bus:
    start_execution: Callable[[Json], Json]

    def __init__(self, scheduler: Scheduler, deliveries: Deliveries, functions: Functions, authorizer: Authorizer):
        self.events: list[Json] = []
        self.undelivered: list[str] = []
        self._scheduler = scheduler
        self._deliveries = deliveries
        self._functions = functions
        self._authorizer = authorizer
        self._scheduled: set[Any] = set()

    def call(self, operation: str, params: Json) -> Json | None:
        if operation != "PutEvents":
            return None
        entries = params.get("Entries", [])
        if not 0 < len(entries) <= 10:
            raise AwsFault("ValidationException", "Value at 'entries' must have from 1 to 10 members")
        if sum(map(_entry_size, entries)) >= REQUEST_LIMIT:
            raise AwsFault("ValidationException", "Total size of the entries in the request is over the limit.")
        results = [self._put(entry) for entry in entries]
        return {"FailedEntryCount": sum("ErrorCode" in result for result in results), "Entries": results}

    def _put(self, entry: Json) -> Json:
        for key in ("Source", "DetailType", "Detail"):
            if not entry.get(key):
                reason = f"Parameter {key} is not valid. Reason: {key} is a required argument."
                return {"ErrorCode": "InvalidArgument", "ErrorMessage": reason}
        if entry["Source"].startswith("aws."):
            return {"ErrorCode": "NotAuthorizedForSourceException", "ErrorMessage": "Not authorized for the source."}
        try:
            detail = json.loads(entry["Detail"])
        except (ValueError, RecursionError):
            detail = None
        if not isinstance(detail, dict):
            return {"ErrorCode": "MalformedDetail", "ErrorMessage": "Detail is malformed."}
        event = self._record(
            entry["Source"], entry["DetailType"], entry.get("Resources", []), detail, entry.get("Time")
        )
        self._route(event, entry.get("EventBusName", "default").rpartition("event-bus/")[2])
        return {"EventId": event["id"]}

    def publish(self, source: str, detail_type: str, resources: list[str], detail: Json) -> None:
        self._route(self._record(source, detail_type, resources, detail), "default")

    def _record(self, source: str, kind: str, resources: list[str], detail: Json, time: float | None = None) -> Json:
        event = {
            "version": "0",
            "id": str(uuid.uuid4()),
            "detail-type": kind,
            "source": source,
            "account": ACCOUNT,
            "time": f"{datetime.fromtimestamp(time or self._scheduler.now, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "region": REGION,
            "resources": resources,
            "detail": detail,
        }
        self.events.append(event)
        return event

    def _route(self, event: Json, bus: str) -> None:
        for rule in _rules(bus):
            pattern = rule.event_pattern
            if rule.state != "DISABLED" and pattern.get_pattern() and pattern.matches_event(event):
                self._send(rule, event)

    def follow_schedules(self) -> None:
        for rule in _rules("default"):
            rate = _RATE.fullmatch(rule.scheduled_expression or "")
            if rate and rule not in self._scheduled:
                self._scheduled.add(rule)
                self._schedule(rule, int(rate[1]) * _UNIT_SECONDS[rate[2]])

    def _schedule(self, rule: Any, period: int) -> None:
        def fire() -> None:
            if rule in _rules("default"):
                self._schedule(rule, period)
                if rule.state != "DISABLED":
                    self._send(rule, self._record("aws.events", "Scheduled Event", [rule.arn], {}))

        self._scheduler.timer(period, fire)

    def _send(self, rule: Any, event: Json) -> None:
        for target in rule.targets:
            for delay in self._deliveries.event_delays(event["source"]):
                self._scheduler.call_later(delay, functools.partial(self._deliver, rule, target, event))

    def _deliver(self, rule: Any, target: Json, event: Json) -> None:
        try:
            self._invoke(rule, target, _input_for(rule, target, event))
        except (AwsFault, HTTPException, ServiceException) as error:
            self.undelivered.append(f"{rule.name} to {target['Arn']}: {getattr(error, 'message', error)}")

    def _invoke(self, rule: Any, target: Json, text: str) -> None:
        arn = target["Arn"]
        service = arn.split(":")[2]

        def require(action: str, resource_policy: Json | str | None) -> None:
            if role := target.get("RoleArn"):
                self._authorizer.require(self._authorizer.assume(rule.name, role), service, Need(action, arn))
            elif not self._authorizer.admits_rule(resource_policy, Need(action, arn), rule.arn):
                raise AwsFault("AccessDenied", f"The target's policy does not allow this rule {action}.")

        if service == "sqs":
            queue = backend("sqs").get_queue(arn.rpartition(":")[2])
            require("sqs:SendMessage", queue.policy)
            group = target.get("SqsParameters", {}).get("MessageGroupId")
            with _senders.sending_as(_senders.EVENTBRIDGE):
                backend("sqs").send_message(queue.name, text, group_id=group)
        elif service == "sns":
            require("sns:Publish", backend("sns").get_topic(arn).policy)
            backend("sns").publish(text, arn)
        elif service == "lambda":
            statements = [item | {"Resource": arn} for item in self._functions.find(arn).policy.statements]
            for statement in statements:
                statement.pop("FunctionName", None)  # moto's addition, which is no part of IAM's grammar.
            require("lambda:InvokeFunction", {"Statement": statements})
            self._functions.invoke_async(arn, _must_be_json(text))
        elif service == "states":
            require("states:StartExecution", None)
            self.start_execution({"stateMachineArn": arn, "input": text})
        else:
            raise AwsFault("NotImplemented", f"The sandbox has no {service} targets.")


def _rules(bus: str) -> list[Any]:
    found = backend("events").event_buses.get(bus)
    return list(found.rules.values()) if found else []


def _entry_size(entry: Json) -> int:
    texts = [entry.get(key, "") for key in ("Source", "DetailType", "Detail")] + entry.get("Resources", [])
    return sum(len(text.encode(errors="replace")) for text in texts) + (14 if "Time" in entry else 0)


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _must_be_json(text: str) -> str:
    try:
        json.loads(text)
    except ValueError:
        raise AwsFault("InvalidJson", "The target's input is not valid JSON.") from None
    return text


def _select(event: Json, path: str) -> Any:
    value: Any = event
    for key, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", path):
        try:
            value = value[key or int(index)]
        except (LookupError, TypeError):
            return _MISSING
    return value


def _input_for(rule: Any, target: Json, event: Json) -> str:
    if "Input" in target:
        return str(target["Input"])
    if "InputTransformer" not in target:
        selected = _select(event, target.get("InputPath", "$"))
        return "{}" if selected is _MISSING else _compact(selected)
    transformer = target["InputTransformer"]
    values = {name: _select(event, path) for name, path in transformer.get("InputPathsMap", {}).items()}
    values |= {"aws.events.rule-arn": rule.arn, "aws.events.rule-name": rule.name, "aws.events.event.json": event}
    in_string = False

    def fill(part: re.Match[str]) -> str:
        nonlocal in_string
        in_string ^= part[0] == '"'
        if part[1] not in values:
            return part[0]
        value = "" if values[part[1]] is _MISSING else values[part[1]]
        if not in_string:
            return _compact(value)
        # Inside a string EventBridge escapes nothing, and strips the quotes from an object.
        return value if isinstance(value, str) else _compact(value).replace('"', "")

    text = _TEMPLATE_PARTS.sub(fill, transformer["InputTemplate"])
    return _must_be_json(text) if text.lstrip().startswith("{") else text
