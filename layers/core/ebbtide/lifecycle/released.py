"""Which resources of the user's other tools a teardown frees: those that no stack of the installation uses any more."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ebbtide.aws import neighbours
from ebbtide.decisions._routes import group_name
from ebbtide.decisions.blockers import references_of
from ebbtide.decisions.live import family_of
from ebbtide.decisions.task_definitions import roles_of
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError
from ebbtide.model.records import OwnedService, StackState
from ebbtide.model.request import Request
from ebbtide.model.result import Released
from ebbtide.resources.task_definitions import own_revisions
from ebbtide.runtime.run import Run


def note_request(run: Run) -> None:
    """Record what a deploy's services are to use. If it fails, the records of those that it created are dropped."""
    state = run.state
    earlier = state.requested_references if state.attempt else []
    state.requested_references = _sorted([*earlier, *_of_entries(run, run.desired.services)])


def failed_request(run: Run) -> Request | None:
    """Return the request that has changed the stack since its last success, if the bucket still has it."""
    return run.store.documents.request(run.state.attempt.run_id) if run.state.attempt else None


def note_stopped(run: Run, staying: set[str]) -> None:
    """Record what the stack has stopped using, now that only the tasks of the `staying` services are left."""
    state = run.state
    if not state.requested_references and (failed := failed_request(run)):  # An earlier version of Ebbtide ran it.
        state.requested_references = _sorted(_of_entries(run, failed.services))
    kept = [owned for name, owned in state.services.items() if name in staying]
    in_use = {each for owned in kept for each in _of_service(run, state, owned)}
    # A route's groups go with the stack, and were never another tool's.
    own_groups = {name for owned in state.resources.values() for name in owned.location.get("groups", [])}
    stopped = _of_stack(run, state) - in_use
    state.released = _sorted(
        each for each in stopped if each.type != "targetGroup" or group_name(each.id) not in own_groups
    )


def record_released(run: Run) -> None:
    run.journal.released = _released(run)


def _released(run: Run) -> list[Released]:
    """Return what the stack has stopped using, less what any stack still uses or is about to."""
    if not run.state.released:
        return []
    # Saved before the others are read, so that of two stacks that go together, one lists what they shared.
    run.save()
    stopped = set(run.state.released)
    stopped |= {each for group in _groups(stopped) for each in _balancers(run, group) or []}
    free = stopped
    for user, find_uses in _users(run):
        shared = set(run.remember(f"shared with {user}", partial(_shared_ids, run, stopped, find_uses)))
        if not (free := {each for each in free if each.id not in shared}):
            break
    return _sorted(free)


def _users(run: Run) -> Iterator[tuple[str, Callable[[], set[Released]]]]:
    # Open deploys are read before the stacks, for one that ends meanwhile, and after, for one that begins.
    yield from _open_deploys(run)
    yield "this stack", partial(_still_used, run, run.state)
    for head in run.store.stacks.all():
        if head.stack != run.stack and head.applied_run_id and (head.cluster or not head.is_given_up):
            yield f"stack {head.stack}", partial(_used_by, run, head.stack)
    yield from _open_deploys(run)


def _open_deploys(run: Run) -> Iterator[tuple[str, Callable[[], set[Released]]]]:
    for other in run.store.runs.open_runs():
        if other.takes_lock and other.action == "deploy" and not run.store.documents.result(other.run_id):
            yield f"run {other.run_id}", partial(_requested_by, run, other.run_id)


def _shared_ids(run: Run, stopped: set[Released], find_uses: Callable[[], set[Released]]) -> list[str]:
    used = find_uses()
    balancers = {each for each in stopped if each.type == "loadBalancer" and each.id.startswith("arn:")}
    for group in _groups(used):
        if not balancers <= used:
            found = _balancers(run, group)
            used |= balancers if found is None else set(found)
    return sorted(each.id for each in stopped & used)


def _used_by(run: Run, stack: str) -> set[Released]:
    return _still_used(run, run.store.documents.state(stack))


def _still_used(run: Run, state: StackState) -> set[Released]:
    return _of_stack(run, state) - set(state.released)


def _requested_by(run: Run, run_id: str) -> set[Released]:
    request = run.store.documents.request(run_id) or Request(stack=run.stack)
    entries = request.services + request.tasks
    roles = [role for definition in request.task_definitions for role in roles_of(definition)]
    named = {entry["taskDefinition"] for entry in entries if "taskDefinition" in entry}
    for reference in sorted(named - {definition["family"] for definition in request.task_definitions}):
        roles += own_revisions.roles_in(run, reference)
    return _roles(run, roles) | _of_entries(run, entries)


def _of_entries(run: Run, entries: list[Json]) -> set[Released]:
    return {each for entry in entries for each in references_of(entry, [], run.role_prefix)}


def _of_stack(run: Run, state: StackState) -> set[Released]:
    roles = [role for family in state.families.values() for role in family.roles]
    roles += [role for arn in state.borrowed for role in own_revisions.roles_in(run, arn)]
    services = (_of_service(run, state, owned) for owned in state.services.values())
    return _roles(run, roles).union(state.task_references, state.requested_references, *services)


def _of_service(run: Run, state: StackState, owned: OwnedService) -> set[Released]:
    """Its tasks may still have the settings of its last success, and be of any revision of their family."""
    found = set(owned.references)
    for settings in (owned.applied, owned.last_success.settings if owned.last_success else {}):
        arn = settings.get("taskDefinition", "")
        family = state.families.get(family_of(arn))
        roles = [
            *(family.roles if family else []),
            *(own_revisions.roles_in(run, arn) if arn in state.borrowed else []),
        ]
        found.update(references_of(settings, roles, run.role_prefix))
    return found


def _roles(run: Run, roles: list[str]) -> set[Released]:
    return set(references_of({}, roles, run.role_prefix))


def _groups(references: set[Released]) -> list[str]:
    """Return the target groups that can have a load balancer, which VPC Lattice's cannot."""
    return sorted(each.id for each in references if each.type == "targetGroup" and ":vpc-lattice:" not in each.id)


def _balancers(run: Run, group: str) -> list[Released] | None:
    """Return the target group's load balancers, or None if AWS would not say."""

    def fetch() -> list[str] | None:
        try:
            return neighbours.load_balancers_of(group)
        except AwsError as error:
            return [] if error.code in ("TargetGroupNotFound", "ValidationError") else None

    arns = run.remember(f"balancers of {group}", fetch)
    return None if arns is None else [Released(type="loadBalancer", id=arn) for arn in arns]


def _sorted(references: Iterable[Released]) -> list[Released]:
    return sorted(set(references), key=lambda each: (each.type, each.id))
