"""A route's part in its service's `loadBalancers`."""

import json
from typing import Any

from ebbtide.decisions._routes import groups_of
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.errors import NotYetVisible
from ebbtide.resources.routes import PREFIX
from ebbtide.resources.routes.reading import Parts
from ebbtide.resources.simple import records
from ebbtide.runtime.run import Run

_NEW = "(new)"
"""Ends the ARN of a part that is yet to be created, in place of its id."""


def swapping_now(service: Service, groups: list[str]) -> Json | None:
    """Return the `advancedConfiguration` with which the service uses one of these groups."""
    entries = (each for each in service.get("loadBalancers", []) if groups_of([each]) & {*groups})
    return next((each["advancedConfiguration"] for each in entries if "advancedConfiguration" in each), None)


def attached(entry: Json, location: Json, parts: Parts, target: Json, swapping: Json | None) -> Json:
    """Return the service's entry with the route's group, unless it lists that group itself."""
    listed = entry.get("loadBalancers", [])
    if location["groups"][0] in groups_of(listed):
        return entry
    primary, alternate, rule = (arn or new for arn, new in zip(_arns(parts), _stand_ins(location), strict=True))
    own = {"targetGroupArn": primary} | target
    if swapping is not None:
        own["advancedConfiguration"] = swapping | {"alternateTargetGroupArn": alternate, "productionListenerRule": rule}
    return entry | {"loadBalancers": [*listed, own]}


def fill_in_arns(run: Run) -> None:
    """Give the services, and the policies that scale them by requests, the ARNs of what has just been created."""
    journal = run.journal
    for work in (each for each in journal.resources if each.resource.startswith(f"{PREFIX}/") and each.is_needed):
        [rollout] = (each for each in journal.rollouts if each.name == work.resource.split("/")[1])
        if _NEW not in json.dumps(rollout.desired["loadBalancers"]):
            continue
        with run.working_on(work.resource):
            parts = Parts.of(records.describe(run, work.resource, work.location))
            pairs = zip(_stand_ins(work.location), _arns(parts), strict=True)
            arns = {new.rpartition(":")[2]: arn.rpartition(":")[2] for new, arn in pairs if arn}
            balancers = _replaced(rollout.desired["loadBalancers"], arns)
            if _NEW in json.dumps(balancers) or not parts.rules:
                raise NotYetVisible("Describe", "NotFound", f"AWS does not show all of {work.resource} yet.")
        rollout.desired = rollout.desired | {"loadBalancers": balancers}
        for scaling in (each for each in journal.resources if each.resource == f"scaling/{rollout.name}"):
            scaling.desired = _replaced(scaling.desired, arns)
            scaling.target = _replaced(scaling.target, arns)
        run.note_progress()


def _arns(parts: Parts) -> list[str | None]:
    return [parts.primary, parts.alternate, next(iter(parts.rule_arns), None)]


def _stand_ins(location: Json) -> list[str]:
    head, _, listener = location["listenerArn"].partition(":listener/")
    groups = [f"{head}:targetgroup/{name}/{_NEW}" for name in location["groups"]]
    return [*groups, f"{head}:listener-rule/{listener}/{_NEW}"]


def _replaced(value: Any, replacements: dict[str, str]) -> Any:
    text = json.dumps(value)
    for old, new in replacements.items():
        text = text.replace(old, new)
    return json.loads(text)
