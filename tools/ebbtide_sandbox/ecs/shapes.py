"""Checks of requests and replies against botocore's description of the ECS API."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import botocore.session

from ebbtide_sandbox.ecs.world import Json, invalid

PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "structure": (dict,),
    "map": (dict,),
    "list": (list,),
    "string": (str,),
    "blob": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "long": (int,),
    "double": (int, float),
    "float": (int, float),
    "timestamp": (int, float),
}


@cache
def _service_model() -> Any:
    return botocore.session.get_session().get_service_model("ecs")


@cache
def _operation(name: str) -> Any:
    return _service_model().operation_model(name)


@cache
def members(shape_name: str) -> frozenset[str]:
    return frozenset(_service_model().shape_for(shape_name).members)


def only_members(shape_name: str, values: Json) -> Json:
    """The part of `values` that the named structure can carry."""
    known = members(shape_name)
    return {key: value for key, value in values.items() if key in known and value is not None}


def check_reply(operation: str, reply: Json) -> None:
    """Raise AssertionError unless `reply` fits the operation's output shape."""
    if faults := list(type_faults(_operation(operation).output_shape, reply, operation)):
        raise AssertionError("; ".join(faults))


def check_request(operation: str, params: Json) -> None:
    for fault in type_faults(_operation(operation).input_shape, params, operation):
        raise invalid(fault)


def type_faults(shape: Any, value: Any, path: str) -> Iterator[str]:
    kind = shape.type_name
    if kind == "structure" and shape.is_document_type:
        return
    if not isinstance(value, PYTHON_TYPES[kind]) or (isinstance(value, bool) and kind != "boolean"):
        yield f"{path} must be of type {kind}"
    elif isinstance(value, dict) and kind == "structure":
        yield from (f"{path}.{name} is required" for name in shape.required_members if name not in value)
        for name, member in value.items():
            if name in shape.members:
                yield from type_faults(shape.members[name], member, f"{path}.{name}")
            else:
                yield f"{path}.{name} is not a known field"
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from type_faults(shape.value, member, f"{path}.{name}")
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from type_faults(shape.member, member, f"{path}[{index}]")
    elif kind == "string" and shape.enum and value not in shape.enum:
        yield f"{path} must be one of {', '.join(shape.enum)}"
