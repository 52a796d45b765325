"""Move one of CloudFormation's calls on: start its run, look for the result, cancel when time is up, and answer."""

from contextlib import suppress

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.aws._cloudformation import put_answer
from ebbtide.decisions._custom_resources import answer_body
from ebbtide.lifecycle import custom_resources
from ebbtide.model._managers import Answer, Call
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Pause

_TRIES = 2


def handler(event: Json, context: LambdaContext) -> Json:
    calls = custom_resources.calls()
    call = calls.get(event.get("detail", event)["name"])
    if call is None or call.is_answered:
        return {"waitSeconds": 0}
    call.answer = call.answer or _find_answer(call, event)
    if call.answer is None:
        return {"waitSeconds": custom_resources.seconds_to_wait(call)}
    if event.get("retries", 0) < _TRIES:
        with suppress(Pause, AwsError):  # The answer matters more than its record.
            calls.put(call)
    put_answer(call.event["ResponseURL"], answer_body(call.event, call.answer))
    call.is_answered = True
    with suppress(Pause, AwsError):
        calls.put(call)
    return {"waitSeconds": 0}


def _find_answer(call: Call, event: Json) -> Answer | None:
    if "detail" in event:
        return custom_resources.give_up(
            call, f"The execution that waited for the run ended {event['detail']['status']}."
        )
    # After this many tries, even cancelling may be what kills the function.
    is_failing = event["retries"] >= _TRIES
    if "error" in event:
        cause = f"Ebbtide's function for custom resources keeps failing with {event['error']}; its log says why."
        return custom_resources.unsure(cause) if is_failing else custom_resources.give_up(call, cause)
    if is_failing and custom_resources.is_answer_due(call):
        return custom_resources.unsure("Time is up, and Ebbtide's function for custom resources keeps failing.")
    return custom_resources.advance(call)
