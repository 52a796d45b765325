"""Which target group and rule a service's `route` stands for: its own, the user's, or new ones."""

from dataclasses import dataclass
from functools import partial

from ebbtide.aws import _balancers as balancers
from ebbtide.decisions import boundaries
from ebbtide.decisions._listener_rules import Rule, addresses_of, is_plain, weights_of
from ebbtide.decisions._route_shapes import DRAIN, FIXED_DEFAULTS, QUICK_ROLLOUTS, defaults_for, fixed_fields
from ebbtide.decisions._routes import alternate_name, group_name, groups_of, new_group_name, target_type, url_of
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Problem
from ebbtide.resources.plan_draft import Draft, Placement
from ebbtide.resources.routes import PREFIX
from ebbtide.resources.routes.reading import Parts, has_targets
from ebbtide.resources.routes.settings import group_fields, group_in, settings_of
from ebbtide.resources.routes.writing import not_its_group
from ebbtide.resources.simple import kinds, records
from ebbtide.resources.simple.comparing import without_owner
from ebbtide.resources.terms import Found, after, members
from ebbtide.runtime.run import Run

_NAME = "targetGroup.name"
_BOUND_TO_PROTOCOL = ("targetGroup.matcher.", "targetGroup.healthCheckPath", "targetGroup.healthCheckProtocol")


@dataclass
class Located:
    service: str
    route: Json
    placement: Placement
    found: Found | None

    @property
    def resource(self) -> str:
        return f"{PREFIX}/{self.service}"

    @property
    def parts(self) -> Parts:
        return Parts.of(self.found)


def own_routes(run: Run, service: str | None = None) -> dict[str, Found]:
    """Return the stack's routes that exist. A service has several only if a replacement was cut off."""
    on_record = (each for each in sorted(run.state.resources) if each.startswith(f"{PREFIX}/"))
    reads = (
        (each, records.describe_once(run, each)) for each in on_record if service in (None, kinds.service_of(each))
    )
    return {resource: found for resource, found in reads if found and records.is_own(run, resource, found)}


def rules_on(run: Run, listener: str) -> list[Json]:
    return run.remember(f"rules of {listener}", partial(balancers.rules_of, listener))


def locate(draft: Draft, entry: Json, definition: Json, port: int) -> Located:
    """Raise Rejected if the route cannot be had."""
    run = draft.run
    service = entry["serviceName"]
    route = entry["route"]
    listener = _listener(run, f"{PREFIX}/{service}", route["listenerArn"])
    named = {name: value for name, value in settings_of(route).items() if name in fixed_fields()}
    fixed = {"targetGroup.targetType": target_type(definition)} | named
    initial = {"targetGroup.protocol": "HTTP", "targetGroup.port": port, "targetGroup.vpcId": listener["vpcId"]}
    located = Located(service, route, Placement(f"{PREFIX}/{service}", initial=initial | QUICK_ROLLOUTS | fixed), None)
    own = own_routes(run, service)
    needs = {
        resource: _needs_new_group(fixed, run.state.resources[resource].applied, own[resource]) for resource in own
    }
    if fitting := [resource for resource in own if not needs[resource]]:
        located.placement.resource = fitting[0]
        earlier = run.state.resources[fitting[0]].location | own[fitting[0]].location
        _place(located, listener, {key: earlier[key] for key in ("groups", "ruleArn") if key in earlier})
        located.found = own[fitting[0]]
    elif own:
        _replace(draft, located, listener, next(iter(own.values())), next(iter(needs.values())))
    else:
        _take_or_create(draft, located, listener, fixed)
    if located.found and not located.parts.primary:
        located.placement.settings |= located.placement.initial | settings_of(route)
    return located


def _listener(run: Run, resource: str, arn: str) -> Json:
    if problems := boundaries._listener_problems(resource, arn, run.settings.listener_patterns):
        raise Rejected(*problems)
    is_here = arn.split(":")[3:5] == [run.account.region, run.account.id]
    listener = run.remember(f"listener {arn}", partial(balancers.listener, arn)) if is_here else None
    if listener is None:
        evidence = f"There is no listener {arn} in this account and Region."
        remedy = "Set the route's listenerArn to one that `aws elbv2 describe-listeners` shows for your load balancer."
        raise Rejected(Problem(code=Code.LISTENER_NOT_FOUND, resource=resource, evidence=evidence, remedy=remedy))
    return listener


def _place(located: Located, listener: Json, directions: Json) -> None:
    route = located.route
    located.placement.location = {"listenerArn": route["listenerArn"]} | directions
    located.placement.settings |= after({}, {"url": url_of(route, listener)})
    located.placement.initial[_NAME] = directions["groups"][0]


def _needs_new_group(fixed: Json, applied: Json, found: Found) -> Json:
    """Return the fixed fields that are to change, with their new values."""
    resets = {name: value for name, value in FIXED_DEFAULTS.items() if name in applied}
    has_group = _NAME in found.settings
    current = found.settings | group_fields(group_in(found.settings))
    wanted = resets | fixed
    compared = wanted.keys() if has_group else wanted.keys() & {"listenerArn"}
    return {name: wanted[name] for name in compared if wanted[name] != current.get(name, FIXED_DEFAULTS.get(name))}


def _name_for(run: Run, located: Located) -> str:
    """The port is left out unless it is named, since a group is kept when the container's port changes."""
    placement = located.placement
    fixed = {name: value for name, value in placement.initial.items() if name in fixed_fields() - {"targetGroup.port"}}
    identity = [run.owner, run.cluster, FIXED_DEFAULTS | fixed, located.route.get("targetGroup", {}).get("port")]
    return str(fixed.get(_NAME) or new_group_name(run.stack, located.service, identity))


def _replace(draft: Draft, located: Located, listener: Json, earlier: Found, changes: Json) -> None:
    """The new group and rule are made beside the old ones, which serve until the rollout has ended."""
    run = draft.run
    placement = located.placement
    why = f"A target group cannot change {', '.join(sorted(changes))}."
    applied = run.state.resources[located.resource].applied if located.resource in run.state.resources else {}
    placement.initial |= _carried_over(earlier, applied, changes) | changes
    name = _name_for(run, located)
    parts = Parts.of(earlier)
    if name == earlier.settings.get(_NAME):
        remedy = "Give targetGroup another name or none, and set allowReplace."
        raise _refusal(located, Code.CANNOT_CHANGE, f"{why} The new one is made beside the old.", remedy)
    if not all(is_plain(rule, parts.groups) for rule in parts.rules):
        evidence = f"{why} A new rule would lack the conditions or actions that someone has added to this one."
        raise _refusal(located, Code.CANNOT_CHANGE, evidence, "Remove those first, and add them again afterwards.")
    seconds = int(group_in(earlier.settings).get("attributes", {}).get(DRAIN, 0)) + 45
    downtime = (
        f"Its address answers 503 from when the old tasks begin to drain until the stack's rollout has ended: "
        f"about {seconds} s, and longer if other services are still rolling or this one is replaced too."
    )
    if not run.options.allow_replace:
        raise _refusal(located, Code.REPLACE_NOT_ALLOWED, why, f"Set allowReplace to replace the route. {downtime}")
    remedy = "To avoid that, add a service under a new name, and move the users to it."
    draft.warnings.append(
        Problem(code=Code.ROUTE_DOWNTIME, resource=located.resource, evidence=downtime, remedy=remedy)
    )
    if balancers.group(name):
        raise Rejected(not_its_group(located.resource, name))
    placement.resource = f"{located.resource}/{name}"
    placement.replaces = earlier.settings
    if "listenerArn" not in changes and parts.rules and Rule.read(parts.rules[0]).shares(addresses_of(located.route)):
        placement.initial["priority"] = earlier.settings["priority"]
    _place(located, listener, {"groups": [name, alternate_name(name)]})


def _carried_over(earlier: Found, applied: Json, changes: Json) -> Json:
    """Return the old group's settings that no request has named, such as those that an operator has tuned."""
    live = group_fields(group_in(earlier.settings) | {"tags": members("tags", without_owner(earlier.settings))})
    dropped: tuple[str, ...] = (_NAME, "targetGroup.port", "targetGroup.vpcId")
    dropped += _BOUND_TO_PROTOCOL if any(name.startswith("targetGroup.protocol") for name in changes) else ()
    defaults = defaults_for(live)
    tuned = {name: value for name, value in live.items() if value != defaults.get(name, FIXED_DEFAULTS.get(name))}
    return {name: value for name, value in tuned.items() if name not in applied and not name.startswith(dropped)}


def _take_or_create(draft: Draft, located: Located, listener: Json, fixed: Json) -> None:
    """The user's group is meant if the request names it, or if it gets the route's requests for this service now."""
    run = draft.run
    entries = draft.services.get(located.service, {}).get("loadBalancers", [])
    in_use = {group_name(each["targetGroupArn"]): each for each in entries if "targetGroupArn" in each}
    addresses = addresses_of(located.route)
    rules = rules_on(run, located.route["listenerArn"])
    serving = [rule for rule in rules if Rule.read(rule).addresses & addresses]
    serving_groups = (name for rule in serving for name in _forwarded(rule) if name in in_use)
    name = fixed.get(_NAME) or next(serving_groups, None) or _name_for(run, located)
    alternate = in_use.get(name, {}).get("advancedConfiguration", {}).get("alternateTargetGroupArn")
    directions: Json = {"groups": [name, group_name(alternate) if alternate else alternate_name(name)]}
    if rule := next((each for each in serving if name in _forwarded(each)), None):
        directions["ruleArn"] = rule["RuleArn"]
    _place(located, listener, directions)
    located.found = found = records.describe_once(run, located.resource, located.placement.location)
    if found and _NAME not in fixed and name not in groups_of(entries):
        raise Rejected(not_its_group(located.resource, name))
    if found and run.options.adopt:
        has_rules = any(name in _forwarded(each) for each in rules)
        _check_adoption(draft, located, found, fixed, is_behind=name in groups_of(entries), has_rules=has_rules)


def _check_adoption(
    draft: Draft, located: Located, found: Found, fixed: Json, *, is_behind: bool, has_rules: bool
) -> None:
    parts = located.parts
    group = f"The target group {located.placement.location['groups'][0]}"
    if changes := _needs_new_group(fixed, {}, found):
        evidence = f"{group} has another {', '.join(sorted(changes))}, which AWS cannot change."
        raise _refusal(located, Code.CANNOT_CHANGE, evidence, "Adopt it as it is. A later deploy can replace it.")
    if not is_behind and any(has_targets(arn, "initial", "healthy") for arn in parts.groups):
        evidence = f"{group} has targets that are not this service's."
        raise _refusal(located, Code.ROUTE_CONFLICT, evidence, "Leave the name out, to get a group of its own.")
    if has_rules and not parts.rules:
        evidence = f"{group} gets its requests by a rule with other hosts and paths."
        raise _refusal(located, Code.ROUTE_CONFLICT, evidence, "Adopt it with those. A later deploy can change them.")
    if parts.foreign_groups:
        evidence = (
            f"Its rule also forwards to {', '.join(parts.foreign_groups)}, and a teardown would delete that rule."
        )
        raise _refusal(located, Code.ROUTE_CONFLICT, evidence, "Take the other groups out of the rule first.")
    if lost := [each for rule in parts.rules for each in Rule.read(rule).addresses - addresses_of(located.route)]:
        evidence = f"The rule that it adopts will no longer have {', '.join(sorted(map(''.join, lost)))}."
        remedy = "List those too, if they are to go on answering."
        draft.warnings.append(
            Problem(code=Code.ROUTE_DOWNTIME, resource=located.resource, evidence=evidence, remedy=remedy)
        )


def _forwarded(rule: Json) -> list[str]:
    return [group_name(arn) for arn in weights_of(rule["Actions"])]


def _refusal(located: Located, code: Code, evidence: str, remedy: str) -> Rejected:
    return Rejected(Problem(code=code, resource=located.resource, evidence=evidence, remedy=remedy))
