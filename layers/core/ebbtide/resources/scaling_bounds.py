"""Scaling's minimum and maximum, which requests, operators and scheduled actions all set."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.result import Problem
from ebbtide.resources.terms import Comparison, Proposal, after, members

BOUNDS = ("minCapacity", "maxCapacity")


def fit_bounds(resource: str, proposal: Proposal) -> Comparison:
    """Return the changes with bounds that AWS will take, and a warning for each that is not the desired one."""
    changes = _bounds_to_return(proposal) | proposal.changes
    settings = after(proposal.live, changes)
    comparison = Comparison(changes, warnings=list(_stranded_bounds(resource, proposal, settings)))
    if settings["minCapacity"] <= settings["maxCapacity"]:
        return comparison
    changed, kept = BOUNDS if "minCapacity" in changes else reversed(BOUNDS)
    evidence = f"An operator or a schedule set {kept} to {settings[kept]}"
    if proposal.action == "deploy" and changed in proposal.changes:
        changes[kept] = settings[changed]
        evidence += f". It moves to {settings[changed]}, since that is the new {changed}."
    else:
        del changes[changed]
        evidence += f", so {changed} stays at {proposal.live[changed]} and does not return to {settings[changed]}."
    remedy = "Nothing, if you meant that. Otherwise deploy other values for both bounds."
    comparison.warnings.append(Problem(code=Code.BOUNDS_CROSSED, resource=resource, evidence=evidence, remedy=remedy))
    return comparison


def scheduled_values(bound: str, settings: Json) -> set[int]:
    actions = (each.get("scalableTargetAction", {}) for each in members("scheduledActions", settings).values())
    return {action[bound] for action in actions if bound in action}


def _bounds_to_return(proposal: Proposal) -> Json:
    """Return the bounds that go back to their desired values, because the action that set them is being removed.

    AWS does not say who set a bound, and an operator may have chosen the same number. So only an undo lowers one.
    """
    settings = after(proposal.live, proposal.changes)
    changes = {}
    for bound in BOUNDS:
        current = proposal.live.get(bound)
        if current not in scheduled_values(bound, proposal.live):
            continue
        if proposal.action == "undo":
            returns = current != proposal.desired[bound] and current not in scheduled_values(bound, settings)
        else:
            returns = current < proposal.desired[bound] and _loses_its_schedule(bound, proposal)
        if returns:
            changes[bound] = proposal.desired[bound]
    return changes


def _loses_its_schedule(bound: str, proposal: Proposal) -> bool:
    """Return whether an action that sets this bound is being removed, and none is left that would move it again."""
    removed = {
        name: proposal.live[name] for name, value in proposal.changes.items() if value is None and name in proposal.live
    }
    actions = members("scheduledActions", after(proposal.live, proposal.changes)).values()
    left = (each for each in actions if bound in each.get("scalableTargetAction", {}) and _may_yet_fire(each))
    return bool(scheduled_values(bound, removed)) and not any(left)


def _may_yet_fire(action: Json) -> bool:
    now = datetime.now(UTC)
    if "endTime" in action and datetime.fromisoformat(action["endTime"]) < now:
        return False
    once = re.fullmatch(r"at\((.+)\)", action["schedule"])
    return not once or datetime.fromisoformat(once[1]).replace(tzinfo=ZoneInfo(action.get("timezone", "UTC"))) > now


def _stranded_bounds(resource: str, proposal: Proposal, settings: Json) -> Iterator[Problem]:
    for bound in BOUNDS:
        if (
            proposal.action != "undo"
            and settings[bound] != proposal.desired[bound]
            and _loses_its_schedule(bound, proposal)
        ):
            evidence = f"{bound} stays at {settings[bound]}, although the request says {proposal.desired[bound]}. "
            evidence += "An operator may have set it, and no scheduled action is left to move it."
            remedy = f"If a schedule set it, give {bound} a new value in the request, or set it by hand."
            yield Problem(code=Code.FIELD_NOT_RESET, resource=resource, evidence=evidence, remedy=remedy)
