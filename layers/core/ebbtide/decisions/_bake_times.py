"""How long ECS holds a healthy deployment open on purpose, and what that means for a run's deadline."""

import math
from graphlib import TopologicalSorter

from ebbtide.decisions.comparison import DEFAULTS
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.journal import Rollout
from ebbtide.model.result import Problem

_PAUSE_MINUTES = 1440
"""ECS's time-out for a hook that names none."""


def bake_seconds(configuration: Json) -> int:
    """Add up the fixed bake times of one `deploymentConfiguration`."""
    strategy = configuration.get("strategy", "ROLLING")
    minutes = configuration.get("bakeTimeInMinutes", 0)
    if strategy == "ROLLING" and not configuration.get("alarms", {}).get("enable"):
        return 0
    if strategy == "CANARY" and _member(configuration, "canaryConfiguration", "canaryPercent") < 100:
        minutes += _member(configuration, "canaryConfiguration", "canaryBakeTimeInMinutes")
    if strategy == "LINEAR":
        steps = math.ceil(100 / _member(configuration, "linearConfiguration", "stepPercent"))
        minutes += (steps - 1) * _member(configuration, "linearConfiguration", "stepBakeTimeInMinutes")
    return int(minutes * 60)


def total_bake_seconds(rollouts: list[Rollout], configurations: dict[str, Json]) -> dict[str, int]:
    """Return, for each service, its bake times and those of the services that it waits for."""
    total: dict[str, int] = {}
    needs = {rollout.name: rollout.depends_on for rollout in rollouts}
    for name in TopologicalSorter(needs).static_order():
        earlier = max((total[each] for each in needs.get(name, [])), default=0)
        total[name] = earlier + bake_seconds(configurations.get(name, {}))
    return total


def deadline_too_short(name: str, bake: int, timeout: int) -> Problem:
    return Problem(
        code=Code.DEADLINE_TOO_SHORT,
        resource=f"service/{name}",
        evidence=f"ECS's bake times take {bake} s before this service is done, and timeoutSeconds is {timeout}.",
        remedy="Raise timeoutSeconds well above that, or leave it out: the default grows by the bake times.",
    )


def pause_warnings(configurations: dict[str, Json], timeout: int) -> list[Problem]:
    warnings = []
    for name, configuration in configurations.items():
        pauses = (hook for hook in configuration.get("lifecycleHooks", []) if hook.get("targetType") == "PAUSE")
        limits = (hook.get("timeoutConfiguration", {}).get("timeoutInMinutes", _PAUSE_MINUTES) for hook in pauses)
        if (minutes := max(limits, default=0)) * 60 > timeout:
            evidence = f"A PAUSE hook may hold the deployment for {minutes} min, and the run fails after {timeout} s."
            remedy = "Continue the deployment before then, or raise timeoutSeconds."
            warnings.append(
                Problem(code=Code.PAUSE_OUTLASTS_DEADLINE, resource=f"service/{name}", evidence=evidence, remedy=remedy)
            )
    return warnings


def _member(configuration: Json, block: str, name: str) -> float:
    return float(configuration.get(block, {}).get(name, DEFAULTS[block, name]))
