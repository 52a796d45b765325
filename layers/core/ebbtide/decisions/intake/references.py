"""Checks a service or one-off task against its task definition, be that from the request or from ECS."""

from contextlib import suppress

from ebbtide.decisions._routes import possible_targets, target_type
from ebbtide.decisions._tasks import commanded_containers
from ebbtide.decisions.intake.fargate import check_fargate, runs_on_fargate
from ebbtide.decisions.intake.findings import Findings, each, listed, shown
from ebbtide.decisions.intake.launches import controller
from ebbtide.decisions.intake.names import is_service_linked
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Problem


def check_service(service: Json, definition: Json, path: str) -> list[Problem]:
    findings = Findings()
    with suppress(Rejected):  # Raised once there are more problems than anyone would read.
        if controller(service) != "EXTERNAL":  # There the task sets say how tasks are launched.
            _check_launch(service, definition, path, findings)
        for section in ("loadBalancers", "serviceRegistries"):
            for at, target in each(service, section, path):
                _check_target(target, definition, at, findings)
        if "route" in service:
            _check_route(service["route"], definition, f"{path}.route", findings)
        _check_port_names(service, definition, path, findings)
        for at, balancer in each(service, "loadBalancers", path):
            is_classic = "loadBalancerName" in balancer and "targetGroupArn" not in balancer
            if is_classic and definition.get("networkMode") == "awsvpc" and not runs_on_fargate(service):
                evidence = "The awsvpc network mode does not support Classic load balancers."
                findings.refuse(f"{at}.loadBalancerName", evidence, "Use a target group.")
        role = service.get("role")
        if role and not is_service_linked(role) and definition.get("networkMode") == "awsvpc":
            findings.refuse(f"{path}.role", "Under awsvpc, ECS uses its service-linked role.", "Remove role.")
    return findings.problems


def check_task(task: Json, definition: Json, path: str) -> list[Problem]:
    findings = Findings()
    overrides = task.get("overrides", {})
    containers = _containers(definition)
    named = [
        (f"{at}.name", item.get("name")) for at, item in each(overrides, "containerOverrides", f"{path}.overrides")
    ]
    with suppress(Rejected):
        _check_launch(task, definition, path, findings)
        for at, name in [(f"{path}.container", task.get("container")), *named]:
            if name and name not in containers:
                findings.unknown_reference(at, f"container in {_family(definition)}", name, containers)
        if "command" in task and len(candidates := commanded_containers(task, definition)) != 1:
            evidence = f"command could be meant for any of {listed(candidates)}."
            findings.add(Code.MISSING_FIELD, f"{path}.container", evidence, "Name the one in `container`.")
    return findings.problems


def _family(definition: Json) -> str:
    return f"task definition {shown(definition.get('family', ''))}"


def _containers(definition: Json) -> dict[str, Json]:
    return {container.get("name", ""): container for container in definition.get("containerDefinitions", [])}


def _check_launch(launch: Json, definition: Json, path: str, findings: Findings) -> None:
    mode = definition.get("networkMode", "bridge")
    family = _family(definition)
    has_network = bool(launch.get("networkConfiguration", {}).get("awsvpcConfiguration"))
    fargate = runs_on_fargate(launch)
    if mode == "awsvpc" and not has_network:
        evidence = f"The {family} uses awsvpc, which needs subnets."
        remedy = "Set networkConfiguration.awsvpcConfiguration.subnets."
        findings.add(Code.MISSING_FIELD, f"{path}.networkConfiguration", evidence, remedy)
    elif mode != "awsvpc" and has_network and not fargate:
        evidence = f"The {family} uses the {mode} network mode, which takes no networkConfiguration."
        findings.refuse(f"{path}.networkConfiguration", evidence, "Remove it, or set networkMode: awsvpc there.")
    # A definition that requires Fargate was checked when it was read, and ECS's own verdict needs no second one.
    declared = [*definition.get("requiresCompatibilities", []), *definition.get("compatibilities", [])]
    if fargate and "FARGATE" not in declared:
        obstacles = Findings()
        check_fargate(definition, "", obstacles)
        if "compatibilities" in definition and not obstacles.problems:
            evidence = f"ECS says that the {family} cannot run on Fargate."
            remedy = "Register it with requiresCompatibilities: [FARGATE] to have ECS say why, or run on EC2."
            findings.add(Code.FARGATE_UNSUPPORTED, f"{path}.taskDefinition", evidence, remedy)
        for obstacle in obstacles.problems:
            evidence = f"The {family} cannot run on Fargate ({obstacle.resource[1:]}). {obstacle.evidence}"
            findings.add(Code(obstacle.code), f"{path}.taskDefinition", evidence, obstacle.remedy)
    volumes = {volume.get("name", "") for volume in definition.get("volumes", []) if volume.get("configuredAtLaunch")}
    for at, volume in each(launch, "volumeConfigurations", path):
        if "name" in volume and volume["name"] not in volumes:
            findings.unknown_reference(f"{at}.name", f"configuredAtLaunch volume in {family}", volume["name"], volumes)


def _check_target(target: Json, definition: Json, path: str, findings: Findings) -> None:
    name = target.get("containerName")
    port = target.get("containerPort")
    containers = _containers(definition)
    if not name:
        return
    if name not in containers:
        findings.unknown_reference(f"{path}.containerName", f"container in {_family(definition)}", name, containers)
        return
    mappings = containers[name].get("portMappings", [])
    ports = [mapping["containerPort"] for mapping in mappings if "containerPort" in mapping]
    if port and port not in ports and not any("containerPortRange" in mapping for mapping in mappings):
        evidence = f"The container {shown(name)} does not map port {port}; it maps {listed(map(str, ports)) or 'none'}."
        remedy = "Use a port that it maps, or add this one to its portMappings."
        findings.add(Code.UNKNOWN_REFERENCE, f"{path}.containerPort", evidence, remedy)


def _check_route(route: Json, definition: Json, path: str, findings: Findings) -> None:
    _check_target(route, definition, path, findings)
    targets = possible_targets(route, definition)
    if len(targets) != 1 and not any(each.resource.startswith(path) for each in findings.problems):
        ports = listed(f"{each['containerName']}:{each['containerPort']}" for each in targets)
        evidence = f"The route needs one port, and the {_family(definition)} offers {ports or 'none that fits'}."
        remedy = "Set containerName and containerPort." if targets else "Add the port to a container's portMappings."
        findings.add(Code.MISSING_FIELD, path, evidence, remedy)
    needed = target_type(definition)
    if route.get("targetGroup", {}).get("targetType", needed) != needed:
        evidence = f"The network mode of the {_family(definition)} needs the target type {needed}."
        findings.refuse(f"{path}.targetGroup.targetType", evidence, "Leave it out.")


def _check_port_names(service: Json, definition: Json, path: str, findings: Findings) -> None:
    mappings = [mapping for item in _containers(definition).values() for mapping in item.get("portMappings", [])]
    names = {mapping["name"] for mapping in mappings if "name" in mapping}
    users = [*each(service, "vpcLatticeConfigurations", path), *each(service, "gatewayConnectors", path)]
    if (connect := service.get("serviceConnectConfiguration", {})).get("enabled"):
        users += each(connect, "services", f"{path}.serviceConnectConfiguration")
    for at, user in users:
        if "portName" in user and user["portName"] not in names:
            kind = f"port mapping in {_family(definition)}"
            findings.unknown_reference(f"{at}.portName", kind, user["portName"], names)
