"""Turns what a caller gives into a checked request. Every request that the client sends comes through `read`."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ebbtide.client._errors import InvalidRequest
from ebbtide.client._request_files import Assembly
from ebbtide.client._request_guard import guard_of, guarded
from ebbtide.client._request_inputs import Inputs
from ebbtide.decisions.intake import documents
from ebbtide.decisions.intake.placeholders import environment_warnings
from ebbtide.decisions.intake.reader import Invalid, read_request
from ebbtide.decisions.intake.scalars import is_null
from ebbtide.model._codes import Code
from ebbtide.model.base import Json, to_camel
from ebbtide.model.errors import Rejected
from ebbtide.model.request import Request
from ebbtide.model.result import Problem

Source = Mapping[str, Any] | str | os.PathLike[str] | Request

_FIELDS = ("stack", "request_id", "requested_at", "reason", "labels")


@dataclass(frozen=True)
class ValidatedRequest:
    request: Request = field(repr=False)
    """The request as it would be sent, environment values included."""
    warnings: list[Problem]


def overrides_from(keywords: Mapping[str, Any]) -> Json:
    """Return the part of a request that keyword arguments spell out. None means that one was not given."""
    overrides: Json = {}
    for name, value in keywords.items():
        if value is not None:
            place = overrides if name in _FIELDS else overrides.setdefault("options", {})
            place[to_camel(name)] = list(value) if isinstance(value, tuple) else value
    return overrides


def read(source: Source, inputs: Inputs, overrides: Json, action: str | None = None) -> ValidatedRequest:
    """Return the normalised request, with `overrides` merged in as they are. With `action`, refuse any other."""
    if isinstance(source, Request):  # Its files and variables are filled in already.
        overrides = _overridden(source.to_wire(), overrides)
        assembly = Assembly({}, inputs)
        assembly.guard = guard_of(source)
    else:
        assembly = Assembly(source if isinstance(source, Mapping) else Path(source), inputs)
    request = _checked(assembly, overrides)
    if action not in (None, request.action):
        evidence = f"This is a {request.action} request, not a {action}."
        remedy = f"Run `ebbtide {request.action} {request.stack}`."
        problem = Problem(code=Code.NOT_FOR_THIS_ACTION, resource="action", evidence=evidence, remedy=remedy)
        raise InvalidRequest(*assembly.findings.traced([problem]), action=request.action, stack=request.stack)
    warnings = [*assembly.findings.warnings, *environment_warnings(request)]
    return ValidatedRequest(guarded(request, assembly.guard), assembly.findings.traced(warnings))


def _checked(assembly: Assembly, overrides: Json) -> Request:
    findings = assembly.findings
    warnings: list[Problem] = []
    try:
        request = read_request(_overridden(assembly.assemble(overrides), overrides))
        if len(json.dumps(request.to_wire())) > documents.MAX_REQUEST_BYTES:
            raise documents.too_large()
    except InvalidRequest:  # The guard's refusal, which says where it is.
        raise
    except Rejected as rejected:
        if isinstance(rejected, Invalid):
            warnings = [warning for warning in rejected.warnings if findings.is_news(warning)]
        findings.problems += [problem for problem in rejected.problems if findings.is_news(problem)]
    else:
        if not findings.problems:
            return request
    asked = (findings.document if isinstance(findings.document, dict) else {}) | overrides
    stack = asked.get("stack")
    raise InvalidRequest(
        *findings.traced(findings.problems),
        action=documents.intended_action(asked),
        stack=str(stack) if isinstance(stack, str) else None,
        warnings=findings.traced([*findings.warnings, *warnings]),
    )


def _overridden(document: Any, overrides: Json) -> Any:
    if not isinstance(document, dict):
        return document
    merged = dict(document)
    for key, value in overrides.items():
        mergeable = isinstance(value, dict) and not is_null(merged.get(key))
        merged[key] = _overridden(merged[key], value) if mergeable else value
    return merged
