"""Giving up the stack's services, which keep running."""

from ebbtide.aws import ecs
from ebbtide.aws.calls import batches
from ebbtide.decisions.live import is_active
from ebbtide.decisions.ownership import is_same_service, tagged_owner
from ebbtide.model._ecs import Service
from ebbtide.resources import absence, change_list
from ebbtide.runtime.run import Run


def disown_services(run: Run) -> bool:
    """Return whether all are given up. Each leaves the record at once, so a step that pauses goes on from there."""
    for names in batches(list(run.state.services), 10):
        run.check_time()
        services = ecs.describe_services(run.cluster, names)
        if absence.shows_own_services(run, services, names):
            for name in names:
                _disown_service(run, name, services.get(name))
    return not run.state.services


def _disown_service(run: Run, name: str, service: Service | None) -> None:
    is_same = service and is_active(service) and is_same_service(service, run.state.services[name].created_at)
    # One without the tags may be the work of a step that died.
    if service and is_same and tagged_owner(service) in (run.owner, None):
        change_list.disown(run, f"service/{name}", service["serviceArn"], is_tagged=tagged_owner(service) is not None)
    else:
        change_list.drop_from_changes(run, f"service/{name}")
    del run.state.services[name]
