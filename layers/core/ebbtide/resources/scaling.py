"""A service's autoscaling, as a simple kind. `simple/kinds.py` says what each name here is for."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import combinations
from typing import Any

from ebbtide.aws import neighbours
from ebbtide.aws.calls import call, pages
from ebbtide.decisions._camel_case import from_aws, to_aws
from ebbtide.decisions._routes import balancer_of
from ebbtide.decisions._scaling_shapes import SUSPENSIONS, TRACKING, scaling_shape
from ebbtide.decisions.shapes import project
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Gone, Rejected
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.resources.scaling_bounds import BOUNDS, fit_bounds, scheduled_values
from ebbtide.resources.terms import (
    Comparison,
    Found,
    Place,
    Proposal,
    Traits,
    after,
    grouped,
    members,
    tag_fields,
    tag_writes,
)

_NAME_KEYS = {"policies": "policyName", "scheduledActions": "scheduledActionName"}
_SERVICE = "application-autoscaling"

PREFIX = "scaling"
IMPORT_AS = "scaling"
TRAITS = Traits(
    stages=("afterServices",),
    tuned_fields=(*BOUNDS, *(f"suspendedState.{name}" for name in SUSPENSIONS)),
    belongs_to_service=True,
    goes_with_service=True,
)


def requested(request: Request, place: Place) -> dict[str, Json]:
    return {
        entry["serviceName"]: _settings(entry["scaling"] | {"policies": list(_labelled_policies(entry))})
        for entry in request.services
        if "scaling" in entry
    }


def add_to_request(document: Json, name: str, settings: Json) -> None:
    groups: Json = {group: members(group, settings) for group in ("suspendedState", "tags")}
    for group, key in _NAME_KEYS.items():
        groups[group] = [{key: each, **value} for each, value in members(group, settings).items()]
    scaling = {bound: settings[bound] for bound in BOUNDS} | {group: each for group, each in groups.items() if each}
    for entry in document.get("services", []):
        if entry["serviceName"] == name:
            entry["scaling"] = scaling


def discover(services: list[Json], definitions: list[Json]) -> dict[str, Json]:
    return {service["serviceName"]: {} for service in services}


def claims(name: str, settings: Json, location: Json) -> dict[str, str]:
    return {}  # The claim on its service covers it.


def describe(place: Place, name: str) -> Found | None:
    key = _key(place, name)
    query: Json = {"ServiceNamespace": "ecs", "ResourceIds": [key["ResourceId"]]}
    target = next(pages(_SERVICE, "DescribeScalableTargets", "ScalableTargets", token="NextToken", **query), None)
    if target is None:
        return None
    arn = target["ScalableTargetARN"]
    policies = pages(_SERVICE, "DescribeScalingPolicies", "ScalingPolicies", token="NextToken", **key)
    actions = pages(_SERVICE, "DescribeScheduledActions", "ScheduledActions", token="NextToken", **key)
    read = target | {"Policies": list(policies), "ScheduledActions": list(map(_with_times_as_text, actions))}
    scaling = project(from_aws(read), scaling_shape())
    scaling["suspendedState"] = {flag: True for flag, is_on in scaling.get("suspendedState", {}).items() if is_on}
    scaling["tags"] = call(_SERVICE, "ListTagsForResource", ResourceARN=arn).get("Tags", {})
    settings = _settings(scaling)
    return Found(
        arn=arn,
        created_at=target["CreationTime"],
        settings=settings,
        scheduled=[bound for bound in BOUNDS if settings[bound] in scheduled_values(bound, settings)],
        replacement_warnings=list(_replacement_warnings(f"{PREFIX}/{name}", settings)),
    )


def compare(proposal: Proposal) -> Comparison:
    resource = f"{PREFIX}/{proposal.name}"
    comparison = fit_bounds(resource, proposal)
    comparison.problems += _shared_metrics(resource, members("policies", after(proposal.live, proposal.changes)))
    return comparison


def put(place: Place, name: str, changes: Json, found: Found | None) -> None:
    key = _key(place, name)
    tags, removed = tag_writes(changes)
    target = {bound: changes[bound] for bound in BOUNDS if bound in changes}
    if flags := members("suspendedState", changes):
        target["suspendedState"] = {flag: bool(value) for flag, value in flags.items()}
    if found is None:
        call(_SERVICE, "RegisterScalableTarget", **key, **to_aws(target), Tags=tags)
    else:
        if removed:
            call(_SERVICE, "UntagResource", ResourceARN=found.arn, TagKeys=removed)
        if tags:
            call(_SERVICE, "TagResource", ResourceARN=found.arn, Tags=tags)
        if target:  # Every registration pulls the count into the bounds, so none is made without need.
            call(_SERVICE, "RegisterScalableTarget", **key, **to_aws(target))
    live = found.settings if found else {}
    _put_policies(key, members("policies", changes), members("policies", live))
    for action, value in members("scheduledActions", changes).items():
        if f"scheduledActions.{action}" in live:  # A put only patches, so it could never drop a time zone.
            with suppress(Gone):
                call(_SERVICE, "DeleteScheduledAction", **key, ScheduledActionName=action)
        if value is not None:
            call(_SERVICE, "PutScheduledAction", **key, ScheduledActionName=action, **to_aws(value))


def is_kept(applied: Json) -> bool:
    return False


def obstacle(name: str, found: Found) -> Problem | None:
    return None


def delete(place: Place, name: str) -> None:
    call(_SERVICE, "DeregisterScalableTarget", **_key(place, name))


def _key(place: Place, name: str) -> Json:
    resource_id = f"service/{place.cluster}/{name}"
    return {"ServiceNamespace": "ecs", "ResourceId": resource_id, "ScalableDimension": "ecs:service:DesiredCount"}


def _settings(scaling: Json) -> Json:
    settings = {bound: scaling[bound] for bound in BOUNDS}
    settings |= grouped("suspendedState", scaling.get("suspendedState", {})) | tag_fields(scaling.get("tags", {}))
    for group, key in _NAME_KEYS.items():
        for entry in scaling.get(group, []):
            settings[f"{group}.{entry[key]}"] = {name: value for name, value in entry.items() if name != key}
    return settings


def _replacement_warnings(resource: str, settings: Json) -> Iterator[Problem]:
    for name, policy in members("policies", settings).items():
        if policy["policyType"] == "StepScaling":
            evidence = f"Replacing the service gives the step policy {name} a new ARN, and its alarms call the old one."
            remedy = "Afterwards, point those alarms at the new ARN. Until then the policy does nothing."
            yield Problem(code=Code.ALARM_TO_REPOINT, resource=resource, evidence=evidence, remedy=remedy)
    if members("scheduledActions", settings):
        evidence = "A scheduled action that falls due while the service is being replaced does not fire."
        remedy = "If one did, set the bounds by hand. They are restored as they were just before the replacement."
        yield Problem(code=Code.SCHEDULE_MAY_BE_MISSED, resource=resource, evidence=evidence, remedy=remedy)


def _with_times_as_text(action: Json) -> Json:
    times = (key for key in ("StartTime", "EndTime") if key in action)
    return action | {key: datetime.fromtimestamp(action[key], UTC).isoformat() for key in times}


def _labelled_policies(entry: Json) -> Iterator[Json]:
    """A request count is that of the service's own target group, unless the policy names one."""
    for policy in entry["scaling"].get("policies", []):
        if _metric(policy).get("predefinedMetricSpecification") != {"predefinedMetricType": "ALBRequestCountPerTarget"}:
            yield policy
            continue
        metric = policy[TRACKING]["predefinedMetricSpecification"] | {"resourceLabel": _resource_label(entry)}
        yield policy | {TRACKING: policy[TRACKING] | {"predefinedMetricSpecification": metric}}


def _resource_label(entry: Json) -> str:
    group = entry["loadBalancers"][0]["targetGroupArn"]
    if "route" in entry:  # Its group may be yet to come.
        balancers = [balancer_of(entry["route"]["listenerArn"])]
    else:
        balancers = [arn for arn in neighbours.load_balancers_of(group) if ":loadbalancer/app/" in arn]
    if not balancers:
        evidence = f"No Application Load Balancer forwards to {group}, so it has no request count to scale by."
        remedy = "Attach the target group to a listener, or scale by another metric."
        resource = f"{PREFIX}/{entry['serviceName']}"
        raise Rejected(Problem(code=Code.SCALING_CONFLICT, resource=resource, evidence=evidence, remedy=remedy))
    return f"{balancers[0].partition(':loadbalancer/')[2]}/{group.rpartition(':')[2]}"


def _metric(policy: Json) -> Json:
    return {key: value for key, value in policy.get(TRACKING, {}).items() if key.endswith("MetricSpecification")}


def _shared_metrics(resource: str, policies: Json) -> Iterator[Problem]:
    for one, other in combinations(sorted(policies), 2):
        if _metric(policies[one]) and _metric(policies[one]) == _metric(policies[other]):
            evidence = f"The policies {one} and {other} would track the same metric, and AWS allows only one."
            remedy = "Keep one. To take over a policy that exists, list it in `policies` under its own name."
            yield Problem(code=Code.SCALING_CONFLICT, resource=resource, evidence=evidence, remedy=remedy)


def _put_policies(key: Json, changes: dict[str, Any], live: Json) -> None:
    # A metric can have one tracking policy, so any that gives its metric up goes first.
    for name, value in changes.items():
        if name in live and (value is None or _metric(live[name]) not in ({}, _metric(value))):
            with suppress(Gone):
                call(_SERVICE, "DeleteScalingPolicy", **key, PolicyName=name)
    for name, value in changes.items():
        if value is not None:
            call(_SERVICE, "PutScalingPolicy", **key, PolicyName=name, **to_aws(value))
