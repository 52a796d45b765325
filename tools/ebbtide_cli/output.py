"""The only way to the screen. Whatever passes through here is shown as text and never obeyed."""

import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import click
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

# Controls, direction overrides and other invisible formatting, lone surrogates, and line separators.
_UNPRINTABLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_UNLIMITED_WIDTH = 10_000
# What someone may copy is never broken: a word such as an ARN or a URL, a `command`, or a "value".
_UNBREAKABLE = re.compile(r'(?:`[^`]*`|"(?:\\.|[^"\\])*"|[^ ])+')
_MARGIN = re.compile(r" *(?:\| )?")

Piece = str | tuple[str, str]
"""Text, or text and its style."""


def printable(text: str) -> str:
    """One line, with anything that a terminal would act on spelled out."""
    return "".join(
        character.encode("unicode_escape").decode() if unicodedata.category(character) in _UNPRINTABLE else character
        for character in text
    )


def line(*pieces: Piece) -> Text:
    styled = ((piece, "") if isinstance(piece, str) else piece for piece in pieces)
    return Text.assemble(*((printable(text), style) for text, style in styled))


def table(headings: Sequence[str], rows: Iterable[Sequence[Piece]]) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*map(line, row))
    return grid


def fenced(lines: Iterable[Text], language: str) -> str:
    """A Markdown code block that nothing inside can close, so it holds no markup, link or mention."""
    body = "\n".join(each.plain for each in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _UNLIMITED_WIDTH
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def show(*renderables: RenderableType, stderr: bool = False, verbatim: bool = False) -> None:
    """Print each. On a terminal, long lines are wrapped between words, unless they are `verbatim`."""
    screen = console(stderr=stderr)
    for renderable in renderables:
        if not isinstance(renderable, str | Text):
            screen.print(renderable)
            continue
        text = line(renderable) if isinstance(renderable, str) else renderable
        for row in _wrapped(text, screen.width) if screen.file.isatty() and not verbatim else [text]:
            screen.print(row, soft_wrap=True)  # The terminal folds what is still too long, so it is copied whole.


def note(*pieces: Piece) -> None:
    """A line on stderr."""
    show(line(*pieces), stderr=True)


def show_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2))  # All ASCII: every control character is escaped.


def moment_in_time(at: float | datetime) -> str:
    when = at if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)
    return when.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _images(by_container: Mapping[str, str]) -> str:
    """Images without their registry and path, so that they fit a column."""
    names = (re.sub(r"(@sha256:\w{12})\w+", r"\1", image.rpartition("/")[2]) for image in by_container.values())
    return ", ".join(dict.fromkeys(names))


def _wrapped(text: Text, width: int) -> Iterator[Text]:
    """Break a line between words. Later rows are indented, or repeat the bar that marks a container's log."""
    if text.cell_len <= width:
        yield text
        return
    margin = next(_MARGIN.finditer(text.plain)).end()
    indent = text[:margin] if "|" in text.plain[:margin] else Text(" " * (margin + 4))
    prefix = Text()
    start = end = 0
    for word in _UNBREAKABLE.finditer(text.plain, margin):
        if end and prefix.cell_len + cell_len(text.plain[start : word.end()]) > width:
            yield prefix + text[start:end]
            prefix = indent
            start = word.start()
        end = word.end()
    yield prefix + text[start:end]
