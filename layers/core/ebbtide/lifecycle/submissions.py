"""From what was sent to the request inside it: through S3 pointers and EventBridge envelopes."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from ebbtide.decisions.intake.documents import MAX_REQUEST_BYTES, Ambiguous, intended_action
from ebbtide.decisions.order import _JOB_PREFIX
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.records import RunRecord
from ebbtide.model.request import STACK_NAME
from ebbtide.model.result import Problem
from ebbtide.store.documents import Documents

_POINTER_KEYS = {"requestUri", "requestId", "requestedAt", "sha256"}
_MOST_WRAPPERS = 4


@dataclass
class Submission:
    document: Json
    request_id: str
    """For a request that names none; likewise the time."""
    sent_at: float
    expiry: float | None = None
    sent_by: str | None = None
    problems: list[Problem] = field(default_factory=list)


def unwrap(
    submission: Submission, documents: Documents, parse: Callable[[bytes], Json], *, has_access_rules: bool = False
) -> Submission:
    """Follow the wrappers as far as they go. What stops that is left in `problems`."""
    try:
        if _is_from_sweep(submission, documents):
            pointer = submission.document
            submission.document = parse(_fetch(pointer["requestUri"], documents))
            if submission.document != expiry_request(submission.request_id.removeprefix("expiry-").rpartition("-")[0]):
                raise _not_the_sweep()
            submission.expiry = pointer["expiry"]
        if submission.document.get("requestUri") == f"s3://{documents.bucket}/requests/{submission.request_id}.json":
            # The queue's reader has written this pointer. Whatever a sender wrote is inside it.
            sender = submission.document.pop("sentBy", None)
            submission.sent_by = sender if isinstance(sender, str) else None
        for _ in range(_MOST_WRAPPERS):
            document = submission.document
            if "requestUri" in document:
                if has_access_rules and submission.sent_by and "sha256" not in document:
                    raise _unsealed()
                try:
                    _take_defaults(submission, document)
                finally:  # A faulty pointer to a teardown is still refused as a teardown.
                    submission.document = parse(_fetch_sealed(document, documents))
            elif _is_event(document):
                _take_event_defaults(submission, document)
                submission.document = document["detail"]
            else:
                return submission
        raise _refusal("requestUri", "It leads from pointer to pointer.", "Point to the request itself.")
    except Rejected as error:
        if isinstance(error, Ambiguous) and isinstance(read := error.document, dict):
            # Even its refusal names the right action and stack.
            submission.document = read["detail"] if _is_event(read) else read
        submission.problems = error.problems
        return submission


def _is_event(document: Json) -> bool:
    return "detail-type" in document and isinstance(document.get("detail"), dict)


def expiry_request(stack: str) -> Json:
    return {"action": "teardown", "stack": stack, "reason": "The stack has expired."}


def _is_from_sweep(submission: Submission, documents: Documents) -> bool:
    """The sweep names its execution and its upload alike. SQS names those of the queue, and wraps what was sent."""
    name = submission.request_id
    pointer = submission.document
    return (
        name.startswith("expiry-")
        and pointer.keys() == {"requestUri", "expiry"}
        and pointer["requestUri"] == f"s3://{documents.bucket}/requests/{name}.json"
        and type(pointer["expiry"]) in (int, float)
    )


def _not_the_sweep() -> Rejected:
    return _refusal("expiry", "Only Ebbtide's own sweep sets this.", "Leave it out.")


def _fetch(uri: object, documents: Documents) -> bytes:
    prefix = f"s3://{documents.bucket}/"
    remedy = f"Upload the request under {prefix}requests/ and point to that."
    if not (isinstance(uri, str) and uri.isprintable() and re.fullmatch(re.escape(prefix) + ".{1,250}", uri)):
        raise _refusal("requestUri", "It does not name an object in the installation's bucket.", remedy)
    body = documents.read(uri.removeprefix(prefix), MAX_REQUEST_BYTES + 1)
    if body is None:
        raise _refusal("requestUri", f"{uri} does not exist.", remedy)
    return body


def _fetch_sealed(pointer: Json, documents: Documents) -> bytes:
    body = _fetch(pointer["requestUri"], documents)
    is_whole = len(body) <= MAX_REQUEST_BYTES  # A larger one is refused for its size.
    if "sha256" in pointer and is_whole and str(pointer["sha256"]).lower() != hashlib.sha256(body).hexdigest():
        evidence = f"It is not the SHA-256 of {pointer['requestUri']}, which someone may have overwritten."
        raise _refusal("sha256", evidence, "Upload the request again, and give its digest as sha256sum prints it.")
    return body


def _unsealed() -> Rejected:
    evidence = "The pointer has no sha256. Access rules need it, since one sender can overwrite another's upload."
    remedy = "Put sha256 beside requestUri, as sha256sum prints it. The CLI does so from version 0.2."
    return Rejected(Problem(code=Code.NOT_ALLOWED, resource="requestUri", evidence=evidence, remedy=remedy))


def _take_defaults(submission: Submission, pointer: Json) -> None:
    if "expiry" in pointer:
        raise _not_the_sweep()
    if extra := sorted(pointer.keys() - _POINTER_KEYS):
        raise _refusal(ascii(extra[0])[1:-1][:100], "It stands beside requestUri.", "Move it into the request itself.")
    request_id = pointer.get("requestId", submission.request_id)
    if not isinstance(request_id, str) or not 0 < len(request_id) <= 200 or not request_id.isprintable():
        raise _refusal("requestId", "It is not a text of 1 to 200 characters.", "Correct it, or leave it out.")
    submission.request_id = request_id
    if "requestedAt" in pointer:
        sent_at = _time(pointer["requestedAt"])
        if sent_at is None:
            raise _refusal("requestedAt", "It is not a time with a zone.", "Write it as 2026-01-05T10:00:00Z.")
        submission.sent_at = sent_at


def _take_event_defaults(submission: Submission, event: Json) -> None:
    # EventBridge may deliver an event twice, as two messages. Its id makes them one request.
    if isinstance(event.get("id"), str) and 0 < len(event["id"]) <= 200 and event["id"].isprintable():
        submission.request_id = event["id"]
    if (happened_at := _time(event.get("time"))) is not None:
        submission.sent_at = min(submission.sent_at, happened_at + 0.999)  # An event's time is cut to the second.


def _time(text: object) -> float | None:
    with suppress(ValueError, TypeError, OverflowError):
        moment = datetime.fromisoformat(text)  # type: ignore[arg-type]
        return max(moment.timestamp(), 0) if moment.tzinfo else None
    return None


def _refusal(path: str, evidence: str, remedy: str) -> Rejected:
    return Rejected(Problem(code=Code.BAD_POINTER, resource=path, evidence=evidence, remedy=remedy))


def identify(submission: Submission, run_id: str, execution_arn: str, started_at: float, action: str) -> RunRecord:
    """Name the run by whatever the document gets right, so that even a rejection shows in its stack's history."""

    def text(key: str, pattern: str) -> str | None:
        value = submission.document.get(key)
        return value if isinstance(value, str) and value.isprintable() and re.fullmatch(pattern, value) else None

    action = intended_action(submission.document) or action
    return RunRecord(
        run_id=_JOB_PREFIX + run_id if action == "run" else run_id,
        execution_arn=execution_arn,
        stack=text("stack", STACK_NAME),
        action=action,
        sent_by=submission.sent_by,
        request_id=text("requestId", ".{1,200}") or submission.request_id,
        reason=text("reason", ".{1,1000}"),
        requested_at=min(submission.sent_at, started_at),
        started_at=started_at,
    )
