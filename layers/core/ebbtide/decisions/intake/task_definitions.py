"""What ECS would certainly refuse in a task definition."""

import json

from ebbtide.decisions.intake.fargate import check_fargate
from ebbtide.decisions.intake.findings import Findings, each
from ebbtide.model.base import Json

_MAX_BYTES = 65536
_MAX_CONTAINERS = 10
_HEALTH_CHECK_RANGES = {"interval": (5, 300), "timeout": (2, 60), "retries": (1, 10), "startPeriod": (0, 300)}


def check_definition(definition: Json, path: str, findings: Findings) -> None:
    size = len(json.dumps(definition, separators=(",", ":"), ensure_ascii=False).encode())
    if size > _MAX_BYTES:
        evidence = f"The task definition has {size:,} bytes, and ECS takes {_MAX_BYTES:,}."
        findings.lose("TooLarge", path, evidence, "Move long settings into environmentFiles or secrets.")
        return
    containers = list(each(definition, "containerDefinitions", path))
    at = f"{path}.containerDefinitions"
    if not 1 <= len(containers) <= _MAX_CONTAINERS:
        findings.refuse(at, f"There are {len(containers)} containers.", f"List 1 to {_MAX_CONTAINERS}.")
    elif not any(container.get("essential", True) for _, container in containers):
        findings.refuse(at, "No container is essential.", "Set essential: true on at least one.")
    findings.repeats("container", ((at, c.get("name")) for at, c in containers), "Give each its own name.")
    findings.repeats("volume", ((at, v.get("name")) for at, v in each(definition, "volumes", path)), "Keep one.")
    for at, container in containers:
        _check_memory(container, definition, at, path, findings)
        _check_ports(container, definition, at, findings)
        _check_health_check(container, at, findings)
    _check_references(definition, path, findings)
    if "FARGATE" in definition.get("requiresCompatibilities", []):
        check_fargate(definition, path, findings)
    if not definition.get("executionRoleArn") and any(_reads_secrets(container) for _, container in containers):
        evidence = "ECS needs an execution role to read secrets and registry credentials."
        remedy = "Set executionRoleArn to a role that may read them."
        findings.add("MissingExecutionRole", f"{path}.executionRoleArn", evidence, remedy)


def _reads_secrets(container: Json) -> bool:
    return bool(container.get("secrets") or container.get("repositoryCredentials"))


def _check_memory(container: Json, definition: Json, at: str, path: str, findings: Findings) -> None:
    limit, reservation = container.get("memory"), container.get("memoryReservation")
    for field in ("cpu", "memory", "memoryReservation"):
        if container.get(field, 0) < 0:
            findings.settle("InvalidValue", f"{at}.{field}", f"{field} is negative.", "Write 0 or more.")
    if limit and reservation and limit < reservation:
        evidence = f"memory ({limit}) is less than memoryReservation ({reservation})."
        findings.refuse(f"{at}.memory", evidence, "Raise memory, or lower memoryReservation.")
    on_fargate = "FARGATE" in definition.get("requiresCompatibilities", [])  # Its own size rule speaks then.
    if not (limit or reservation or "memory" in definition or on_fargate) and all(
        findings.is_whole(place) for place in (f"{path}.memory", f"{at}.memoryReservation")
    ):
        remedy = "Set memory on the task definition, or memory or memoryReservation on the container."
        findings.add("MissingField", f"{at}.memory", "Neither the task nor the container has a memory size.", remedy)


def _check_ports(container: Json, definition: Json, path: str, findings: Findings) -> None:
    for at, mapping in each(container, "portMappings", path):
        for field in ("containerPort", "hostPort"):
            if not 0 <= mapping.get(field, 0) <= 65535:
                findings.settle("InvalidValue", f"{at}.{field}", f"{mapping[field]} is no port.", "Use 1 to 65535.")
        port, host_port = mapping.get("containerPort"), mapping.get("hostPort")
        if definition.get("networkMode") == "awsvpc" and port and host_port and port != host_port:
            evidence = f"Under awsvpc, hostPort ({host_port}) must equal containerPort ({port})."
            findings.refuse(f"{at}.hostPort", evidence, "Leave hostPort out.")


def _check_health_check(container: Json, path: str, findings: Findings) -> None:
    for field, (low, high) in _HEALTH_CHECK_RANGES.items():
        if not low <= (value := container.get("healthCheck", {}).get(field, low)) <= high:
            findings.refuse(f"{path}.healthCheck.{field}", f"{field} is {value}.", f"Use {low} to {high}.")


def _check_references(definition: Json, path: str, findings: Findings) -> None:
    def known(section: str) -> set[str] | None:
        """None when a name could not be read, since any reference may mean that one."""
        found = {item.get("name", "") for item in definition.get(section, [])}
        unreadable = "" in found or (section not in definition and not findings.is_whole(f"{path}.{section}"))
        return None if unreadable else found

    choices = {"container": known("containerDefinitions"), "volume": known("volumes")}

    def refer(at: str, kind: str, name: str | None) -> None:
        if name and (names := choices[kind]) is not None and name not in names:
            findings.unknown_reference(at, kind, name, names)

    proxy = definition.get("proxyConfiguration", {})
    refer(f"{path}.proxyConfiguration.containerName", "container", proxy.get("containerName"))
    for place, container in each(definition, "containerDefinitions", path):
        for at, link in each(container, "links", place):
            refer(at, "container", link.partition(":")[0])
        for at, source in each(container, "volumesFrom", place):
            refer(f"{at}.sourceContainer", "container", source.get("sourceContainer"))
        for at, dependency in each(container, "dependsOn", place):
            refer(f"{at}.containerName", "container", dependency.get("containerName"))
        for at, mount in each(container, "mountPoints", place):
            refer(f"{at}.sourceVolume", "volume", mount.get("sourceVolume"))
