"""Answer the Terraform module: deploy for an apply, and tear down for a destroy."""

import re
import time

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.lifecycle import terraform_calls
from ebbtide.lifecycle.terraform_calls import EbbtideError
from ebbtide.model.base import Json
from ebbtide.model.errors import Pause
from ebbtide.model.request import STACK_NAME

_RESERVE_SECONDS = 60


def handler(event: Json, context: LambdaContext) -> Json:
    def seconds_left() -> float:
        return context.get_remaining_time_in_millis() / 1000 - _RESERVE_SECONDS

    stack = event.get("stack")
    manager_id = event.get("id")
    if not isinstance(stack, str) or not re.fullmatch(STACK_NAME, stack):
        raise EbbtideError("The request's stack must be 1 to 40 lower-case letters, digits and hyphens.")
    if not isinstance(manager_id, str):
        raise EbbtideError("The input has no id. Call this function through the module tools/terraform/stack.")
    while True:
        try:
            if "request" in event:
                return terraform_calls.deploy(stack, manager_id, event["request"], seconds_left)
            if event.get("tf", {}).get("action") == "delete":
                terraform_calls.destroy(stack, manager_id, seconds_left)
            return {"stack": stack, "id": manager_id}
        except Pause as error:
            if seconds_left() <= 0:
                raise EbbtideError(f"AWS is not answering, so run it again. {error}") from None
            time.sleep(5)
