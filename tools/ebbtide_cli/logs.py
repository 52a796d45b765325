"""`ebbtide logs`: what a stack's containers print."""

import json
import re
import sys
import time
from datetime import UTC, datetime
from zlib import crc32

import click
from rich.text import Text

from ebbtide.client import LogLine, LogReader, Unavailable
from ebbtide_cli import flags, output
from ebbtide_cli._streams import is_stdout_read
from ebbtide_cli._target import Target
from ebbtide_cli.command import INTERRUPTED, Command

_POLL_SECONDS = 3
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_COLOURS = ("cyan", "green", "magenta", "yellow", "blue")


def _moment(_context: click.Context, _parameter: click.Parameter, value: str | None) -> datetime | None:
    if value is None:
        return None
    if match := re.fullmatch(r"([0-9]{1,9})([smhd])", value):
        return datetime.fromtimestamp(max(0, time.time() - int(match[1]) * _UNITS[match[2]]), UTC)
    try:
        at = datetime.fromisoformat(value)
    except ValueError:
        raise click.BadParameter(f"{value!r} is not like 30s, 10m, 2h, 1d or 2026-01-31T22:00.") from None
    return at if at.tzinfo else at.replace(tzinfo=UTC)


@click.command(cls=Command)
@flags.stack
@click.argument("service", required=False)
@click.option("--follow", "-f", is_flag=True, help="Go on printing new lines, of new tasks too, until Ctrl-C.")
@click.option(
    "--since",
    metavar="WHEN",
    callback=_moment,
    help="An age such as 2h, or a time in UTC. [default: 10m, or the run's start]",
)
@click.option("--filter", "pattern", metavar="PATTERN", help="A CloudWatch Logs filter pattern, such as ERROR.")
@click.option("--run", "run_id", metavar="ID", help="Show the tasks that this run or job started, or saw fail.")
@flags.installation
@flags._account
@flags.as_json
def logs(
    stack: str,
    service: str | None,
    follow: bool,
    since: datetime | None,
    pattern: str | None,
    run_id: str | None,
    installation: str,
    profile: str | None,
    region: str | None,
    as_json: bool,
) -> None:
    """Print the logs of a stack's containers, or of one service's, in time order."""
    client = Target(installation, profile, region).client()
    reader = client.log_reader(stack, service, run_id=run_id, since=since, pattern=pattern)
    if follow:
        _follow(reader, as_json=as_json)
        return
    lines = _read(reader, patience=20)
    output.show(*reader.notes, stderr=True)
    if as_json:
        output.show_json({"stack": stack, "lines": [each.to_json() for each in lines], "notes": reader.notes})
    elif lines:
        output.show(*map(log_line, lines), verbatim=True)
    elif run_id and not since:
        output.note(f"No lines from the tasks of run {run_id}.")
    else:
        output.note(f"No lines {f'since {output.moment_in_time(since)}' if since else 'in the last 10 min'}.")


def log_line(line: LogLine) -> Text:
    """Render an event. Each of its lines gets the prefix, so that none can pass for another container's."""
    source = f"{line.resource.partition('/')[2]}/{line.container}/{line.task_id[:8]}"
    prefix = (output.moment_in_time(line.at), "dim"), " ", (source, _COLOURS[crc32(source.encode()) % len(_COLOURS)])
    rows = re.split(r"\r?\n", line.message.rstrip("\r\n"))
    return Text("\n").join(output.line(*prefix, "  ", row.expandtabs(4)) for row in rows)


def _follow(reader: LogReader, *, as_json: bool) -> None:
    noted = 0
    try:
        while is_stdout_read():
            lines = _read(reader, patience=300)
            output.show(*reader.notes[noted:], stderr=True)
            noted = len(reader.notes)
            if as_json:
                click.echo("".join(f"{json.dumps(each.to_json())}\n" for each in lines), nl=False)
            else:
                output.show(*map(log_line, lines), verbatim=True)
            time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _read(reader: LogReader, patience: float) -> list[LogLine]:
    """Wait out throttling, since everyone who reads logs in the account shares one small quota."""
    waited = 0
    while True:
        try:
            return reader.read()
        except Unavailable:
            if waited >= patience:
                raise
        pause = min(max(waited, _POLL_SECONDS), 30)
        time.sleep(pause)
        waited += pause
