"""Writes a request that describes what is already running."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from ebbtide.aws import ecs
from ebbtide.client._errors import refusal
from ebbtide.decisions import live
from ebbtide.decisions.intake.reader import read_request
from ebbtide.decisions.ownership import tagged_owner
from ebbtide.decisions.shapes import revision_only_fields
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service, TaskDefinition
from ebbtide.model.base import Json
from ebbtide.model.errors import Denied, Rejected
from ebbtide.model.result import Problem
from ebbtide.resources.simple.inspecting import IMPORT_WORDS, import_into

# Anything else is quoted, since YAML 1.1 and 1.2 disagree on what is a number, a date or a boolean.
_PLAIN_TEXT = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null)$)[a-z/]([\w./:@-]*[\w/])?", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class ImportedRequest:
    document: Json = field(repr=False)
    """The request as its file would hold it, environment values included."""
    problems: list[Problem]
    """What must be edited before it can be deployed."""
    notes: list[str]
    """What was left out, and what another stack owns."""

    def to_yaml(self) -> str:
        return as_yaml(self.document)


def import_services(cluster: str, names: Sequence[str], stack: str | None, also: Sequence[str]) -> ImportedRequest:
    if unknown := [word for word in also if word not in IMPORT_WORDS]:
        remedy = f"Use any of: {', '.join(IMPORT_WORDS)}."
        raise refusal(Code.INVALID_VALUE, "also", f"An import cannot take {unknown[0]!r}.", remedy)
    found = ecs.describe_cluster(cluster)
    if found is None:
        evidence = "There is no such cluster in this account and Region."
        raise refusal(
            Code.CLUSTER_NOT_FOUND, f"cluster/{cluster}", evidence, "Check its name, your profile and the Region."
        )
    name = found["clusterName"]
    notes: list[str] = []
    request: Json = {"stack": stack or _stack_name(name), "cluster": name, **_describe(_services(name, names, notes))}
    notes += import_into(request, also)
    for entry in (each for each in request["services"] if "scaling" in each):
        entry.pop("desiredCount", None)  # The count is the scaler's.
    return ImportedRequest(document=_escaped(request), problems=_problems(request), notes=notes)


def as_yaml(document: Json) -> str:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 2**31
    yaml.allow_unicode = False  # What is not ASCII is escaped, so the text is safe on a terminal.
    stream = io.StringIO()
    yaml.dump(_with_texts(document, lambda s: s if _PLAIN_TEXT.fullmatch(s) else DoubleQuotedScalarString(s)), stream)
    return stream.getvalue()


def _services(cluster: str, names: Sequence[str], notes: list[str]) -> list[Service]:
    """Return the services that can be imported, and add to `notes` what the user should know of them."""
    wanted = sorted({name.rpartition("/")[2] for name in names} or ecs.list_services(cluster))
    found = {name: each for name, each in ecs.describe_services(cluster, wanted).items() if each["status"] == "ACTIVE"}
    if names and (missing := [name for name in wanted if name not in found]):
        evidence = f"It has no ACTIVE service named {', '.join(missing)}."
        raise refusal(
            Code.SERVICE_NOT_FOUND, f"cluster/{cluster}", evidence, "Leave out --service to import all there are."
        )
    services = []
    for name, service in sorted(found.items()):
        if not service.get("taskDefinition"):
            notes.append(f"service/{name} is left out: it has task sets of its own, and no task definition.")
            continue
        if live.is_managed_by_ecs(service):
            notes.append(f"service/{name} is left out: it is an Express service, which ECS manages itself.")
            continue
        if owner := tagged_owner(service):
            notes.append(
                f"service/{name} belongs to the stack {owner.stack}; no other stack can adopt it until disowned."
            )
        services.append(service)
    if not services:
        remedy = "Check the cluster's name, your profile and the Region."
        error = refusal(Code.SERVICE_NOT_FOUND, f"cluster/{cluster}", "It has no service to import.", remedy)
        for note in notes:
            error.add_note(note)
        raise error
    try:
        ecs.add_service_revisions(services)
    except Denied:
        fields = " and ".join(sorted(revision_only_fields()))
        notes.append(f"The request leaves out {fields}: reading them needs ecs:DescribeServiceRevisions.")
    return services


def _describe(services: list[Service]) -> Json:
    """Return the services and their task definitions as sections of a request.

    A request holds one definition for each family, so services on older revisions name theirs by ARN.
    """
    newest: dict[str, TaskDefinition] = {}
    for arn in sorted({service["taskDefinition"] for service in services}):
        definition = ecs.describe_task_definition(arn)
        if definition and definition["revision"] > newest.get(definition["family"], {}).get("revision", 0):
            newest[definition["family"]] = definition
    families = {definition["taskDefinitionArn"]: family for family, definition in newest.items()}
    entries = []
    for service in services:
        arn = service["taskDefinition"]
        entries.append({"serviceName": service["serviceName"], **live.settings_of(service)})
        entries[-1]["taskDefinition"] = families.get(arn, arn)
    definitions = [{"family": family, **live.definition_input(each)} for family, each in newest.items()]
    return {"taskDefinitions": definitions, "services": entries}


def _problems(request: Json) -> list[Problem]:
    try:
        read_request(request)
    except Rejected as rejected:
        return rejected.problems
    return []


def _stack_name(cluster: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", cluster.lower()).strip("-")[:40] or "imported"


def _escaped(request: Json) -> Any:
    return _with_texts(request, lambda text: text.replace("${env:", "$${env:"))


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
