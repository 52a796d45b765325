"""The installation's limits on what a request may use. IAM enforces them; this says so first."""

import re
from collections.abc import Iterator
from typing import Any

from ebbtide.decisions.comparison import FREE_FORM, ROLE_FIELDS
from ebbtide.model._codes import Code
from ebbtide.model.result import Problem


def cluster_problems(cluster: str, patterns: list[str]) -> list[Problem]:
    if _matches(cluster, patterns):
        return []
    return [
        Problem(
            code=Code.CLUSTER_NOT_ALLOWED,
            resource=f"cluster/{cluster}",
            evidence=f"This installation may use only clusters that match {', '.join(patterns)}.",
            remedy="Use such a name, or add this one to the installation's AllowedClusters parameter.",
        )
    ]


def _log_group_problems(name: str, patterns: list[str]) -> list[Problem]:
    if _matches(name, patterns):
        return []
    allowed = f"only log groups that match {', '.join(patterns)}" if patterns else "no log groups"
    return [
        Problem(
            code=Code.LOG_GROUP_NOT_ALLOWED,
            resource=f"log-group/{name}",
            evidence=f"This installation may own {allowed}.",
            remedy="Add a pattern that matches this name to the installation's AllowedLogGroups parameter.",
        )
    ]


def _listener_problems(resource: str, arn: str, patterns: list[str]) -> list[Problem]:
    if _matches(arn, patterns):
        return []
    allowed = f"only on listeners that match {', '.join(patterns)}" if patterns else "on no listener"
    evidence = f"This installation may own rules {allowed}."
    remedy = f"Add a pattern that matches {arn} to the installation's AllowedListenerArns parameter."
    return [Problem(code=Code.LISTENER_NOT_ALLOWED, resource=resource, evidence=evidence, remedy=remedy)]


def _auto_scaling_group_problems(resource: str, name: str, patterns: list[str]) -> list[Problem]:
    if _matches(name, patterns):
        return []
    allowed = f"only Auto Scaling groups that match {', '.join(patterns)}" if patterns else "no Auto Scaling group"
    evidence = f"This installation may use {allowed}."
    remedy = f"Add a pattern that matches {name} to the installation's AllowedAutoScalingGroups parameter."
    return [Problem(code=Code.AUTO_SCALING_GROUP_NOT_ALLOWED, resource=resource, evidence=evidence, remedy=remedy)]


def role_problems(resource: str, settings: Any, role_prefix: str, patterns: list[str]) -> list[Problem]:
    arns = sorted({role_arn(role, role_prefix) for role in named_roles(settings)})
    return [
        Problem(
            code=Code.ROLE_NOT_ALLOWED,
            resource=resource,
            evidence=f"{arn} is not among the roles that this installation may pass: {', '.join(patterns)}.",
            remedy="Use such a role, or add this one to the installation's PassableRoleArns parameter.",
        )
        for arn in arns
        if not _matches(arn, patterns)
    ]


def role_arn(role: str, role_prefix: str) -> str:
    return role if role.startswith("arn:") else role_prefix + role.lstrip("/")


def named_roles(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from named_roles(item)
    elif isinstance(value, dict):
        for key, member in value.items():
            if key in ROLE_FIELDS and isinstance(member, str) and member:
                yield member
            elif key not in FREE_FORM:
                yield from named_roles(member)


def _matches(text: str, patterns: list[str]) -> bool:
    """Return whether the text matches any pattern. As in IAM, `*` and `?` are the only wildcards."""
    expressions = (re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".") for pattern in patterns)
    return any(re.fullmatch(expression, text) for expression in expressions)
