"""What Fargate asks of a task definition."""

from ebbtide.decisions._capacity import FARGATE_PROVIDERS
from ebbtide.decisions.intake.findings import Findings, each
from ebbtide.decisions.intake.names import is_private_ecr
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_MEMORY_BY_CPU = {
    256: [512, 1024, 2048],
    512: list(range(1024, 4097, 1024)),
    1024: list(range(2048, 8193, 1024)),
    2048: list(range(4096, 16385, 1024)),
    4096: list(range(8192, 30721, 1024)),
    8192: list(range(16384, 61441, 4096)),
    16384: list(range(32768, 122881, 8192)),
    32768: [61440, 122880, 249856],
}
_WINDOWS_CPUS = (1024, 2048, 4096)
_LOG_DRIVERS = ("awslogs", "splunk", "awsfirelens")
_CAPABILITIES = {"SYS_PTRACE", "CAP_SYS_PTRACE", ""}  # The API's text has one spelling, and the guide the other.
_FORBIDDEN_IN_CONTAINER = (
    *("disableNetworking", "dnsSearchDomains", "dnsServers", "dockerSecurityOptions"),
    *("extraHosts", "links", "privileged"),
)


def runs_on_fargate(launch: Json) -> bool:
    """Return whether a service or a one-off task names only Fargate as its capacity."""
    providers = {item.get("capacityProvider") for item in launch.get("capacityProviderStrategy") or []}
    return launch.get("launchType") == "FARGATE" or (bool(providers) and providers <= FARGATE_PROVIDERS)


def is_windows(definition: Json) -> bool:
    return str(definition.get("runtimePlatform", {}).get("operatingSystemFamily")).startswith("WINDOWS")


def check_fargate(definition: Json, path: str, findings: Findings) -> None:
    if definition.get("networkMode") != "awsvpc":
        evidence = f"Fargate needs the awsvpc network mode, not {definition.get('networkMode', 'bridge')}."
        findings.add(Code.FARGATE_UNSUPPORTED, f"{path}.networkMode", evidence, "Set networkMode: awsvpc.")
    check_size(definition, path, findings)
    _forbid(definition, ("ipcMode", "placementConstraints"), path, findings)
    if definition.get("pidMode") == "host":
        _unsupported(f"{path}.pidMode", "pidMode host", findings)
    if is_windows(definition) and definition["runtimePlatform"].get("cpuArchitecture") == "ARM64":
        _unsupported(f"{path}.runtimePlatform.cpuArchitecture", "Windows on ARM64", findings)
    if not 21 <= (size := definition.get("ephemeralStorage", {}).get("sizeInGiB", 21)) <= 200:
        remedy = "Use 21 to 200, or leave ephemeralStorage out for 20."
        findings.add(
            Code.FARGATE_SIZE, f"{path}.ephemeralStorage.sizeInGiB", f"Fargate has no {size} GiB disk.", remedy
        )
    for at, volume in each(definition, "volumes", path):
        _forbid(volume, ("dockerVolumeConfiguration",), at, findings)
        _forbid(volume.get("host", {}), ("sourcePath",), f"{at}.host", findings)
    for at, container in each(definition, "containerDefinitions", path):
        _check_container(container, at, findings)
    if not definition.get("executionRoleArn") and (need := _need_for_role(definition)):
        remedy = "Set executionRoleArn to a role that ecs-tasks.amazonaws.com may assume."
        evidence = f"Fargate needs an execution role to {need}."
        findings.add(Code.MISSING_EXECUTION_ROLE, f"{path}.executionRoleArn", evidence, remedy)


def check_size(definition: Json, path: str, findings: Findings) -> None:
    missing = [field for field in ("cpu", "memory") if field not in definition]
    for field in missing:
        remedy = "Set cpu and memory on the task definition; the smallest size is 256 and 512."
        findings.add(Code.FARGATE_SIZE, f"{path}.{field}", f"Fargate needs {field} for the whole task.", remedy)
    if missing or not f"{definition['cpu']}{definition['memory']}".isdecimal():
        return
    cpu = int(definition["cpu"])
    memory = int(definition["memory"])
    windows = is_windows(definition)
    sizes = [(c, m) for c, memories in _MEMORY_BY_CPU.items() for m in memories if not windows or c in _WINDOWS_CPUS]
    if (cpu, memory) in sizes:
        return
    keeping_cpu = min(sizes, key=lambda size: (abs(size[0] - cpu), abs(size[1] - memory)))
    keeping_memory = min(sizes, key=lambda size: (abs(size[1] - memory), abs(size[0] - cpu)))
    large_enough = next((size for size in sizes if size[0] >= cpu and size[1] >= memory), sizes[-1])
    choices = "; ".join(f"cpu {c} with memory {m}" for c, m in sorted({keeping_cpu, keeping_memory, large_enough}))
    findings.add(
        Code.FARGATE_SIZE,
        f"{path}.{'memory' if keeping_cpu[0] == cpu else 'cpu'}",
        f"Fargate has no {'Windows ' if windows else ''}size with cpu {cpu} and memory {memory}.",
        f"The nearest valid sizes: {choices}.",
    )


def _check_container(container: Json, path: str, findings: Findings) -> None:
    _forbid(container, _FORBIDDEN_IN_CONTAINER, path, findings)
    linux = container.get("linuxParameters", {})
    _forbid(linux, ("maxSwap", "swappiness", "devices", "sharedMemorySize"), f"{path}.linuxParameters", findings)
    if set(linux.get("capabilities", {}).get("add", [])) - _CAPABILITIES:
        _unsupported(f"{path}.linuxParameters.capabilities.add", "adding a capability other than SYS_PTRACE", findings)
    for at, requirement in each(container, "resourceRequirements", path):
        if requirement.get("type") == "GPU":
            _unsupported(at, "GPUs", findings)
    if container.get("stopTimeout", 0) > 120:
        evidence = "Fargate waits at most 120 seconds for a container to stop."
        findings.add(Code.FARGATE_UNSUPPORTED, f"{path}.stopTimeout", evidence, "Use 120 or less.")
    logs = container.get("logConfiguration", {})
    if (driver := logs.get("logDriver")) and driver not in _LOG_DRIVERS:
        evidence = f"Fargate has no {driver} log driver."
        remedy = f"Use one of: {', '.join(_LOG_DRIVERS)}."
        findings.add(Code.FARGATE_UNSUPPORTED, f"{path}.logConfiguration.logDriver", evidence, remedy)
    if driver == "awslogs" and not logs.get("options", {}).get("awslogs-stream-prefix"):
        at = f"{path}.logConfiguration.options.awslogs-stream-prefix"
        findings.add(Code.MISSING_FIELD, at, "On Fargate, awslogs needs a stream prefix.", "Set one, such as ecs.")


def _need_for_role(definition: Json) -> str | None:
    for container in definition.get("containerDefinitions", []):
        if is_private_ecr(container.get("image", "")):
            return "pull an image from ECR"
        if container.get("logConfiguration", {}).get("logDriver") == "awslogs":
            return "write logs with awslogs"
    return None


def _forbid(owner: Json, fields: tuple[str, ...], path: str, findings: Findings) -> None:
    for field in fields:
        if owner.get(field):  # ECS accepts the empty and false forms, and exports are full of them.
            _unsupported(f"{path}.{field}", field, findings)


def _unsupported(path: str, what: str, findings: Findings) -> None:
    findings.add(Code.FARGATE_UNSUPPORTED, path, f"Fargate does not support {what}.", "Remove it, or run on EC2.")
