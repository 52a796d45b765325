"""Giving a result to a run whose execution ended without one."""

from contextlib import suppress
from datetime import UTC, datetime

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.aws import workflows
from ebbtide.decisions import order
from ebbtide.decisions.intake.documents import peek_document
from ebbtide.lifecycle.ending import close_run, mark_dead, store_result
from ebbtide.lifecycle.submissions import Submission, identify, unwrap
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.journal import Journal
from ebbtide.model.records import RunRecord
from ebbtide.runtime.run import Run
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.telemetry import logging_for


def finish_dead_run(execution_arn: str, context: LambdaContext, ending: Json | None = None) -> None:
    """Finish the run if its execution was aborted, timed out or crashed, and so ran no last step.

    `ending` is the detail of the execution's status event, if that is what prompted this.
    """
    settings = Settings.load()
    store = settings.store
    record = store.runs.of_execution(execution_arn)
    if record and (record.joins or store.runs.is_closed(record)):
        return
    execution = workflows.describe_execution(execution_arn)
    if ending and _is_older(execution, ending):
        execution = {key: value for key, value in ending.items() if value is not None}
        execution["startDate"] = ending["startDate"] / 1000
    if execution is None or execution["status"] == "RUNNING":
        return
    record = record or store.runs.register(_record_of_unaccepted(execution, settings))
    if record.takes_lock and record.stack:
        store.stacks.revoke(record.stack, record.run_id, datetime.now(UTC).timestamp() + settings.step_seconds)
    run = Run(store.documents.journal(record.run_id) or Journal(run=record), context)
    with logging_for(run.stack, run.id):
        result = store.documents.result(run.id)
        if result is None:
            mark_dead(run, execution)
            result = store_result(run)
        close_run(run, result)


def _is_older(execution: Json | None, ending: Json) -> bool:
    """DescribeExecution may lag behind the event. Only a redrive makes an ended execution run again."""
    if execution is None:
        return True
    return bool(execution["status"] == "RUNNING" and execution.get("redriveCount", 0) <= ending.get("redriveCount", 0))


def _record_of_unaccepted(execution: Json, settings: Settings) -> RunRecord:
    arn = execution["executionArn"]
    started_at = execution["startDate"]
    submission = Submission({}, execution["name"], started_at)
    with suppress(Rejected):
        submission.document = peek_document(execution.get("input", "{}"))
    unwrap(submission, settings.store.documents, peek_document)
    default_action = "teardown" if execution["stateMachineArn"] == settings.teardown_machine else "deploy"
    return identify(submission, order.run_id_for(arn, started_at), arn, started_at, default_action)
