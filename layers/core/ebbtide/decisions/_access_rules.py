"""Reading access rules, and judging a sender's needs by them."""

import json
import re
from collections.abc import Iterable, Iterator

from pydantic import TypeAdapter, ValidationError

from ebbtide.decisions._access_needs import Need
from ebbtide.model._access import ACTIONS, WAYS_IN, Access, Rule, Sender
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Problem

_MOST_PROBLEMS = 20


def read_rules(text: str) -> list[Rule]:
    """Raise ValueError, which says what is wrong, unless every rule can be understood."""
    try:
        rules = TypeAdapter(list[Rule]).validate_python(json.loads(text.encode(), object_pairs_hook=_without_repeats))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"rule {part + 1}" for part in first["loc"][:1] if isinstance(part, int))
        place += "".join(f", key {part}" for part in first["loc"][1:2])
        raise ValueError(f"{place or 'the whole'}: {first['msg']}") from None
    for number, rule in enumerate(rules, 1):
        if unknown := [each for each in rule.actions if not any(matches(name, [each]) for name in ACTIONS)]:
            raise ValueError(f"rule {number}: {unknown[0]} is not one of the actions {', '.join(ACTIONS)}")
        if unknown := [each for each in rule.roles if each.startswith("@") and each not in WAYS_IN]:
            raise ValueError(f"rule {number}: {unknown[0]} is not one of {', '.join(WAYS_IN)}")
        if arns := [each for each in rule.roles + rule.users if ":" in each or "/" in each]:
            raise ValueError(f"rule {number}: write {arns[0]} as its name alone")
    return rules


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    keys = [key for key, _ in pairs]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise ValueError(f"a rule has the key {repeated[0]} twice")
    return dict(pairs)


def names_sender(rule: Rule, sender: Sender) -> bool:
    if sender.kind == "user":
        return matches(sender.name, rule.users)
    if sender.kind == "role":  # IAM would let a role be named @events.
        return matches(sender.name, (each for each in rule.roles if not each.startswith("@")))
    return any(each in rule.roles for each in (sender.name, sender.unique_id) if each)


def narrow(access: Access, needs: Iterable[Need], resource: str) -> None:
    """Keep the rules that allow all of these. If none does, refuse with what the nearest one lacks."""
    who = f"the {access.sender.kind} {access.sender.name}"
    if not access.rules:
        remedy = "Send it as another role, or have an administrator add a rule."
        raise Rejected(refusal(resource, f"No access rule names {who}.", remedy))
    wanted = list(dict.fromkeys(needs))
    lacks = [_lacking(rule, wanted) for rule in access.rules]
    if all(lacks):
        nearest = min(lacks, key=lambda each: (any(need.key == "stacks" for need in each), len(each)))
        raise Rejected(*(_lack(resource, who, need) for need in nearest[:_MOST_PROBLEMS]))
    access.rules = [rule for rule, lacking in zip(access.rules, lacks, strict=True) if not lacking]


def matches(text: str, patterns: Iterable[str]) -> bool:
    """`*` and `?` are the wildcards. A host may have them too, and `?` is too narrow to stand for its `*`."""
    expressions = (re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "[^*]") for pattern in patterns)
    return any(re.fullmatch(expression, text) for expression in expressions)


def refusal(resource: str, evidence: str, remedy: str) -> Problem:
    return Problem(code=Code.NOT_ALLOWED, resource=resource, evidence=evidence, remedy=remedy)


def _lacking(rule: Rule, needs: list[Need]) -> list[Need]:
    allowed = rule.to_json() | {"hosts": [each.lower() for each in rule.hosts]}
    return [need for need in needs if not _is_allowed(need, allowed[need.key])]


def _is_allowed(need: Need, patterns: list[str]) -> bool:
    if need.key == "passRoles":  # `role/preview-*` is not meant for `role/preview-x/production`.
        role = need.names[0].rpartition("/")[2]
        patterns = [each for each in patterns if "/" not in each or matches(role, [each.rpartition("/")[2]])]
    return any(matches(name, patterns) for name in need.names)


def doubts(rules: list[Rule], account: str) -> Iterator[str]:
    """Yield what can be read, and yet cannot be meant."""
    if not rules:
        yield "There is no rule, so every request is refused."
    for number, rule in enumerate(rules, 1):
        needed = {"roles or users": rule.roles + rule.users, "stacks": rule.stacks, "actions": rule.actions}
        empty = (key for key, patterns in (needed | {"clusters": rule.clusters}).items() if not patterns)
        yield from (f"Rule {number} has no {key}." for key in empty)
        yield from (f"Rule {number}: write the cluster {each} by name." for each in rule.clusters if ":" in each)
        for each in rule.pass_roles:
            owner = each.split(":")[4:5]
            if not each.startswith(("arn:", "*")) or (owner and not matches(account, owner)):
                yield f"Rule {number}: {each} matches the ARN of no role in this account."


def _lack(resource: str, who: str, need: Need) -> Problem:
    evidence = (
        f"No one access rule allows all of this request from {who}. The nearest lacks the {need.what} {need.names[0]}."
    )
    return refusal(resource, evidence, f"Do without it, or have an administrator add it to that rule's `{need.key}`.")
