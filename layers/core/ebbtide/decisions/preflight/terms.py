"""The types that the preflight checks share."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.result import Problem


class Account(NamedTuple):
    partition: str
    region: str
    id: str


class Workload(NamedTuple):
    resource: str
    """`service/web`, `task/migrate`, or `task-definition/web` for a definition that nothing runs."""
    settings: Json
    """CreateService or RunTask input; empty when nothing runs the definition."""
    definition: Json
    """RegisterTaskDefinition input; empty under an EXTERNAL controller."""
    on_fargate: bool
    default_namespace: str = ""
    """The cluster's namespace for Service Connect: an ARN, or a name if this run sets it."""


class Finding(NamedTuple):
    problem: Problem
    certain: bool
    """A certain finding rejects the run; any other is a warning."""


class Kind(StrEnum):
    IMAGE = "image"
    CACHE_RULES = "cache-rules"
    ROLE = "role"
    SECRET = "secret"
    PARAMETER = "parameter"
    LOG_GROUP = "log-group"
    SUBNET = "subnet"
    SECURITY_GROUP = "security-group"
    TARGET_GROUP = "target-group"
    ROUTES = "routes"
    ENDPOINTS = "endpoints"
    ALARM = "alarm"
    NAMESPACE = "namespace"


class Subject(NamedTuple):
    """One thing to look up."""

    kind: Kind
    name: str = ""


Facts = Mapping[Subject, Json]
"""For each subject `{"missing": true}`, `{"unchecked": why}`, or the few things that its check needs to know."""


class Reference(NamedTuple):
    """One place where a workload names something."""

    subject: Subject
    label: str
    """How a message speaks of it."""
    needs: str = ""
    """What it must offer: the principal that a role trusts, a secret's stage, a target type."""
    written: str = ""
    """The name as the request has it, where that says more than the subject does."""
    out_of_reach: str = ""
    """Why it cannot be looked up."""


class Doubt(NamedTuple):
    """A finding that does not yet name its workload."""

    code: Code
    evidence: str
    remedy: str
    certain: bool = False


JUST_CREATED = "One that was only just created can take some seconds to show; then deploy again."


def not_checked(label: str, why: str) -> Doubt:
    return Doubt(
        Code.NOT_CHECKED,
        f"not checked: {label}: {why}",
        "Nothing to do if it is right. A fault in it would show only during the rollout.",
    )


def elsewhere(account: Account, *, owner: str = "", region: str = "") -> str:
    """Return why something is outside the installation's account and Region, or an empty string if it is inside."""
    if owner and owner != account.id:
        return f"it is in another account, {owner}"
    if region and region != account.region:
        return f"it is in another Region, {region}"
    return ""


def arn_out_of_reach(arn: str, service: str, account: Account) -> str:
    parts = arn.split(":", 5)
    if len(parts) < 6 or parts[:3] != ["arn", account.partition, service]:
        return f"it is not an ARN that starts arn:{account.partition}:{service}:"
    return elsewhere(account, owner=parts[4], region=parts[3])
