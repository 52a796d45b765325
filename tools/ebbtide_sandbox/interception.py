"""Turns every botocore request in the process to the open sandbox.

The hook sits where botocore would open a connection, so validation, parsing and retries stay real. It is never
removed: a client or thread that has belonged to a sandbox must not reach AWS afterwards.
"""

import functools
import io
import json
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from botocore.awsrequest import AWSResponse
from botocore.client import BaseClient
from botocore.endpoint import Endpoint
from botocore.exceptions import ConnectionClosedError
from botocore.httpchecksum import AwsChunkedWrapper
from botocore.retries.quota import RetryQuota
from botocore.signers import RequestSigner
from urllib3 import HTTPResponse

from ebbtide_sandbox.calls import REGION, LostReply, SandboxError
from ebbtide_sandbox.patches.patcher import Patcher
from ebbtide_sandbox.wire import Reply, Request

_destination: list[Callable[[Request], Reply]] = []


def route_clients(patcher: Patcher, handle: Callable[[Request], Reply]) -> None:
    if _destination:
        raise SandboxError("A sandbox is already open in this process.")
    _hook_botocore()
    _destination.append(handle)
    patcher.callback(_destination.clear)
    # Cached clients outlive a sandbox, so one run's faults would use up the retries of the next.
    patcher.set(RetryQuota, "acquire", lambda *_: True)

    @patcher.around(RequestSigner, "sign")
    def sign(original: Any, *args: Any, **kwargs: Any) -> None:
        # Nothing checks a signature, and making one could refresh real credentials. Presigning names its type.
        if len(args) > 3 or kwargs:
            original(*args, **kwargs)

    @patcher.around(threading.Thread, "start")
    def start(original: Any, thread: Any) -> None:
        thread.sandboxed = True
        original(thread)

    @patcher.around(Endpoint, "__init__")
    def create(original: Any, endpoint: Any, *args: Any, **kwargs: Any) -> None:
        original(endpoint, *args, **kwargs)
        endpoint.sandboxed = True


@functools.cache
def _hook_botocore() -> None:
    forever = Patcher()

    @forever.around(BaseClient, "_emit_api_params")
    def note_params(original: Any, client: Any, api_params: Any, operation_model: Any, context: Any) -> Any:
        context["sandbox_params"] = dict(api_params)
        return original(client, api_params, operation_model, context)

    @forever.around(Endpoint, "_do_get_response")
    def note_operation(original: Any, endpoint: Any, request: Any, operation_model: Any, context: Any) -> Any:
        request.sandbox_call = operation_model, context.get("sandbox_params", {}), context.get("client_region")
        return original(endpoint, request, operation_model, context)

    @forever.around(Endpoint, "_send")
    def send(original: Any, endpoint: Any, request: Any) -> Any:
        if not _destination:
            if hasattr(endpoint, "sandboxed") or hasattr(threading.current_thread(), "sandboxed"):
                raise SandboxError("This client or thread belongs to a sandbox, and none is open.")
            return original(endpoint, request)
        endpoint.sandboxed = True
        try:
            reply = _destination[0](_describe(request, *request.sandbox_call))
        except LostReply:
            raise ConnectionClosedError(endpoint_url=request.url) from None
        raw = HTTPResponse(io.BytesIO(reply.body), preload_content=False)
        return AWSResponse(request.url, reply.status, reply.headers, raw)


def _describe(request: Any, operation: Any, params: dict[str, Any], region: str | None) -> Request:
    service = operation.service_model
    headers = {name: value.decode() if isinstance(value, bytes) else value for name, value in request.headers.items()}
    body = request.body or b""
    if isinstance(body, AwsChunkedWrapper):
        headers["x-amz-content-sha256"] = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
    body = body.read() if hasattr(body, "read") else body.encode() if isinstance(body, str) else bytes(body)
    url = urlsplit(request.url)
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    if service.service_name == "s3" and url.netloc.startswith(f"{params.get('Bucket')}."):
        path = f"/{params['Bucket']}{path}"
    protocol = service.resolved_protocol
    return Request(
        service=service.service_name,
        operation=operation.name,
        protocol=protocol,
        params=json.loads(body) if protocol == "json" else params,
        method=request.method,
        host=f"{service.endpoint_prefix}.{REGION}.amazonaws.com",
        path=path,
        headers=headers,
        body=body,
        region=region or REGION,
    )
