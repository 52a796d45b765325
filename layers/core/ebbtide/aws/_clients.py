"""botocore clients: how they are set up, and which session they come from."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import boto3
from botocore.config import Config

from ebbtide.model.base import Json

_RETRY_WITHIN_SECONDS = 4
"""A later retry could outlast a step's reserve of 20 s: it waits up to 2 s, connects for 3 s and reads for 10 s."""

# Threads can share a client, but not a session that is making one. Two SessionClients may have the same session.
_making = threading.Lock()


class SessionClients:
    """The clients of one boto3 session, each made when it is first needed."""

    def __init__(self, session: boto3.Session) -> None:
        self._session = session
        self._clients: dict[tuple[str, int], Any] = {}

    def get(self, service: str, attempts: int) -> Any:
        if (service, attempts) not in self._clients:
            self._clients[service, attempts] = make_client(self._session.client, service, attempts)
        return self._clients[service, attempts]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Send the block's calls through this session. Other threads are not affected."""
        token = current_clients.set(self)
        try:
            yield
        finally:
            current_clients.reset(token)


current_clients: ContextVar[SessionClients | None] = ContextVar("current_clients", default=None)


def make_client(factory: Callable[..., Any], service: str, attempts: int) -> Any:
    retries = {"mode": "standard", "total_max_attempts": attempts}
    with _making:
        made = factory(service, config=Config(retries=retries, connect_timeout=3, read_timeout=10))
    service_id = made.meta.service_model.service_id.hyphenize()
    made.meta.events.register("before-call", _note_start)
    made.meta.events.register_first(f"needs-retry.{service_id}", _forbid_late_retry)
    return made


def _note_start(context: Json, **_: Any) -> None:
    context["ebbtide_started_at"] = time.monotonic()


def _forbid_late_retry(request_dict: Json, **_: Any) -> bool | None:
    """Return False to end botocore's retries, or None to leave the choice to it."""
    return False if time.monotonic() - request_dict["context"]["ebbtide_started_at"] > _RETRY_WITHIN_SECONDS else None
