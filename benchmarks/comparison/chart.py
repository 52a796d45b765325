"""The comparison as an SVG: a row for each situation, with grades, lags and calls side by side."""

from collections.abc import Callable, Iterator
from xml.sax.saxutils import escape

from benchmarks.comparison.contest import Comparison
from benchmarks.comparison.report import score
from benchmarks.comparison.situations import GRADED, SITUATIONS, Finding

_WIDTH, _MARGIN, _ROW, _BAR = 900, 24, 24, 17
_INK, _GREY, _OURS, _THEIRS = "#1f2328", "#59636e", "#0b6e99", "#afb8c1"
_FILLS = {"right": "#d3f0dc", "gives up": "#fdf0c2", "wrong": "#f9c9c5", "no command": "#f2f4f6"}
_GRID_LEFT, _LAG_LEFT, _CALLS_LEFT, _LONGEST = 300, 300, 600, 220


def draw(comparison: Comparison) -> str:
    tools = list(comparison.versions)
    top = 62 + _ROW * (len(GRADED) + 1) + 40
    rows = {each.title: comparison.findings[each.title] for each in SITUATIONS if each.is_timed}
    timed = {title: {tool: row[tool] for tool in tools if tool in row} for title, row in rows.items()}
    height = top + 16 + sum(len(row) * _BAR + 14 for row in timed.values()) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" height="{height}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="13" role="img">',
        "<title>Verdicts, lags and ECS calls of Ebbtide and its peers in the sandbox</title>",
        _box(0, 0, _WIDTH, height, "#fff"),
        *_grades(comparison, tools),
        _text(_MARGIN, top, "Lag and calls", size=16, is_bold=True),
        *_bars(timed, _LAG_LEFT, top, "Lag behind ECS, in seconds", lambda each: each.lag, "{:.1f}"),
        *_bars(timed, _CALLS_LEFT, top, "ECS calls", lambda each: each.calls, "{:.0f}"),
    ]
    for title, tool, y, is_first in _lines(timed, top):
        parts += [_text(_MARGIN, y + 12, title)] if is_first else []
        parts.append(_text(_LAG_LEFT - 8, y + 12, tool, anchor="end", colour=_OURS if tool == "Ebbtide" else _GREY))
    return "\n".join([*parts, "</svg>\n"])


def _grades(comparison: Comparison, tools: list[str]) -> Iterator[str]:
    width = (_WIDTH - _MARGIN - _GRID_LEFT) / len(tools)
    yield _text(_MARGIN, 34, "Verdicts", size=16, is_bold=True)
    for number, title in enumerate(GRADED):
        yield _text(_MARGIN, 62 + number * _ROW, title)
    for column, tool in enumerate(tools):
        left = _GRID_LEFT + column * width
        middle = left + width / 2 - 1
        yield _text(middle, 34, tool, anchor="middle", is_bold=True, colour=_OURS if tool == "Ebbtide" else _INK)
        for number, row in enumerate(comparison.findings[title] for title in GRADED):
            grade, y = row[tool].grade if tool in row else "no command", 62 + number * _ROW
            yield _box(left, y - 16, width - 3, _ROW - 2, _FILLS[grade])
            yield _text(middle, y, grade, anchor="middle", colour=_INK if tool in row else _GREY)
        total = "{} of {} right".format(*score(comparison, tool))
        yield _text(middle, 64 + len(GRADED) * _ROW, total, anchor="middle", is_bold=True)


def _lines(timed: dict[str, dict[str, Finding]], top: int) -> Iterator[tuple[str, str, int, bool]]:
    y = top + 16
    for title, row in timed.items():
        for number, tool in enumerate(row):
            yield title, tool, y, number == 0
            y += _BAR
        y += 14


def _bars(
    timed: dict[str, dict[str, Finding]],
    left: int,
    top: int,
    heading: str,
    value_of: Callable[[Finding], float | None],
    form: str,
) -> Iterator[str]:
    yield _text(left, top, heading, is_bold=True)
    largest = max(value_of(each) or 0 for row in timed.values() for each in row.values()) or 1
    for title, tool, y, _ in _lines(timed, top):
        if (value := value_of(timed[title][tool])) is not None:
            length = max(1, _LONGEST * value / largest)
            yield _box(left, y + 1, length, _BAR - 4, _OURS if tool == "Ebbtide" else _THEIRS)
            yield _text(left + length + 6, y + 12, form.format(value), size=12)


def _box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" fill="{fill}"/>'


def _text(
    x: float, y: float, text: str, *, size: int = 13, anchor: str = "start", colour: str = _INK, is_bold: bool = False
) -> str:
    style = f'font-size="{size}" text-anchor="{anchor}" fill="{colour}"' + (' font-weight="bold"' if is_bold else "")
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'
