"""Whether two task definitions are the same, and how they differ."""

import copy
import json
from collections.abc import Iterator
from typing import Any

from ebbtide.decisions.comparison import DEFAULTS, FREE_FORM, ORDERED, digest, spelled_plainly
from ebbtide.decisions.redaction import HIDDEN
from ebbtide.model.base import Json
from ebbtide.model.result import FieldChange


def definition_digest(definition: Json) -> str:
    return digest(_canonical_definition(definition))


def definition_differences(before: Json, after: Json) -> list[FieldChange]:
    """Tags aside. An environment variable is named, and its values are not."""
    return list(_differences(_canonical_definition(before), _canonical_definition(after), ""))


def essential_containers(definition: Json) -> list[str]:
    return [each["name"] for each in definition["containerDefinitions"] if each.get("essential", True)]


def roles_of(definition: Json) -> list[str]:
    return [definition[name] for name in ("taskRoleArn", "executionRoleArn") if definition.get(name)]


def _canonical_definition(definition: Json) -> Json:
    definition = copy.deepcopy({name: value for name, value in definition.items() if name != "tags"})
    if definition.get("networkMode") in ("awsvpc", "host"):
        for container in definition["containerDefinitions"]:
            for mapping in container.get("portMappings", []):
                if mapping.get("hostPort") == mapping.get("containerPort"):
                    mapping.pop("hostPort", None)
    return dict(_canonical(definition, "taskDefinition"))


def _canonical(value: Any, field: str) -> Any:
    if field in FREE_FORM:
        return value
    if isinstance(value, dict):
        members = ((key, _canonical(member, key)) for key, member in value.items())
        return {key: member for key, member in members if not _is_default(member, DEFAULTS.get((field, key)))}
    if isinstance(value, list):
        items = [_canonical(item, field) for item in value]
        return items if field in ORDERED else sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
    return spelled_plainly(value, field)


def _is_default(value: Any, default: Any) -> bool:
    return value in ([], {}, default) or (value is False and default is None)


def _differences(before: Any, after: Any, path: str) -> Iterator[FieldChange]:
    if before == after:
        return
    if ".environment[" in path:
        yield FieldChange(field=path, before=before and HIDDEN, after=after and HIDDEN)
    elif isinstance(before or {}, dict) and isinstance(after or {}, dict) and (before or after):
        old, new = before or {}, after or {}
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif (old := _by_name(before)) is not None and (new := _by_name(after)) is not None:
        for name in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(name), new.get(name), f"{path}[{name}]")
    elif path.endswith(".environment"):
        yield FieldChange(field=path, before=before and HIDDEN, after=after and HIDDEN)
    else:
        yield FieldChange(field=path, before=before, after=after)


def _by_name(items: Any) -> Json | None:
    if items is None:
        return {}
    if not isinstance(items, list) or not all(isinstance(item, dict) and "name" in item for item in items):
        return None
    named = {item["name"]: item for item in items}
    return named if len(named) == len(items) else None
