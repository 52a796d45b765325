"""Take CloudFormation's call for a `Custom::EbbtideStack`, and hand it to the machine that answers it.

The event holds the response URL, so it goes neither to the log nor to the execution.
"""

import time
from contextlib import suppress

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.aws import workflows
from ebbtide.aws._cloudformation import put_answer
from ebbtide.decisions._custom_resources import answer_body, call_name, sent_at
from ebbtide.lifecycle.custom_resources import calls, unsure
from ebbtide.model._managers import Call
from ebbtide.model.base import Json
from ebbtide.model.errors import Pause
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.telemetry import logger

_RESERVE_MILLISECONDS = 60_000


def handler(event: Json, context: LambdaContext) -> None:
    call = Call(name=call_name(event), event=event, sent_at=sent_at(event, time.time()))
    try:
        _hand_over(call, context)
    except Exception as error:  # Lambda does not say which of its attempts is the last, so none can be counted on.
        logger.exception("Could not take CloudFormation's call")
        answer = unsure(f"Ebbtide could not take the request ({error}).")
        put_answer(event["ResponseURL"], answer_body(event, answer))


def _hand_over(call: Call, context: LambdaContext) -> None:
    while context.get_remaining_time_in_millis() > _RESERVE_MILLISECONDS:
        with suppress(Pause):
            return _store_and_start(call)
        time.sleep(5)
    return _store_and_start(call)


def _store_and_start(call: Call) -> None:
    calls().add(call)
    machine = Settings.load().deploy_machine.removesuffix("-deploy") + "-custom-resource"
    workflows.start_execution(machine, call.name, {})
