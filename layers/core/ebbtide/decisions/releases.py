"""The whole stack that an images-only deploy or a rollback comes to."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

from ebbtide.decisions.comparison import digest
from ebbtide.decisions.live import family_of
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.records import Release, StackState
from ebbtide.model.request import Options, Request
from ebbtide.model.result import Problem

KEPT_RELEASES = 20
_NEVER_INHERITED = {"force", "prune", "allow_replace", "adopt", "dry_run", "only", "freeze"}
_STANDING = {"preserve", "keep_revisions", "expires_after_seconds"}


@dataclass(eq=False, repr=False)
class Target:
    request: Request
    """It becomes the stack's current request, so its options are those that later runs inherit."""
    beneath: list[Release]
    """The releases that stay beneath this one."""
    revisions: list[str] = field(default_factory=list)
    """Task definition ARNs worth reusing."""
    rewound: dict[str, str] = field(default_factory=dict)


def resolve(
    request: Request, requested_at: float, state: StackState, load: Callable[[Release], Request], *, expires: bool
) -> Target:
    if request.action == "deploy" and not request.images:
        return Target(request, state.releases)
    if not state.releases:
        raise _refusal(request, "NoRelease", "No deploy of this stack has succeeded.", "Deploy a whole request first.")
    current = load(state.releases[-1])
    if request.images:
        target = _with_images(request, current, state.releases)
    else:
        target = _rewind(request, requested_at, current, state, load)
    # A deploy that failed may have cleared the expiry of the last one that succeeded.
    dropped = _NEVER_INHERITED | (set() if expires else {"expires_after_seconds"})
    standing = _given(current.options, exclude=dropped) | _given(request.options, include=_STANDING)
    target.request = target.request.model_copy(update={"options": Options(**standing)})
    return target


def options_for(request: Request, target: Target) -> Options:
    """This run's: what the request says, over what it inherits."""
    return Options(**_given(target.request.options) | _given(request.options))


def may_roll_back(request: Request, state: StackState) -> bool:
    """As far as can be told without the lock. A rollback that is bound to be refused must cancel nothing."""
    return bool(state.releases) and {*(request.options.only or [])} <= state.releases[-1].services.keys()


def stacked(beneath: list[Release], release: Release) -> list[Release]:
    """A repeat replaces its twin, so that one step back always reaches something different."""
    distinct = beneath[:-1] if beneath and beneath[-1].digest == release.digest else beneath
    return [*distinct, release][-KEPT_RELEASES:]


def _given(options: Options, *, include: set[str] | None = None, exclude: set[str] | None = None) -> Json:
    return options.model_dump(by_alias=False, exclude_unset=True, include=include, exclude=exclude)


def _rewind(
    request: Request, requested_at: float, current: Request, state: StackState, load: Callable[[Release], Request]
) -> Target:
    # After a run that was left failing, or that this rollback interrupted, the way back is to the last success.
    attempt = state.attempt
    is_adrift = attempt is not None and (attempt.restored_at is None or attempt.restored_at > requested_at)
    if request.options.only:
        _check_others_stay(request, state)
        return _rewind_services(request, current, state.releases, is_adrift, load)
    index = len(state.releases) - (1 if is_adrift else 2)
    if index < 0:
        raise _refusal(request, "NoRelease", "The stack has no earlier release.", "Deploy what you want instead.")
    release = state.releases[index]
    earlier = load(release)
    earlier.services = [_pinned(service, earlier, release) for service in earlier.services]
    if isinstance(earlier.cluster, dict) != isinstance(current.cluster, dict):
        earlier.cluster = current.cluster  # Going back neither gives a cluster up nor takes one.
    return Target(earlier, state.releases[:index], list(release.revisions.values()), release.rewound)


def _with_images(request: Request, current: Request, releases: list[Release]) -> Target:
    definitions = copy.deepcopy(current.task_definitions)
    containers = {f"{td['family']}/{each['name']}": each for td in definitions for each in td["containerDefinitions"]}
    problems = []
    for key, image in request.images.items():
        if key in containers:
            containers[key]["image"] = image
            continue
        from difflib import get_close_matches  # Only a mistake pays for the import.

        nearest = ", ".join(get_close_matches(key, containers, n=5, cutoff=0)) or "none"
        evidence = f"The stack's current request defines no container {key}."
        remedy = f"Name one as FAMILY/CONTAINER. The nearest are: {nearest}."
        problems.append(Problem(code="UnknownContainer", resource=f"images.{key}", evidence=evidence, remedy=remedy))
    if problems:
        raise Rejected(*problems)
    # A service that was rolled back alone may be held at a revision. A new image of its family is meant for it too.
    top, families = releases[-1], {key.partition("/")[0] for key in request.images}
    freed = {name: family_of(arn) for name, arn in top.revisions.items() if name in top.rewound}
    freed = {name: family for name, family in freed.items() if family in families}
    services = [
        each | {"taskDefinition": freed[each["serviceName"]]}
        if each["serviceName"] in freed
        else _pinned(each, current, top)
        for each in current.services
    ]
    rewound = {name: run_id for name, run_id in top.rewound.items() if name not in freed}
    return Target(
        current.model_copy(update={"task_definitions": definitions, "services": services}), releases, rewound=rewound
    )


def _pinned(service: Json, request: Request, release: Release) -> Json:
    """A bare family from outside the request may have moved on since."""
    families = {definition["family"] for definition in request.task_definitions}
    arn = release.revisions.get(service["serviceName"])
    return service if arn is None or service["taskDefinition"] in families else service | {"taskDefinition": arn}


def _check_others_stay(request: Request, state: StackState) -> None:
    """A rollback comes to a whole stack, so it would also take back what a failed run has left on other services."""
    if state.attempt is None or state.attempt.restored_at is not None:
        return
    released = state.releases[-1].services
    changed = {
        name for name, owned in state.services.items() if released.get(name) not in (None, digest(owned.applied))
    }
    if others := sorted(changed - {*(request.options.only or [])}):
        evidence = f"A run that did not succeed has also changed {', '.join(others)}, which `only` does not name."
        remedy = "Roll back without `only`, name those services too, or deploy what you want instead."
        raise _refusal(request, "OthersLeftChanged", evidence, remedy)


def _rewind_services(
    request: Request, current: Request, releases: list[Release], is_adrift: bool, load: Callable[[Release], Request]
) -> Target:
    top, only = releases[-1], request.options.only or []
    target = Target(current, releases[:-1], rewound=dict(top.rewound))
    services = {service["serviceName"]: _pinned(service, current, top) for service in current.services}
    definitions = {definition["family"]: definition for definition in current.task_definitions}
    in_use = {service.get("taskDefinition") for name, service in services.items() if name not in only}
    for name in only:
        release = top if is_adrift and name in services else _before(name, releases)
        if release is None:
            evidence = f"No earlier release has a different service/{name}."
            evidence = evidence if name in services else f"The stack's current request has no service/{name}."
            raise _refusal(request, "NoRelease", evidence, "Check the name in `only`, or deploy what you want instead.")
        earlier = load(release)
        service = _pinned(next(each for each in earlier.services if each["serviceName"] == name), earlier, release)
        family = service.get("taskDefinition")
        for definition in (each for each in earlier.task_definitions if each["family"] == family):
            if family in in_use and definitions.get(definition["family"]) != definition:
                service = service | {"taskDefinition": release.revisions[name]}
            else:
                definitions[definition["family"]] = definition
                in_use.add(family)
        services[name] = service | {"dependsOn": services[name].get("dependsOn", [])}
        target.revisions += [release.revisions[name]] if name in release.revisions else []
        if release is not top:
            target.rewound[name] = release.run_id
    update = {"services": list(services.values()), "task_definitions": list(definitions.values())}
    target.request = current.model_copy(update=update)
    return target


def _before(name: str, releases: list[Release]) -> Release | None:
    top = releases[-1]
    if name not in top.services:
        return None
    ids = [release.run_id for release in releases]
    start = ids.index(top.rewound[name]) if top.rewound.get(name) in ids else len(releases) - 1
    differing = (
        each for each in reversed(releases[:start]) if each.services.get(name, top.services[name]) != top.services[name]
    )
    return next(differing, None)


def _refusal(request: Request, code: str, evidence: str, remedy: str) -> Rejected:
    return Rejected(Problem(code=code, resource=f"stack/{request.stack}", evidence=evidence, remedy=remedy))
