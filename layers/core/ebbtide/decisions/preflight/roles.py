"""IAM roles, and whether ECS may assume them."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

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

TASKS = "ecs-tasks.amazonaws.com"
SCHEDULER = "ecs.amazonaws.com"


def references(workload: Workload, account: Account) -> Iterator[Reference]:
    for purpose, role, principal in _roles(workload):
        name = (role or "").rpartition("/")[2]
        # ECS creates its service-linked role on first use, so that one may be absent until the cluster exists.
        if role and name != "AWSServiceRoleForECS":
            yield Reference(
                Subject(Kind.ROLE, name),
                f"{purpose} {role}",
                needs=principal,
                written=role,
                out_of_reach=arn_out_of_reach(role, "iam", account) if role.startswith("arn:") else "",
            )


def _roles(workload: Workload) -> Iterator[tuple[str, str | None, str]]:
    settings = workload.settings
    for purpose, field in (("task role", "taskRoleArn"), ("execution role", "executionRoleArn")):
        yield purpose, settings.get("overrides", {}).get(field) or workload.definition.get(field), TASKS
    yield "service role", settings.get("role"), SCHEDULER
    for hook in settings.get("deploymentConfiguration", {}).get("lifecycleHooks", []):
        yield "hook role", hook.get("roleArn"), SCHEDULER
    for holder in (
        *(balancer.get("advancedConfiguration", {}) for balancer in settings.get("loadBalancers", [])),
        *(volume.get("managedEBSVolume", {}) for volume in settings.get("volumeConfigurations", [])),
        *(service.get("tls", {}) for service in settings.get("serviceConnectConfiguration", {}).get("services", [])),
        *settings.get("vpcLatticeConfigurations", []),
        settings.get("route", {}),
    ):
        yield "infrastructure role", holder.get("roleArn"), SCHEDULER


def verdict(reference: Reference, facts: Facts) -> Iterator[Doubt]:
    role = facts[reference.subject]
    label = reference.label
    if role.get("missing"):
        remedy = f"Create the role, or correct its name. {JUST_CREATED}"
        yield Doubt(Code.ROLE_NOT_ASSUMABLE, f"{label} does not exist", remedy, True)
    elif reference.needs not in role["trusts"]:
        remedy = f"Allow sts:AssumeRole to the service principal {reference.needs} in the role's trust policy."
        yield Doubt(Code.ROLE_NOT_ASSUMABLE, f"{label} does not trust {reference.needs}", remedy, True)
    elif reference.written.startswith("arn:") and _path(reference.written) != _path(role["arn"]):
        evidence = f"{label} has another path in IAM: {role['arn']}"
        yield Doubt(Code.ROLE_NOT_ASSUMABLE, evidence, "Use the ARN that IAM shows.")


def _path(arn: str) -> list[str]:
    return arn.split("/")[1:-1]


def trusted_principals(policy: Json) -> list[str]:
    """Return those of ECS's principals that a trust policy may let in. A condition gets the benefit of the doubt."""
    statements = [statement for statement in _listed(policy.get("Statement")) if _covers_assume_role(statement)]
    allowing = [statement for statement in statements if statement.get("Effect") == "Allow"]
    denying = [s for s in statements if s.get("Effect") == "Deny" and not s.get("Condition")]
    return [
        principal
        for principal in (TASKS, SCHEDULER)
        if any(_names(statement, principal) or _names_everyone(statement) for statement in allowing)
        and not any(_names(statement, principal) for statement in denying)
    ]


def _covers_assume_role(statement: Json) -> bool:
    patterns = _listed(statement.get("Action", statement.get("NotAction")))
    matches = any(fnmatchcase("sts:assumerole", pattern.lower()) for pattern in patterns)
    return matches == ("Action" in statement)


def _names(statement: Json, principal: str) -> bool:
    named = statement.get("Principal")
    services = _listed(named.get("Service")) if isinstance(named, dict) else []
    return any(service.lower().removesuffix(".cn") == principal for service in services)


def _names_everyone(statement: Json) -> bool:
    named = statement.get("Principal", "*")
    return named == "*" or any("*" in _listed(members) for members in named.values())


def _listed(value: Any) -> list[Any]:
    """Return the value as a list. IAM lets one value stand for a list of one."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
