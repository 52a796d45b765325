"""The commands that act on what a stack runs now: run, restart and scale."""

from functools import partial
from typing import Any

import click

from ebbtide_cli import flags, progress
from ebbtide_cli._job_log import JobLog
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command, finish


@click.command(cls=Command)
@flags.stack
@click.argument("words", nargs=-1, metavar="TASK | --like SERVICE -- COMMAND...")
@click.option(
    "--like", metavar="SERVICE", help="Run COMMAND with this service's task definition, capacity and network."
)
@click.option("--container", metavar="NAME", help="With --like: the container that runs COMMAND.")
@flags.request("run")
@flags._account
def run(
    words: tuple[str, ...],
    like: str | None,
    container: str | None,
    installation: str,
    profile: str | None,
    region: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Run a task of the release that serves, and show its log."""
    if not words or (like is None and (len(words) > 1 or container)):
        raise click.UsageError("Give one TASK, or --like SERVICE and then -- and a COMMAND.")
    task = words[0] if like is None else {"like": like, "command": list(words), "container": container}
    target = Target(installation, profile, region)
    send = partial(JobLog(target.client(), stderr=as_json).run, task=task, **flags._labelled(given))
    finish(progress._follow(target, send, is_job=True), as_json=as_json)


@click.command(cls=Command)
@flags.stack
@click.argument("services", nargs=-1, metavar="[SERVICE]...")
@flags.request("restart")
@flags._account
def restart(
    services: tuple[str, ...], installation: str, profile: str | None, region: str | None, as_json: bool, **given: Any
) -> None:
    """Replace services' tasks with new ones of what serves."""
    given["only"] += services
    target = Target(installation, profile, region)
    finish(progress._follow(target, partial(target.client().restart, **flags._labelled(given))), as_json=as_json)


@click.command(cls=Command)
@flags.stack
@click.argument("counts", nargs=-1, required=True, metavar="SERVICE=N...", callback=flags._pairs)
@flags.request("scale")
@flags._account
def scale(installation: str, profile: str | None, region: str | None, as_json: bool, **given: Any) -> None:
    """Set services' counts. Later deploys keep them."""
    target = Target(installation, profile, region)
    finish(progress._follow(target, partial(target.client().scale, **flags._labelled(given))), as_json=as_json)
