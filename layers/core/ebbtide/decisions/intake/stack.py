"""Reads what a deploy request says the stack should be: its cluster, and each of its lists."""

import re
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter

from botocore.model import Shape

from ebbtide.decisions._route_shapes import route_shape
from ebbtide.decisions._scaling_shapes import scaling_shape
from ebbtide.decisions._tasks import commanded_containers, with_command
from ebbtide.decisions.intake import _tasks, exports, names
from ebbtide.decisions.intake._capacity_providers import check_capacity_providers, read_capacity_provider
from ebbtide.decisions.intake._log_groups import read_log_group
from ebbtide.decisions.intake._routes import check_route, check_routes_differ, route_as_input
from ebbtide.decisions.intake._scaling import read_scaling, scaling_as_input
from ebbtide.decisions.intake.cleaning import clean
from ebbtide.decisions.intake.exports import CLUSTER, SERVICE, TASK_DEFINITION, Kind
from ebbtide.decisions.intake.findings import Findings, each, listed, shown
from ebbtide.decisions.intake.launches import check_lone_service, check_providers
from ebbtide.decisions.intake.references import check_service, check_task
from ebbtide.decisions.intake.scalars import Unfit, as_text, wrong_type
from ebbtide.decisions.intake.tags import check_tags
from ebbtide.decisions.intake.task_definitions import check_definition
from ebbtide.decisions.shapes import named_shape
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.result import Problem

MOST_ENTRIES = {"taskDefinitions": 1000, "services": 1000, "tasks": 100, "logGroups": 1000, "capacityProviders": 20}
SET_BY_EBBTIDE = {"services": ("clientToken",), "tasks": _tasks.SET_BY_EBBTIDE}

Entries = list[tuple[str, Json]]
"""Clean definitions, each with its path in the request."""


def own_members(section: str) -> Mapping[str, Shape]:
    """Return the keys that Ebbtide adds to ECS's input."""
    if section == "services":
        return {"dependsOn": named_shape("StringList"), "scaling": scaling_shape(), "route": route_shape()}
    return _tasks.own_members() if section == "tasks" else {}


def read_stack(document: Json, findings: Findings) -> Json:
    """Return the clean form of whichever sections the document has."""
    cluster = _read_cluster(document["cluster"], findings) if "cluster" in document else None
    definitions = [
        (path, _read_definition(entry, path, findings))
        for path, entry in _entries(document, "taskDefinitions", TASK_DEFINITION, findings)
    ]
    services = [
        (path, _read_service(entry, cluster, path, findings))
        for path, entry in _entries(document, "services", SERVICE, findings)
    ]
    tasks = [
        (path, _tasks.read_task(entry, path, findings)) for path, entry in _entries(document, "tasks", None, findings)
    ]
    groups = [
        (at, read_log_group(entry, at, findings)) for at, entry in _entries(document, "logGroups", None, findings)
    ]
    providers = [
        (at, read_capacity_provider(entry, at, findings))
        for at, entry in _entries(document, "capacityProviders", None, findings)
    ]

    check_capacity_providers(providers, cluster, findings)
    check_routes_differ(services, findings)
    findings.repeats("log group", ((at, group.get("logGroupName")) for at, group in groups), "Keep one.")
    findings.repeats("family", ((at, d.get("family")) for at, d in definitions), "Keep one, or rename the others.")
    findings.repeats("task", ((at, task.get("name")) for at, task in tasks), "Give each its own name.")
    _check_service_names(services, findings)
    _check_dependencies(services, findings)
    families = {d["family"]: (at, d) for at, d in definitions if "family" in d and _can_be_referred_to(d, at, findings)}
    _check_against(families, services, check_service, findings)

    sections = {"taskDefinitions": definitions, "services": services, "tasks": tasks, "logGroups": groups}
    sections["capacityProviders"] = providers
    stack: Json = {key: [entry for _, entry in entries] for key, entries in sections.items() if key in document}
    launches = _tasks.as_launched(tasks, stack, findings)
    _check_against(families, launches, check_task, findings)
    for index, (_, launch) in enumerate(launches):
        _, definition = families.get(launch.get("taskDefinition", ""), ("", None))
        if "command" in launch and definition and len(containers := commanded_containers(launch, definition)) == 1:
            stack["tasks"][index] = with_command(stack["tasks"][index], containers[0])
    return stack | ({"cluster": cluster} if cluster else {})


def _entries(document: Json, section: str, kind: Kind | None, findings: Findings) -> list[tuple[str, object]]:
    value = document.get(section, [])
    most = MOST_ENTRIES[section]
    if not isinstance(value, list):
        unfit = wrong_type(value, "a list", "Write a list, even for one entry.")
        findings.lose(unfit.code, section, unfit.evidence, unfit.remedy)
        return []
    entries: list[tuple[str, object]] = []
    for index, entry in enumerate(value):
        path = f"{section}[{index}]"
        entries += exports.unwrap(entry, kind, path, findings) if kind else [(path, entry)]
        if len(entries) > most:
            evidence = f"A request may have {most:,} {section}, and this has more."
            findings.lose(Code.TOO_LARGE, section, evidence, "Split it into several stacks.")
            return []
    return entries


def _read(entry: object, kind: Kind, path: str, findings: Findings) -> Json:
    exported = exports.is_export(entry, kind)
    if exported and isinstance(entry, dict):
        entry = exports.as_input(entry, kind)
    cleaned = clean(entry, kind.shape, path, findings, own_members("services") if kind is SERVICE else {})
    check_tags(cleaned, path, findings, exported=exported)
    return cleaned


def _read_cluster(value: object, findings: Findings) -> str | Json | None:
    if isinstance(value, dict):
        found = exports.unwrap(value, CLUSTER, "cluster", findings)
        if len(found) > 1:
            findings.lose(Code.INVALID_VALUE, "cluster", f"This holds {len(found)} clusters.", "A stack has one.")
        if len(found) != 1:
            return None
        cluster = _read(found[0][1], CLUSTER, "cluster", findings)
        field = "defaultCapacityProviderStrategy"
        check_providers(cluster.get(field, []), f"cluster.{field}", findings)
        return cluster
    try:
        reference = as_text(value)
    except Unfit as unfit:
        findings.lose(unfit.code, "cluster", unfit.evidence, "Write a cluster's name or ARN, or {clusterName: NAME}.")
        return None
    names.check_identifier(reference, "cluster", findings)
    names.check_name(re.sub(r"^arn:[^:]*:ecs:[^/]*:cluster/", "", reference), "cluster", findings)
    return reference


def _read_definition(entry: object, path: str, findings: Findings) -> Json:
    definition = _read(entry, TASK_DEFINITION, path, findings)
    if not definition.get("tags"):
        definition.pop("tags", None)  # ECS refuses the empty list that it exports.
    check_definition(definition, path, findings)
    return definition


def _read_service(entry: object, cluster: str | Json | None, path: str, findings: Findings) -> Json:
    service = _read(route_as_input(scaling_as_input(entry)), SERVICE, path, findings)
    if service.get("schedulingStrategy") == "DAEMON" and exports.is_export(entry, SERVICE):
        service.pop("desiredCount", None)
    ours = cluster.get("clusterName") if isinstance(cluster, dict) else cluster
    if (theirs := service.pop("cluster", None)) and ours and not _same_cluster(ours, theirs):
        evidence = f"The service names the cluster {shown(theirs)}, but the stack's is {shown(ours)}."
        remedy = "Remove cluster from the service; next to file:, write cluster: null."
        findings.add(Code.CLUSTER_MISMATCH, f"{path}.cluster", evidence, remedy)
    _refuse_reserved(service, "services", path, findings)
    check_lone_service(service, path, findings)
    if "route" in service:
        check_route(service, path, findings)
    if "scaling" in service:
        read_scaling(service, path, findings)
    return service


def _same_cluster(one: str, other: str) -> bool:
    if one.startswith("arn:") and other.startswith("arn:"):
        return one == other
    return one.rpartition("/")[2] == other.rpartition("/")[2]


def _refuse_reserved(entry: Json, section: str, path: str, findings: Findings) -> None:
    for field in SET_BY_EBBTIDE[section]:
        if field in entry:
            findings.add(Code.RESERVED_FIELD, f"{path}.{field}", f"Ebbtide sets {field} itself.", "Remove it.")


def _check_service_names(services: Entries, findings: Findings) -> None:
    by_name: dict[str, Entries] = {}
    for path, service in services:
        by_name.setdefault(service.get("serviceName", ""), []).append((path, service))
    for name, entries in by_name.items():
        networks = [service.get("networkConfiguration", {}).get("awsvpcConfiguration", {}) for _, service in entries]
        subnets = dict.fromkeys(subnet for network in networks for subnet in network.get("subnets", []))
        remedy = "A name is unique in its cluster. Keep one entry, or rename the others."
        if any(network.get("subnets") != networks[0].get("subnets") for network in networks):
            remedy = f"List one service with all the subnets ({listed(subnets, 16)}); ECS spreads its tasks over them."
        findings.repeats("service", ((path, name) for path, _ in entries), remedy)


def _check_dependencies(services: Entries, findings: Findings) -> None:
    paths = {service["serviceName"]: path for path, service in services if "serviceName" in service}
    all_named = all("serviceName" in service for _, service in services)
    for path, service in services:
        for at, name in each(service, "dependsOn", path):
            if name not in paths and all_named:
                findings.unknown_reference(at, "service in this request", name, paths)
    graph = {
        service["serviceName"]: service.get("dependsOn", []) for _, service in services if "serviceName" in service
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        evidence = f"Each of these services waits for the next: {listed(cycle, 20)}."
        findings.add(Code.DEPENDENCY_CYCLE, f"{paths[cycle[0]]}.dependsOn", evidence, "Remove one of the dependencies.")


def _can_be_referred_to(definition: Json, path: str, findings: Findings) -> bool:
    """Return whether the parts that services and tasks refer to could all be read."""
    containers = [at for at, _ in each(definition, "containerDefinitions", path)]
    parts = [f"{at}.{field}" for at in containers for field in ("name", "portMappings")]
    return bool(containers) and all(map(findings.is_whole, [f"{path}.networkMode", f"{path}.volumes", *parts]))


def _check_against(
    families: Mapping[str, tuple[str, Json]],
    launches: Entries,
    check: Callable[[Json, Json, str], list[Problem]],
    findings: Findings,
) -> None:
    for path, launch in launches:
        if launch.get("taskDefinition") not in families:
            continue
        at, definition = families[launch["taskDefinition"]]
        for problem in check(launch, definition, path):
            # Whether it can run on Fargate turns on all of the definition.
            about_all = problem.resource == f"{path}.taskDefinition"
            if findings.is_whole(at if about_all else problem.resource):
                findings.add(Code(problem.code), problem.resource, problem.evidence, problem.remedy)
