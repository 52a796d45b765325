"""Publishing a run's events. A run never depends on that."""

from ebbtide.aws import workflows
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError
from ebbtide.runtime.run import Run
from ebbtide.runtime.telemetry import logger


def announce(run: Run, detail_type: str, detail: Json) -> None:
    """Publish the event. A refusal would only be repeated, so it is left for the errors alarm and `doctor` to find."""
    try:
        workflows.publish(detail_type, detail, [run.record.execution_arn])
    except AwsError as error:
        run.record.event_refusal = f"{detail_type}: {error}"
        logger.error(f"{detail_type} was not published", cause=str(error))
