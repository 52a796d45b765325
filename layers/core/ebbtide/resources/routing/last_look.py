"""A rollout, a bake and a drain each take minutes, so the routes are read again after them."""

from ebbtide.model._codes import Code
from ebbtide.model._resource_work import ResourceWork
from ebbtide.model.errors import Failed
from ebbtide.model.result import Problem
from ebbtide.resources.routes import PREFIX
from ebbtide.resources.routes.reading import Parts
from ebbtide.resources.routes.settings import FORWARD
from ebbtide.resources.simple import kinds, putting, records
from ebbtide.resources.terms import Found
from ebbtide.runtime.run import Run


def ask_for_look(run: Run) -> bool:
    """Have `look_again` read even the routes that the run has written. Return whether there are any."""
    for work in _routes(run):
        work.needs_look = True
    return bool(_routes(run))


def look_again(run: Run) -> None:
    """Have what someone has changed meanwhile written again. A group that has gone fails the run."""
    for work in (each for each in _routes(run) if each.needs_look or not each.is_done):
        found = _with_group(run, work)
        if work.needs_look or not work.is_needed:
            putting.reopen_if_changed(run, work, found)
        work.needs_look = False


def check_forwarding(run: Run) -> None:
    """Fail a run that can write no more, if one of its addresses no longer reaches its service."""
    for work in _routes(run):
        settings = _with_group(run, work).settings
        addresses = (key for key in ("hosts", "paths") if key in work.desired)
        if settings.get("actions") != FORWARD or any(settings.get(key) != work.desired[key] for key in addresses):
            raise _lost(work, "Something else deleted or changed its rule during the run.")


def _routes(run: Run) -> list[ResourceWork]:
    return [each for each in run.journal.resources if each.resource.startswith(f"{PREFIX}/") and each.is_listed]


def _with_group(run: Run, work: ResourceWork) -> Found:
    found = records.describe_once(run, work.resource, work.location)
    [rollout] = (each for each in run.journal.rollouts if each.name == kinds.service_of(work.resource))
    used = [each.get("targetGroupArn") for each in rollout.desired["loadBalancers"]]
    if found is None or not {*used} & {*Parts.of(found).groups}:
        raise _lost(work, "Something else deleted its target group during the run.")
    return found


def _lost(work: ResourceWork, evidence: str) -> Failed:
    remedy = "Find out what did that. Deploying again restores it."
    resource = kinds.usual_name(work.resource)
    return Failed(Problem(code=Code.ROUTE_DELETED, resource=resource, evidence=evidence, remedy=remedy))
