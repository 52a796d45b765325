"""Noticing that a whole request would take back what an `images` request or a rollback has done since."""

from ebbtide.decisions._mixed_releases import release_digest
from ebbtide.lifecycle.deploy_plan import DeployPlan
from ebbtide.lifecycle.release_history import load_request, states_of_deploy
from ebbtide.model._codes import Code
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run

_REMEMBERED = 20


def replaced_images(run: Run, plan: DeployPlan) -> dict[str, list[str]]:
    """Return what the run's release must remember."""
    if plan.target.returns_to:
        return plan.target.returns_to.replaced_images
    if not run.request.images:
        return {}
    current = run.state.releases[-1]
    before = _images(load_request(run, current))
    replaced = {}
    for key, image in _images(run.desired).items():
        earlier = dict.fromkeys([*current.replaced_images.get(key, []), before[key]])
        if others := [each for each in earlier if each != image]:
            replaced[key] = others[:1] + others[1:][-_REMEMBERED:]  # The first is the one that the file has.
    return replaced


def warnings(run: Run, plan: DeployPlan) -> list[Problem]:
    if run.record.action != "deploy" or run.request.images or not run.state.releases:
        return []
    current = run.state.releases[-1]
    found = [
        _undoes(
            f"task-definition/{key.partition('/')[0]}",
            f"It returns {key} to {image}, which an `images` request replaced.",
        )
        for key, image in _images(run.desired).items()
        if image in current.replaced_images.get(key, [])
    ]
    if not run.state.escaped:
        return found
    states, rest = states_of_deploy(run, plan)
    back = [f"service/{name}" for name, state in states.items() if state in run.state.escaped]
    if not back and release_digest(states, rest) in run.state.escaped:
        back = [f"stack/{run.stack}"]
    return found + [_undoes(each, "It brings back what a rollback has moved away from.") for each in back]


def _images(request: Request) -> dict[str, str]:
    containers = ((each["family"], one) for each in request.task_definitions for one in each["containerDefinitions"])
    return {f"{family}/{container['name']}": container["image"] for family, container in containers}


def _undoes(resource: str, evidence: str) -> Problem:
    remedy = "If that is not meant, put the fix into the request. With `plan`, only a reviewed plan runs."
    return Problem(code=Code.UNDOES_HOTFIX, resource=resource, evidence=evidence, remedy=remedy)
