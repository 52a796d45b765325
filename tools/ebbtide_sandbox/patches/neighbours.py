"""Makes moto's other services use the sandbox's functions and ECS model in place of Docker and moto's ECS."""

from typing import Any

from moto.awslambda.models import LambdaFunction
from moto.elbv2.models import ELBv2Backend, FakeHealthStatus

from ebbtide_sandbox.calls import Json
from ebbtide_sandbox.functions import Functions
from ebbtide_sandbox.patches.patcher import Patcher


def apply(patcher: Patcher, functions: Functions, target_health: dict[str, dict[tuple[str, int], Json]]) -> None:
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

    @patcher.around(ELBv2Backend, "describe_target_health")
    def describe_health(original: Any, elb: Any, group: str, targets: list[Json] | None) -> Any:
        if group not in target_health:
            return original(elb, group, targets)
        return [
            FakeHealthStatus(
                target, str(port), str(port), health["State"], health.get("Reason"), health.get("Description")
            )
            for (target, port), health in target_health[group].items()
            if not targets or any(target == wanted["Id"] and wanted.get("Port", port) == port for wanted in targets)
        ]


def answer_for_ecr(operation: str, _: Json) -> Json | None:
    """moto has no pull-through caches, nor the call that says so."""
    return {"pullThroughCacheRules": []} if operation == "DescribePullThroughCacheRules" else None
