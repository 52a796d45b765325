"""The installation's limits on what a request may use. IAM enforces them; this says so first."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from ebbtide.decisions.comparison import FREE_FORM, ROLE_FIELDS
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.result import Problem


class _OutOfBounds(Problem):
    """A problem that goes once the template's `parameter`, which now holds `patterns`, has `name` too."""

    parameter: str = Field(exclude=True)
    patterns: list[str] = Field(exclude=True)
    name: str = Field(exclude=True)


def cluster_problems(cluster: str, patterns: list[str]) -> list[Problem]:
    evidence = f"This installation may use only clusters that match {', '.join(patterns)}."
    return _check(Code.CLUSTER_NOT_ALLOWED, f"cluster/{cluster}", evidence, "AllowedClusters", patterns, cluster)


def _log_group_problems(name: str, patterns: list[str]) -> list[Problem]:
    allowed = f"only log groups that match {', '.join(patterns)}" if patterns else "no log groups"
    evidence = f"This installation may own {allowed}."
    return _check(Code.LOG_GROUP_NOT_ALLOWED, f"log-group/{name}", evidence, "AllowedLogGroups", patterns, name)


def _listener_problems(resource: str, arn: str, patterns: list[str]) -> list[Problem]:
    allowed = f"only on listeners that match {', '.join(patterns)}" if patterns else "on no listener"
    evidence = f"This installation may own rules {allowed}."
    return _check(Code.LISTENER_NOT_ALLOWED, resource, evidence, "AllowedListenerArns", patterns, arn)


def _auto_scaling_group_problems(resource: str, name: str, patterns: list[str]) -> list[Problem]:
    allowed = f"only Auto Scaling groups that match {', '.join(patterns)}" if patterns else "no Auto Scaling group"
    evidence = f"This installation may use {allowed}."
    return _check(Code.AUTO_SCALING_GROUP_NOT_ALLOWED, resource, evidence, "AllowedAutoScalingGroups", patterns, name)


def role_problems(resource: str, settings: Any, role_prefix: str, patterns: list[str]) -> list[Problem]:
    problems = []
    for arn in sorted({role_arn(role, role_prefix) for role in named_roles(settings)}):
        evidence = f"{arn} is not among the roles that this installation may pass: {', '.join(patterns)}."
        problems += _check(Code.ROLE_NOT_ALLOWED, resource, evidence, "PassableRoleArns", patterns, arn)
    return problems


def _check(code: Code, resource: str, evidence: str, parameter: str, patterns: list[str], name: str) -> list[Problem]:
    if _matches(name, patterns):
        return []
    remedy = f"Add a pattern that matches {name} to the installation's {parameter} parameter."
    # An administrator will run the command, so a sender's name gets into it only if no shell or IAM reads more in it.
    if not re.fullmatch(r"[\w+=.@:/#-]+", name, re.ASCII):
        return [Problem(code=code, resource=resource, evidence=evidence, remedy=remedy)]
    bound: Json = {"parameter": parameter, "patterns": patterns, "name": name}
    return [_OutOfBounds(code=code, resource=resource, evidence=evidence, remedy=remedy, **bound)]


def _with_widening_command(problems: list[Problem], installation: str, region: str) -> list[Problem]:
    """Give those that are out of bounds one command between them, since each run of it sets a parameter whole."""
    values: dict[str, list[str]] = {}
    for each in problems:
        if isinstance(each, _OutOfBounds):
            values.setdefault(each.parameter, [*each.patterns]).append(each.name)
    words = ["make", "install", f"EBBTIDE_INSTALLATION={installation}", f"AWS_REGION={region}"]
    words += [f"{name}={shlex.quote(','.join(dict.fromkeys(patterns)))}" for name, patterns in values.items()]
    remedy = f"If it is meant, widen the bounds in the checkout that you installed from: `{' '.join(words)}`."
    return [
        Problem(**each.to_json() | {"remedy": remedy}) if isinstance(each, _OutOfBounds) else each for each in problems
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
