"""Which release a rollback returns to, and what it must never return to afterwards.

A service's *state* is a digest of its entry in a request and of its task definition's content. A state that a requested
rollback has moved away from is *escaped*, until a deploy brings it back.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ebbtide.decisions._tasks import tasks_at
from ebbtide.decisions.comparison import digest, is_equivalent
from ebbtide.decisions.task_definitions import definition_digest
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.records import OwnedService, Release, StackState
from ebbtide.model.request import Request
from ebbtide.model.result import Problem

FOUND = "-found"
"""Added to an adopting run's id, it names the release of what that run found."""


@dataclass(frozen=True)
class OpenDeploy:
    """A deploy that was sent before a rollback, and had not ended when the rollback was sent."""

    run_id: str
    services: Collection[str] = ()
    """Those that it would change."""


def states_of(request: Request, contents: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """Return each service's state, and a digest of the rest. `contents` has a digest for each task definition."""
    states = {}
    for entry in request.services:
        settings = {key: value for key, value in entry.items() if key not in ("dependsOn", "taskDefinition")}
        states[entry["serviceName"]] = digest([settings, contents.get(entry.get("taskDefinition", ""))])
    others = {each["family"] for each in request.task_definitions}
    others -= {entry.get("taskDefinition") for entry in request.services}
    groups = sorted(
        request.log_groups + request.capacity_providers + tasks_at(request, "manual", "teardown"), key=digest
    )
    return states, digest([request.cluster, sorted(contents[family] for family in others), *groups])


def left_changed(state: StackState) -> set[str]:
    """Return the services that a run which did not succeed has changed, and that nothing has put back."""
    attempt = state.attempt
    if attempt is None or attempt.restored_at is not None:
        return set()
    released = state.releases[-1].services if state.releases else {}
    by_attachment = {each.service for each in state.resources.values() if not each.verified}
    return {
        name
        for name in (state.services if attempt.states is None else attempt.states)
        if name in by_attachment
        or (_differs_from_last_success(state.services[name]) if name in state.services else name in released)
    }


def choose(state: StackState, deploys: Collection[OpenDeploy], service: str | None = None) -> Release | None:
    """Return the release for the whole stack, or for one service, to go back to."""
    left = left_changed(state)
    attempt = state.attempt
    # A failed rollback is tried again. That means the current release only if it got as far as making its target so.
    if attempt and attempt.is_rollback and not (attempt.states or {}).items() <= state.releases[-1].services.items():
        left = set()
    last_success = state.releases[: len(state.releases) - len(_made_by(deploys, state.releases))]
    if service is None:
        is_interrupting = bool(deploys or left)
    else:
        is_interrupting = service in left or any(service in deploy.services for deploy in deploys)
    if is_interrupting and service in rolled_back_since(state, deploys):
        return state.releases[-1]
    if is_interrupting:
        return next(reversed(last_success), None)
    shunned = set(state.escaped)
    current = state.releases[-1]
    for release in reversed(state.releases[:-1]):
        if service is None:
            is_fit = release.digest != current.digest and shunned.isdisjoint(
                [release.digest, *release.services.values()]
            )
        else:
            is_fit = release.services.get(service) not in (None, current.services.get(service), *shunned)
        if is_fit:
            return release
    return None


def rolled_back_since(state: StackState, deploys: Collection[OpenDeploy]) -> list[str]:
    """Return the services that other rollbacks have moved since the last of those deploys succeeded."""
    made = [release for release in _made_by(deploys, state.releases) if not release.is_partial]
    current = state.releases[-1].services
    return [name for release in made[-1:] for name in current if current[name] != release.services.get(name)]


def states_left_behind(state: StackState, deploys: Collection[OpenDeploy], services: Collection[str]) -> set[str]:
    """Return the states that those services have now, or that the interrupted deploys gave them."""
    sources = [release.services for release in [*_made_by(deploys, state.releases), state.releases[-1]]]
    if state.attempt and state.attempt.states and not state.attempt.is_rollback:
        sources.append({name: state.attempt.states[name] for name in left_changed(state)})
    return {states[name] for states in sources for name in services if name in states}


def services_that_differ(before: Request, after: Request) -> set[str]:
    """Return the services that deploying `after` would change, as far as the two requests alone can tell."""
    old = _with_contents(before)
    new = _with_contents(after)
    return {name for name, entry in new.items() if not is_equivalent(old.get(name, {}), entry, "service")}


def others_left_changed(stack: str, opening: str, others: Collection[str]) -> Rejected:
    evidence = f"{opening} {', '.join(sorted(others))}, which `only` does not name."
    remedy = "Roll back without `only`, name those services too, or deploy what you want instead."
    return Rejected(Problem(code=Code.OTHERS_LEFT_CHANGED, resource=f"stack/{stack}", evidence=evidence, remedy=remedy))


def _with_contents(request: Request) -> dict[str, Json]:
    contents = {each["family"]: definition_digest(each) for each in request.task_definitions}
    return {
        entry["serviceName"]: entry | {"content": contents.get(entry.get("taskDefinition")), "dependsOn": []}
        for entry in request.services
    }


def _made_by(deploys: Collection[OpenDeploy], releases: list[Release]) -> list[Release]:
    """Return the releases on top that open deploys made, by succeeding before the rollback reached them."""
    run_ids = {deploy.run_id for deploy in deploys}
    first = len(releases)
    for index, release in reversed(list(enumerate(releases))):
        if (release.first_run_id or release.run_id) in run_ids:
            first = index
        elif not release.is_partial:  # A rollback of some services leaves the rest of such a release in place.
            break
    return releases[first:]


def _differs_from_last_success(owned: OwnedService) -> bool:
    if not owned.verified or owned.unconfirmed_at or (owned.write and owned.write.deleted):
        return True
    return owned.last_success is not None and owned.last_success.applied != owned.applied
