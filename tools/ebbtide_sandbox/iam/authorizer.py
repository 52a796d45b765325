"""Decides whether a caller may make a call, and keeps track of which grants are used."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ebbtide_sandbox.calls import ACCOUNT, CLIENT, REGION, AwsFault, Call, Json
from ebbtide_sandbox.iam.ecs_needs import EcsNeeds
from ebbtide_sandbox.iam.needs import Need, needs_of
from ebbtide_sandbox.iam.policy import Context, Statement, Verdict, evaluate, read_policy

_EVENTBRIDGE = "events.amazonaws.com"
_EVERY_REQUEST = {
    "aws:SecureTransport": "true",
    "aws:RequestedRegion": REGION,
    "aws:PrincipalAccount": ACCOUNT,
    "aws:ResourceAccount": ACCOUNT,
    "s3:ResourceAccount": ACCOUNT,
}
_DENIALS = {
    "ec2": ("UnauthorizedOperation", 403),
    "sns": ("AuthorizationError", 403),
    "lambda": ("AccessDeniedException", 403),
    **dict.fromkeys(("s3", "sqs", "iam", "sts", "elb", "elbv2", "cloudformation", "cloudwatch"), ("AccessDenied", 403)),
}


@dataclass(frozen=True)
class Principal:
    name: str
    arn: str = f"arn:aws:iam::{ACCOUNT}:user/{CLIENT}"
    statements: list[Statement] | None = None  # None allows everything.


class Authorizer:
    def __init__(self, enforce: bool) -> None:
        self.client = Principal(CLIENT)
        self.granted: set[tuple[str, str]] = set()
        self.used_grants: set[tuple[str, str]] = set()
        self._enforce = enforce
        self._policies: dict[str, list[Statement]] = {}
        self._role_users: dict[str, tuple[str, str]] = {}
        self.ecs = EcsNeeds()
        # The services whose needs depend on what the account holds.
        self.needs: dict[str, Callable[[Call], Iterable[Need]]] = {"ecs": self.ecs.of}

    def add(self, policies: dict[str, list[Statement]], role_users: dict[str, tuple[str, str]]) -> None:
        self._policies.update(policies)
        self._role_users.update(role_users)
        for name, role in role_users.values():
            self.note_grants(self.assume(name, role))

    def note_grants(self, principal: Principal) -> None:
        allowing = [statement for statement in principal.statements or [] if statement.allows]
        self.granted.update((principal.name, action) for statement in allowing for action in statement.actions)

    def assume(self, name: str, role: str) -> Principal:
        """A role that no template defines is taken on trust."""
        session = f"arn:aws:sts::{ACCOUNT}:assumed-role/{role.rpartition('/')[2]}/{name}"
        return Principal(name, session, self._policies.get(role))

    def principal_of(self, resource_arn: str) -> Principal:
        return self.assume(*self._role_users.get(resource_arn, (resource_arn, "")))

    def authorize(self, principal: Principal, call: Call) -> None:
        if principal.statements is None:
            return
        lacking = []
        for need in self.needs.get(call.service, needs_of)(call):
            try:
                self.require(principal, call.service, need)
            except AwsFault:
                if not need.probed:
                    raise
                lacking.append(need.action)
        if lacking:
            raise AwsFault("ValidationException", f"User is missing the following permissions: {', '.join(lacking)}")

    def authorize_not_found(self, principal: Principal, call: Call) -> None:
        """S3 admits that an object is missing only to a caller who may list the bucket."""
        if call.service == "s3" and call.operation in ("GetObject", "HeadObject"):
            self.require(principal, "s3", Need("s3:ListBucket", f"arn:aws:s3:::{call.params.get('Bucket')}"))

    def observe(self, call: Call, reply: Json) -> None:
        if call.service == "ecs":
            self.ecs.observe(call, reply)

    def require(self, principal: Principal, service: str, need: Need) -> None:
        if principal.statements is None:
            return
        verdict = self._judge(principal.name, principal.statements, need, {**_EVERY_REQUEST, **need.context})
        self.used_grants.update((principal.name, action) for action in verdict.grants)
        if verdict.grants or not self._enforce:
            return
        why = f"because no identity-based policy allows the {need.action} action"
        if verdict.explicit_deny:
            why = "with an explicit deny in an identity-based policy"
        code, status = _DENIALS.get(service, ("AccessDeniedException", 400))
        message = f"User: {principal.arn} is not authorized to perform: {need.action} on resource: {need.resource}"
        raise AwsFault(code, f"{message} {why}", status)

    def admits_rule(self, resource_policy: Json | str | None, need: Need, rule_arn: str) -> bool:
        context = {
            "aws:SecureTransport": "true",
            "aws:PrincipalIsAWSService": "true",
            "aws:SourceArn": rule_arn,
            "aws:SourceAccount": ACCOUNT,
        }
        verdict = self._judge(_EVENTBRIDGE, read_policy(resource_policy), need, context, _EVENTBRIDGE)
        return bool(verdict.grants) or not self._enforce

    def _judge(
        self, caller: str, statements: list[Statement], need: Need, context: Context, service: str | None = None
    ) -> Verdict:
        """Every verdict passes through here, where tests/iam/recording.py notes it with its caller."""
        return evaluate(statements, need.action, need.resource, context, service)
