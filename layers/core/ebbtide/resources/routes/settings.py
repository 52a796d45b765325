"""A route as a flat map of settings, and which changes to them AWS allows."""

from ebbtide.decisions._listener_rules import CONDITIONS, addresses_of
from ebbtide.decisions._plan_notices import not_reset
from ebbtide.decisions._route_shapes import defaults_for
from ebbtide.model.base import Json
from ebbtide.model.request import Request
from ebbtide.resources.terms import Comparison, Place, Proposal, after, grouped, members, tag_fields, with_defaults

PREFIX = "route"
FORWARD = "forward"
"""The value of `actions` while the rule sends requests to the route's groups. Otherwise it is what the rule does."""
ALTERNATE = "alternateTargetGroup"
CHOSEN = "chosen"
"""A `priority`: any at which the rule gets its requests."""
BEHIND = "behind"
"""A `priority`: any at which the rule takes none from another."""

_NESTED = ("matcher", "attributes")
_INTERVAL = "targetGroup.healthCheckIntervalSeconds"
_TIMEOUT = "targetGroup.healthCheckTimeoutSeconds"


def requested(request: Request, place: Place) -> dict[str, Json]:
    return {entry["serviceName"]: settings_of(entry["route"]) for entry in request.services if "route" in entry}


def settings_of(route: Json) -> Json:
    """The container and the role are settings of the service, and are left out."""
    settings = {"listenerArn": route["listenerArn"]} | {key: sorted(route[key]) for key in CONDITIONS if route.get(key)}
    settings |= {"priority": route["priority"]} if "priority" in route else {}
    return settings | {"actions": FORWARD} | group_fields(route.get("targetGroup", {}))


def group_fields(group: Json) -> Json:
    flat = {name: value for name, value in group.items() if name not in (*_NESTED, "tags")}
    for name in _NESTED:
        flat |= grouped(name, group.get(name, {}))
    return grouped("targetGroup", flat) | tag_fields(group.get("tags", {}))


def group_in(settings: Json, index: int = 0) -> Json:
    """Return the `targetGroup` that the settings describe, without tags.

    Where a route's two groups differ, a field holds a list of their values.
    """
    flat = members("targetGroup", settings)
    flat = after({}, {name: value[index] if isinstance(value, list) else value for name, value in flat.items()})
    nested = {name: members(name, flat) for name in _NESTED}
    return {name: value for name, value in flat.items() if "." not in name} | {
        name: value for name, value in nested.items() if value
    }


def claims(name: str, settings: Json, location: Json) -> dict[str, str]:
    listener = location["listenerArn"]
    addresses = addresses_of(settings) if any(settings.get(key) for key in CONDITIONS) else ()
    claimed = {f"{host}{path} on {listener.rpartition(':')[2]}": listener for host, path in addresses}
    return claimed | group_claim(location["groups"][0])


def group_claim(name: str) -> dict[str, str]:
    return {f"target-group/{name}": "region:target-groups"}


def compare(proposal: Proposal) -> Comparison:
    changes = with_defaults(proposal.changes, defaults_for(after(proposal.live, proposal.changes)), proposal.live)
    # A priority or a fixed field that is no longer named stays.
    resets = (name for name, value in changes.items() if value is None)
    staying = [name for name in resets if not name.startswith(("tags.", "actions", ALTERNATE))]
    comparison = Comparison({name: value for name, value in changes.items() if name not in staying})
    if proposal.action != "undo":
        comparison.changes |= _fitting_checks(after(proposal.live, comparison.changes), proposal.desired)
        unknown = (name for name in staying if ".attributes." in name)
        comparison.warnings = [not_reset(f"{PREFIX}/{proposal.name}", name) for name in unknown]
    return comparison


def _fitting_checks(settings: Json, desired: Json) -> Json:
    """A check must time out before the next is due, so the one of the two that the request does not name gives way."""
    group = group_in(settings)
    interval = group.get("healthCheckIntervalSeconds", 30)
    timeout = group.get("healthCheckTimeoutSeconds", 5)
    if timeout < interval:
        return {}
    return {_INTERVAL: timeout + 1} if _TIMEOUT in desired else {_TIMEOUT: interval - 1}
