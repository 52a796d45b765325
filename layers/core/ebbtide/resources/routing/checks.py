"""What stands in the way of a request's routes on one listener: other rules, and the balancer's quotas."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ebbtide.aws import _balancers as balancers
from ebbtide.decisions import _listener_rules as listener_rules
from ebbtide.decisions._listener_rules import Rule, addresses_of, choose_priority, fitting_priorities
from ebbtide.decisions._routes import balancer_of
from ebbtide.model._codes import Code
from ebbtide.model.result import Problem
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.routes.settings import ALTERNATE
from ebbtide.resources.routing.locating import Located, rules_on

_RULES_QUOTA = "rules-per-application-load-balancer"
_GROUPS_QUOTA = "target-groups-per-application-load-balancer"
_DEFAULT_QUOTA = 100


def check_listener(draft: Draft, listener: str, routes: list[Located], leaving: set[str]) -> None:
    """Judge each route by the listener as the run will leave it. `leaving` has the rules that the run removes."""
    present = {each["RuleArn"]: Rule.read(each) for each in rules_on(draft.run, listener)}
    own = {arn for each in routes for arn in each.parts.rule_arns}
    foreign = [rule for arn, rule in present.items() if arn not in own | leaving]
    planned: list[Rule] = []
    for route in sorted(routes, key=lambda each: not each.parts.rules):
        current = present.get(next(iter(route.parts.rule_arns), ""))
        rule = _planned_rule(route, current, foreign + planned)
        planned.append(rule)
        is_moving = current is None or current.addresses != rule.addresses
        holders = (each for each in present.values() if each is not current and each.arn not in leaving)
        taken = (each for each in holders if each.priority == route.route.get("priority"))
        draft.problems += [listener_rules.priority_taken(route.resource, each) for each in taken]
        if is_moving:
            draft.problems += [_conflict(route, each) for each in foreign if each.shares(rule.addresses)]
        if is_moving or (current and current.priority != rule.priority):
            draft.warnings += _hides(route, rule, foreign)
        _wait_for_leaving(draft, route, rule, [present[arn] for arn in sorted(leaving & present.keys())])
    for route, rule in zip(sorted(routes, key=lambda each: not each.parts.rules), planned, strict=True):
        draft.warnings += listener_rules.hidden_by(route.resource, rule, foreign + planned)


def check_quotas(draft: Draft, routes: list[Located]) -> None:
    run = draft.run
    for balancer in sorted({balancer_of(each.route["listenerArn"]) for each in routes}):
        on_it = [each for each in routes if balancer_of(each.route["listenerArn"]) == balancer]
        new_rules = [each for each in on_it if not each.parts.rules]
        new_groups = [each for each in on_it if not each.parts.balancers]
        new_groups += [each for each in on_it if each.placement.settings[ALTERNATE] and not each.parts.alternate]
        if not new_rules + new_groups:
            continue
        quotas = run.remember("balancer quotas", balancers.quotas)
        used = run.remember(f"use of {balancer}", partial(_use_of, balancer))
        for quota, new in ((_RULES_QUOTA, new_rules), (_GROUPS_QUOTA, new_groups)):
            if new and used[quota] + len(new) > (most := quotas.get(quota, _DEFAULT_QUOTA)):
                draft.problems.append(_full(new, balancer, quota, used[quota], most))


def _planned_rule(route: Located, current: Rule | None, others: list[Rule]) -> Rule:
    addresses = addresses_of(route.route)
    priority = route.route.get("priority")
    choose = partial(choose_priority, addresses, others, seed=route.placement.location["groups"][0])
    if current is None:
        return Rule(route.resource, priority or choose(), addresses)
    fitting = fitting_priorities(addresses, others)
    if priority is None and current.addresses != addresses and current.priority not in fitting and choose() in fitting:
        priority = route.placement.settings["priority"] = choose()
    return replace(current, priority=priority or current.priority, addresses=addresses)


def _wait_for_leaving(draft: Draft, route: Located, rule: Rule, leaving: list[Rule]) -> None:
    """A rule that the run removes keeps its requests and its priority until then."""
    in_the_way = [
        each for each in leaving if each.shares(rule.addresses) or each.priority == route.route.get("priority")
    ]
    if in_the_way:
        route.placement.location["leaving"] = [each.arn for each in in_the_way]
        route.placement.follows_removals = True
    if route.placement.replaces is None and any(each.shares(rule.addresses) for each in in_the_way):
        evidence = "It takes the address of a route that is being removed. That answers 503 while its tasks drain."
        remedy = "To avoid that, move the address from one listed route to the other, and prune in a later deploy."
        draft.warnings.append(
            Problem(code=Code.ROUTE_DOWNTIME, resource=route.resource, evidence=evidence, remedy=remedy)
        )


def _conflict(route: Located, other: Rule) -> Problem:
    evidence = f"The listener already has {other}, for the same host and path: {other.arn}."
    remedy = (
        "Use other hosts or paths. If that rule is another stack's, or this one's and no longer listed, remove it "
        "there. If it is yours, name its group in targetGroup.name and deploy with `adopt`."
    )
    return Problem(code=Code.ROUTE_CONFLICT, resource=route.resource, evidence=evidence, remedy=remedy)


def _hides(route: Located, rule: Rule, others: list[Rule]) -> Iterator[Problem]:
    for other in (each for each in others if each.priority > rule.priority and each.overlaps(rule.addresses)):
        share = "all" if all(rule.covers_any([address]) for address in other.addresses) else "some"
        evidence = f"It comes before {other}, and takes {share} of the requests that this rule gets now."
        remedy = "Nothing, if you meant that. Otherwise narrow the route, or give it a higher `priority`."
        yield Problem(code=Code.ROUTE_HIDES_RULE, resource=route.resource, evidence=evidence, remedy=remedy)


def _use_of(balancer: str) -> dict[str, int]:
    rules = (rule for rules in balancers.rules_of_balancer(balancer).values() for rule in rules)
    return {_RULES_QUOTA: sum(not rule["IsDefault"] for rule in rules), _GROUPS_QUOTA: balancers.count_groups(balancer)}


def _full(new: list[Located], balancer: str, quota: str, used: int, most: int) -> Problem:
    what = "rules" if quota == _RULES_QUOTA else "target groups"
    name = f"{what.title()} per Application Load Balancer"
    evidence = f'{balancer} has {used} {what} and needs {len(new)} more. The quota "{name}" ({quota}) is {most}.'
    remedy = "Tear down stacks that you no longer need, or use another load balancer. "
    remedy += "Service Quotas can raise this one." if quota == _RULES_QUOTA else "AWS does not raise this one."
    return Problem(code=Code.BALANCER_FULL, resource=new[0].resource, evidence=evidence, remedy=remedy)
