"""What ECS would refuse in the calls that a run is about to make, where the request alone does not show it.

Only what would be sent is checked, so a setting that already works never gets in the way of a deploy.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from ebbtide.aws import ecs
from ebbtide.decisions._capacity import FARGATE_PROVIDERS, is_fargate, providers_of
from ebbtide.decisions.intake.findings import Findings, each, listed, shown
from ebbtide.decisions.intake.launches import check_lone_service, check_lone_task
from ebbtide.decisions.intake.references import check_task
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Denied, Rejected
from ebbtide.model.result import Change, Problem

_BOUND_TO_CAPACITY = {"capacityProviderStrategy", "networkConfiguration", "platformVersion"}
_PLATFORMS = ("LATEST", "1.4.0", "1.0.0")


def service_refusals(entry: Json, path: str, change: Change, capacity: Json, cluster: Json) -> list[Problem]:
    """Return why ECS would refuse this change. `cluster` is as the run will leave it."""
    findings = Findings()
    is_new = change.change in ("create", "replace")
    # An update also sends the members that the request never named, as they are.
    sent = entry if is_new else {each.field: each.after for each in change.details if each.field in entry}
    with suppress(Rejected):  # Raised once there are more problems than anyone would read.
        _check_complete(sent, path, cluster, findings)
        if is_new or "capacityProviderStrategy" in change.fields:
            _check_weights(entry, capacity, path, findings)
        if entry.get("capacityProviderStrategy") and sent.keys() & _BOUND_TO_CAPACITY:
            check_lone_service(_with_launch_type(entry, capacity), path, findings)
    return findings.problems


def task_refusals(entry: Json, path: str, definition: Json, capacity: Json, cluster: Json) -> list[Problem]:
    findings = Findings()
    task = _with_launch_type(entry, capacity)
    with suppress(Rejected):
        _check_complete(entry, path, cluster, findings)
        _check_weights(entry, capacity, path, findings)
        _check_attached(entry, "capacityProviderStrategy", path, cluster, findings)
        check_lone_task(task, path, findings)
    return findings.problems + check_task(task, definition, path)


def cluster_refusals(cluster: Json, found: Json, own: list[str]) -> list[Problem]:
    """Return why ECS would refuse to give the stack's cluster these capacity providers. The run creates its `own`."""
    findings = Findings()
    new = _attached(cluster) - _attached(found) - FARGATE_PROVIDERS - {*own}
    with suppress(Rejected, Denied):
        _check_attached(cluster, "defaultCapacityProviderStrategy", "cluster", cluster, findings)
        providers = ecs.describe_capacity_providers(sorted(new))
        for name in sorted(new - {provider["name"] for provider in providers if provider["status"] != "INACTIVE"}):
            evidence = f"There is no capacity provider named {shown(name)} in this account and Region."
            findings.refuse("cluster.capacityProviders", evidence, "Create it first, or correct its name.")
    return findings.problems


def launch_warnings(resource: str, entry: Json, capacity: Json, instances: int | None) -> Iterator[Problem]:
    """Warn of what ECS probably refuses. `instances` is None in a cluster that is yet to be created."""
    if (platform := entry.get("platformVersion", "LATEST")) not in _PLATFORMS and _is_version(platform):
        evidence = f"Fargate's platform version {platform} is retired, or newer than this Ebbtide."
        remedy = "Use LATEST, unless you know that ECS has this one."
        yield Problem(code=Code.UNKNOWN_PLATFORM, resource=resource, evidence=evidence, remedy=remedy)
    if resource.startswith("task/") and capacity.get("launchType") in ("EC2", "EXTERNAL") and instances == 0:
        evidence = "The cluster has no container instance, and ECS refuses to run a task until it has one."
        remedy = "Register an instance first, or set launchType: FARGATE."
        yield Problem(code=Code.NO_INSTANCES, resource=resource, evidence=evidence, remedy=remedy)


def _is_version(platform: str) -> bool:
    return re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", platform) is not None


def _attached(cluster: Json) -> set[str]:
    return {name.rpartition("/")[2] for name in cluster.get("capacityProviders", [])}


def _with_launch_type(launch: Json, capacity: Json) -> Json:
    """Return the launch under the launch type whose rules apply to it."""
    launch_type = capacity.get("launchType", "FARGATE" if is_fargate(capacity) else "EC2")
    return launch | {"launchType": launch_type, "capacityProviderStrategy": []}


def _check_attached(owner: Json, field: str, path: str, cluster: Json, findings: Findings) -> None:
    attached = _attached(cluster)
    for at, item in each(owner, field, path):
        if cluster and (name := item["capacityProvider"].rpartition("/")[2]) not in attached:
            evidence = f"{shown(name)} is not among the cluster's providers ({listed(sorted(attached)) or 'none'})."
            remedy = "Add it to the cluster's capacityProviders, or use one that is there."
            findings.refuse(f"{at}.capacityProvider", evidence, remedy)


def _check_weights(launch: Json, capacity: Json, path: str, findings: Findings) -> None:
    if providers_of(capacity) and not any(item.get("weight") for item in capacity["capacityProviderStrategy"]):
        whose = "this strategy" if launch.get("capacityProviderStrategy") else "the cluster's default strategy"
        evidence = f"Every provider in {whose} has weight 0, which is the default."
        findings.refuse(f"{path}.capacityProviderStrategy", evidence, "Give one a weight of 1 or more.")


def _check_complete(sent: Json, path: str, cluster: Json, findings: Findings) -> None:
    if (platform := sent.get("platformVersion", "LATEST")) != "LATEST" and not _is_version(platform):
        evidence = f"{shown(platform)} is not a platform version."
        findings.refuse(f"{path}.platformVersion", evidence, "Write LATEST, or a whole version such as 1.4.0.")
    for at, balancer in each(sent, "loadBalancers", path):
        target = () if "loadBalancerName" in balancer else ("targetGroupArn",)
        _require(balancer, (*target, "containerName", "containerPort"), "A load balancer", at, findings)
    for at, hook in each(sent.get("deploymentConfiguration", {}), "lifecycleHooks", f"{path}.deploymentConfiguration"):
        if hook.get("targetType") != "PAUSE":
            _require(hook, ("hookTargetArn", "roleArn"), "A Lambda hook", at, findings)
    connect = sent.get("serviceConnectConfiguration", {})
    if connect.get("enabled") and cluster and not cluster.get("serviceConnectDefaults", {}).get("namespace"):
        subject = "In a cluster without serviceConnectDefaults, Service Connect"
        _require(connect, ("namespace",), subject, f"{path}.serviceConnectConfiguration", findings)


def _require(owner: Json, fields: tuple[str, ...], subject: str, path: str, findings: Findings) -> None:
    for field in fields:
        if field not in owner:
            findings.add(Code.MISSING_FIELD, f"{path}.{field}", f"{subject} needs {field}.", f"Set {field}.")
