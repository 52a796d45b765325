"""Start one execution for each message on the request queue."""

from datetime import UTC, datetime

from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.aws import workflows
from ebbtide.decisions.intake import peek_document
from ebbtide.model.base import Json
from ebbtide.model.errors import Unreadable
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.submissions import Submission, unwrap
from ebbtide.runtime.telemetry import logger


def handler(event: Json, context: LambdaContext) -> PartialItemFailureResponse:
    processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
    records = sorted(event["Records"], key=lambda record: int(record["attributes"]["SentTimestamp"]))
    return process_partial_response({"Records": records}, _start_run, processor, context)


def _start_run(record: SQSRecord) -> None:
    settings, name = Settings.load(), record.message_id
    documents, sent_at = settings.store.documents, int(record.attributes.sent_timestamp) / 1000
    try:
        submission = unwrap(Submission(peek_document(record.body), name, sent_at), documents, peek_document)
        # The body stays out of the execution: it may be too large for one, and it may hold environment values.
        pointer = {
            "requestUri": documents.put_submission(name, record.body.encode()),
            "requestedAt": datetime.fromtimestamp(sent_at, UTC).isoformat(),
        }
        action = str(submission.document.get("action")).strip().lower()
        workflows.start_execution(settings.machine_for(action), name, pointer)
    except Unreadable as error:
        logger.warning("Unreadable message, bound for the dead-letter queue", message_id=name, cause=str(error))
        raise
    except Exception:
        logger.exception("Could not start a run", message_id=name)
        raise
