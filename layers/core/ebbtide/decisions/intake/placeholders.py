"""Environment values that still hold another tool's template syntax."""

import re
from collections.abc import Iterator

from ebbtide.decisions.intake.findings import each, shown
from ebbtide.decisions.intake.names import _TOKEN
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.request import Request
from ebbtide.model.result import Problem

_IN_VALUE = (
    r"\{\{[^{}]*+\}\}|\{%[^%]*+%\}|<%[^%]*+%>|[$#]\{[^{}]++\}|\$\([\w.-]++\)|(?<![\w$])\$[A-Z][A-Z0-9_]{2,}+\b"
    r"|(?<![^/:@=.])<[A-Za-z][\w .-]*+>(?![^/:@.])|^(?:%[A-Za-z_][\w.]*+%|@[A-Z][A-Z0-9_]*+@|\(\([\w./-]++\)\))$"
    f"|{_TOKEN}"
)
"""Whole expressions only, so that a password or a piece of JSON or HTML is left alone."""

_MOST_WARNINGS = 10


def environment_warnings(request: Request) -> list[Problem]:
    """Warn of each environment value that looks unfilled. It may be meant, so it is never refused, and never shown."""
    warnings = [
        _warning(f"{at}.value", variable, container)
        for path, container in _containers(request)
        for at, variable in each(container, "environment", path)
        if re.search(_IN_VALUE, variable.get("value", ""))
    ]
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS - 1].evidence += f" So do {len(warnings) - _MOST_WARNINGS} more, which are not listed."
    return warnings[:_MOST_WARNINGS]


def _containers(request: Request) -> Iterator[tuple[str, Json]]:
    for index, definition in enumerate(request.task_definitions):
        yield from each(definition, "containerDefinitions", f"taskDefinitions[{index}]")
    for index, task in enumerate(request.tasks):
        yield from each(task.get("overrides", {}), "containerOverrides", f"tasks[{index}].overrides")


def _warning(path: str, variable: Json, container: Json) -> Problem:
    subject = f"The value of {shown(variable.get('name', ''))} in the container {shown(container.get('name', ''))}"
    return Problem(
        code=Code.PLACEHOLDER,
        resource=path,
        evidence=f"{subject} holds template syntax, which ECS passes on as it is.",
        remedy="Render the template first, or write ${env:NAME} for the CLI to fill in. "
        "There is nothing to do if the program expands it by itself.",
    )
