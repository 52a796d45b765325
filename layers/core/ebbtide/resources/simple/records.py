"""What the stack's record says of its simple resources, and how that is held against AWS."""

from ebbtide.aws import ecs
from ebbtide.decisions import live, ownership
from ebbtide.decisions.comparison import digest
from ebbtide.model._resource_work import ResourceWork
from ebbtide.model.base import Json
from ebbtide.model.errors import Pause
from ebbtide.model.records import _OwnedResource
from ebbtide.resources.simple import comparing, kinds
from ebbtide.resources.terms import Found, Place
from ebbtide.runtime.run import Run


def place_of(run: Run, resource: str = "", location: Json | None = None) -> Place:
    """The resource is where the record says, unless a plan gives another location."""
    if location is None:
        location = run.state.resources[resource].location if resource in run.state.resources else {}
    settings = run.settings
    return Place(
        run.journal.cluster or "",
        run.owner,
        location,
        settings.log_group_patterns,
        settings.auto_scaling_group_patterns,
        {
            "Arn": settings.queue,
            "RoleArn": settings.scheduler_role,
            "DeadLetterConfig": {"Arn": settings.dead_letter_queue},
        },
    )


def describe(run: Run, resource: str, location: Json | None = None) -> Found | None:
    return kinds.describe(place_of(run, resource, location), resource)


def describe_once(run: Run, resource: str, location: Json | None = None) -> Found | None:
    """Read the resource once for the pending stage, however often that pauses."""

    def fetch() -> Json | None:
        with run.working_on(resource):
            found = describe(run, resource, location)
        if found and found.is_busy:
            raise Pause(f"Describe: AWS is still changing {resource}.")
        return found.model_dump(mode="json", exclude_defaults=True) if found else None

    known = run.remember(f"found {resource}" + (f" at {digest(location)}" if location else ""), fetch)
    return Found.model_validate(known) if known else None


def claims_of(resource: str, settings: Json, location: Json) -> dict[str, str]:
    kind, name = kinds.parse(resource)
    return kind.claims(name, settings, location)


def claims_in_use(run: Run) -> set[str]:
    """A kind that only a newer version knows may well hold a claim of its own name."""
    in_use = set(run.state.resources)
    for resource in kinds.known(run.state.resources):
        owned = run.state.resources[resource]
        for settings in (owned.applied, owned.applied | owned.attempted):
            in_use.update(claims_of(resource, settings, owned.location))
    return in_use


def is_own(run: Run, resource: str, found: Found | None) -> bool:
    return found is not None and resource in run.state.resources and comparing.tagged_owner(found) == run.owner


def is_service_lost(run: Run, resource: str) -> bool:
    """Return whether someone else has since made a service of the name that the resource attaches to."""
    name = kinds.deleted_with(resource)
    service = ecs.describe_services(run.cluster, [name]).get(name) if name else None
    if not name or not service or not live.is_active(service) or ownership.tagged_owner(service) == run.owner:
        return False
    # A read that lags may show an adopted service without its tags, or its predecessor.
    created_at = run.state.services[name].created_at if name in run.state.services else None
    return created_at is None or (
        service["createdAt"] > created_at and not ownership.is_same_service(service, created_at)
    )


def record_for(run: Run, resource: str, found: Found | None) -> _OwnedResource | None:
    """Return the record that lets the stack use the resource without `adopt`: its own, or one that it has kept."""
    if found is None or is_own(run, resource, found):
        return run.state.resources.get(resource)
    kept = run.state.kept.get(resource)
    return kept if kept and kept.created_at == found.created_at and not comparing.tagged_owner(found) else None


def copy_of(run: Run, resource: str) -> _OwnedResource | None:
    owned = run.state.resources.get(resource)
    return owned.model_copy(deep=True) if owned else None


def forget(run: Run, resource: str) -> None:
    run.state.resources.pop(resource, None)


def record_success(run: Run) -> None:
    for work in (each for each in run.journal.resources if each.is_listed and each.resource in run.state.resources):
        owned = run.state.resources[work.resource]
        # A request that has only caught up with AWS needed no write, and counts as applied from here on.
        mark_applied(run, work)
        run.state.kept.pop(work.resource, None)
        if run.record.action == "rollback":
            earlier = work.record_before.rolled_back_from if work.record_before else {}
            fields = (name for name in work.standing if name in work.applied)
            owned.rolled_back_from = earlier | {name: [*earlier.get(name, []), work.applied[name]] for name in fields}
        elif not run.request.images:
            owned.rolled_back_from = {}
        if (usual := kinds.usual_name(work.resource)) not in run.state.resources:
            run.state.resources[usual] = run.state.resources.pop(work.resource)
    for owned in run.state.resources.values():
        owned.verified = True


def mark_applied(run: Run, work: ResourceWork) -> None:
    owned = run.state.resources[work.resource]
    owned.location = work.location
    owned.applied = work.desired
    owned.attempted = {}
    owned.saved = None


def record_failure(run: Run) -> None:
    """A step that died between saving the state and the journal has marked as changed what it never came to write."""
    for work in (each for each in run.journal.resources if not each.is_begun):
        owned = run.state.resources.get(work.resource)
        if owned and work.record_before:
            owned.verified = work.record_before.verified
            owned.attempted = work.record_before.attempted
        elif owned and not owned.saved:
            forget(run, work.resource)
