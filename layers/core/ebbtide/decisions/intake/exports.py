"""Finds the definition inside what describe calls, the console and CloudFormation write."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from botocore.model import StructureShape

from ebbtide.decisions.intake.cleaning import canonical
from ebbtide.decisions.intake.findings import Findings, child, listed
from ebbtide.decisions.intake.names import is_service_linked
from ebbtide.decisions.intake.scalars import is_null
from ebbtide.decisions.shapes import input_shape, named_shape
from ebbtide.model._codes import Code
from ebbtide.model.base import Json


@dataclass(frozen=True)
class Kind:
    name: str
    """As ECS's model and CloudFormation spell it."""
    operation: str

    @property
    def shape(self) -> StructureShape:
        return input_shape(self.operation)

    @cached_property
    def read_only(self) -> frozenset[str]:
        """Return the fields that ECS reports but does not take, in lower case."""
        return frozenset(key.lower() for key in named_shape(self.name).members if key not in self.shape.members)


CLUSTER = Kind("Cluster", "CreateCluster")
TASK_DEFINITION = Kind("TaskDefinition", "RegisterTaskDefinition")
SERVICE = Kind("Service", "CreateService")

_MAX_SHARED_CHARACTERS = 10_000
_REPLY_KEYS = {"failures", "ResponseMetadata", "nextToken"}
_TEMPLATE_KEYS = {
    *("AWSTemplateFormatVersion", "Description", "Metadata", "Parameters", "Rules", "Mappings", "Conditions"),
    *("Transform", "Globals", "Resources", "Outputs"),
}
_RESOURCE_KEYS = {"Type", "Properties", "DependsOn", "Condition", "Metadata", "DeletionPolicy", "UpdateReplacePolicy"}


def overlay(definition: Json, siblings: Json) -> Json:
    """Return the definition with the keys beside it in place of its own, however either is spelled."""
    replaced = {canonical(str(key)) for key in siblings}
    return {key: value for key, value in definition.items() if canonical(str(key)) not in replaced} | siblings


def from_list(items: list[object], section: str) -> Json:
    """Put a bare list under the key that it stands for: a task definition's containers, or several definitions."""
    whole = any(isinstance(item, dict) and "containerdefinitions" in _lower(item) for item in items)
    return {"containerDefinitions" if section == "taskDefinitions" and not whole else section: items}


def is_container(value: object) -> bool:
    """Return whether this is one container on its own, which stands for a list of one."""
    keys = _lower(value).keys()
    of_task = _lower(TASK_DEFINITION.shape.members).keys() - _lower(named_shape("ContainerDefinition").members).keys()
    return not keys.isdisjoint({"name", "image"}) and keys.isdisjoint({*of_task, "taskdefinition", "resources"})


def unwrap(entry: object, kind: Kind, path: str, findings: Findings) -> list[tuple[str, object]]:
    """Return the definitions in one entry, each with its path. Only a describe reply can hold several."""
    if kind is TASK_DEFINITION and is_container(entry):
        entry = [entry]
    if kind is TASK_DEFINITION and isinstance(entry, list):
        entry = from_list(entry, "taskDefinitions")
    if not isinstance(entry, dict):
        return [(path, entry)]
    if "Resources" in entry or ("Type" in entry and "Properties" in entry):
        return _from_cloudformation(entry, kind, path, findings)
    for key, inner in entry.items():
        if str(key).lower() == kind.name.lower() and isinstance(inner, dict):
            return [(path, overlay(inner, _without(entry, {key, *_REPLY_KEYS})))]
        if str(key).lower() == f"{kind.name.lower()}s" and isinstance(inner, list):
            if not inner or entry.get("failures"):
                evidence = "The describe call that wrote this did not find everything that it was asked for."
                findings.lose(
                    Code.MISSING_FIELD, path, evidence, "Check the name, cluster and Region, and export again."
                )
                return []
            siblings = _without(entry, {key, *_REPLY_KEYS})
            if len(inner) > 1 and len(str(siblings)) > _MAX_SHARED_CHARACTERS:
                evidence = f"Keys of more than {_MAX_SHARED_CHARACTERS:,} characters are set on several definitions."
                findings.lose(Code.TOO_LARGE, path, evidence, "Give each definition its own entry.")
                return []
            return [
                (
                    path if len(inner) == 1 else f"{child(path, key)}[{index}]",
                    overlay(item, siblings) if isinstance(item, dict) else item,
                )
                for index, item in enumerate(inner)
            ]
    return [(path, entry)]


def _from_cloudformation(entry: Json, kind: Kind, path: str, findings: Findings) -> list[tuple[str, object]]:
    wanted = f"AWS::ECS::{kind.name}"
    resources = entry.get("Resources", {"": entry})
    found = {
        str(name): resource["Properties"]
        for name, resource in (resources.items() if isinstance(resources, dict) else ())
        if isinstance(resource, dict) and resource.get("Type") == wanted
        if isinstance(resource.get("Properties"), dict)
    }
    if len(found) != 1:
        evidence = f"The template has {len(found)} resources of type {wanted}{': ' if found else ''}{listed(found)}."
        findings.lose(Code.INVALID_VALUE, path, evidence, "Give each entry exactly one, as its Type and Properties.")
        return []
    siblings = _without(entry, _TEMPLATE_KEYS if "Resources" in entry else _RESOURCE_KEYS)
    definition = overlay(next(iter(found.values())), siblings)
    if any("{{resolve:" in text for text in _texts(definition)):
        evidence = "The resource uses a {{resolve:...}} reference, which only CloudFormation can resolve."
        findings.add(Code.INTRINSIC_FUNCTION, path, evidence, "Write the value itself, or use the container's secrets.")
    return [(path, definition)]


def is_export(definition: object, kind: Kind) -> bool:
    return isinstance(definition, dict) and not kind.read_only.isdisjoint(_lower(definition))


def as_input(export: Json, kind: Kind) -> Json:
    """Drop what only ECS writes, having first taken from it what the input needs."""
    dropped = kind.read_only | {"version"}  # Replies have carried a version that the model never had.
    kept = {key: value for key, value in export.items() if str(key).lower() not in dropped and not is_null(value)}
    if kind is not SERVICE:
        return kept
    fields = _lower(export)
    role = fields.get("rolearn")
    if role and not is_null(role) and not is_service_linked(str(role)) and "role" not in fields:
        kept["role"] = role
    deployments = fields.get("deployments")
    for deployment in map(_lower, deployments if isinstance(deployments, list) else ()):
        if deployment.get("status") == "PRIMARY":
            # Service Connect, volumes and Lattice are reported on the deployment alone.
            for key in kind.shape.members:
                if key not in named_shape("Service").members and key.lower() in deployment.keys() - fields.keys():
                    kept[key] = deployment[key.lower()]
    return kept


def _lower(value: object) -> Json:
    return {str(key).lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _without(entry: Json, keys: set[str]) -> Json:
    return {key: value for key, value in entry.items() if key not in keys}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
