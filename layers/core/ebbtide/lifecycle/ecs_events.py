"""Telling which stack or service an ECS event is about."""

import re

from ebbtide.decisions.ownership import Owner
from ebbtide.model.base import Json

_NAME = r"([A-Za-z0-9_-]{1,255})"
_GOOD_NEWS = ("SERVICE_DEPLOYMENT_COMPLETED", "SERVICE_STEADY_STATE")


def stack_of_one_off_task(detail: Json, installation: str) -> str | None:
    started_by = str(detail.get("startedBy"))
    stack = started_by.rpartition("/")[2]
    return stack if re.fullmatch(_NAME, stack) and started_by == Owner(installation, stack).started_by else None


def stack_of_job(detail: Json, installation: str) -> str | None:
    started_by, _, last = str(detail.get("startedBy")).rpartition("/")
    return stack_of_one_off_task({"startedBy": started_by}, installation) if last == "job" else None


def service_in(resources: object, detail: Json) -> tuple[str, str] | None:
    """Cluster and service. A deployment event may lack `clusterArn`, so the resource's ARN comes first."""
    arn = str(resources[0]) if isinstance(resources, list) and resources else ""
    if service := re.search(f":service/{_NAME}/{_NAME}$", arn):
        return service[1], service[2]
    cluster = re.search(f":cluster/{_NAME}$", str(detail.get("clusterArn")))
    group = re.fullmatch(f"service:{_NAME}", str(detail.get("group")))
    return (cluster[1], group[1]) if cluster and group else None


def is_only_a_start(detail: Json) -> bool:
    """Return whether the event only says that a deployment has begun, which the run that began it knows."""
    is_rollback = "rolling back" in str(detail.get("reason"))
    return detail.get("eventName") == "SERVICE_DEPLOYMENT_IN_PROGRESS" and not is_rollback


def is_good_news(detail: Json) -> bool:
    return detail.get("eventName") in _GOOD_NEWS
