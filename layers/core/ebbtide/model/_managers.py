"""What an installation remembers about the other tools that deploy through it."""

from typing import Literal

from ebbtide.model.base import Json
from ebbtide.model.records import Record


class Manager(Record):
    """One custom resource, or one use of the Terraform module, that stands for a stack."""

    id: str
    stack: str
    sender: Literal["@cloudformation", "@terraform"]
    address: str = ""
    """CloudFormation's stack and logical id."""
    created_at: float = 0
    found_stack: bool = False
    """The stack, or something that it has adopted, was there before this manager."""
    may_be_adopting: bool = False
    deployed_at: float | None = None
    """When its last deploy succeeded."""
    runs: int = 0
    """How many runs Terraform has asked for. Its calls have no id, so this names the next."""
    execution_arn: str | None = None
    """Its last run's."""
    deploying_since: float | None = None
    """When that run was sent, if it is a deploy whose result has not been recorded."""
    awaited: str | None = None
    """The digest of that run's request, until its result has been reported."""
    serving: str | None = None
    """The digest of the properties that were deployed last, unless a later run has changed anything."""
    refused: str | None = None
    """The digest of the last properties, if they failed before they could change anything."""
    attributes: dict[str, str] = {}


class Answer(Record):
    is_success: bool
    reason: str
    attributes: dict[str, str] = {}


class Call(Record):
    """One of CloudFormation's requests. It holds the response URL, with which anyone can answer."""

    name: str
    event: Json
    sent_at: float
    has_overtaken: bool = False
    """This Delete came while the resource's Create was still running."""
    execution_arn: str | None = None
    is_withdrawn: bool = False
    cancel_arn: str | None = None
    answer: Answer | None = None
    is_answered: bool = False
