"""Who answers a request: the rules as the balancers' nodes know them, and the targets behind them."""

import re
from collections import deque
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ebbtide_sandbox._balancers import held
from ebbtide_sandbox._balancers.rule_parts import actions_of, values_of, weights_of
from ebbtide_sandbox._balancers.rules import rank
from ebbtide_sandbox.calls import Json
from ebbtide_sandbox.ecs.world import Backer
from ebbtide_sandbox.scheduler import Scheduler

PROPAGATION_SECONDS = 10
OK, UNAVAILABLE = 200, 503


@dataclass(frozen=True)
class Answer:
    status: int
    revisions: set[str] = field(default_factory=set)
    services: set[str] = field(default_factory=set)


class Outage(NamedTuple):
    start: float
    end: float | None
    status: int


@dataclass(frozen=True)
class Route:
    conditions: list[Json]
    weights: dict[str, int]
    status: int = UNAVAILABLE  # The answer when no group has any weight.


class Watch:
    def __init__(self, listener_arn: str, host: str, path: str) -> None:
        self.request = listener_arn, host, path
        self.outages: list[Outage] = []
        self.has_answered = False

    def note(self, now: float, status: int) -> None:
        self.has_answered |= status == OK
        outages = self.outages
        if outages and outages[-1].end is None:
            last = outages.pop()
            if last.start < now:  # What is mended within the instant is no stretch of time.
                outages.append(last._replace(end=now))
        if self.has_answered and status != OK:
            goes_on = outages and (outages[-1].end, outages[-1].status) == (now, status)
            outages.append(Outage(outages.pop().start if goes_on else now, None, status))


Table = dict[str, dict[str, Route]]  # By listener and rule, in the order in which rules are tried.


class Traffic:
    def __init__(self, scheduler: Scheduler) -> None:
        self.health: dict[str, dict[tuple[str, int], Json]] = {}
        self._backers: dict[tuple[str, str, int], Backer] = {}
        self._scheduler = scheduler
        self._tables: deque[Table] = deque([{}])  # The one in force, and then those on their way.
        self._watches: dict[Watch, Route] = {}

    def set_target(self, group: str, target: tuple[str, int], health: Json | None, backer: Backer) -> None:
        targets = self.health.setdefault(group, {})
        if health is None:
            targets.pop(target, None)
            self._backers.pop((group, *target), None)
        else:
            targets[target], self._backers[group, *target] = health, backer
        for watch, route in self._watches.items():
            if group in route.weights:
                watch.note(self._scheduler.now, self._follow(route).status)

    def rules_changed(self) -> None:
        table = {arn: _routes(arn) for arn in held.listeners()}
        for earlier in self._tables:  # A listener itself comes and goes at once.
            for arn in earlier.keys() - table.keys():
                del earlier[arn]
            earlier.update({arn: dict(routes) for arn, routes in table.items() if arn not in earlier})
        if _in_order(table) != _in_order(self._tables[-1]):
            self._tables.append(table)
            self._scheduler.timer(PROPAGATION_SECONDS, self._arrive)
        self._look_again()

    def shift_now(self, listener_arn: str, rule_arn: str, weights: dict[str, int]) -> None:
        for table in self._tables:
            if route := table.get(listener_arn, {}).get(rule_arn):
                table[listener_arn][rule_arn] = replace(route, weights=weights)

    def answer(self, listener_arn: str, host: str, path: str) -> Answer:
        return self._follow(self._route(listener_arn, host, path))

    def watch(self, listener_arn: str, host: str, path: str) -> Watch:
        watch = Watch(listener_arn, host, path)
        self._look(watch)
        return watch

    def _arrive(self) -> None:
        self._tables.popleft()
        self._look_again()

    def _look_again(self) -> None:
        for watch in self._watches:
            self._look(watch)

    def _look(self, watch: Watch) -> None:
        route = self._watches[watch] = self._route(*watch.request)
        watch.note(self._scheduler.now, self._follow(route).status)

    def _route(self, listener_arn: str, host: str, path: str) -> Route:
        routes = self._tables[0].get(listener_arn, {}).values()
        matching = (route for route in routes if all(_matches(each, host, path) for each in route.conditions))
        return next(matching, Route([], {}))

    def _follow(self, route: Route) -> Answer:
        groups = [arn for arn, weight in route.weights.items() if weight]
        if not groups:
            return Answer(route.status)
        backers = [self._ready_in(arn) for arn in groups]
        served = all(ready or _has_other_targets(arn) for arn, ready in zip(groups, backers, strict=True))
        everyone = [each for ready in backers for each in ready]
        revisions, services = {each.revision for each in everyone}, {each.service for each in everyone}
        return Answer(OK if served else UNAVAILABLE, revisions, services)

    def _ready_in(self, group: str) -> list[Backer]:
        targets = self.health.get(group, {}) if group in held.elb().target_groups else {}
        return [self._backers[group, *target] for target, health in targets.items() if health["State"] == "healthy"]


def _has_other_targets(arn: str) -> bool:
    """Those registered by hand are taken to be healthy."""
    group = held.elb().target_groups.get(arn)
    return bool(group and group.targets)


def _in_order(table: Table) -> list[list[tuple[str, Route]]]:
    return [list(table[arn].items()) for arn in sorted(table)]


def _routes(listener_arn: str) -> dict[str, Route]:
    routes = {}
    for rule in sorted(held.listener(listener_arn).rules.values(), key=rank):
        actions = actions_of(rule)
        configs = (each.get("FixedResponseConfig") or each.get("RedirectConfig") for each in actions)
        status = next((int(each["StatusCode"][-3:]) for each in configs if each), UNAVAILABLE)
        routes[rule.arn] = Route(rule.conditions, weights_of(actions), status)
    return routes


def _matches(condition: Json, host: str, path: str) -> bool:
    """The request is a GET without further headers or a query, from no address in particular."""
    kind = condition["Field"]
    text = {"host-header": host, "path-pattern": path.partition("?")[0], "http-request-method": "GET"}.get(kind)
    if text is None:
        return False
    patterns = (re.escape(value).replace(r"\*", ".*").replace(r"\?", ".") for value in values_of(condition))
    return bool(re.fullmatch("|".join(patterns), text, re.IGNORECASE if kind == "host-header" else 0))
