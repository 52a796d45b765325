"""An environment's `account` and `region`: the only place that its request may go to, or look anything up in."""

from dataclasses import dataclass

from pydantic import PrivateAttr

from ebbtide.aws._clients import current_clients
from ebbtide.aws.calls import call, client
from ebbtide.client._errors import InvalidRequest
from ebbtide.model._codes import Code
from ebbtide.model.request import Request
from ebbtide.model.result import Problem


@dataclass(frozen=True)
class Expected:
    value: str
    resource: str
    """Where the file says so."""


@dataclass(frozen=True)
class Guard:
    account: Expected | None = None
    region: Expected | None = None

    def check(self, request: Request | None = None) -> None:
        """Refuse the session in use, unless it is the expected one."""
        if self.region and self.region.value != (region := _region_in_use()):
            evidence = f"This environment is in {self.region.value}, but the session's Region is {region}."
            remedy = f"Use --region {self.region.value}, or choose another environment."
            problem = Problem(code=Code.WRONG_REGION, resource=self.region.resource, evidence=evidence, remedy=remedy)
        elif self.account and self.account.value != (account := call("sts", "GetCallerIdentity")["Account"]):
            evidence = f"This environment is in the account {self.account.value}, but the credentials are of {account}."
            remedy = "Name that account's profile with --profile, or choose another environment."
            problem = Problem(code=Code.WRONG_ACCOUNT, resource=self.account.resource, evidence=evidence, remedy=remedy)
        else:
            return
        raise InvalidRequest(
            problem, action=request.action if request else None, stack=request.stack if request else None
        )


def _region_in_use() -> str:
    """Return the Region of the queue that a request would go to."""
    clients = current_clients.get()
    return str((clients.get("sqs", 3) if clients else client("sqs")).meta.region_name)


class GuardedRequest(Request):
    """Keeps its guard from `validate` to whichever client sends it. The wire never sees the guard."""

    _guard: Guard = PrivateAttr(default_factory=Guard)


def guarded(request: Request, guard: Guard) -> Request:
    if guard == Guard():
        return request
    copy = GuardedRequest.model_validate(request.to_wire())
    copy._guard = guard
    return copy


def guard_of(request: object) -> Guard:
    return request._guard if isinstance(request, GuardedRequest) else Guard()
