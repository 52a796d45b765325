"""A result in words: for a terminal, or as Markdown for a pull request."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from rich.text import Text

from ebbtide.model._codes import Code
from ebbtide.model.request import STACK_NAME
from ebbtide.model.result import Change, Drift, Outcome, Problem, Result, Serving
from ebbtide_cli import _senders
from ebbtide_cli.output import duration, fenced, line, moment_in_time

_MARKS = {
    "create": ("+", "green"),
    "update": ("~", "yellow"),
    "replace": ("!", "red"),
    "delete": ("-", "red"),
    "adopt": ("+", "cyan"),
    "disown": ("-", "cyan"),
    "run": (">", "blue"),
}
_FEW_SERVICES = 3
_COMMENT_CHARACTERS = 60_000  # GitHub refuses a comment above 65,536.


def outcome_style(outcome: Outcome | None) -> str:
    if outcome is None:
        return ""
    if outcome.is_green:
        return "bold green"
    return "bold yellow" if outcome in (Outcome.SUPERSEDED, Outcome.CANCELLED) else "bold red"


def result_lines(result: Result, *, with_values: bool = False) -> Iterator[Text]:
    """The verdict comes last, where the eye lands, unless it is about a stack that may be the wrong one."""
    for _, same in groupby(_lines(result, with_values=with_values), key=lambda each: each.plain):
        first, *repeats = same
        yield first + line((f" [{len(repeats) + 1} times]", "dim")) if repeats else first


def _lines(result: Result, *, with_values: bool) -> Iterator[Text]:
    is_plan = result.outcome == Outcome.PLANNED
    if result.returns_to:
        yield line(f"Target: the release of run {result.returns_to}")
    for change in result.changes:
        yield from _change_lines(change, with_values=with_values or is_plan)
    if is_plan and result.unchanged:
        yield line((f"= {len(result.unchanged)} unchanged", "dim"))
    yield from map(drift_line, result.drift)
    for warning in result.warnings:
        if warning.code != Code.UNKNOWN_STACK:
            yield from problem_lines(warning, "Warning: ", "yellow")
    for problem in result.problems:
        yield from problem_lines(problem, "Would block: " if is_plan else "")
    if not is_plan:
        yield from _serving_lines(result)
    yield from (line(f"No longer used: {each.type} {each.id}") for each in result.released)
    if result.expires_at:
        yield line(f"Expires at {moment_in_time(result.expires_at)}.")
    if result.plan_id:
        yield line(f"To do exactly this: --plan {result.plan_id}")
    yield line((result.outcome, outcome_style(result.outcome)), f": {_summary(result)}")
    yield from unknown_stack_lines(result)


def _serving_lines(result: Result) -> Iterator[Text]:
    """In a large stack, the services that the run left alone and that are well are a count."""
    named = {each.resource for each in result.changes} | {each.resource for each in result.problems}

    def is_notable(each: Serving) -> bool:
        return f"service/{each.service}" in named or each.running != each.desired or bool(each.url)

    shown = [each for each in result.serving if len(result.serving) <= _FEW_SERVICES or is_notable(each)]
    for each in shown:
        revision = (each.task_definition or "no task definition").rpartition("/")[2]
        images = ", ".join(dict.fromkeys(each.images.values()))
        counts = f"{each.running} of {each.desired} running"
        yield line(
            "Serving: ", (f"service/{each.service}", "bold"), f" {revision}, {counts}", images and f" ({images})"
        )
        if each.url:
            yield line("  at ", (each.url, "underline"))
    if others := len(result.serving) - len(shown):
        yield line(f"Serving: {others} unchanged {'service at its' if others == 1 else 'services at their'} count")


def unknown_stack_lines(result: Result) -> Iterator[Text]:
    for warning in result.warnings:
        if warning.code == Code.UNKNOWN_STACK:
            in_one_line = warning.model_copy(update={"evidence": f"{warning.evidence} {warning.remedy}", "remedy": ""})
            yield from problem_lines(in_one_line, "Warning: ", "yellow")


def problem_lines(problem: Problem, label: str = "", style: str = "red") -> Iterator[Text]:
    first, *rest = problem.evidence.splitlines() or [""]
    yield line((f"{label}{problem.resource}", f"bold {style}"), f": {first} ", (f"[{problem.code}]", "dim"))
    # The bar keeps a container's log line from passing for one of ours, or for a command to a CI runner.
    yield from (line(("  | ", "dim"), text) for text in rest)
    if problem.remedy:
        yield line("  ", problem.remedy)


def drift_line(drift: Drift) -> Text:
    values = f"is {_value(drift.live)}, last applied {_value(drift.applied)}"
    return line(("Drift: ", "magenta"), f"{drift.resource} {drift.field} {values}", " (kept)" if drift.kept else "")


def as_markdown(result: Result) -> str:
    *details, verdict = result_lines(result, with_values=True)
    if sender := _senders.in_full(result):
        details.insert(0, line(f"Sent {sender}"))
    shown: list[Text] = []
    size = 0
    for each in details:
        size += len(each.plain) + 1
        if size > _COMMENT_CHARACTERS:
            shown.append(line(f"... and {len(details) - len(shown)} more lines; `--json` shows them all."))
            break
        shown.append(each)
    subject = f" for `{result.stack}`" if re.fullmatch(STACK_NAME, result.stack or "") else ""
    title = "plan" if result.outcome == Outcome.PLANNED else f"{result.action}: {result.outcome}"
    urls = "\n".join(f"- `{each.service}`: <{each.url}>" for each in result.serving if each.url)
    return "\n\n".join(filter(None, [f"### Ebbtide {title}{subject}", urls, fenced([*shown, verdict], "diff")]))


def _change_lines(change: Change, *, with_values: bool) -> Iterator[Text]:
    mark, style = _MARKS[change.change]
    details = change.details if with_values else []
    fields = f": {', '.join(change.fields)}" if change.fields and not details else ""
    restart = " (restarts tasks)" if change.restarts_tasks and with_values else ""
    yield line((f"{mark} {change.change} {change.resource}", style), fields, (restart, "bold"))
    for detail in details:
        yield line(f"    {detail.field}: ", (_value(detail.before), "red"), " -> ", (_value(detail.after), "green"))


def _value(value: Any) -> str:
    if value is None:
        return "(none)"
    return value if value == "(hidden)" else json.dumps(value, ensure_ascii=False)


def _summary(result: Result) -> str:
    subject = f"{result.action} of {result.stack}" if result.stack else result.action
    if result.action == "run" and result.changes:
        subject = f"{result.changes[0].resource} of {result.stack}"
    if result.outcome == Outcome.PLANNED:
        counts = Counter(change.change for change in result.changes)
        work = ", ".join(f"{count} to {kind}" for kind, count in counts.items()) or "nothing to change"
        return f"{subject}, {work}" + (f", {len(result.problems)} in the way." if result.problems else ".")
    if not result.run_id:
        return f"{subject}. Nothing was changed."
    return (
        f"{subject} after {duration((result.finished_at - result.started_at).total_seconds())} (run {result.run_id})."
    )
