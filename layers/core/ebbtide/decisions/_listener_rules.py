"""Which of a listener's rules gets which requests, and where among them a new one belongs."""

import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.result import Problem

CONDITIONS = {"hosts": ("host-header", "HostHeaderConfig"), "paths": ("path-pattern", "PathPatternConfig")}
_HIGHEST = 50_000
_BAND = 10_000

Address = tuple[str, str]
"""A host and a path, either of which may hold the wildcards `*` and `?`."""


@dataclass(frozen=True)
class Rule:
    arn: str
    priority: int
    addresses: frozenset[Address]
    is_narrowed: bool = False
    """It has further conditions, such as a source address."""

    @classmethod
    def read(cls, rule: Json) -> "Rule":
        is_narrowed = bool(other_conditions(rule))
        return cls(rule["RuleArn"], int(rule["Priority"]), addresses_of(hosts_and_paths(rule)), is_narrowed)

    def shares(self, addresses: frozenset[Address]) -> bool:
        return not self.is_narrowed and not self.addresses.isdisjoint(addresses)

    def covers_any(self, addresses: Iterable[Address]) -> bool:
        """Return whether this matches every request for one of the addresses."""
        pairs = product(self.addresses, addresses)
        return not self.is_narrowed and any(all(map(_covers, mine, theirs)) for mine, theirs in pairs)

    def overlaps(self, addresses: Iterable[Address]) -> bool:
        return any(all(map(_overlap, mine, theirs)) for mine, theirs in product(self.addresses, addresses))

    def __str__(self) -> str:
        return f"the rule of priority {self.priority} ({', '.join(sorted(map(''.join, self.addresses)))})"


def addresses_of(route: Json) -> frozenset[Address]:
    hosts = [host.lower() for host in route.get("hosts") or ["*"]]
    return frozenset(product(hosts, ["/*" if path == "*" else path for path in route.get("paths") or ["*"]]))


def hosts_and_paths(rule: Json) -> Json:
    found: Json = {key: [] for key in CONDITIONS}
    for condition, (key, (name, typed)) in product(rule["Conditions"], CONDITIONS.items()):
        if condition["Field"] == name:
            found[key] = sorted(condition.get(typed, condition).get("Values", []))
    return found


def other_conditions(rule: Json) -> list[Json]:
    """Return the conditions that a route does not write, as input. AWS shows some in two forms, and takes only one."""
    typed_forms = dict(CONDITIONS.values())
    return [
        {key: value for key, value in each.items() if key != "Values" and not (key == "RegexValues" and len(each) > 2)}
        for each in rule["Conditions"]
        if each["Field"] not in typed_forms or not each.get(typed_forms[each["Field"]], each).get("Values")
    ]


def weights_of(actions: list[Json]) -> dict[str, int]:
    """Return the weight of each target group that the actions forward to, by ARN."""
    weights: dict[str, int] = {}
    for action in (each for each in actions if each["Type"] == "forward"):
        groups = action.get("ForwardConfig", {}).get("TargetGroups") or [action]
        weights |= {each["TargetGroupArn"]: each.get("Weight", 1) for each in groups}
    return weights


def is_plain(rule: Json, groups: Collection[str]) -> bool:
    """Return whether the rule does no more than a route's: forward some hosts and paths to these groups."""
    only_forwards = len(rule["Actions"]) == 1 and weights_of(rule["Actions"]).keys() == {*groups}
    return only_forwards and not other_conditions(rule) and not rule.get("Transforms")


def fitting_priorities(addresses: frozenset[Address], rules: Collection[Rule]) -> range:
    """Return the priorities ahead of every rule that would hide these addresses, and behind the others that overlap."""
    end = min((each.priority for each in rules if each.covers_any(addresses)), default=_HIGHEST + 1)
    ahead = (each.priority for each in rules if each.priority < end and each.overlaps(addresses))
    return range(max(ahead, default=0) + 1, end)


def choose_priority(addresses: frozenset[Address], rules: Collection[Rule], seed: str) -> int:
    """Return a free priority, a fitting one if there is one.

    The bands put narrower addresses first, also among rules that are created together.
    """
    fitting = fitting_priorities(addresses, rules)
    has_wild_host = any(re.search(r"[*?]", host) for host, _ in addresses)
    has_any_path = any(path == "/*" for _, path in addresses)
    first = (1 + 2 * has_wild_host + has_any_path) * _BAND
    band = range(max(first, fitting.start), min(first + _BAND, fitting.stop))
    options = (band, fitting, range(first, first + _BAND))
    return next(priority for each in options for priority in _free(each, rules, seed))


def priority_behind(priority: int, addresses: frozenset[Address], rules: Collection[Rule], seed: str) -> int:
    """Return a priority at which a rule takes no request from another. That is this one, if it takes none or must."""
    last = max((each.priority for each in rules if each.overlaps(addresses)), default=0)
    return next(_free(range(last + 1, _HIGHEST + 1), rules, seed), priority) if last > priority else priority


def _free(priorities: range, rules: Collection[Rule], seed: str) -> Iterator[int]:
    """Each seed starts at another number, so that stacks which choose at once seldom collide."""
    taken = {each.priority for each in rules}
    start = zlib.crc32(seed.encode())
    rotated = (priorities[(start + step) % len(priorities)] for step in range(len(priorities)))
    return (priority for priority in rotated if priority not in taken)


def hidden_by(resource: str, own: Rule, rules: Iterable[Rule]) -> list[Problem]:
    remedy = (
        "Give that rule a higher number, or the route a lower `priority`. Until then it does not get those requests."
    )
    return [
        Problem(code=Code.ROUTE_HIDDEN, resource=resource, evidence=f"It is hidden by {each}.", remedy=remedy)
        for each in rules
        if each.priority < own.priority and each.covers_any(own.addresses)
    ]


def priority_taken(resource: str, holder: Rule) -> Problem:
    evidence = f"The listener already has {holder}."
    remedy = "Give another `priority`, or leave it out to have one chosen."
    return Problem(code=Code.PRIORITY_TAKEN, resource=resource, evidence=evidence, remedy=remedy)


def _covers(pattern: str, other: str) -> bool:
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "[^*]"), other))


def _overlap(one: str, other: str) -> bool:
    """Return whether some text matches both patterns."""

    @cache
    def rest_overlaps(i: int, j: int) -> bool:
        mine, theirs = one[i : i + 1], other[j : j + 1]
        if "*" in (mine, theirs):
            return bool((mine and rest_overlaps(i + 1, j)) or (theirs and rest_overlaps(i, j + 1)))
        if not mine or not theirs:
            return mine == theirs
        return (mine == theirs or "?" in (mine, theirs)) and rest_overlaps(i + 1, j + 1)

    return rest_overlaps(0, 0)
