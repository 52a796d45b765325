"""Lists of names and values, such as `environment`, `secrets` and `tags`, that are written as maps."""

from ebbtide.decisions.intake.scalars import Unfit, is_null
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

PAIRS = {"KeyValuePair": ("name", "value"), "Secret": ("name", "valueFrom"), "Tag": ("key", "value")}
"""The two keys of an entry, by the name of its shape."""


def is_one_pair(value: object, name: str, other: str) -> bool:
    return isinstance(value, dict) and sorted(str(key).lower() for key in value) == [name, other.lower()]


def as_entries(mapping: Json, shape: str) -> list[Json]:
    name, value = PAIRS[shape]
    if is_one_pair(mapping, name, value):  # Far more likely a list's entry without its dash than two such names.
        evidence = f"This is one entry, with {name} and {value}, outside a list."
        raise Unfit(Code.WRONG_TYPE, evidence, "Put it in a list, or write it as {NAME: VALUE}.")
    return [{name: key, value: item} for key, item in mapping.items() if not is_null(item)]
