"""An ECS event is only a hint: it wakes the stack's run, or between runs prompts a look at the service."""

import re
import time

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.aws import workflows
from ebbtide.decisions.ownership import Owner
from ebbtide.model.base import Json
from ebbtide.runtime.monitoring import look_at_service
from ebbtide.runtime.settings import Settings

_NAME = r"([A-Za-z0-9_-]{1,255})"
_GOOD_NEWS = ("SERVICE_DEPLOYMENT_COMPLETED", "SERVICE_STEADY_STATE")


def handler(event: Json, context: LambdaContext) -> None:
    settings, detail = Settings.load(), event.get("detail")
    if not isinstance(detail, dict):
        return
    if stack := _stack_of_one_off_task(detail, settings.installation):
        _wake(settings, stack)
    elif subject := _service_in(event.get("resources"), detail):
        _on_service_event(settings, *subject, detail)


def _on_service_event(settings: Settings, cluster: str, service: str, detail: Json) -> None:
    claim = settings.store.claims.get(cluster, f"service/{service}")
    if claim is None:
        return
    if not settings.store.stacks.head(claim.stack).is_locked(time.time()):
        look_at_service(settings, cluster, claim)
    elif not _is_only_a_start(detail):
        _wake(settings, claim.stack, troubled_at=None if detail.get("eventName") in _GOOD_NEWS else time.time())


def _wake(settings: Settings, stack: str, troubled_at: float | None = None) -> None:
    if token := settings.store.stacks.ring(stack, troubled_at):
        workflows.wake(token)


def _stack_of_one_off_task(detail: Json, installation: str) -> str | None:
    started_by = str(detail.get("startedBy"))
    stack = started_by.rpartition("/")[2]
    return stack if re.fullmatch(_NAME, stack) and started_by == Owner(installation, stack).started_by else None


def _service_in(resources: object, detail: Json) -> tuple[str, str] | None:
    """Cluster and service. A deployment event may lack `clusterArn`, so the resource's ARN comes first."""
    arn = str(resources[0]) if isinstance(resources, list) and resources else ""
    if service := re.search(f":service/{_NAME}/{_NAME}$", arn):
        return service[1], service[2]
    cluster = re.search(f":cluster/{_NAME}$", str(detail.get("clusterArn")))
    group = re.fullmatch(f"service:{_NAME}", str(detail.get("group")))
    return (cluster[1], group[1]) if cluster and group else None


def _is_only_a_start(detail: Json) -> bool:
    """The run has just started this deployment itself."""
    is_rollback = "rolling back" in str(detail.get("reason"))
    return detail.get("eventName") == "SERVICE_DEPLOYMENT_IN_PROGRESS" and not is_rollback
