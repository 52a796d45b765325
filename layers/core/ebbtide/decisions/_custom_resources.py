"""CloudFormation's side of `Custom::EbbtideStack`: its properties, its time limit, its ids and its answer."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from ebbtide.decisions._managed_requests import read_managed_request
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.intake.documents import peek_document
from ebbtide.decisions.intake.findings import Findings
from ebbtide.decisions.intake.scalars import Unfit, as_integer
from ebbtide.model._codes import Code
from ebbtide.model._managers import Answer
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.request import STACK_NAME, Request
from ebbtide.model.result import Problem, Result

ANSWER_BYTES = 4096
DEFAULT_DEADLINE_SECONDS = 1500
_HOUR = 3600
_PROPERTIES = ["ServiceToken", "ServiceTimeout", "Request"]


@dataclass(frozen=True)
class TimeLimit:
    """Seconds from the call. The last twelfth is for cancelling, and for repeats of the answer."""

    seconds: int

    @property
    def cancel_after(self) -> int:
        return self.seconds * 11 // 12

    @property
    def answer_after(self) -> int:
        return self.seconds * 23 // 24


def time_limit(event: Json) -> TimeLimit:
    try:
        return TimeLimit(min(max(as_integer(_properties(event).get("ServiceTimeout", _HOUR)), 1), _HOUR))
    except Unfit:
        return TimeLimit(_HOUR)


def sent_at(event: Json, now: float) -> float:
    """Return the end of the second in which the response URL was signed, if it says so. Lambda can be hours late."""
    signed = re.search(r"[?&]X-Amz-Date=(\d{8}T\d{6}Z)", str(event.get("ResponseURL")))
    return min(now, datetime.fromisoformat(signed[1]).timestamp() + 1) if signed else now


def call_name(event: Json) -> str:
    return "cloudformation-" + digest([event["StackId"], event["RequestId"]])[:32]


def address(event: Json) -> str:
    return f"{event['StackId']} {event['LogicalResourceId']}"


def physical_id(event: Json) -> str:
    """Return `STACK/ID`. It never changes, since CloudFormation would then delete the old one.

    Each Create has an id of its own, so that deleting a failed one cannot be taken for deleting its successor.
    """
    own = f"{_named_stack(event) or '-'}/{digest(call_name(event))[:12]}"
    return str(event.get("PhysicalResourceId") or own)


def identity(event: Json) -> tuple[str | None, str | None]:
    """Return the resource's stack and id. CloudFormation makes up a physical id if it has stopped waiting for ours."""
    if found := re.fullmatch(r"([a-z0-9-]+)/([0-9a-f]{12})", physical_id(event)):
        return None if found[1] == "-" else found[1], found[2]
    return _named_stack(event), None


def read_properties(event: Json) -> Request:
    """Return the request with its deadline, or raise Rejected."""
    findings = Findings()
    properties = _properties(event)
    for key in sorted(properties.keys() - set(_PROPERTIES)):
        findings.unknown_key("", key, _PROPERTIES)
    if "Request" not in properties:
        findings.add(Code.MISSING_FIELD, "Request", "The resource has no Request.", "Give it a deploy request.")
    if findings.problems:
        raise Rejected(*findings.problems)
    request = read_managed_request(properties["Request"], identity(event)[0])
    if identity(event)[0] is None:
        evidence = "This resource's creation was refused for its stack's name, so it cannot be updated."
        remedy = "Give the resource a new logical id."
        raise Rejected(Problem(code=Code.INVALID_VALUE, resource="stack", evidence=evidence, remedy=remedy))
    options = request.options
    if "timeout_seconds" not in options.model_fields_set:
        options.timeout_seconds = DEFAULT_DEADLINE_SECONDS
    limit = time_limit(event)
    if (needed := 2 * options.timeout_seconds + options.bake_seconds) > limit.cancel_after:
        evidence = (
            f"A deadline of {options.timeout_seconds} s, a bake of {options.bake_seconds} s and a rollback can take "
            f"{needed} s. CloudFormation waits {limit.seconds} s, of which a run can have {limit.cancel_after} s."
        )
        remedy = f"Set options so that twice timeoutSeconds, plus bakeSeconds, is at most {limit.cancel_after}."
        raise Rejected(Problem(code=Code.INVALID_VALUE, resource="options", evidence=evidence, remedy=remedy))
    return request.model_copy(update={"options": options})


def attributes_of(result: Result) -> dict[str, str]:
    urls = {f"Url.{each.service}": each.url for each in result.serving if each.url}
    return {"Stack": result.stack or "", "RunId": result.run_id, "Outcome": result.outcome.value} | urls


def answer_body(event: Json, answer: Answer) -> bytes:
    """Return the answer in CloudFormation's form. To fit, it loses its last attributes, or its reason's middle."""
    body: Json = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    body["PhysicalResourceId"] = physical_id(event)
    body["Status"] = "SUCCESS" if answer.is_success else "FAILED"
    body["Reason"] = answer.reason
    body["Data"] = dict(answer.attributes)
    kept = min(len(answer.reason), ANSWER_BYTES)
    while len(text := json.dumps(body)) > ANSWER_BYTES and kept:
        if body["Data"] and len(body["Reason"]) < 200:
            body["Data"].popitem()
        else:
            kept = kept * 9 // 10
            body["Reason"] = f"{answer.reason[: kept * 4 // 5]} ... {answer.reason[len(answer.reason) - kept // 5 :]}"
    return text.encode()


def _properties(event: Json) -> Json:
    properties = event.get("ResourceProperties")
    return properties if isinstance(properties, dict) else {}


def _named_stack(event: Json) -> str | None:
    document = _properties(event).get("Request")
    with suppress(Rejected):
        document = peek_document(document) if isinstance(document, str) else document
    name = str(document.get("stack", "")) if isinstance(document, dict) else ""
    return name if re.fullmatch(STACK_NAME, name) else None
