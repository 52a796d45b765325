"""Reads and evaluates IAM policy documents."""

import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ebbtide_sandbox.calls import Json, SandboxError

Context = Mapping[str, str | Sequence[str]]


def _like(pattern: str, value: str) -> bool:
    return _wildcards(pattern).fullmatch(value) is not None


def _arn_like(pattern: str, arn: str) -> bool:
    """AWS compares each of an ARN's six parts separately, so a wildcard covers only its own."""
    patterns = pattern.split(":", 5)
    parts = arn.split(":", 5)
    return len(patterns) == len(parts) == 6 and all(map(_like, patterns, parts))


@functools.lru_cache(maxsize=4096)
def _wildcards(pattern: str) -> re.Pattern[str]:
    return re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), re.DOTALL)


_COMPARISONS: dict[str, Callable[[str, str], bool]] = {
    "StringEquals": str.__eq__,
    "StringEqualsIgnoreCase": lambda wanted, value: wanted.lower() == value.lower(),
    "StringLike": _like,
    "ArnEquals": _arn_like,
    "ArnLike": _arn_like,
    "Bool": lambda wanted, value: wanted.lower() == value.lower(),
    "NumericLessThan": lambda wanted, value: float(value) < float(wanted),
}


def _strings(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [item if isinstance(item, str) else json.dumps(item) for item in values]


@dataclass(frozen=True)
class Condition:
    operator: str
    key: str
    wanted: list[str]

    def holds(self, context: Context) -> bool:
        quantifier, _, operator = self.operator.rpartition(":")
        given = next((value for key, value in context.items() if key.lower() == self.key.lower()), [])
        values = _strings(given)
        if operator == "Null":
            return (not values) == (self.wanted[0] == "true")
        negated = "Not" in operator
        compare = _COMPARISONS.get(operator.removesuffix("IfExists").replace("Not", ""))
        if compare is None:
            raise SandboxError(f"The sandbox does not know the condition operator {self.operator}.")
        if not values:
            return operator.endswith("IfExists") or quantifier == "ForAllValues" or (negated and not quantifier)
        if not quantifier and not isinstance(given, str):
            return False  # AWS defines a comparison with a list only through ForAnyValue or ForAllValues.
        matches = [any(compare(wanted, value) for wanted in self.wanted) != negated for value in values]
        return all(matches) if quantifier == "ForAllValues" else any(matches)


@dataclass(frozen=True)
class Statement:
    allows: bool
    actions: list[str]
    other_actions: bool
    resources: list[str]
    other_resources: bool
    principals: list[str] | None
    conditions: list[Condition]
    source: Json = field(default_factory=dict, compare=False)  # As the policy writes it.

    def matching_actions(self, action: str, resource: str, context: Context, service: str | None) -> list[str]:
        """The action patterns through which this statement applies. Empty when it does not."""
        actions = [pattern for pattern in self.actions if _like(pattern.lower(), action.lower())]
        if self.other_actions:
            actions = [] if actions else [action]
        applies = (
            actions
            and any(_like(pattern, resource) for pattern in self.resources) != self.other_resources
            and (self.principals is None or "*" in self.principals or service in self.principals)
            and all(condition.holds(context) for condition in self.conditions)
        )
        return actions if applies else []


def read_policy(document: Json | str | None) -> list[Statement]:
    statements = (json.loads(document) if isinstance(document, str) else document or {}).get("Statement", [])
    return [_read_statement(item) for item in (statements if isinstance(statements, list) else [statements])]


def _read_statement(statement: Json) -> Statement:
    principal = statement.get("Principal")
    if isinstance(principal, dict):
        principal = [name for names in principal.values() for name in _strings(names)]
    return Statement(
        allows=statement["Effect"] == "Allow",
        actions=_strings(statement.get("Action", statement.get("NotAction", []))),
        other_actions="NotAction" in statement,
        resources=_strings(statement.get("Resource", statement.get("NotResource", []))),
        other_resources="NotResource" in statement,
        principals=None if principal is None else _strings(principal),
        conditions=[
            Condition(operator, key, _strings(wanted))
            for operator, keys in statement.get("Condition", {}).items()
            for key, wanted in keys.items()
        ],
        source=statement,
    )


@dataclass(frozen=True)
class Verdict:
    grants: list[str]  # The action patterns that allow it. Empty when it is denied.
    explicit_deny: bool = False


def evaluate(
    statements: list[Statement], action: str, resource: str, context: Context, service: str | None = None
) -> Verdict:
    grants: list[str] = []
    for statement in statements:
        matching = statement.matching_actions(action, resource, context, service)
        if matching and not statement.allows:
            return Verdict([], explicit_deny=True)
        grants += matching
    return Verdict(grants)
