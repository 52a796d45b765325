"""A JSON Schema of the request, for editors. Run as a module, it prints the schema.

It describes the clean form of a request. The reader accepts more, and checks more.
"""

import json
from collections.abc import Mapping

from botocore.model import Shape, StructureShape

from ebbtide.decisions.intake._log_groups import log_group_shape
from ebbtide.decisions.intake.cleaning import required_members
from ebbtide.decisions.intake.reader import preservable_fields
from ebbtide.decisions.intake.scalars import UNITS
from ebbtide.decisions.intake.stack import MOST_ENTRIES, SET_BY_EBBTIDE, own_members
from ebbtide.decisions.shapes import input_shape
from ebbtide.model.base import Json
from ebbtide.model.request import Request

_OPERATIONS = {
    "taskDefinitions": "RegisterTaskDefinition",
    "services": "CreateService",
    "tasks": "RunTask",
    "capacityProviders": "CreateCapacityProvider",
}
_TYPES = {"integer": "integer", "long": "integer", "double": "number", "float": "number", "boolean": "boolean"}
_VARIABLE = {"$ref": "#/definitions/Variable"}


def request_schema() -> Json:
    schema = Request.model_json_schema(ref_template="#/definitions/{model}")
    definitions = schema.pop("$defs") | {"Variable": {"type": "string", "pattern": r"\$\{env:"}}
    properties, options = schema["properties"], definitions["Options"]["properties"]
    options["preserve"]["items"] = {"enum": preservable_fields()}
    for fields in (properties, options):
        for key, field in fields.items():
            field.pop("title", None)
            notes = {note: field.pop(note) for note in ("description", "default") if note in field}
            fields[key] = notes | {"anyOf": [field, _VARIABLE]}
    properties["$schema"] = {"type": "string"}
    properties["cluster"] = {
        "anyOf": [{"type": "string"}, _entry(input_shape("CreateCluster"), "cluster", definitions)]
    }
    shapes = {section: input_shape(operation) for section, operation in _OPERATIONS.items()}
    for section, shape in (shapes | {"logGroups": log_group_shape()}).items():
        entry = _entry(shape, section, definitions)
        properties[section] = {"type": "array", "maxItems": MOST_ENTRIES[section], "items": entry}
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Ebbtide request"}
    return heading | schema | heading | {"definitions": dict(sorted(definitions.items()))}


def _entry(shape: StructureShape, section: str, definitions: Json) -> Json:
    members = {key: member for key, member in shape.members.items() if key not in SET_BY_EBBTIDE.get(section, ())}
    entry = _object(members | dict(own_members(section)), definitions)
    # Next to file:, null removes one of the file's keys.
    entry["properties"] = {key: {"anyOf": [field, {"type": "null"}]} for key, field in entry["properties"].items()}
    entry["properties"]["file"] = {"type": "string", "description": "Load this file; sibling keys replace its keys."}
    choices = [["name", "taskDefinition"], ["name", "like"]] if section == "tasks" else [required_members(shape)]
    return entry | {"anyOf": [{"required": required} for required in (*choices, ["file"])]}


def _object(members: Mapping[str, Shape], definitions: Json) -> Json:
    properties = {key: _field(member, definitions, key) for key, member in members.items()}
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _structure(shape: StructureShape, definitions: Json) -> Json:
    if shape.is_document_type:
        return {}
    if shape.name not in definitions:
        required = required_members(shape)
        definitions[shape.name] = _object(shape.members, definitions) | ({"required": required} if required else {})
    return {"$ref": f"#/definitions/{shape.name}"}


def _field(shape: Shape, definitions: Json, key: str = "") -> Json:
    if shape.type_name == "structure":
        return _structure(shape, definitions)
    if shape.type_name == "list":
        return {"type": "array", "items": _field(shape.member, definitions)}
    if shape.type_name == "map":
        return {"type": "object", "additionalProperties": _field(shape.value, definitions)}
    if key in UNITS and shape.type_name != "double":
        return {"type": ["integer", "string"]}
    if choices := shape.metadata.get("enum"):
        return {"anyOf": [{"enum": choices}, _VARIABLE]}
    if shape.type_name in _TYPES:
        return {"anyOf": [{"type": _TYPES[shape.type_name]}, _VARIABLE]}
    return {"type": ["string", "number", "boolean"]}


if __name__ == "__main__":
    print(json.dumps(request_schema(), indent=1))
