"""The conventions that every document follows."""

from typing import Any

from pydantic import BaseModel, ConfigDict, alias_generators

Json = dict[str, Any]
"""A structure in AWS's own vocabulary, as botocore takes or returns it."""


def to_camel(name: str) -> str:
    """Return a field's name on the wire."""
    return alias_generators.to_camel(name)


class Document(BaseModel):
    """camelCase on the wire, snake_case in Python."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,  # Input may hold environment values, and errors reach the logs.
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json")
