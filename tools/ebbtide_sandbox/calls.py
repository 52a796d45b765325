"""An AWS call as the sandbox records it, and the ways in which one can go wrong."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

ACCOUNT = "123456789012"
REGION = "us-east-1"
CLIENT = "client"


@dataclass
class Call:
    """One attempt, so a retried request is several calls. `service` is boto3's name and `error` an error code."""

    time: float
    caller: str
    service: str
    operation: str
    params: Json
    error: str | None = None
    region: str = REGION
    """Only ECR tells Regions apart."""


class AwsFault(Exception):
    """An error reply. `fields` holds any further members of its body."""

    def __init__(self, code: str, message: str = "", status: int = 400, fields: Json | None = None) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status
        self.fields = fields or {}


class LostReply(Exception):
    """The call takes effect, and then the connection breaks."""


class Kill(BaseException):
    """The calling function dies on the spot, as at its time limit."""


class SandboxError(Exception):
    """The sandbox was misused, or something went wrong inside it."""
