"""Record how the run ended, free the stack, and hand the state machine its outcome."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.decisions.explanation import abridged, explain
from ebbtide.lifecycle.ending import close_run, conclude
from ebbtide.lifecycle.last_look import take_last_look
from ebbtide.model.base import Json
from ebbtide.model.errors import Pause
from ebbtide.model.result import Result
from ebbtide.runtime.run import Run
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.step import read_status
from ebbtide.runtime.telemetry import logging_for

_PATIENCE_SECONDS = 10


def handler(event: Json, context: LambdaContext) -> Json:
    status = read_status(event)
    documents = Settings.load().store.documents
    journal = documents.journal(status.run_id)
    result = documents.result(journal.run.result_id if journal else status.run_id)
    if journal and not journal.run.joins:
        run = Run(journal, context)
        run.note_invocation(event, status)
        with logging_for(run.stack, run.id):
            if result is None and (turning_back := take_last_look(run, status)):
                return turning_back.to_json()
            result = result or conclude(run, status)
            _close(run, result)
    if result is None:
        raise LookupError(f"The run {status.run_id} has no result to give.")
    uri = documents.result_uri(result.run_id)
    return {
        "outcome": result.outcome,
        "isGreen": result.outcome.is_green,
        "explanation": explain(result, uri, limit=12_000),
        "result": abridged(result, uri, limit=16_000),
    }


def _close(run: Run, result: Result) -> None:
    try:
        close_run(run, result)
    except Pause:
        # The result is stored, and the execution must end as it says. The sweep closes a run that is left open.
        if run.now - result.finished_at.timestamp() < _PATIENCE_SECONDS:
            raise
