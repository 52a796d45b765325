"""Subnets, security groups and target groups: each exists, and they fit together."""

from collections.abc import Iterator

from ebbtide.decisions.preflight.terms import (
    JUST_CREATED,
    Account,
    Doubt,
    Facts,
    Kind,
    Reference,
    Subject,
    Workload,
    arn_out_of_reach,
)
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_MISSING = {
    Kind.SUBNET: Code.SUBNET_NOT_FOUND,
    Kind.SECURITY_GROUP: Code.SECURITY_GROUP_NOT_FOUND,
    Kind.TARGET_GROUP: Code.TARGET_GROUP_NOT_FOUND,
}
_QUICK_DRAIN_SECONDS = 60
_QUICK_CHECK_SECONDS = 10


def awsvpc(workload: Workload) -> Json:
    configuration: Json = workload.settings.get("networkConfiguration", {}).get("awsvpcConfiguration", {})
    return configuration


def subnets(workload: Workload, facts: Facts) -> dict[str, Json]:
    """Return the workload's subnets that were found, by id."""
    named = {subnet: facts[Subject(Kind.SUBNET, subnet)] for subnet in awsvpc(workload).get("subnets", [])}
    return {subnet: found for subnet, found in named.items() if "vpc" in found}


def references(workload: Workload, account: Account) -> Iterator[Reference]:
    for subnet in awsvpc(workload).get("subnets", []):
        yield Reference(Subject(Kind.SUBNET, subnet), f"subnet {subnet}")
    for group in awsvpc(workload).get("securityGroups", []):
        yield Reference(Subject(Kind.SECURITY_GROUP, group), f"security group {group}")
    for balancer in workload.settings.get("loadBalancers", []):
        alternate = balancer.get("advancedConfiguration", {}).get("alternateTargetGroupArn")
        for arn in filter(None, (balancer.get("targetGroupArn"), alternate)):
            yield Reference(
                Subject(Kind.TARGET_GROUP, arn),
                f"target group {arn}",
                needs=_target_type(workload),
                out_of_reach=arn_out_of_reach(arn, "elasticloadbalancing", account),
            )


def _target_type(workload: Workload) -> str:
    if not workload.definition:
        return ""
    return "ip" if workload.definition.get("networkMode") == "awsvpc" else "instance"


def verdict(reference: Reference, facts: Facts) -> Iterator[Doubt]:
    found = facts[reference.subject]
    label = reference.label
    if found.get("missing"):
        evidence = f"{label} does not exist in this account and Region"
        yield Doubt(_MISSING[reference.subject.kind], evidence, f"Correct it, or create it. {JUST_CREATED}", True)
    elif reference.subject.kind is Kind.TARGET_GROUP:
        if reference.needs and found["type"] != reference.needs:
            evidence = f"{label} has target type {found['type']}, but the network mode needs {reference.needs}"
            remedy = f"Use a target group of type {reference.needs}; a group's type cannot be changed."
            yield Doubt(Code.TARGET_TYPE_MISMATCH, evidence, remedy, True)
        if not found["attached"]:
            remedy = "Forward a listener or rule to it. ECS refuses the service until then, unless one was just made."
            yield Doubt(Code.TARGET_GROUP_UNATTACHED, f"{label} is attached to no load balancer", remedy)
        yield from _slow_rollouts(label, found)


def _slow_rollouts(label: str, group: Json) -> Iterator[Doubt]:
    """A new target needs one passing check, and the whole threshold only once it has been found unhealthy."""
    drain = max(0, group.get("drainSeconds", 0) - _QUICK_DRAIN_SECONDS)
    interval = group.get("checkSeconds", 0)
    first_check = max(0, interval - _QUICK_CHECK_SECONDS)
    recovery = max(0, interval * group.get("passes", 0) - 2 * _QUICK_CHECK_SECONDS - first_check)
    if drain + first_check + recovery < 120:
        return
    causes = [f"old tasks drain for {group['drainSeconds']} s"] if drain else []
    causes += [f"new ones are checked every {interval} s"] if first_check else []
    each_time = f"about {(drain + first_check) / 60:.1f} min" if drain + first_check >= 30 else "little"
    evidence = f"{label} adds {each_time} to each rollout" + (f": {', and '.join(causes)}" if causes else "")
    if recovery >= 30:
        evidence += f"; a task that starts slowly needs {group['passes']} passes, about {recovery / 60:.1f} min more"
    remedy = (
        f"If your requests are short, set deregistration_delay.timeout_seconds to {_QUICK_DRAIN_SECONDS}, "
        f"the check's interval to {_QUICK_CHECK_SECONDS} s and its healthy threshold to 2. A `route` does so."
    )
    yield Doubt(Code.SLOW_TARGET_GROUP, evidence, remedy)


def one_vpc(workload: Workload, account: Account, facts: Facts) -> Iterator[Doubt]:
    found = subnets(workload, facts)
    vpcs = {subnet["vpc"] for subnet in found.values()}
    if len(vpcs) > 1:
        places = ", ".join(f"{name} is in {subnet['vpc']}" for name, subnet in found.items())
        yield Doubt(Code.VPC_MISMATCH, f"the subnets span several VPCs: {places}", "Use subnets of one VPC.", True)
    elif vpcs:
        [vpc] = vpcs
        if (other := workload.settings.get("route", {}).get("vpcId", vpc)) != vpc:
            evidence = f"the route's load balancer is in {other}, but the subnets are in {vpc}"
            yield Doubt(Code.VPC_MISMATCH, evidence, f"Use subnets of {other}, unless the two VPCs are peered.")
        for reference in references(workload, account):
            other = facts.get(reference.subject, {}).get("vpc")
            # Not certain: a security group can be associated with further VPCs, and IP targets can be in a peered one.
            if other and other != vpc:
                evidence = f"{reference.label} belongs to {other}, but the subnets are in {vpc}"
                yield Doubt(
                    Code.VPC_MISMATCH, evidence, f"Use one from {vpc}, unless this one is set up to serve it too."
                )
