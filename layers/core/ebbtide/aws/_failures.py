"""Reading why one service's tasks have failed."""

from ebbtide.aws import ecs
from ebbtide.decisions import live
from ebbtide.decisions._service_health import LONGEST_LOOP_SECONDS, is_counted, is_quiet, may_have_lost_tasks
from ebbtide.decisions.diagnosis import diagnose_task
from ebbtide.model._ecs import Service, Task
from ebbtide.model.journal import Failure

_KEPT_FAILURES = 10


def stopped_tasks_of(cluster: str, service: str) -> list[Task]:
    return ecs.describe_tasks(cluster, ecs.list_tasks(cluster, desiredStatus="STOPPED", serviceName=service))


def current_failures(cluster: str, service: Service, now: float) -> list[Failure]:
    """Return the latest failures of a service that is failing now or is between two crashes. Otherwise none."""
    if not may_have_lost_tasks(service, now - 2 * LONGEST_LOOP_SECONDS):
        return []
    name = service["serviceName"]
    deployment_id = live.deployment_ids(service)[0]
    tasks = (task for task in stopped_tasks_of(cluster, name) if task.get("startedBy") == deployment_id)
    stops = sorted((diagnose_task(f"service/{name}", task) for task in tasks), key=lambda stop: stop.at)
    failures = [stop for stop in stops if is_counted(stop) and stop.lifetime < LONGEST_LOOP_SECONDS]
    failures = failures[-_KEPT_FAILURES:]
    return [] if live.is_at_count(service) and is_quiet(failures, service, now) else failures
