"""Lists of names and values, such as `environment`, `secrets` and `tags`, that are written as maps."""

from ebbtide.decisions.intake.scalars import Unfit, _is_blank, is_null
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

PAIRS = {"KeyValuePair": ("name", "value"), "Secret": ("name", "valueFrom"), "Tag": ("key", "value")}
"""The two keys of an entry, by the name of its shape."""

# It does not give the name, since in {PASSWORD=text} that holds the value.
NO_VALUE = "A name has no value.", 'Write NAME: VALUE, with the space. "" is an empty value, and null is none.'


def is_one_pair(value: object, name: str, other: str) -> bool:
    return isinstance(value, dict) and sorted(str(key).lower() for key in value) == [name, other.lower()]


def as_entries(mapping: Json, shape: str) -> list[Json]:
    name, value = PAIRS[shape]
    if is_one_pair(mapping, name, value):  # Far more likely a list's entry without its dash than two such names.
        evidence = f"This is one entry, with {name} and {value}, outside a list."
        raise Unfit(Code.WRONG_TYPE, evidence, "Put it in a list, or write it as {NAME: VALUE}.")
    if any(map(_is_blank, mapping.values())):
        raise Unfit(Code.MISSING_FIELD, *NO_VALUE)
    return [{name: key, value: item} for key, item in mapping.items() if not is_null(item)]
