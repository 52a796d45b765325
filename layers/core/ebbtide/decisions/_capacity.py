"""Where a service's tasks run. A capacity is a launch type or a provider strategy, under ECS's own field name."""

from collections.abc import Mapping
from typing import Any

from ebbtide.decisions.comparison import is_equivalent
from ebbtide.model.base import Json

CAPACITY = ("launchType", "capacityProviderStrategy")
FARGATE_PROVIDERS = frozenset({"FARGATE", "FARGATE_SPOT"})


def capacity_in(settings: Json) -> Json:
    """Return the capacity that the settings name, which may be none."""
    return {name: settings[name] for name in CAPACITY if settings.get(name)}


def default_capacity(cluster: Json) -> Json:
    """Return the capacity that ECS gives a new service which names none."""
    strategy = cluster.get("defaultCapacityProviderStrategy")
    return {"capacityProviderStrategy": strategy} if strategy else {"launchType": "EC2"}


def providers_of(capacity: Mapping[str, Any]) -> set[str]:
    return {item["capacityProvider"] for item in capacity.get("capacityProviderStrategy", [])}


def is_fargate(capacity: Json) -> bool:
    return capacity.get("launchType") == "FARGATE" or bool(providers_of(capacity) & FARGATE_PROVIDERS)


def is_same_capacity(one: Json, other: Json) -> bool:
    return is_equivalent(one, other, "service")


def auto_scaling_group_name(name_or_arn: str) -> str:
    return name_or_arn.rpartition(":autoScalingGroupName/")[2]
