"""A run's progress on stderr: a live table in a terminal, a line for each change elsewhere."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import UTC
from functools import cached_property
from shlex import quote

from rich.live import Live
from rich.text import Text

from ebbtide.client import Client, Moment, Request, Result, RunHandle
from ebbtide_cli import output
from ebbtide_cli._target import Target
from ebbtide_cli.errors import Detached, Trouble, plain_errors
from ebbtide_cli.installation import Installation, Watcher


def moment_line(moment: Moment) -> Text:
    return output.line((_clock(moment), "dim"), "  ", (moment.resource, "bold"), f"  {moment.text}")


class _News:
    """Tells a moment from one that says the same of its resource again, if only about another task."""

    def __init__(self) -> None:
        self._said: dict[str, str] = {}

    def is_news(self, moment: Moment) -> bool:
        gist = re.sub(r"(?<=Task )[0-9a-f]{32}| \[\d+ times\]", "", moment.text)
        before = self._said.get(moment.resource)
        self._said[moment.resource] = gist
        return gist != before


class Lines(Watcher):
    run_id: str | None = None

    @cached_property
    def _news(self) -> _News:
        return _News()

    def started(self, run_id: str) -> None:
        self.run_id = run_id
        output.note((f"Run {run_id}", "dim"))

    def saw(self, moment: Moment) -> None:
        if self._news.is_news(moment):
            output.show(moment_line(moment), stderr=True)


class LiveTable(Lines):
    def __init__(self, live: Live) -> None:
        self._live = live
        self._latest: dict[str, Moment] = {}

    def saw(self, moment: Moment) -> None:
        self._latest.pop(moment.resource, None)
        self._latest[moment.resource] = moment
        # When the screen is too short, the resources that changed last stay in view.
        recent = list(self._latest.values())[-max(1, self._live.console.height - 3) :]
        rows = [(each.resource, _clock(each), each.text) for each in sorted(recent, key=lambda each: each.resource)]
        self._live.update(output.table(("Resource", "Since", "Status"), rows), refresh=True)


def _follow(
    target: Target, send: Callable[..., Result], *, shows_dry_runs: bool = False, is_job: bool = False
) -> Result:
    """Call a method of the client that waits for a run, and show its progress. A new plan has none worth showing."""
    with ExitStack() as screen:
        display: Lines | None = None

        def on_run(run: RunHandle) -> None:
            nonlocal display
            if run.is_dry_run and not shows_dry_runs:
                return
            # Until the request is sent there is nothing to show, and no run to come back to.
            display = display or screen.enter_context(_watching(target, run.stack, is_job=is_job))
            if run.run_id:
                display.started(run.run_id)

        def on_progress(moment: Moment) -> None:
            if display:
                display.saw(moment)

        return send(on_run=on_run, on_progress=on_progress)


def _follow_locally(client: Client, request: Request) -> Result:
    """As `_follow`, in a sandbox that ends with this process, so that there is no run to come back to."""
    with _display() as display:

        def on_run(run: RunHandle) -> None:
            if run.run_id:
                display.started(run.run_id)

        return client.deploy(request, on_run=on_run, on_progress=display.saw)


def run(installation: Installation, request: Request) -> Result:
    """As `_follow`, for a program that holds an `Installation`. So are `run_locally` and `watch`."""
    execution_arn = installation.submit(request)
    if request.options.dry_run:
        return installation.follow(execution_arn)
    return watch(installation, request.stack, execution_arn)


def run_locally(installation: Installation, request: Request) -> Result:
    with _display() as display:
        return installation.follow(installation.submit(request), display)


def watch(installation: Installation, stack: str, execution_arn: str) -> Result:
    with _watching(Target(installation.name), stack) as display, plain_errors():
        return installation.follow(execution_arn, display)


@contextmanager
def _watching(target: Target, stack: str, *, is_job: bool = False) -> Iterator[Lines]:
    """Show a run, and say how to come back to it if the watching ends first."""
    with nullcontext(Lines()) if is_job else _display() as display:  # A job's log scrolls, so no table can stay.
        try:
            yield display
        except KeyboardInterrupt:
            again = _follow_command(target, stack, display.run_id)
            if is_job:  # `cancel` leaves a job alone.
                raise Detached(f"Detached; the job goes on until its time limit. Follow it with `{again}`.") from None
            stop = f"ebbtide cancel {stack}{target.as_flags()}"
            raise Detached(f"Detached; the run goes on. Follow it with `{again}`, or stop it with `{stop}`.") from None
        except Trouble as trouble:
            again = _follow_command(target, stack, display.run_id)
            raise Trouble(f"{trouble} The outcome is not known yet: see `{again}`.") from None


@contextmanager
def _display() -> Iterator[Lines]:
    screen = output.console(stderr=True)
    if screen.is_interactive and screen.file.isatty():
        with Live(console=screen, auto_refresh=False, redirect_stdout=False, redirect_stderr=False) as live:
            yield LiveTable(live)
    else:
        yield Lines()


def _follow_command(target: Target, stack: str, run_id: str | None) -> str:
    which = f" --run {quote(run_id)}" if run_id else ""
    return f"ebbtide history {stack}{which} --follow{target.as_flags()}"


def _clock(moment: Moment) -> str:
    return moment.at.astimezone(UTC).strftime("%H:%M:%S")
