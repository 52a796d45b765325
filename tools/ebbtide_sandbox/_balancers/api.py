"""What a test can ask of the load balancers."""

import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from moto.elbv2.models import FakeAction, FakeListener

from ebbtide_sandbox._balancers import held
from ebbtide_sandbox._balancers.account import Account
from ebbtide_sandbox._balancers.held import elb
from ebbtide_sandbox._balancers.traffic import Answer, Watch
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import SandboxError
from ebbtide_sandbox.patches.patcher import Patcher

_LISTENER = re.compile(r"(arn:[^:]+:elasticloadbalancing:[^:]+:\d+):listener/(app/([^/]+)/[^/]+)/[^/]+")
_POLICY = "ELBSecurityPolicy-2016-08"


class Balancers:
    def __init__(self, account: Account) -> None:
        self._account = account

    def create_listener(
        self, name: str = "edge", protocol: str = "HTTPS", port: int = 443, *, subnets: Sequence[str] = ()
    ) -> str:
        """Add a listener that answers 404 to the balancer of this name, which is made if need be."""
        balancer = next((each for each in elb().load_balancers.values() if each.name == name), None)
        balancer = balancer or _create_balancer(name, subnets or _subnets_in(None))
        arn = f"{balancer.arn.replace(':loadbalancer/', ':listener/')}/{port:016x}"
        return self._listen(balancer, arn, protocol, port)

    def make_up_listener(self, arn: str, *, vpc_id: str | None = None) -> str:
        """Create an HTTPS listener and its balancer under exactly this ARN, unless they exist."""
        parts = _LISTENER.fullmatch(arn)
        if parts is None:
            raise SandboxError(f"{arn} is not the ARN of an Application Load Balancer's listener.")
        balancer_arn, balancers = f"{parts[1]}:loadbalancer/{parts[2]}", elb().load_balancers
        if balancer_arn not in balancers:
            made = balancers.pop(_create_balancer(parts[3], _subnets_in(vpc_id)).arn)
            made.arn, balancers[balancer_arn] = balancer_arn, made
        return self._listen(balancers[balancer_arn], arn, "HTTPS", 443 + len(balancers[balancer_arn].listeners))

    def answer(self, listener_arn: str, host: str, path: str = "/") -> Answer:
        """Return what a request would get now."""
        return self._account.traffic.answer(_existing(listener_arn), host, path)

    def watch(self, listener_arn: str, host: str, path: str = "/") -> Watch:
        """From the first 200 on, record every stretch of time in which the request would get anything else."""
        return self._account.traffic.watch(_existing(listener_arn), host, path)

    def set_rule_quota(self, rules: int) -> None:
        self._account.rule_quota = rules

    def _listen(self, balancer: Any, arn: str, protocol: str, port: Any) -> str:
        if arn not in balancer.listeners:
            response = {"StatusCode": "404", "ContentType": "text/plain"}
            default = FakeAction({"Type": "fixed-response", "FixedResponseConfig": response})
            made = FakeListener(balancer.arn, arn, protocol, port, _POLICY, None, [default], None)  # type: ignore[abstract]
            balancer.listeners[arn] = made
            self._account.changed()
        return arn


def _existing(listener_arn: str) -> str:
    if listener_arn not in held.listeners():
        raise SandboxError(f"There is no listener {listener_arn}.")
    return listener_arn


def _create_balancer(name: str, subnets: Sequence[str]) -> Any:
    balancer = elb().create_load_balancer(name, [], list(subnets))
    balancer.activate()
    return balancer


def _subnets_in(vpc_id: str | None) -> list[str]:
    """Return subnets of this VPC or the default one, making up whichever is missing."""
    ec2 = backend("ec2")
    vpc_id = vpc_id or ec2.default_vpc.id
    if vpc_id not in ec2.vpcs:
        with Patcher() as patcher:
            patcher.set(import_module("moto.ec2.models.vpcs"), "random_vpc_id", lambda: vpc_id)
            ec2.create_vpc("10.0.0.0/16")
    found = [each.id for each in ec2.describe_subnets() if each.vpc_id == vpc_id]
    return found[:2] or [ec2.create_subnet(vpc_id, ec2.vpcs[vpc_id].cidr_block).id]
