"""A rollout takes minutes, so its routes are read again before the verdict."""

from ebbtide.model._codes import Code
from ebbtide.model.errors import Failed
from ebbtide.model.result import Problem
from ebbtide.resources.routes import PREFIX
from ebbtide.resources.routes.reading import Parts
from ebbtide.resources.simple import kinds, putting, records
from ebbtide.runtime.run import Run


def look_again(run: Run) -> None:
    """Have what someone has changed meanwhile written again. A group that has gone fails the run."""
    for work in (each for each in run.journal.resources if each.resource.startswith(f"{PREFIX}/") and not each.is_done):
        found = records.describe_once(run, work.resource, work.location)
        [rollout] = (each for each in run.journal.rollouts if each.name == kinds.service_of(work.resource))
        used = [each.get("targetGroupArn") for each in rollout.desired["loadBalancers"]]
        if found is None or not {*used} & {*Parts.of(found).groups}:
            evidence = "Something else deleted its target group during the run."
            remedy = "Find out what deleted it. Deploying again creates it."
            resource = kinds.usual_name(work.resource)
            raise Failed(Problem(code=Code.ROUTE_DELETED, resource=resource, evidence=evidence, remedy=remedy))
        if not work.is_needed:
            putting.reopen_if_changed(run, work, found)
