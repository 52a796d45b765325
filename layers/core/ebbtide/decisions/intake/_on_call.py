"""Reads what only some actions carry: a job's `task`, and the `counts` to scale to. Any may carry `labels`."""

import re

from ebbtide.decisions.intake import names
from ebbtide.decisions.intake._tasks import read_job_task
from ebbtide.decisions.intake.findings import Findings, child, shown
from ebbtide.decisions.intake.scalars import Unfit, as_integer, as_text, is_null, wrong_type
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_ACTIONS = {"task": "run", "counts": "scale"}
_EXAMPLES = {"task": "task: NAME, or task: {like: SERVICE, command: [...]}", "counts": "counts: {SERVICE: 4}"}
_MOST_LABELS = 20
_MOST_TASKS = 5000


def read_subject(given: Json, action: str | None, findings: Findings) -> Json:
    """Return the field that says what a `run` or a `scale` is about."""
    fields = {}
    for key, owner in _ACTIONS.items():
        is_given = given.get(key, "") not in ("", {})
        if is_given and action == owner:
            fields[key] = (_read_task if key == "task" else _read_counts)(given[key], findings)
        elif action == owner:
            findings.add(Code.MISSING_FIELD, key, f"{action} needs {key}.", f"Write {_EXAMPLES[key]}.")
        elif is_given and action:
            remedy = "A stack's one-off tasks go under `tasks`." if key == "task" else "Remove it."
            findings.add(Code.NOT_FOR_THIS_ACTION, key, f"Only the action {owner} takes {key}.", remedy)
    return fields


def as_labels(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise wrong_type(value, "a mapping", "Write it as {commit: 0a1b2c3}.")
    labels = {as_text(key): as_text(text) for key, text in value.items() if not is_null(text)}
    if len(labels) > _MOST_LABELS:
        raise Unfit(Code.TOO_LARGE, f"There are {len(labels)} labels.", f"Keep at most {_MOST_LABELS}.")
    for key, text in labels.items():
        if not re.fullmatch(r"[A-Za-z0-9_./-]{1,64}", key):
            raise Unfit(Code.INVALID_NAME, f"{shown(key)} cannot name a label.", "Use 1 to 64 of A-Z a-z 0-9 _ . / -.")
        if len(text) > 500:
            raise Unfit(Code.TOO_LARGE, f"The label {key} has {len(text)} characters.", "Keep it to 500.")
    return labels


def _read_task(value: object, findings: Findings) -> object:
    if isinstance(value, dict):
        return read_job_task(value, "task", findings)
    try:
        names.check_name(name := as_text(value), "task", findings, longest=64)
    except Unfit as unfit:
        findings.lose(unfit.code, "task", unfit.evidence, f"Write {_EXAMPLES['task']}.")
        return None
    return name


def _read_counts(value: object, findings: Findings) -> object:
    if not isinstance(value, dict):
        findings.lose(
            Code.WRONG_TYPE, "counts", wrong_type(value, "a mapping").evidence, f"Write {_EXAMPLES['counts']}."
        )
        return {}
    counts = {}
    for service, given in value.items():
        path = child("counts", str(service))
        try:
            names.check_name(name := as_text(service), path, findings)
            counts[name] = as_integer(given)
            if not 0 <= counts[name] <= _MOST_TASKS:
                raise Unfit(Code.INVALID_VALUE, f"The count is {counts[name]}.", f"Write 0 to {_MOST_TASKS:,}.")
        except Unfit as unfit:
            findings.lose(unfit.code, path, unfit.evidence, unfit.remedy)
    return counts
