"""Fits a value to one of botocore's shapes, changing its form but never its meaning."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC
from functools import cache
from typing import Any

from botocore.model import Shape, StructureShape

from ebbtide.decisions import _route_shapes, _scaling_shapes
from ebbtide.decisions.comparison import ROLE_FIELDS
from ebbtide.decisions.intake import names, scalars
from ebbtide.decisions.intake._pairs import PAIRS, as_entries
from ebbtide.decisions.intake.findings import Findings, child, nearest, shown
from ebbtide.decisions.intake.scalars import Unfit, Unquoted, is_null, wrong_type
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

# ECS insists on these, although its model calls them optional.
_ALSO_REQUIRED = {
    "ContainerDefinition": ["name", "image"],
    "ContainerOverride": ["name"],
    "CreateClusterRequest": ["clusterName"],
    "KeyValuePair": ["name"],
    "Tag": ["key"],
    "Volume": ["name"],
}
_CLOUDFORMATION_SPELLINGS = {
    "placementstrategies": "placementStrategy",
    "proxyconfigurationproperties": "properties",
    "clustersettings": "settings",
}
_USERS_OWN = {"KeyValuePair", "Tag", "SystemControl"}
_NAMES = {"family", "serviceName", "clusterName"}
_NEVER_BLANK = {"capacityProviders", "subnets", "securityGroups"}
# Any text that is in neither of these is an identifier, so a field that ECS adds is checked from the start.
_FOR_THE_CONTAINER = {"command", "entryPoint", "attestationPolicy", "dockerSecurityOptions"}
_FREE_TEXT = {
    *("containerPath", "hostPath", "sourcePath", "rootDirectory", "workingDirectory", "healthCheckPath"),
    *("s3KeyPrefix", "expression", "alarmNames", "exact", "group", "referenceId", "schedule"),
}
_NEIGHBOURS = (_scaling_shapes.PREFIX, _route_shapes.PREFIX, "AutoScalingGroupProvider")
_LIST_FORMS = {"KeyValuePair": "[{name: NAME, value: VALUE}]", "Tag": "[{key: KEY, value: VALUE}]"}


def clean(
    value: object,
    shape: StructureShape,
    path: str,
    findings: Findings,
    extra: Mapping[str, Shape],
    *,
    optional: Collection[str] = (),
) -> Json:
    """Return the value as valid input of that shape, which may also have the `extra` members and lack the `optional`.

    What cannot be read is left out.
    """
    try:
        _refuse_intrinsic(value)
        return _Cleaner(findings).structure(value, shape, path, extra, optional)
    except Unfit as unfit:
        findings.lose(unfit.code, path, unfit.evidence, unfit.remedy)
        return {}


def canonical(key: str) -> str:
    """Return the form of a key that every spelling of its field shares."""
    return _CLOUDFORMATION_SPELLINGS.get(key.lower(), key).lower()


def required_members(shape: StructureShape) -> list[str]:
    return [*shape.required_members, *_ALSO_REQUIRED.get(shape.name, [])]


class _Cleaner:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    def value(self, value: object, shape: Shape, path: str, field: str = "") -> Any:
        """Return the clean value, or None once its problem is recorded."""
        try:
            if shape.type_name == "structure" and shape.is_document_type:
                return _free_form(value)
            if shape.type_name in ("structure", "list", "map"):
                value = scalars._as_collection(value)
            _refuse_intrinsic(value, in_map=shape.type_name == "map")
            if shape.type_name == "structure":
                return self.structure(value, shape, path, {})
            if shape.type_name == "list":
                return self.items(value, shape, path, field)
            if shape.type_name == "map":
                return self.pairs(value, shape, path)
            return _scalar(value, shape, field)
        except Unfit as unfit:
            self.findings.lose(unfit.code, path, unfit.evidence, unfit.remedy)
            return None

    def structure(
        self,
        value: object,
        shape: StructureShape,
        path: str,
        extra: Mapping[str, Shape],
        optional: Collection[str] = (),
    ) -> Json:
        if not isinstance(value, dict):
            form = _LIST_FORMS.get(shape.name, "").strip("[]")
            raise wrong_type(value, "a mapping", form and f"Write it as {form}.")
        members = {**shape.members, **extra} if extra else shape.members
        spellings = _spellings(tuple(members))
        cleaned: Json = {}
        written: dict[str, str] = {}
        for key, item in value.items():
            field = spellings.get(canonical(str(key)))
            if field is None:
                self.unknown(str(key), shape, members, path)
            elif field in written:
                evidence = f"{shown(written[field])} and {shown(key)} are the same field."
                self.findings.add(Code.DUPLICATE_KEY, f"{path}.{field}", evidence, "Keep one.")
            else:
                written[field] = key
                if _is_unset(item, shape, field, members[field]):
                    continue
                if (result := self.value(item, members[field], f"{path}.{field}", field)) is not None:
                    cleaned[field] = result
                    self.inspect(result, shape, field, path)
        if shape.name == "LogConfiguration":
            for key, text in cleaned.get("options", {}).items():
                at = child(f"{path}.options", key)
                names.check_log_option(cleaned.get("logDriver", ""), key, text or "", at, self.findings)
        for field in required_members(shape):
            if cleaned.get(field, "") == "" and field not in optional:
                self.findings.lose(
                    Code.MISSING_FIELD, f"{path}.{field}", f"{field} is missing or empty.", f"Set {field}."
                )
        if shape.is_tagged_union and len(cleaned) != 1 and self.findings.is_whole(path):
            raise Unfit(Code.INVALID_VALUE, "This takes exactly one member.", f"Set one of: {', '.join(members)}.")
        return cleaned

    def unknown(self, key: str, shape: StructureShape, members: Mapping[str, Shape], path: str) -> None:
        if shape.name == "KeyValuePair" and not nearest(key, members):
            # In YAML's {name: A, value: b,c} the rest of a secret turns into a key, so it is not repeated.
            remedy = "Write {name: NAME, value: VALUE}, with quotes around a value that holds a comma."
            self.findings.lose(Code.UNKNOWN_KEY, path, "The entry has a key other than name and value.", remedy)
        else:
            self.findings.unknown_key(path, key, members)

    def items(self, value: object, shape: Shape, path: str, field: str) -> list[Any]:
        if isinstance(value, dict) and shape.member.name in PAIRS:
            value = as_entries(value, shape.member.name)
        if not isinstance(value, list):
            raise wrong_type(value, "a list", f"Write it as {_LIST_FORMS.get(shape.member.name, '[first, second]')}.")
        if field != "tags":  # Tags are counted once an export's reserved ones are gone.
            _check_range(len(value), shape, "The number of entries")
        cleaned = [self.value(item, shape.member, f"{path}[{index}]") for index, item in enumerate(value)]
        # A blank stands in for an unreadable item, so that the paths of later ones stay true.
        blank: object = {} if shape.member.type_name == "structure" else ""
        return [blank if item is None else item for item in cleaned]

    def pairs(self, value: object, shape: Shape, path: str) -> Json:
        if not isinstance(value, dict):
            raise wrong_type(value, "a mapping", "Write it as {KEY: VALUE}." if path.endswith(".tags") else "")
        return {scalars.as_text(k): self.value(v, shape.value, child(path, str(k))) for k, v in value.items()}

    def inspect(self, value: object, owner: StructureShape, field: str, path: str) -> None:
        path = f"{path}.{field}"
        if isinstance(value, str):
            self._inspect_text(value, owner.name, field, path)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                if field in _NEVER_BLANK and not item.strip():
                    self.findings.add(Code.MISSING_FIELD, f"{path}[{index}]", "The entry is empty.", "Fill it in.")
                elif isinstance(item, str):
                    self._inspect_text(item, owner.name, field, f"{path}[{index}]")
        elif isinstance(value, dict) and owner.name == "FirelensConfiguration":
            for key, text in value.items():
                check = names.check_identifier if (text or "").startswith("arn:") else names.check_text
                check(text or "", child(path, key), self.findings)

    def _inspect_text(self, text: str, owner: str, field: str, path: str) -> None:
        if field == "name" and owner in ("KeyValuePair", "Secret"):
            names.check_text(text, path, self.findings)
        elif owner in _USERS_OWN or field in _FOR_THE_CONTAINER:
            return
        elif field == "valueFrom" and not re.fullmatch(r"arn:.*|[\w./:-]*", text.strip()):
            before = len(self.findings.problems)
            names.check_identifier(text, path, self.findings)
            if len(self.findings.problems) == before:
                remedy = "Store the secret in Secrets Manager or SSM, and write its ARN here."
                self.findings.add(Code.INVALID_VALUE, path, "This is neither an ARN nor a parameter's name.", remedy)
        elif field == "image":
            names.check_image(text, path, self.findings)
        elif field in _NAMES or (field == "name" and owner in ("ContainerDefinition", "Volume")):
            names.check_name(text, path, self.findings)
        elif field in ROLE_FIELDS:
            names.check_role(text, path, self.findings)
        elif (field in _FREE_TEXT or owner.startswith(_NEIGHBOURS)) and not text.startswith("arn:"):
            names.check_text(text, path, self.findings)
        else:
            names.check_identifier(text, path, self.findings)


@cache
def _spellings(fields: tuple[str, ...]) -> dict[str, str]:
    return {field.lower(): field for field in fields}


def _is_unset(value: object, owner: StructureShape, field: str, member: Shape) -> bool:
    """Return whether the value means that its field is not set.

    Exports write null or "" for what is not set. In the user's own data, YAML's `null` and "" are text.
    """
    if owner.name in _USERS_OWN:
        return value is None
    return is_null(value) or (value == "" and member.type_name == "string")


def _refuse_intrinsic(value: object, *, in_map: bool = False) -> None:
    if isinstance(value, dict) and len(value) == 1:
        key = str(next(iter(value)))
        if key.startswith("Fn::") or (key == "Ref" and not in_map):  # A Docker label may be called Ref.
            evidence = f"{shown(key)} is an intrinsic function, which only CloudFormation can resolve."
            raise Unfit(
                Code.INTRINSIC_FUNCTION, evidence, "Write the value itself, or ${env:NAME} for the CLI to fill in."
            )


def _scalar(value: object, shape: Shape, field: str) -> object:
    if shape.type_name == "boolean":
        return scalars.as_boolean(value)
    if shape.type_name in ("integer", "long"):
        return _check_range(scalars.as_integer(value, field), shape, "The value")
    if shape.type_name in ("double", "float"):
        return _check_range(scalars.finite(float(scalars.as_number(value))), shape, "The value")
    if shape.type_name == "timestamp":
        return scalars._as_moment(value).astimezone(UTC).isoformat()
    if choices := shape.metadata.get("enum"):
        return scalars.as_choice(value, choices)
    if field in scalars.UNITS:
        return str(scalars.as_integer(value, field))
    text = scalars.as_text(value)
    _check_range(len(text), shape, "The length")
    return "LATEST" if field == "platformVersion" and text.upper() == "LATEST" else text


def _check_range(number: float, shape: Shape, what: str) -> float:
    low = shape.metadata.get("min")
    high = shape.metadata.get("max")
    if low is not None and number < low:
        raise Unfit(Code.INVALID_VALUE, f"{what} is {number}.", f"AWS takes at least {low}.")
    if high is not None and number > high:
        raise Unfit(Code.INVALID_VALUE, f"{what} is {number}.", f"AWS takes at most {high}.")
    return number


def _free_form(value: object) -> object:
    if isinstance(value, dict):
        return {scalars.as_text(key): _free_form(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_free_form(item) for item in value]
    if isinstance(value, Unquoted):
        guess = value.guess()
        value = str(value) if isinstance(guess, float) and str(guess) != value else guess
    if isinstance(value, float):
        return float(scalars.finite(value))
    if isinstance(value, int):
        return scalars.finite(value)
    return None if value is None else scalars.as_text(value)
