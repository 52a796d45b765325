"""The whole stack that an images-only deploy or a rollback comes to."""

import copy
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ebbtide.decisions._image_keys import by_family
from ebbtide.decisions._mixed_releases import Source, mixed, pinned
from ebbtide.decisions._rollback_choice import (
    FOUND,
    OpenDeploy,
    choose,
    left_changed,
    others_left_changed,
    rolled_back_since,
    states_left_behind,
)
from ebbtide.decisions.live import family_of
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.records import Release, StackState
from ebbtide.model.request import Options, Request
from ebbtide.model.result import Problem

KEPT_RELEASES = 20
_NEVER_INHERITED = {"force", "prune", "allow_replace", "adopt", "dry_run", "only", "freeze", "skip_tasks"}
_NEVER_INHERITED |= {"plan", "to", "protect", "override_freeze", "reveal"}
_STANDING = {"preserve", "keep_revisions", "expires_after_seconds"}


@dataclass
class Target:
    request: Request
    """It becomes the stack's current request, so its options are those that later runs inherit."""
    beneath: list[Release]
    """The earlier name of `earlier_releases`, for programs that use it."""
    revisions: list[str] = field(default_factory=list)
    """Task definition ARNs worth reusing."""
    rewound: dict[str, str] = field(default_factory=dict)
    returns_to: Release | None = None
    """For a rollback: the release that it makes current."""
    escapes: set[str] = field(default_factory=set)
    """For a rollback: the digests that it moves away from."""

    @property
    def earlier_releases(self) -> list[Release]:
        return self.beneath


def resolve(
    request: Request,
    requested_at: float,
    state: StackState,
    load: Callable[[Release], Request],
    *,
    expires: bool,
    open_deploys: Collection[OpenDeploy] = (),
) -> Target:
    if request.action == "deploy" and not request.images:
        return Target(request, state.releases)
    # What a failed first adoption found lacks the tasks and other services that its sender has in mind.
    is_only_found = [each.run_id.endswith(FOUND) for each in state.releases] == [True]
    if not state.releases or (request.images and is_only_found):
        remedy = "Deploy a whole request first."
        if open_deploys:
            remedy = f"To undo its first deploy, run `ebbtide cancel {request.stack}`."
        raise _refusal(request, Code.NO_RELEASE, "No deploy of this stack has succeeded.", remedy)
    current = load(state.releases[-1])
    if request.images:
        target = _with_images(request, current, state.releases)
    elif request.options.only:
        target = _rewind_services(request, Source(state.releases[-1], current), state, open_deploys, load)
    else:
        attempt = state.attempt
        if attempt and not attempt.is_rollback and (attempt.restored_at or 0) > requested_at:
            open_deploys = [*open_deploys, OpenDeploy(attempt.run_id)]  # It was still undoing itself.
        target = _rewind(request, current, state, open_deploys, load)
    # A deploy that failed may have cleared the expiry of the last one that succeeded.
    dropped = _NEVER_INHERITED | (set() if expires else {"expires_after_seconds"})
    standing = _given(current.options, exclude=dropped) | _given(request.options, include=_STANDING)
    target.request = target.request.model_copy(update={"options": Options(**standing)})
    return target


def options_for(request: Request, target: Target) -> Options:
    """Return this run's options: those that the request gives, over those that it inherits."""
    return Options(**_given(target.request.options) | _given(request.options))


def may_roll_back(request: Request, state: StackState) -> bool:
    """Return whether a rollback can be accepted, as far as can be told without the lock.

    A rollback that is bound to be refused must cancel nothing.
    """
    return bool(state.releases) and {*(request.options.only or [])} <= state.releases[-1].services.keys()


def _with_release(earlier_releases: list[Release], release: Release) -> list[Release]:
    """Return the earlier releases with this one added.

    If it equals the newest it replaces that one, so that one step back always changes something.
    """
    if earlier_releases and earlier_releases[-1].digest == release.digest:
        first_run_id = earlier_releases[-1].first_run_id or earlier_releases[-1].run_id
        kept = earlier_releases[-1].model_dump(include={"is_partial", "origin_run_id"}, by_alias=False)
        return [*earlier_releases[:-1], release.model_copy(update={"first_run_id": first_run_id, **kept})]
    return [*earlier_releases, release][-KEPT_RELEASES:]


def stacked(beneath: list[Release], release: Release) -> list[Release]:
    """The earlier name of `_with_release`, for programs that use it."""
    return _with_release(beneath, release)


def _given(options: Options, *, include: set[str] | None = None, exclude: set[str] | None = None) -> Json:
    return options.model_dump(by_alias=False, exclude_unset=True, include=include, exclude=exclude)


def _rewind(
    request: Request,
    current: Request,
    state: StackState,
    deploys: Collection[OpenDeploy],
    load: Callable[[Release], Request],
) -> Target:
    release = _named(request, state) or choose(state, deploys)
    top = state.releases[-1]
    if release is None:
        evidence = "The stack has no earlier release, but for any that a rollback has already moved away from."
        raise _refusal(request, Code.NO_RELEASE, evidence, "Deploy what you want instead.")
    earlier = load(release)
    if not request.options.to and (moved := rolled_back_since(state, deploys)):
        release, earlier = mixed(Source(release, earlier), dict.fromkeys(moved, Source(top, current)))
    earlier.services = [pinned(service, Source(release, earlier)) for service in earlier.services]
    if isinstance(earlier.cluster, dict) != isinstance(current.cluster, dict):
        earlier.cluster = current.cluster  # Going back neither gives a cluster up nor takes one.
    moving = [*release.services, *(state.services if request.options.prune else [])]
    escapes = states_left_behind(state, deploys, moving) - set(release.services.values())
    if escapes.isdisjoint(top.services.values()):
        escapes.add(top.digest)  # No service tells the two apart, and the next rollback must not come forward again.
    return Target(earlier, state.releases, list(release.revisions.values()), release.rewound, release, escapes)


def _with_images(request: Request, current: Request, releases: list[Release]) -> Target:
    definitions = copy.deepcopy(current.task_definitions)
    containers = {f"{td['family']}/{each['name']}": each for td in definitions for each in td["containerDefinitions"]}
    top = releases[-1]
    images = by_family(request.images, current, top.rewound)
    for key, image in images.items():
        containers[key]["image"] = image
    # A service that was rolled back alone may be held at a revision. A new image of its family is meant for it too.
    families = {key.partition("/")[0] for key in images}
    freed = {name: family_of(arn) for name, arn in top.revisions.items() if name in top.rewound}
    freed = {name: family for name, family in freed.items() if family in families}
    services = [
        each | {"taskDefinition": freed[each["serviceName"]]}
        if each["serviceName"] in freed
        else pinned(each, Source(top, current))
        for each in current.services
    ]
    rewound = {name: run_id for name, run_id in top.rewound.items() if name not in freed}
    return Target(
        current.model_copy(update={"task_definitions": definitions, "services": services}), releases, rewound=rewound
    )


def _rewind_services(
    request: Request,
    current: Source,
    state: StackState,
    deploys: Collection[OpenDeploy],
    load: Callable[[Release], Request],
) -> Target:
    only = request.options.only or []
    # A rollback comes to a whole stack, so it would also take back what a failed run has left on other services.
    if others := (left_changed(state) & current.release.services.keys()) - {*only}:
        raise others_left_changed(request.stack, "A run that did not succeed has also changed", others)
    sources = {current.release.run_id: current}
    taken = {}
    for name in only:
        release = _named(request, state) or choose(state, deploys, name)
        if release is None or name not in release.services or _is_unlisted(name, current.release, deploys):
            evidence = f"No earlier release has a different service/{name} that no rollback has moved away from."
            if request.options.to:
                evidence = f"That release has no service/{name}."
            if name not in current.release.services:
                evidence = f"The stack's current request has no service/{name}."
            raise _refusal(
                request, Code.NO_RELEASE, evidence, "Check the name in `only`, or deploy what you want instead."
            )
        if release.run_id not in sources:
            sources[release.run_id] = Source(release, load(release))
        taken[name] = sources[release.run_id]
    release, whole = mixed(current, taken)
    revisions = [release.revisions[name] for name in only if name in release.revisions]
    return Target(whole, state.releases, revisions, release.rewound, release, states_left_behind(state, deploys, only))


def _named(request: Request, state: StackState) -> Release | None:
    """Return the release that `to` names, by any run that has made it current."""
    if not (run_id := request.options.to):
        return None
    for release in reversed(state.releases):
        if run_id in (release.run_id, release.first_run_id, release.origin_run_id):
            return release
    evidence = f"The run {run_id} made none of the stack's last {KEPT_RELEASES} releases."
    raise _refusal(request, Code.NO_RELEASE, evidence, f"Take a run from `ebbtide releases {request.stack}`.")


def _is_unlisted(name: str, current: Release, deploys: Collection[OpenDeploy]) -> bool:
    return name not in current.services and not any(name in deploy.services for deploy in deploys)


def _refusal(request: Request, code: Code, evidence: str, remedy: str) -> Rejected:
    return Rejected(Problem(code=code, resource=f"stack/{request.stack}", evidence=evidence, remedy=remedy))
