"""Who makes a call, and who SQS says sent a message."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ebbtide_sandbox import process
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import CLIENT
from ebbtide_sandbox.iam.authorizer import Authorizer, Principal

EVENTBRIDGE = "AIDASANDBOXEVENTBRIDG"
ROLE_HEADER = "x-sandbox-role"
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


def client_as(service: str, role: str) -> Any:
    if not _role_arn(role):
        process.session().client("iam").create_role(RoleName=role, AssumeRolePolicyDocument="{}")

    def name_role(request: Any, **_: object) -> None:
        request.headers[ROLE_HEADER] = role

    client = process.session().client(service)
    client.meta.events.register("request-created", name_role)
    return client


def assumed(authorizer: Authorizer, role: str) -> Principal:
    return authorizer.assume(CLIENT, _role_arn(role) or role)


def _role_arn(name: str) -> str | None:
    return next((str(role.arn) for role in backend("iam").roles.values() if role.name == name), None)
