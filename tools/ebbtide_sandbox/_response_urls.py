"""The presigned URLs at which CloudFormation takes a custom resource's answer."""

import io
import json
import urllib.request
from datetime import UTC, datetime
from email.message import Message
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

from ebbtide_sandbox.calls import Json
from ebbtide_sandbox.functions import Container
from ebbtide_sandbox.patches.patcher import Patcher
from ebbtide_sandbox.scheduler import Scheduler

_HOST = "cloudformation-custom-resource-response-useast1.s3.sandbox.invalid"
_ANSWER_BYTES = 4096


class ResponseUrls:
    """`answers` has each URL's answers, with the time of each."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.answers: dict[str, list[tuple[float, Json]]] = {}
        self._scheduler = scheduler
        self._faults: list[int | None] = []

    def new(self) -> str:
        signed = f"X-Amz-Date={datetime.fromtimestamp(self._scheduler.now, UTC):%Y%m%dT%H%M%SZ}"
        url = f"https://{_HOST}/{len(self.answers)}?{signed}&X-Amz-Signature=signature-of-a-response-url"
        self.answers[url] = []
        return url

    def fail(self, status: int | None, times: int = 1) -> None:
        """Fail the next PUTs with this status, or with None by a lost connection."""
        self._faults += [status] * times

    def apply(self, patcher: Patcher) -> None:
        @patcher.around(urllib.request.OpenerDirector, "open")
        def open_url(original: Any, opener: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            if not (self._scheduler.on_own_thread and isinstance(self._scheduler.current.surroundings, Container)):
                return original(opener, request, *args, **kwargs)
            url = request if isinstance(request, str) else request.full_url
            if url in self.answers:
                return self._put(request)
            if urlsplit(url).hostname != "127.0.0.1":
                raise URLError("A function in the sandbox reaches only 127.0.0.1.")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return original(direct, request, *args, **kwargs)

    def _put(self, request: urllib.request.Request) -> io.BytesIO:
        # urllib gives a body a content type unless it has one, and the signature covers an empty one.
        is_as_signed = request.get_method() == "PUT" and request.get_header("Content-type") == ""
        status = self._faults.pop(0) if self._faults else 200 if is_as_signed else 403
        if status is None:
            raise URLError(f"The connection to {request.full_url} was reset.")
        if status != 200:
            raise HTTPError(request.full_url, status, "Refused", Message(), None)
        assert isinstance(request.data, bytes)
        too_long = {"Status": "FAILED", "Reason": "Response object is too long."}
        answer = json.loads(request.data) if len(request.data) <= _ANSWER_BYTES else too_long
        self.answers[request.full_url].append((self._scheduler.now, answer))
        return io.BytesIO()
