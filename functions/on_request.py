"""Start one execution for each message on the request queue."""

from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes import SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.lifecycle.starting import start_run
from ebbtide.model.base import Json
from ebbtide.model.errors import Unreadable
from ebbtide.runtime.telemetry import logger


def handler(event: Json, context: LambdaContext) -> PartialItemFailureResponse:
    oldest_first = sorted(event["Records"], key=lambda record: _sent_at(SQSRecord(record)))
    processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
    return process_partial_response({"Records": oldest_first}, _on_message, processor, context)


def _on_message(record: SQSRecord) -> None:
    try:
        start_run(record.message_id, record.body, _sent_at(record), record.attributes.sender_id)
    except Unreadable as error:
        text = "Unreadable message, bound for the dead-letter queue"
        logger.warning(text, message_id=record.message_id, cause=str(error))
        raise
    except Exception:
        logger.exception("Could not start a run", message_id=record.message_id)
        raise


def _sent_at(record: SQSRecord) -> float:
    return int(record.attributes.sent_timestamp) / 1000
