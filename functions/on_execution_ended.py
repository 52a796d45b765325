"""Give a result to a run whose execution ended without one, and free its lock."""

from aws_lambda_powertools.utilities.data_classes import EventBridgeEvent, event_source
from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.lifecycle.dead_runs import finish_dead_run


@event_source(data_class=EventBridgeEvent)
def handler(event: EventBridgeEvent, context: LambdaContext) -> None:
    finish_dead_run(event.detail["executionArn"], context, event.detail)
