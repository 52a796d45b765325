"""A run as bars on a time axis, to show where its time went."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.text import Text

from ebbtide.client import Moment
from ebbtide_cli.output import duration, line, printable

_COLUMNS = 40
_UNDOING = "rolling back"


def bar_lines(moments: Sequence[Moment], started_at: datetime, finished_at: datetime | None) -> Iterator[Text]:
    """Yield a bar for whatever took a second or more, and then the axis."""
    if not moments:
        return
    spans = {"before the first step": (started_at, moments[0].at)}
    for moment in moments:
        if not moment.text.startswith("to "):  # The plan names every resource at the start.
            name = _bar_of(moment)
            spans[name] = (spans[name][0] if name in spans else moment.at, moment.at)
    ended_at = max(finished_at or started_at, moments[-1].at)
    spans["after the last step"] = (moments[-1].at, ended_at)
    spans = {name: (start, end) for name, (start, end) in spans.items() if (end - start).total_seconds() >= 1}
    if not spans:
        return
    began_at = min(started_at, moments[0].at)
    whole = ended_at - began_at
    width = max(map(len, spans))
    for name, (start, end) in spans.items():
        left = math.floor((start - began_at) / whole * _COLUMNS)
        right = max(left + 1, round((end - began_at) / whole * _COLUMNS))
        bar = (" " * left + "#" * (right - left)).ljust(_COLUMNS)
        style = "red" if name.endswith(_UNDOING) else "cyan"
        yield line(f"{name:{width}} |", (bar, style), f"| {duration((end - start).total_seconds())}")
    yield line((f"{'':{width}} 0{duration(whole.total_seconds()):>{_COLUMNS + 1}}", "dim"))


def _bar_of(moment: Moment) -> str:
    # One revision is registered at the start and another deregistered at the end. The time between is not theirs.
    if moment.resource.startswith("task-definition/"):
        return printable(f"task definitions, {moment.text.partition(' ')[0]}")
    return printable(moment.resource) + (f", {_UNDOING}" if moment.text.startswith(_UNDOING) else "")
