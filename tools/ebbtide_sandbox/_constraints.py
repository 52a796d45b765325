"""Checks a request against the limits in botocore's model, most of which only AWS itself enforces."""

import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any

import botocore.session

from ebbtide_sandbox.calls import AwsFault, Json
from ebbtide_sandbox.ecs.shapes import type_faults

MOST_TAGS = 50


def check_request(service: str, operation: str, params: Json, code: str) -> None:
    shape = _service_model(service).operation_model(operation).input_shape
    for fault in list(type_faults(shape, params, operation)) or _limit_faults(shape, params, operation):
        raise AwsFault(code, f"1 validation error detected: {fault}")


def check_tags(tags: dict[str, str], code: str) -> None:
    for key, value in tags.items():
        if key.lower().startswith("aws:"):
            raise AwsFault(code, "Tag keys cannot start with the reserved prefix aws:.")
        if not all(each in "_.:/=+-@" or unicodedata.category(each)[0] in "LZN" for each in key + value):
            raise AwsFault(code, f"The tag {key} has a character that is not allowed.")


@cache
def _service_model(service: str) -> Any:
    return botocore.session.get_session().get_service_model(service)


def _limit_faults(shape: Any, value: Any, path: str) -> Iterator[str]:
    limits = shape.metadata
    size = len(value) if isinstance(value, str | list | dict) else value
    what = "value" if size is value else "length"
    if size < limits.get("min", size):
        yield f"{path} must have {what} greater than or equal to {limits['min']}"
    if size > limits.get("max", size):
        yield f"{path} must have {what} less than or equal to {limits['max']}"
    if shape.type_name == "structure":
        for name, member in value.items():
            yield from _limit_faults(shape.members[name], member, f"{path}.{name}")
    elif shape.type_name == "map":
        for name, member in value.items():
            yield from _limit_faults(shape.key, name, f"a key of {path}")
            yield from _limit_faults(shape.value, member, f"{path}.{name}")
    elif shape.type_name == "list":
        for index, member in enumerate(value):
            yield from _limit_faults(shape.member, member, f"{path}[{index}]")
