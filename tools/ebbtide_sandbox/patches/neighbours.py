"""Makes moto's other services use the sandbox's functions in place of Docker."""

from typing import Any

from moto.awslambda.models import LambdaFunction

from ebbtide_sandbox.calls import Json
from ebbtide_sandbox.functions import Functions
from ebbtide_sandbox.patches.patcher import Patcher


def apply(patcher: Patcher, functions: Functions) -> None:
    def invoke(function: Any, body: str | bytes, request_headers: Any, response_headers: Any) -> bytes:
        payload = (body.decode() if isinstance(body, bytes) else body) or "{}"
        if request_headers.get("x-amz-invocation-type") == "Event":
            functions.invoke_async(function.function_name, payload)
            return b""
        invocation = functions.invoke(function.function_name, payload)
        if invocation.error:
            response_headers["x-amz-function-error"] = "Unhandled"
        return invocation.reply.encode()

    patcher.set(LambdaFunction, "invoke", invoke)


def answer_for_ecr(operation: str, _: Json) -> Json | None:
    """moto has no pull-through caches, nor the call that says so."""
    return {"pullThroughCacheRules": []} if operation == "DescribePullThroughCacheRules" else None
