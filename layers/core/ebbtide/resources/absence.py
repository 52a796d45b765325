"""When to believe that something of the stack's is gone.

ECS says the same of what it has purged, of what is too new to show, and of what it failed to look up. To believe that
too soon is to forget the resource for good, so it has to keep saying so. A status of INACTIVE needs no such care.
"""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import TypeVar

from ebbtide.aws import ecs
from ebbtide.aws.calls import batches
from ebbtide.decisions import live
from ebbtide.model._ecs import Service, Task
from ebbtide.model.errors import Pause
from ebbtide.runtime.run import Run

T = TypeVar("T")

CONFIRM_SECONDS = 10


def is_believable(run: Run, resource: str, *, is_missing: bool, may_be_new: bool = False) -> bool:
    """Note one read of the resource, and return whether to act on it.

    `may_be_new` is for a resource whose creation time is not on record.
    """
    missing_since = run.journal.missing_since
    if not is_missing or run.options.dry_run:
        missing_since.pop(resource, None)
        return True
    if run.now - missing_since.setdefault(resource, run.now) < CONFIRM_SECONDS:
        return False
    return not (may_be_new and follows_a_recent_run(run))


def follows_a_recent_run(run: Run) -> bool:
    """Return whether reads may still lag behind what the stack's previous run wrote."""
    previous = run.store.runs.get(run.stack, run.head.last_run_id) if run.head.last_run_id else None
    return previous is not None and run.now - (previous.finished_at or 0) < live.STALE_SECONDS


def shows_own_services(run: Run, services: dict[str, Service], names: Iterable[str]) -> bool:
    """Return whether a read of these services of the stack is current, and right about those that it misses."""
    owned = {name: run.state.services[name] for name in names}
    doubtful = [
        name
        for name, each in owned.items()
        if not (each.write and each.write.deleted)
        and not is_believable(run, f"service/{name}", is_missing=name not in services)
    ]
    return not doubtful and live.are_current(services, owned, run.now)


def examine_own_services(run: Run, examine: Callable[[str, Service], T]) -> dict[str, T]:
    """Return what `examine` makes of each of the stack's services that is ACTIVE or DRAINING.

    The step may pause between batches, so `examine` must return plain JSON.
    """

    def examine_all(services: dict[str, Service]) -> dict[str, T]:
        return {name: examine(name, each) for name, each in services.items() if not live.is_gone(each)}

    examined: dict[str, T] = {}
    is_whole = True
    for names in batches(run.state.services, 10):
        key = f"services from {names[0]}"
        services = {}
        if not run.remembers(key):
            run.check_time()
            services = ecs.describe_services(run.cluster, names)
            if not shows_own_services(run, services, names):
                is_whole = False
                continue
        examined |= run.remember(key, partial(examine_all, services))
    if not is_whole:
        raise Pause("DescribeServices: ECS may not show the stack's services as they are.")
    return examined


def require_known_tasks(run: Run, known: Collection[str], found: list[Task], *, may_be_new: bool) -> None:
    """Pause while a read misses tasks that the stack started. ECS shows a task for an hour after it has stopped."""
    missing = set(known) - {task["taskArn"] for task in found}
    doubtful = [arn for arn in known if not is_believable(run, arn, is_missing=arn in missing, may_be_new=may_be_new)]
    if doubtful:
        raise Pause("DescribeTasks: ECS may not show the stack's newest tasks yet.")
