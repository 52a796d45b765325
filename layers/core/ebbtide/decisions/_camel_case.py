"""Other AWS services' vocabulary, in the camelCase that ECS and the rest of a request have."""

from collections.abc import Callable, Collection
from typing import Any

from botocore.model import ShapeResolver

from ebbtide.model.base import Json


def resolver_of(shapes: Json, prefix: str, without: Collection[str] = ()) -> ShapeResolver:
    """Return botocore's shapes with their members respelled. The prefix tells each shape's name from ECS's."""
    return ShapeResolver({prefix + name: _renamed(shape, prefix, without) for name, shape in shapes.items()})


def to_aws(value: Json) -> Json:
    """Respell the keys at every depth. Tags, whose keys are the user's own, must not be in it."""
    return dict(_with_keys(value, lambda key: key[0].upper() + key[1:]))


def from_aws(value: Json) -> Json:
    return dict(_with_keys(value, _camel))


def _camel(key: str) -> str:
    return key[0].lower() + key[1:]


def _with_keys(value: Any, respell: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {respell(key): _with_keys(member, respell) for key, member in value.items()}
    return [_with_keys(item, respell) for item in value] if isinstance(value, list) else value


def _renamed(shape: Json, prefix: str, without: Collection[str]) -> Json:
    renamed = shape | {
        key: {"shape": prefix + shape[key]["shape"]} for key in ("member", "key", "value") if key in shape
    }
    if "members" in shape:
        members = {name: member for name, member in shape["members"].items() if name not in without}
        renamed["members"] = {_camel(name): {"shape": prefix + member["shape"]} for name, member in members.items()}
        renamed["required"] = [_camel(name) for name in shape.get("required", []) if name in members]
    return renamed
