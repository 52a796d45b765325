"""The types for ECS's replies agree with botocore's model of ECS."""

from typing import TypedDict, get_type_hints, is_typeddict

import pytest

from ebbtide.decisions.shapes import named_shape
from ebbtide.model import _ecs
from ebbtide.model.base import Json

TYPES = {name: value for name, value in vars(_ecs).items() if is_typeddict(value)}
SCALARS = {"string": str, "integer": int, "long": int, "boolean": bool, "double": float, "timestamp": float}
ADDED_BY_EBBTIDE = {"Service": {"serviceRevision": "ServiceRevision"}, "TaskDefinition": {"tags": "Tags"}}


def type_for(shape):
    if shape.type_name == "list":
        return list[type_for(shape.member)]
    if shape.type_name == "map":
        return dict[str, type_for(shape.value)]
    if shape.type_name == "structure":
        return TYPES.get(shape.name, Json)
    return SCALARS[shape.type_name]


def wrong_fields(typed_dict):
    name = typed_dict.__name__
    added = {field: named_shape(shape) for field, shape in ADDED_BY_EBBTIDE.get(name, {}).items()}
    members = {**added, **named_shape(name).members}
    hints = get_type_hints(typed_dict)
    return [field for field, hint in hints.items() if field not in members or hint != type_for(members[field])]


@pytest.mark.parametrize("name", TYPES)
def test_each_field_has_the_name_and_the_type_that_ecs_gives_it(name):
    assert wrong_fields(TYPES[name]) == []


def test_a_misspelt_field_and_a_wrong_type_are_found():
    class Service(TypedDict):
        serviceName: str
        runingCount: int
        createdAt: str
        deployments: list[_ecs.Task]

    assert wrong_fields(Service) == ["runingCount", "createdAt", "deployments"]
