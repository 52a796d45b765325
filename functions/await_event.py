"""Leave the task token where the next ECS event, or another run, will find it."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.aws import workflows
from ebbtide.model.base import Json
from ebbtide.model.journal import Status
from ebbtide.runtime.settings import Settings


def handler(event: Json, context: LambdaContext) -> None:
    status = Status.model_validate(event["status"])
    token = event["taskToken"]
    store = Settings.load().store
    stack = status.stack or ""
    if event.get("sleeps"):
        has_news = store.sleepers.save_task_token(stack, status.run_id, token)
    else:
        # An event that came after the last look, and before the token was there, has only left its count.
        has_news = store.stacks.save_task_token(stack, status.run_id, token) != status.wakeups
    if has_news:
        workflows.wake(token)
