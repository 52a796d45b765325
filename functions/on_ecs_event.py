"""An event is only a hint: it wakes the stack's run, or between runs prompts a look at the service."""

import time

from aws_lambda_powertools.utilities.data_classes import EventBridgeEvent, event_source
from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.lifecycle import ecs_events
from ebbtide.lifecycle.waking import wake_holder, wake_jobs, wake_watchers
from ebbtide.model.base import Json
from ebbtide.resources.services.monitoring import look_at_service
from ebbtide.runtime.settings import Settings


@event_source(data_class=EventBridgeEvent)
def handler(event: EventBridgeEvent, context: LambdaContext) -> None:
    settings = Settings.load()
    detail = event.get("detail")
    if not isinstance(detail, dict):
        return
    if "alarmName" in detail:
        wake_watchers(settings.store, detail["alarmName"], time.time())
    elif stack := ecs_events.stack_of_one_off_task(detail, settings.installation):
        wake_holder(settings.store, stack)
    elif stack := ecs_events.stack_of_job(detail, settings.installation):
        wake_jobs(settings.store, stack)
    elif subject := ecs_events.service_in(event.get("resources"), detail):
        _on_service_event(settings, *subject, detail)


def _on_service_event(settings: Settings, cluster: str, service: str, detail: Json) -> None:
    claim = settings.store.claims.get(cluster, f"service/{service}")
    if claim is None:
        return
    if not settings.store.stacks.head(claim.stack).is_locked(time.time()):
        look_at_service(settings, cluster, claim)
    elif not ecs_events.is_only_a_start(detail):
        wake_holder(settings.store, claim.stack, troubled_at=None if ecs_events.is_good_news(detail) else time.time())
