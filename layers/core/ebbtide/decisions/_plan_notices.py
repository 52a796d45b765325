"""What a plan can tell in advance: what will stay as it is, what will stall, and what ECS would refuse."""

import math

from ebbtide.decisions import live
from ebbtide.decisions._capacity import capacity_in, is_fargate, providers_of
from ebbtide.decisions.intake.findings import Findings
from ebbtide.decisions.intake.launches import _STRATEGY_BLOCKS, check_lone_service
from ebbtide.decisions.intake.references import check_service
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.result import Problem

_MOVING_TAGS = frozenset(
    {
        *("latest", "stable", "current", "edge", "nightly", "main", "master"),
        *("dev", "develop", "development", "test", "qa", "stage", "staging", "prod", "production", "release"),
    }
)
_WHY_IT_STAYS = {
    "desiredCount": "the count is never reset",
    "launchType": "running tasks are not moved unasked",
    "bakeTimeInMinutes": "no value stands for ECS's default",
}


def not_reset(resource: str, setting: str) -> Problem:
    reason = _WHY_IT_STAYS.get(setting, "ECS has no way to reset it")
    return Problem(
        code=Code.FIELD_NOT_RESET,
        resource=resource,
        evidence=f"The request no longer names {setting}, and {reason}. Its value stays.",
        remedy="Name the value that you want.",
    )


def preserved(resource: str, setting: str) -> Problem:
    return Problem(
        code=Code.FIELD_NOT_RESET,
        resource=resource,
        evidence=f"The request no longer names {setting}, which is preserved and was changed by hand. Its value stays.",
        remedy="Name the value that you want.",
    )


def changes_dropped(resource: str, fields: list[str]) -> Problem:
    return Problem(
        code=Code.CHANGE_DROPPED,
        resource=resource,
        evidence="The service was not healthy when the run began, so it returns to its last success. "
        f"That drops a change of {', '.join(fields)} which no run had made.",
        remedy="If you still want that change, put it in the request.",
    )


def unfit_for_strategy(resource: str, desired: Json, applied: Json, after: Json) -> list[Problem]:
    """Refuse new settings for a deployment strategy other than the one that the service will have."""
    wanted, earlier, merged = (each.get("deploymentConfiguration", {}) for each in (desired, applied, after))
    strategy = merged.get("strategy", "ROLLING")
    return [
        Problem(
            code=Code.ECS_WOULD_REFUSE,
            resource=resource,
            evidence=f"{block} goes only with the {needed} strategy, and the service would have {strategy}.",
            remedy=f"Remove it, or set strategy: {needed}.",
        )
        for block, needed in _STRATEGY_BLOCKS.items()
        if block in wanted and wanted[block] != earlier.get(block) and strategy != needed
    ]


def default_not_followed(resource: str, capacity: Json) -> Problem:
    return Problem(
        code=Code.FIELD_NOT_RESET,
        resource=resource,
        evidence=f"The cluster's default strategy changes, and the service stays on its {_described(capacity)}.",
        remedy="To move the service, name its capacityProviderStrategy.",
    )


def controller_not_returned(resource: str) -> Problem:
    return Problem(
        code=Code.FIELD_NOT_RESET,
        resource=resource,
        evidence="Only the ECS controller can take the service back, so deploymentController stays ECS.",
        remedy="To return to the earlier controller, deploy the earlier request.",
    )


def new_tasks_only(resource: str, fields: list[str]) -> Problem:
    return Problem(
        code=Code.NEW_TASKS_ONLY,
        resource=resource,
        evidence=f"ECS applies the change of {', '.join(fields)} only to tasks that start later, and none restarts.",
        remedy="To reach the running tasks, deploy with `force`, or start a deployment with the service's controller.",
    )


def room_to_roll(resource: str, settings: Json) -> tuple[list[Problem], list[Problem]]:
    """Return the refusals and the warnings that the service's percentages call for."""
    configuration = settings.get("deploymentConfiguration", {})
    is_daemon = settings.get("schedulingStrategy") == "DAEMON"
    least = configuration.get("minimumHealthyPercent", 0 if is_daemon else 100)
    most = configuration.get("maximumPercent", 100 if is_daemon else 200)
    remedy = "Lower minimumHealthyPercent or raise maximumPercent."
    if live.controller(settings) != "ECS" or configuration.get("strategy", "ROLLING") != "ROLLING":
        return [], []
    if least == most == 100:
        evidence = "maximumPercent and minimumHealthyPercent would both be 100, so no task could ever be replaced."
        return [Problem(code=Code.ECS_WOULD_REFUSE, resource=resource, evidence=evidence, remedy=remedy)], []
    count = 0 if is_daemon else settings.get("desiredCount", 1)
    if count == 0 or math.ceil(count * least / 100) < count or math.floor(count * most / 100) > count:
        return [], []
    evidence = (
        f"At a count of {count}, minimumHealthyPercent {least} lets ECS stop no task and maximumPercent {most} "
        "lets it start none. A rollout that must replace running tasks will stall."
    )
    return [], [Problem(code=Code.NO_ROOM_TO_ROLL, resource=resource, evidence=evidence, remedy=remedy)]


def moving_tags(resource: str, definition: Json) -> list[Problem]:
    """Warn for a service whose tasks do not restart, if its images have tags that are usually pushed again."""
    containers = (each for each in definition["containerDefinitions"] if "firelensConfiguration" not in each)
    images = sorted({each["image"] for each in containers if each.get("essential", True) and _may_move(each["image"])})
    evidence = f"The request still names {', '.join(images)}, so no task restarts, even if that tag was pushed again."
    remedy = "Give each build a tag of its own, or deploy with `force`."
    return (
        [Problem(code=Code.IMAGE_TAG_UNCHANGED, resource=resource, evidence=evidence, remedy=remedy)] if images else []
    )


def unattached_providers(
    resource: str, capacity: Json, found: Service, cluster: Json, cluster_found: Json
) -> list[Problem]:
    """Refuse a service that would run on a capacity provider which the cluster will not list.

    `found` is the service as it runs. It may keep a provider that it already uses although the cluster does not list
    it.
    """
    unlisted = providers_of(found) - set(cluster_found.get("capacityProviders", []))
    missing = sorted(providers_of(capacity) - set(cluster.get("capacityProviders", [])) - unlisted)
    evidence = f"The service would run on {', '.join(missing)}, which the cluster's capacityProviders would lack."
    remedy = "Add the provider to the cluster, or name another capacity for the service."
    return [Problem(code=Code.ECS_WOULD_REFUSE, resource=resource, evidence=evidence, remedy=remedy)] if missing else []


def unfit_for_capacity(entry: Json, definition: Json, capacity: Json, path: str) -> list[Problem]:
    """Check an entry that names no capacity against the one that it will have, which intake could not know."""
    launch = entry | {"launchType": "FARGATE" if is_fargate(capacity) else "EC2"}
    if capacity_in(entry) or live.controller(entry) == "EXTERNAL":
        return []
    known = _refusals(entry, definition, path)
    problems = [each for each in _refusals(launch, definition, path) if each not in known]
    for problem in problems:
        problem.evidence += f" The request names no capacity, so the service would run on {_described(capacity)}."
        problem.remedy += " Or name a launchType or capacityProviderStrategy."
    return problems


def managed_by_ecs(resource: str) -> Problem:
    return Problem(
        code=Code.MANAGED_BY_ECS,
        resource=resource,
        evidence="This is an Express service: ECS manages it, with its load balancer and scaling.",
        remedy="Manage it with ECS's Express calls, or give the stack a service of another name.",
    )


def _refusals(entry: Json, definition: Json, path: str) -> list[Problem]:
    findings = Findings()
    check_lone_service(entry, path, findings)
    return findings.problems + check_service(entry, definition, path)


def _may_move(image: str) -> bool:
    tag = image.rpartition("/")[2].partition(":")[2] or "latest"
    return "@" not in image and (tag.lower() in _MOVING_TAGS or "latest" in tag.lower().split("-"))


def _described(capacity: Json) -> str:
    if providers := providers_of(capacity):
        return f"capacityProviderStrategy of {', '.join(sorted(providers))}"
    return f"launchType {capacity.get('launchType', 'EC2')}"
