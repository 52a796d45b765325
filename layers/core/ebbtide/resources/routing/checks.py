"""What stands in the way of a request's routes on one listener: other rules, and the balancer's quotas."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ebbtide.aws import _balancers as balancers
from ebbtide.decisions import _listener_rules as listener_rules
from ebbtide.decisions._listener_rules import CONDITIONS, Rule, addresses_of, choose_priority, fitting_priorities
from ebbtide.decisions._routes import balancer_of
from ebbtide.model._codes import Code
from ebbtide.model.result import Problem
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.routes.settings import ALTERNATE, CHOSEN, settings_of
from ebbtide.resources.routing.locating import Located, rules_on

_RULES_QUOTA = "rules-per-application-load-balancer"
_GROUPS_QUOTA = "target-groups-per-application-load-balancer"
_DEFAULT_QUOTA = 100
_WHAT_IS_CHECKED = tuple(
    f"targetGroup.{name}" for name in ("healthCheckPath", "healthCheckPort", "healthCheckProtocol", "matcher")
)


def check_listener(draft: Draft, listener: str, routes: list[Located], leaving: set[str]) -> None:
    """Judge each route by the listener as the run will leave it. `leaving` has the rules that the run removes."""
    present = {each["RuleArn"]: Rule.read(each) for each in rules_on(draft.run, listener)}
    own = {arn for each in routes for arn in each.parts.rule_arns}
    foreign = [rule for arn, rule in present.items() if arn not in own | leaving]
    planned: list[Rule] = []
    for route in sorted(routes, key=lambda each: not each.parts.rules):
        current = present.get(next(iter(route.parts.rule_arns), ""))
        rule = _planned_rule(draft, route, current, foreign + planned)
        planned.append(rule)
        is_moving = current is None or current.addresses != rule.addresses
        holders = (each for each in present.values() if each is not current and each.arn not in leaving)
        taken = (each for each in holders if each.priority == route.route.get("priority"))
        draft.problems += [listener_rules.priority_taken(route.resource, each) for each in taken]
        if is_moving:
            draft.problems += [_conflict(draft, route, each) for each in foreign if each.shares(rule.addresses)]
        if is_moving or (current and current.priority != rule.priority):
            draft.warnings += _hides(route, rule, foreign)
        if route.found is None and any(each.overlaps(rule.addresses) for each in present.values()):
            route.placement.initial.setdefault("priority", CHOSEN)
        _wait_for_leaving(route, rule, [present[arn] for arn in sorted(leaving & present.keys())])
        draft.warnings += _new_health_check(draft, route)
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


def _planned_rule(draft: Draft, route: Located, current: Rule | None, others: list[Rule]) -> Rule:
    owned = draft.run.state.resources.get(route.placement.resource)
    live = route.found.settings if route.found else {}
    never_named = {key: live[key] for key in CONDITIONS if key in live and not (owned and key in owned.applied)}
    addresses = addresses_of(never_named | {key: route.route[key] for key in CONDITIONS if route.route.get(key)})
    priority = route.route.get("priority")
    choose = partial(choose_priority, addresses, others, seed=route.placement.location["groups"][0])
    if current is None:
        return Rule(route.resource, priority or route.placement.initial.get("priority") or choose(), addresses)
    # A run that was cut off may have left a new rule behind the others.
    may_move = current.addresses != addresses or (owned is not None and not owned.verified)
    fitting = fitting_priorities(addresses, others)
    if priority is None and may_move and current.priority not in fitting and choose() in fitting:
        priority = route.placement.settings["priority"] = choose()
    return replace(current, priority=priority or current.priority, addresses=addresses)


def _wait_for_leaving(route: Located, rule: Rule, leaving: list[Rule]) -> None:
    """A rule that the run removes keeps its priority until then."""
    if in_the_way := [each.arn for each in leaving if each.shares(rule.addresses) or each.priority == rule.priority]:
        route.placement.location["leaving"] = in_the_way
        route.placement.follows_removals = True


def _new_health_check(draft: Draft, route: Located) -> Iterator[Problem]:
    live = route.found.settings if route.found and route.service in draft.services else {}
    named = settings_of(route.route)
    if fields := [
        name for name in named if name.startswith(_WHAT_IS_CHECKED) and named[name] != live.get(name, named[name])
    ]:
        evidence = f"The new {', '.join(fields)} applies at once. ECS stops any running task that fails that check."
        remedy = "Nothing, if the release that serves passes it too. Otherwise first deploy one that passes both."
        yield Problem(code=Code.HEALTH_CHECK_CHANGES, resource=route.resource, evidence=evidence, remedy=remedy)


def _conflict(draft: Draft, route: Located, other: Rule) -> Problem:
    evidence = f"The listener already has {other}, for the same host and path: {other.arn}."
    remedy = "Use other hosts or paths. If that is a route which this stack no longer lists, set `prune`. "
    if route.placement.resource in draft.run.state.resources and route.found and not route.parts.rules:
        tags = " and ".join(f"{tag['key']}={tag['value']}" for tag in draft.run.owner.tags)
        remedy += f"If someone has made this route's rule again, tag it with {tags}."
    else:
        remedy += "If the rule is yours, name its group in targetGroup.name and deploy with `adopt`."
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
