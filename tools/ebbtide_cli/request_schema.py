"""A JSON Schema of the request, for editors. Run as a module, it prints the schema.

It describes the clean form of a request. The reader accepts more, and checks more. Where layers are merged, any
one of them may be partial, so only a file without them is held to the required keys.
"""

import json
from collections.abc import Mapping

from botocore.model import Shape, StructureShape

from ebbtide.client._request_environments import GUARDS
from ebbtide.client._request_inputs import NAME
from ebbtide.client._request_lookups import KEYS
from ebbtide.client._request_merging import INNER_LISTS, SECTIONS
from ebbtide.decisions.intake._log_groups import log_group_shape
from ebbtide.decisions.intake._pairs import PAIRS
from ebbtide.decisions.intake.cleaning import required_members
from ebbtide.decisions.intake.findings import _FILE_KEYS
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
_EXTENSIONS = {"^x-": {"description": "Ignored. A place for YAML anchors."}}
_FILE = {"type": "string", "description": "Load this file; sibling keys replace its keys."}
_CONTAINER = "ContainerDefinition"


def request_schema() -> Json:
    schema = Request.model_json_schema(ref_template="#/definitions/{model}")
    definitions = schema.pop("$defs") | {
        "Variable": {"type": "string", "pattern": r"\$\{(env|var):"},
        "Deferred": {
            "description": "A variable as a whole value, or null to remove the value.",
            "type": ["string", "null"],
            "pattern": rf"^\$\{{var:{_name()}\}}$",
        },
    }
    properties, options = schema["properties"], definitions["Options"]["properties"]
    options["preserve"]["items"] = {"enum": preservable_fields()}
    properties["labels"]["additionalProperties"] = {"type": ["string", "number", "boolean", "null"]}
    for fields in (properties, options):
        for key, field in fields.items():
            field.pop("title", None)
            notes = {note: field.pop(note) for note in ("description", "default") if note in field}
            fields[key] = notes | {"anyOf": [field, _ref("Variable"), {"type": "null"}]}

    shapes = {section: input_shape(operation) for section, operation in _OPERATIONS.items()}
    shapes |= {"logGroups": log_group_shape()}
    cluster = _entry(input_shape("CreateCluster"), "cluster", definitions)
    properties["cluster"] = {"anyOf": [{"type": "string"}, cluster]}
    complete = {"cluster": _complete_entry(input_shape("CreateCluster"), "cluster")}
    kinds = {"container": _ref(_CONTAINER)}
    for section, shape in shapes.items():
        entry = kinds[str(SECTIONS[section].kind)] = _entry(shape, section, definitions)
        properties[section] = _or_deferred(_named(entry) | {"maxItems": MOST_ENTRIES[section]})
        complete[section] = {"type": "array", "items": _complete_entry(shape, section)}

    definitions |= {"Variables": _variables(), "Defaults": _closed({k: _or_deferred(v) for k, v in kinds.items()})}
    properties |= {"variables": _ref("Variables"), "defaults": _or_deferred(_ref("Defaults"))}
    guards = {key: _text(pattern) for key, (pattern, _) in GUARDS.items()}
    shared = {key: {"$ref": f"#/properties/{key}"} for key in properties}
    definitions["Environment"] = _closed(guards | shared) | {"patternProperties": _EXTENSIONS}
    properties["environments"] = {
        "description": "--env NAME merges one of these over the rest.",
        "type": "object",
        "additionalProperties": {"anyOf": [_ref("Environment"), {"type": "null"}]},
    }
    properties["$schema"] = {"type": "string"}
    form = {
        "patternProperties": _EXTENSIONS,
        "if": {"anyOf": [{"required": [key]} for key in _FILE_KEYS]},
        "else": {"required": schema.pop("required"), "properties": complete},
    }
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Ebbtide request"}
    return heading | schema | heading | form | {"definitions": dict(sorted(definitions.items()))}


def _variables() -> Json:
    look_ups = [
        {"if": {"type": "object", "required": [kind]}, "then": _closed({key: {"type": "string"} for key in keys})}
        for kind, keys in KEYS.items()
    ]
    return {
        "description": "Values for ${var:NAME}, or look-ups: ssm, or cloudformation or terraform with output.",
        "type": ["object", "null"],
        "propertyNames": _text(_name()),
        "additionalProperties": {"allOf": look_ups},
    }


def _name() -> str:
    return NAME.removesuffix("+")  # JavaScript has no possessive quantifier.


def _members(shape: StructureShape, section: str) -> dict[str, Shape]:
    members = {key: member for key, member in shape.members.items() if key not in SET_BY_EBBTIDE.get(section, ())}
    return members | dict(own_members(section))


def _entry(shape: StructureShape, section: str, definitions: Json) -> Json:
    definitions[shape.name] = _object(_members(shape, section), definitions)
    definitions[shape.name]["properties"]["file"] = _FILE
    return _ref(shape.name)


def _complete_entry(shape: StructureShape, section: str) -> Json:
    choices = [["name", "taskDefinition"], ["name", "like"]] if section == "tasks" else [required_members(shape)]
    inner = {key: rule for key, member in _members(shape, section).items() if (rule := _complete(member))}
    return {"anyOf": [{"required": required} for required in (*choices, ["file"])], "properties": inner}


def _complete(shape: Shape) -> Json:
    """Return what a value of this shape needs when nothing is merged into it."""
    if shape.type_name == "list":
        items = _complete(shape.member)
        return ({"items": items} if items else {}) | (
            {"type": ["array", "null"]} if items and shape.member.name not in PAIRS else {}
        )
    if shape.type_name != "structure" or shape.is_document_type:
        return {}
    if shape.name == _CONTAINER:
        return _complete_entry(shape, "")
    inner = {key: rule for key, member in shape.members.items() if (rule := _complete(member))}
    return {key: rule for key, rule in {"required": required_members(shape), "properties": inner}.items() if rule}


def _object(members: Mapping[str, Shape], definitions: Json) -> Json:
    return _closed({key: _field(member, definitions, key) for key, member in members.items()})


def _structure(shape: StructureShape, definitions: Json) -> Json:
    if shape.is_document_type:
        return {}
    if shape.name == _CONTAINER:
        return _or_deferred(_entry(shape, "", definitions))
    if shape.name not in definitions:
        definitions[shape.name] = _object(shape.members, definitions)
    return _or_deferred(_ref(shape.name))


def _field(shape: Shape, definitions: Json, key: str = "") -> Json:
    if shape.type_name == "structure":
        return _structure(shape, definitions)
    if shape.type_name == "list":
        item = _field(shape.member, definitions)
        if shape.member.name in PAIRS:
            return _or_deferred(_named(item) | {"additionalProperties": _scalar()})
        return _or_deferred(_named(item) if key in INNER_LISTS else {"type": "array", "items": item})
    if shape.type_name == "map":
        return _or_deferred({"type": "object", "additionalProperties": _field(shape.value, definitions)})
    if key in UNITS and shape.type_name != "double":
        return {"type": ["integer", "string", "null"]}
    if choices := shape.metadata.get("enum"):
        return {"anyOf": [{"enum": [*choices, None]}, _ref("Variable")]}
    if shape.type_name in _TYPES:
        return {"anyOf": [{"type": [_TYPES[shape.type_name], "null"]}, _ref("Variable")]}
    return _scalar()


def _named(entry: Json) -> Json:
    """Return the schema of a list whose entries may also be written under their names."""
    by_name = entry if "anyOf" in entry else _or_deferred(entry)
    return {"type": ["array", "object"], "items": by_name, "additionalProperties": by_name}


def _or_deferred(schema: Json) -> Json:
    return {"anyOf": [schema, _ref("Deferred")]}


def _closed(properties: Json) -> Json:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _scalar() -> Json:
    return {"type": ["string", "number", "boolean", "null"]}


def _text(pattern: str) -> Json:
    return {"type": "string", "pattern": f"^{pattern}$"}


def _ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


if __name__ == "__main__":
    print(json.dumps(request_schema(), indent=1))
