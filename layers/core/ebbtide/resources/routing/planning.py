"""Planning a request's routes as far as its services depend on them. The engine of simple kinds does the rest."""

from ebbtide.decisions import ownership
from ebbtide.decisions._routes import groups_of, possible_targets, swaps_groups, target_type
from ebbtide.decisions.intake.references import check_service
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Problem
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.routes import PREFIX
from ebbtide.resources.routes.reading import Parts
from ebbtide.resources.routes.settings import ALTERNATE, group_claim
from ebbtide.resources.routing import attaching, checks
from ebbtide.resources.routing.locating import Located, locate, own_routes
from ebbtide.resources.simple import kinds
from ebbtide.resources.task_definitions.resolving import Resolved


def plan_routes(draft: Draft, revisions: dict[str, Resolved]) -> bool:
    """Place each route, and add its group to its service. Return whether all of them could be placed."""
    routes: list[Located] = []
    entries = []
    for index, entry in enumerate(draft.request.services):
        resolved = revisions.get(entry.get("taskDefinition", ""))
        try:
            _check_groups_are_no_others(draft, entry)
            if resolved and "route" in entry:
                entry = _with_route(draft, entry, resolved, routes, f"services[{index}]")
            elif resolved:
                entry = _with_unlisted_route(draft, entry, resolved.definition)
        except Rejected as rejected:
            draft.problems += rejected.problems
            entry = {key: value for key, value in entry.items() if key != "route"}
        entries.append(entry)
    is_whole = len(routes) == sum("route" in entry for entry in draft.request.services)
    draft.request = draft.request.model_copy(update={"services": entries})
    if is_whole:
        leaving = _leaving_rules(draft)
        for listener in sorted({each.route["listenerArn"] for each in routes}):
            on_it = [each for each in routes if each.route["listenerArn"] == listener]
            checks.check_listener(draft, listener, on_it, leaving)
        checks.check_quotas(draft, routes)
    return is_whole


def _with_route(draft: Draft, entry: Json, resolved: Resolved, routes: list[Located], path: str) -> Json:
    route = entry["route"]
    name = entry["serviceName"]
    targets = possible_targets(route, resolved.definition)
    if len(targets) != 1:
        raise Rejected(*check_service(entry, resolved.as_ecs_judges, path))
    located = locate(draft, entry, resolved.definition, targets[0]["containerPort"])
    location = located.placement.location
    location["target"] = targets[0]
    on_record = [draft.run.state.resources[resource].location for resource in own_routes(draft.run, name)]
    own_groups = [group for each in (location, *on_record) for group in each["groups"]]
    _check_no_group_is_dropped(draft, entry, own_groups)
    # Once ECS has swapped the groups, the traffic may be on either, whatever the strategy has become.
    swapping = attaching.swapping_now(draft.services.get(name, {}), own_groups)
    if swapping is not None or swaps_groups(entry):
        swapping = (swapping or {}) | ({"roleArn": route["roleArn"]} if "roleArn" in route else {})
    located.placement.settings[ALTERNATE] = swapping is not None
    draft.placements[located.resource] = located.placement
    routes.append(located)
    return attaching.attached(entry, location, located.parts, targets[0], swapping)


def _with_unlisted_route(draft: Draft, entry: Json, definition: Json) -> Json:
    """A route that is no longer listed stays until it is pruned, and its service stays behind it."""
    run = draft.run
    name = entry["serviceName"]
    own = own_routes(run, name)
    listed = groups_of(entry.get("loadBalancers", []))
    for resource, found in own.items():
        location = run.state.resources[resource].location
        if run.options.prune and listed & {*location["groups"]}:
            evidence = "`prune` would delete its target group, and the service's loadBalancers still list that."
            raise _refusal(Code.STILL_IN_USE, resource, evidence, "List the route again, or stop using its group.")
        parts = Parts.of(found)
        if not run.options.prune and parts.primary and parts.rules:
            earlier = location["target"]
            guesses: tuple[Json, ...] = (earlier, {"containerName": earlier["containerName"]}, {})
            targets = next((each for guess in guesses if len(each := possible_targets(guess, definition)) == 1), None)
            if targets is None or found.settings["targetGroup.targetType"] != target_type(definition):
                evidence = "The route is not pruned, and does not fit the task definition's ports or network mode."
                raise _refusal(Code.ROUTE_CONFLICT, resource, evidence, "Set `prune` to remove it, or list it again.")
            swapping = attaching.swapping_now(draft.services.get(name, {}), location["groups"])
            if swapping is None and parts.alternate and name not in draft.services:
                evidence = "The route stays, and has two target groups, of which a new service would fill only one."
                raise _refusal(Code.ROUTE_CONFLICT, resource, evidence, "Set `prune` to remove it, or list it again.")
            return attaching.attached(entry, location, parts, targets[0], swapping)
    return entry


def _check_no_group_is_dropped(draft: Draft, entry: Json, own_groups: list[str]) -> None:
    """A route names the service's whole `loadBalancers`, so a new one would drop what the request does not list."""
    name = entry["serviceName"]
    if "loadBalancers" in entry or own_routes(draft.run, name) or draft.run.record.action == "rollback":
        return
    entries = draft.services.get(name, {}).get("loadBalancers", [])
    earlier = draft.run.state.resources.get(f"{PREFIX}/{name}")  # Someone may have deleted its group.
    own = {*own_groups, *(earlier.location["groups"] if earlier else [])}
    if others := [each for each in entries if not groups_of([each]) & own]:
        names = ", ".join(each.get("targetGroupArn") or each["loadBalancerName"] for each in others)
        evidence = f"The service is also behind {names}, and a route would take it off that."
        remedy = "List it in loadBalancers to keep it, or write `loadBalancers: []` to drop it. To make it the route's "
        remedy += "own, name it in targetGroup.name and deploy with `adopt`."
        raise _refusal(Code.ROUTE_CONFLICT, f"{PREFIX}/{name}", evidence, remedy)


def _check_groups_are_no_others(draft: Draft, entry: Json) -> None:
    """Another stack's route may go at any time, and would take the group from under this service."""
    run = draft.run
    owned = run.state.services.get(entry["serviceName"])
    earlier = groups_of(owned.applied.get("loadBalancers", [])) if owned else set()
    for name in sorted(groups_of(entry.get("loadBalancers", [])) - earlier):
        [(claimed, scope)] = group_claim(name).items()
        if (claim := run.store.claims.get(scope, claimed)) and claim.stack != run.stack:
            raise Rejected(ownership._claimed_by_other(f"service/{entry['serviceName']}", claimed, claim.stack))


def _leaving_rules(draft: Draft) -> set[str]:
    """Return the ARNs of the stack's rules that the run will delete."""
    listed = {each.resource for each in draft.placements.values()}
    return {
        arn
        for resource, found in own_routes(draft.run).items()
        if resource not in listed and (draft.run.options.prune or kinds.usual_name(resource) in draft.placements)
        for arn in Parts.of(found).rule_arns
    }


def _refusal(code: Code, resource: str, evidence: str, remedy: str) -> Rejected:
    return Rejected(Problem(code=code, resource=resource, evidence=evidence, remedy=remedy))
