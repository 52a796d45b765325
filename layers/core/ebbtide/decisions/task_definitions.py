"""Whether two task definitions are the same, and how they differ."""

import copy
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ebbtide.decisions.comparison import DEFAULTS, FREE_FORM, ORDERED, digest, spelled_plainly
from ebbtide.decisions.redaction import HIDDEN, _is_revealed
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.result import FieldChange, Problem

# Lists in which a later entry overrides an earlier one, and the member that says which entries are the same.
_LAST_ONE_WINS = {
    "environment": "name",
    "secrets": "name",
    "secretOptions": "name",
    "ulimits": "name",
    "properties": "name",
    "systemControls": "namespace",
}


def definition_digest(definition: Json) -> str:
    return digest(_canonical_definition(definition))


def definition_differences(before: Json, after: Json, reveal: Collection[str] = ()) -> list[FieldChange]:
    """Return how two definitions differ, tags aside. An environment variable is named, and its values are not."""
    return list(_differences(_canonical_definition(before), _canonical_definition(after), "", reveal))


def is_registered_as(definition: Json, registered: Json, recorded_digest: str | None) -> bool:
    """Return whether a revision holds this definition.

    `recorded_digest` is that of the definition it was last used for.
    """
    wanted = definition_digest(definition)
    # The record still matches if ECS has begun to fill in a default that we do not know. But older records do not
    # tell `versionConsistency: enabled` from its absence.
    is_as_recorded = recorded_digest == wanted and _version_consistency(registered) == _version_consistency(definition)
    return is_as_recorded or definition_digest(registered) == wanted


def repeat_warnings(definition: Json) -> list[Problem]:
    """Warn of entries that a later one of the same name overrides. No value is shown."""
    repeats = list(_repeats(definition, "", ""))
    resource = f"task-definition/{definition['family']}"
    evidence = f"Listed more than once, so that only the last entry counts: {', '.join(repeats)}."
    remedy = "Keep one entry for each name."
    return [Problem(code=Code.REPEATED_NAME, resource=resource, evidence=evidence, remedy=remedy)] if repeats else []


def essential_containers(definition: Json) -> list[str]:
    return [each["name"] for each in definition["containerDefinitions"] if each.get("essential", True)]


def roles_of(definition: Mapping[str, Any]) -> list[str]:
    return [definition[name] for name in ("taskRoleArn", "executionRoleArn") if definition.get(name)]


def _canonical_definition(definition: Json) -> Json:
    definition = copy.deepcopy({name: value for name, value in definition.items() if name != "tags"})
    for container in definition.get("containerDefinitions", []):
        if "firelensConfiguration" in container and container.get("user") == "0":
            del container["user"]  # ECS adds it to every log router.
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
        if key := _LAST_ONE_WINS.get(field):
            value = {item.get(key): item for item in value}.values()
        items = [_canonical(item, field) for item in value]
        return items if field in ORDERED else sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
    return spelled_plainly(value, field)


def _version_consistency(definition: Json) -> Json:
    return {each["name"]: each.get("versionConsistency") for each in definition["containerDefinitions"]}


def _repeats(value: Any, field: str, path: str) -> Iterator[str]:
    if isinstance(value, dict) and field not in FREE_FORM:
        for name, member in value.items():
            yield from _repeats(member, name, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list) and field in _LAST_ONE_WINS:
        counts = Counter(item.get(_LAST_ONE_WINS[field]) for item in value)
        yield from (f"{path}[{name}]" for name, count in counts.items() if count > 1)
    elif field == "containerDefinitions":
        for container in value:
            yield from _repeats(container, "", f"{path}[{container['name']}]")


def _is_default(value: Any, default: Any) -> bool:
    return value in ([], {}, default) or (value is False and default is None)


def _differences(before: Any, after: Any, path: str, reveal: Collection[str]) -> Iterator[FieldChange]:
    if before == after:
        return
    if ".environment[" in path:
        old_value, new_value = (
            each and (each.get("value", "") if _is_revealed(each, reveal) else HIDDEN) for each in (before, after)
        )
        yield FieldChange(field=path, before=old_value, after=new_value)
    elif isinstance(before or {}, dict) and isinstance(after or {}, dict) and (before or after):
        old = before or {}
        new = after or {}
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."), reveal)
    elif (old := _by_name(before)) is not None and (new := _by_name(after)) is not None:
        for name in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(name), new.get(name), f"{path}[{name}]", reveal)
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
