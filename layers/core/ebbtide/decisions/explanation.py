"""A result in words and in brief, for places with little room: the console, and events."""

import json
import re
from datetime import UTC, datetime

from ebbtide.decisions.live import short_name
from ebbtide.model.base import Json
from ebbtide.model.result import Result

_CONTROL = "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"


def printable(text: str) -> str:
    return re.sub(_CONTROL, lambda match: match.group().encode("unicode_escape").decode(), text)


def explain(result: Result, result_uri: str, limit: int) -> str:
    """Return the result as text that takes at most `limit` bytes once it is written as JSON."""
    lines = [f"{result.action} of {result.stack or 'an unnamed stack'} ended {result.outcome}."]
    for problem in result.problems:
        evidence = problem.evidence.replace("\n", "\n    ")
        lines += [f"{problem.resource}: {problem.code}", f"  Seen: {evidence}", f"  To do: {problem.remedy}"]
    for serving in result.serving if result.problems else []:
        revision = short_name(serving.task_definition or "no task definition")
        lines.append(f"Now serving: service/{serving.service} has {serving.running} tasks of {revision}.")
    lines += [f"Warning: {warning.resource}: {warning.evidence}" for warning in result.warnings]
    text = printable("\n".join(lines))[:limit]
    ending = f"\nWhole result: {result_uri}"
    while len(json.dumps(text + ending)) > limit:
        text = text[: len(text) * 3 // 4] + "..."
    return text + ending


def abridged(result: Result, result_uri: str, limit: int) -> Json:
    """Return the result if it fits in `limit` bytes, or else the start of each list and where to find the rest."""
    document = result.to_json()
    keep = 64
    while len(json.dumps(document)) > limit:
        shortened = {key: value[:keep] for key, value in document.items() if isinstance(value, list)}
        document |= shortened | {"truncated": True, "resultUri": result_uri}
        if keep == 0:
            break
        keep //= 2
    return document


def _timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
