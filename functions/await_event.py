"""Leave the task token where the next ECS event will find it."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.aws import workflows
from ebbtide.model.base import Json
from ebbtide.model.journal import Status
from ebbtide.runtime.settings import Settings


def handler(event: Json, context: LambdaContext) -> None:
    status, token = Status.model_validate(event["status"]), event["taskToken"]
    wakeups = Settings.load().store.stacks.listen(status.stack or "", status.run_id, token)
    # An event that came after the last look, and before the token was there, has only left its count.
    if wakeups != status.wakeups:
        workflows.wake(token)
