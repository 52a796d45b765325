"""Reading the request that an execution was started with, and letting its run in."""

from dataclasses import dataclass
from datetime import datetime

from ebbtide.decisions import order
from ebbtide.decisions.intake.documents import parse_document
from ebbtide.decisions.intake.reader import read_request
from ebbtide.lifecycle import access
from ebbtide.lifecycle.announcements import announce
from ebbtide.lifecycle.submissions import Submission, identify, unwrap
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Pause, Rejected, Stop
from ebbtide.model.events import RunStarted
from ebbtide.model.journal import Stage
from ebbtide.model.records import RunRecord
from ebbtide.model.request import Action, Request
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.telemetry import logger

_CLOCK_SKEW_SECONDS = 30
_WITHOUT_THE_LOCK: dict[str, Stage] = {
    "cancel": "control",
    "continue": "control",
    "freeze": "control",
    "unfreeze": "control",
    "run": "job",
    "scale": "scale",
}


@dataclass
class Arrival:
    record: RunRecord
    request: Request | Rejected
    """The request, or why it cannot be read."""
    expiry: float | None


def read_arrival(event: Json, settings: Settings) -> Arrival:
    arn = event["executionArn"]
    started_at = datetime.fromisoformat(event["startedAt"]).timestamp()
    document = event["input"]
    submission = Submission(document if isinstance(document, dict) else {}, event["name"], started_at)
    unwrap(submission, settings.store.documents, parse_document, has_access_rules=bool(settings.access_rules))
    record = identify(submission, order.run_id_for(arn, started_at), arn, started_at, event["machine"])
    try:
        unwrapped = submission.document if isinstance(document, dict) else document
        request = _read(submission, unwrapped, event["machine"], started_at)
    except Rejected as refusal:
        options = submission.document.get("options")
        record.is_dry_run = isinstance(options, dict) and str(options.get("dryRun")).lower() == "true"
        return Arrival(record, refusal, submission.expiry)
    record.stack = request.stack
    record.action = request.action
    record.reason = request.reason
    record.labels = request.labels
    record.task = request.task if isinstance(request.task, str) else None
    record.request_id = request.request_id or record.request_id
    if request.requested_at:
        record.requested_at = min(request.requested_at.timestamp(), started_at)
    record.is_dry_run = request.options.dry_run
    record.takes_lock = not request.options.dry_run and request.action not in _WITHOUT_THE_LOCK
    return Arrival(record, request, submission.expiry)


def open_run(run: Run, request: Request | Rejected) -> None:
    """Give the run its first stages, or its refusal, and announce it unless it only repeats another."""
    run.record.is_turned_away = bool(run.settings.access_rules)  # Until the rules have passed it.
    try:
        if isinstance(request, Rejected):
            raise request
        access.check_arrival(run, request)
        run.record.is_turned_away = False
        _admit(run, request)
    except Stop as reason:
        run.record.takes_lock = False
        if run.record.is_turned_away:
            run.record.labels = {}  # History then names the sender, and not whom it claims to be.
        run.stop(reason)
    if not run.record.joins:
        run.store.runs.open(run.record)
        if run.record.action != "run":
            _announce_start(run)


def _announce_start(run: Run) -> None:
    started = RunStarted.model_validate(run.record, from_attributes=True)
    try:
        announce(run, "Run Started", started.to_json())
    except Pause as error:  # A rollback must not wait for EventBridge.
        logger.warning("Run Started was not published", cause=str(error))


def _read(submission: Submission, document: object, machine: Action, started_at: float) -> Request:
    if submission.problems:
        raise Rejected(*submission.problems)
    request = read_request(document, default_action=machine)
    problems = []
    if (request.action == "teardown") != (machine == "teardown"):
        evidence = f"The action is {request.action}, and this is the {machine} machine."
        remedy = "Start a teardown on the teardown machine and everything else on the deploy machine, or use the queue."
        problems.append(Problem(code=Code.WRONG_MACHINE, resource="action", evidence=evidence, remedy=remedy))
    sent_at = request.requested_at.timestamp() if request.requested_at else submission.sent_at
    if sent_at > started_at + _CLOCK_SKEW_SECONDS:
        evidence = "It lies in the future, and would supersede every request until then."
        remedy = "Correct the sender's clock or time zone, or leave it out."
        problems.append(
            Problem(code=Code.REQUEST_FROM_THE_FUTURE, resource="requestedAt", evidence=evidence, remedy=remedy)
        )
    if problems:
        raise Rejected(*problems)
    return request


def _admit(run: Run, request: Request) -> None:
    run.journal.options = request.options
    if not request.options.dry_run and _is_repeat(run, request):
        run.store.runs.join(run.record)
        run.journal.schedule("join")
        return
    run.store.documents.put_request(run.id, request)
    if stage := _WITHOUT_THE_LOCK.get(request.action):
        run.require_stages(stage)
        run.journal.schedule(stage)
    else:
        run.journal.schedule_needed({"lock": not request.options.dry_run, "plan": True})


def _is_repeat(run: Run, request: Request) -> bool:
    digest = order.request_digest(request)
    first = run.store.runs.use_request_id(run.record, digest)
    if first.run_id == run.id:
        return False
    if first.digest != digest:
        evidence = f"The run {first.run_id} used this id for a request with other content."
        remedy = "Give each different request its own requestId."
        raise Rejected(Problem(code=Code.REQUEST_ID_REUSED, resource="requestId", evidence=evidence, remedy=remedy))
    earlier = run.store.runs.get(run.stack, first.run_id)
    if earlier and earlier.outcome and not order.is_current(earlier, run.head):
        evidence = f"The run {first.run_id} ended {earlier.outcome} for this request, and the stack has moved on since."
        raise order.superseded(run.record, evidence)
    run.record.joins = first.run_id
    return True
