"""Who SQS says sent a message."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import CLIENT
from ebbtide_sandbox.iam.authorizer import Principal

EVENTBRIDGE = "AIDASANDBOXEVENTBRIDG"
_CLIENT_ROLE = "AROASANDBOXCLIENTROLE"
_UNKNOWN_ROLE = "AROASANDBOXOTHERROLES"

current: ContextVar[str | None] = ContextVar("sender", default=None)


@contextmanager
def sending_as(sender: str) -> Iterator[None]:
    token = current.set(sender)
    try:
        yield
    finally:
        current.reset(token)


def id_of(principal: Principal) -> str:
    """Return the role's id, a colon and the session's name."""
    if ":assumed-role/" not in principal.arn:
        return f"{_CLIENT_ROLE}:{CLIENT}"
    _, name, session = principal.arn.split("/", 2)
    role_id = next((role.id for role in backend("iam").roles.values() if role.name == name), _UNKNOWN_ROLE)
    return f"{role_id}:{session}"
