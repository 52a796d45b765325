"""What ECS would certainly refuse in a task definition."""

import json
from graphlib import CycleError, TopologicalSorter

from ebbtide.decisions.intake.fargate import check_fargate, is_windows
from ebbtide.decisions.intake.findings import Findings, each, listed, shown
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_MAX_BYTES = 65536
_MAX_CONTAINERS = 10
_TASK_CPU = range(128, 196_608 + 1)
_NOT_UNDER_AWSVPC = ("hostname", "links", "extraHosts", "dnsServers", "disableNetworking")
# The API's text ends the time-out at 60 s and other sources at 120 s. Between the two, ECS decides.
_HEALTH_CHECK_RANGES = {"interval": (5, 300), "timeout": (2, 120), "retries": (1, 10), "startPeriod": (0, 300)}


def check_definition(definition: Json, path: str, findings: Findings) -> None:
    size = len(json.dumps(definition, separators=(",", ":"), ensure_ascii=False).encode())
    if size > _MAX_BYTES:
        evidence = f"The task definition has {size:,} bytes, and ECS takes {_MAX_BYTES:,}."
        findings.lose(Code.TOO_LARGE, path, evidence, "Move long settings into environmentFiles or secrets.")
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
        _check_secret_names(container, at, findings)
    _check_references(definition, path, findings)
    _check_dependencies(definition, path, findings)
    _check_log_router(definition, path, findings)
    if "FARGATE" in definition.get("requiresCompatibilities", []):
        check_fargate(definition, path, findings)
    else:
        _check_task_size(definition, path, findings)
    _check_awsvpc(definition, path, findings)
    _check_containers_fit(definition, path, findings)
    if not definition.get("executionRoleArn") and any(_reads_secrets(container) for _, container in containers):
        evidence = "ECS needs an execution role to read secrets and registry credentials."
        remedy = "Set executionRoleArn to a role that may read them."
        findings.add(Code.MISSING_EXECUTION_ROLE, f"{path}.executionRoleArn", evidence, remedy)


def _reads_secrets(container: Json) -> bool:
    return bool(container.get("secrets") or container.get("repositoryCredentials"))


def _check_memory(container: Json, definition: Json, at: str, path: str, findings: Findings) -> None:
    limit = container.get("memory")
    reservation = container.get("memoryReservation")
    for field in ("cpu", "memory", "memoryReservation"):
        if container.get(field, 0) < 0:
            findings.add_root_cause(Code.INVALID_VALUE, f"{at}.{field}", f"{field} is negative.", "Write 0 or more.")
    if limit and reservation and limit < reservation:
        evidence = f"memory ({limit}) is less than memoryReservation ({reservation})."
        findings.refuse(f"{at}.memory", evidence, "Raise memory, or lower memoryReservation.")
    on_fargate = "FARGATE" in definition.get("requiresCompatibilities", [])  # Its own size rule speaks then.
    if not (limit or reservation or "memory" in definition or on_fargate) and all(
        findings.is_whole(place) for place in (f"{path}.memory", f"{at}.memoryReservation")
    ):
        remedy = "Set memory on the task definition, or memory or memoryReservation on the container."
        findings.add(
            Code.MISSING_FIELD, f"{at}.memory", "Neither the task nor the container has a memory size.", remedy
        )


def _check_task_size(definition: Json, path: str, findings: Findings) -> None:
    if "cpu" in definition and int(definition["cpu"]) not in _TASK_CPU:
        remedy = f"Use {_TASK_CPU[0]} to {_TASK_CPU[-1]} CPU units (1024 is 1 vCPU), or leave it out."
        findings.add_root_cause(Code.ECS_WOULD_REFUSE, f"{path}.cpu", f"The task's cpu is {definition['cpu']}.", remedy)
    if int(definition.get("memory", 1)) < 1:
        remedy = "Use a number of MiB above 0, or leave it out."
        findings.add_root_cause(
            Code.ECS_WOULD_REFUSE, f"{path}.memory", f"The task's memory is {definition['memory']}.", remedy
        )


def _check_containers_fit(definition: Json, path: str, findings: Findings) -> None:
    if is_windows(definition):  # The API's text says that the task's size is ignored there.
        return
    containers = list(each(definition, "containerDefinitions", path))
    cpu = int(definition.get("cpu", 0))
    if 0 < cpu < (reserved := sum(container.get("cpu", 0) for _, container in containers)):
        evidence = f"The containers reserve {reserved} CPU units, and the task has {cpu}."
        findings.refuse(f"{path}.cpu", evidence, "Raise the task's cpu, or lower the containers'.")
    memory = int(definition.get("memory", 0))
    for at, container in containers:
        if 0 < memory < container.get("memory", 0):
            evidence = f"The container's memory ({container['memory']}) is more than the task's ({memory})."
            findings.refuse(f"{at}.memory", evidence, "Raise the task's memory, or lower the container's.")


def _check_awsvpc(definition: Json, path: str, findings: Findings) -> None:
    if definition.get("networkMode") != "awsvpc":
        return
    reported = {problem.resource for problem in findings.problems}  # Fargate forbids most of these too.
    for at, container in each(definition, "containerDefinitions", path):
        for field in _NOT_UNDER_AWSVPC:
            if container.get(field) and f"{at}.{field}" not in reported:
                evidence = f"The awsvpc network mode does not support {field}."
                findings.refuse(f"{at}.{field}", evidence, "Remove it, or use the bridge network mode.")


def _check_secret_names(container: Json, path: str, findings: Findings) -> None:
    secrets = [(at, secret.get("name")) for at, secret in each(container, "secrets", path)]
    findings.repeats("secret", secrets, "Keep one.")
    variables = {variable.get("name") for variable in container.get("environment", [])}
    for at, name in secrets:
        if name and name in variables:
            evidence = f"{shown(name)} is both a secret and an environment variable of this container."
            findings.refuse(f"{at}.name", evidence, "Remove it from environment or from secrets.")


def _check_log_router(definition: Json, path: str, findings: Findings) -> None:
    containers = list(each(definition, "containerDefinitions", path))
    if any("firelensConfiguration" in container for _, container in containers) or not findings.is_whole(path):
        return
    for at, container in containers:
        if container.get("logConfiguration", {}).get("logDriver") == "awsfirelens":
            evidence = "The awsfirelens log driver needs a log router, and no container has a firelensConfiguration."
            findings.refuse(f"{at}.logConfiguration.logDriver", evidence, "Add a router, or use another log driver.")


def _check_dependencies(definition: Json, path: str, findings: Findings) -> None:
    named = {c["name"]: (at, c) for at, c in each(definition, "containerDefinitions", path) if "name" in c}
    waits_for: dict[str, list[str]] = {}
    for name, (place, container) in named.items():
        for at, dependency in each(container, "dependsOn", place):
            if dependency.get("containerName") in named:
                waits_for.setdefault(name, []).append(dependency["containerName"])
                _check_condition(dependency.get("condition"), *named[dependency["containerName"]], at, findings)
    try:
        TopologicalSorter(waits_for).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        evidence = f"Each of these containers waits for the next: {listed(cycle, 20)}."
        findings.add(
            Code.DEPENDENCY_CYCLE, f"{named[cycle[0]][0]}.dependsOn", evidence, "Remove one of the dependencies."
        )


def _check_condition(condition: str | None, awaited_at: str, awaited: Json, path: str, findings: Findings) -> None:
    name = shown(awaited["name"])
    must_exit = condition in ("SUCCESS", "COMPLETE")
    if must_exit and awaited.get("essential", True) and findings.is_whole(f"{awaited_at}.essential"):
        evidence = f"{condition} waits for {name} to exit, but that container is essential, which is the default."
        findings.refuse(f"{path}.condition", evidence, f"Set essential: false on {name}, or wait for START or HEALTHY.")
    if condition == "HEALTHY" and "healthCheck" not in awaited and findings.is_whole(f"{awaited_at}.healthCheck"):
        evidence = f"HEALTHY waits for a health check, and the container {name} has none."
        findings.refuse(f"{path}.condition", evidence, f"Give {name} a healthCheck, or wait for START.")


def _check_ports(container: Json, definition: Json, path: str, findings: Findings) -> None:
    for at, mapping in each(container, "portMappings", path):
        for field in ("containerPort", "hostPort"):
            if not 0 <= mapping.get(field, 0) <= 65535:
                findings.add_root_cause(
                    Code.INVALID_VALUE, f"{at}.{field}", f"{mapping[field]} is no port.", "Use 1 to 65535."
                )
        port = mapping.get("containerPort")
        host_port = mapping.get("hostPort")
        if (mode := definition.get("networkMode")) in ("awsvpc", "host") and port and host_port and port != host_port:
            evidence = f"Under the {mode} network mode, hostPort ({host_port}) must equal containerPort ({port})."
            findings.refuse(f"{at}.hostPort", evidence, "Leave hostPort out.")


def _check_health_check(container: Json, path: str, findings: Findings) -> None:
    for field, (low, high) in _HEALTH_CHECK_RANGES.items():
        if not low <= (value := container.get("healthCheck", {}).get(field, low)) <= high:
            findings.refuse(f"{path}.healthCheck.{field}", f"{field} is {value}.", f"Use {low} to {high}.")


def _check_references(definition: Json, path: str, findings: Findings) -> None:
    def known(section: str) -> set[str] | None:
        """Return the names in a section, or None if one could not be read, since any reference may mean that one."""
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
