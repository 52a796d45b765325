"""An ECS event is only a hint: it wakes the stack's run, or between runs prompts a look at the service."""

import re
import time

from aws_lambda_powertools.utilities.data_classes import EventBridgeEvent
from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.aws import workflows
from ebbtide.decisions.ownership import Owner
from ebbtide.model.base import Json
from ebbtide.runtime.monitoring import look_at_service
from ebbtide.runtime.settings import Settings

_NAME = r"([\w-]{1,255})"


def handler(raw: Json, context: LambdaContext) -> None:
    event, settings = EventBridgeEvent(raw), Settings.load()
    store, started_by = settings.store, str(event.detail.get("startedBy"))
    stack = started_by.rpartition("/")[2]
    if re.fullmatch(_NAME, stack) and started_by == Owner(settings.installation, stack).started_by:
        _wake(settings, stack)
    elif (subject := _service_in(event)) and (claim := store.claims.get(subject[0], f"service/{subject[1]}")):
        if not store.stacks.head(claim.stack).is_locked(time.time()):
            look_at_service(settings, subject[0], claim)
        elif not _is_only_a_start(event.detail):
            _wake(settings, claim.stack)


def _wake(settings: Settings, stack: str) -> None:
    if token := settings.store.stacks.ring(stack):
        workflows.wake(token)


def _service_in(event: EventBridgeEvent) -> tuple[str, str] | None:
    """Cluster and service. A deployment event may lack `clusterArn`, so the resource's ARN comes first."""
    if service := re.search(f":service/{_NAME}/{_NAME}$", "".join(map(str, (event.get("resources") or [])[:1]))):
        return service[1], service[2]
    cluster = re.search(f":cluster/{_NAME}$", str(event.detail.get("clusterArn")))
    group = re.fullmatch(f"service:{_NAME}", str(event.detail.get("group")))
    return (cluster[1], group[1]) if cluster and group else None


def _is_only_a_start(detail: Json) -> bool:
    """The run has just started this deployment itself."""
    return detail.get("eventName") == "SERVICE_DEPLOYMENT_IN_PROGRESS" and "rolling back" not in str(
        detail.get("reason")
    )
