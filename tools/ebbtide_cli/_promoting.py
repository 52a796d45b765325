"""`ebbtide promote`: the bytes that passed in one stack, sent to another."""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import click

from ebbtide_cli import flags, progress
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command, finish
from ebbtide_cli.deploying import _check_format
from ebbtide_cli.logs import _UNITS

_NOT_FOR_IMAGES = ("prune", "allow_replace", "adopt", "preserve", "keep_revisions", "expires_after_seconds")


def _duration(_context: click.Context, _parameter: click.Parameter, text: str | None) -> timedelta:
    if text is None:
        return timedelta()
    if not (match := re.fullmatch(r"([0-9]{1,8})([smhd])", text)):
        raise click.BadParameter(f"{text!r} is not a duration such as 90s, 30m, 12h or 2d.")
    return timedelta(seconds=int(match[1]) * _UNITS[match[2]])


def _source_flag(name: str) -> Callable[[flags.F], flags.F]:
    text = f"FROM's {name}, if it is not TO's."
    return click.option(f"--from-{name.lower()}", metavar="NAME", callback=flags._not_empty, help=text)


@click.command(cls=Command)
@click.argument("source", metavar="FROM", callback=flags.stack_name)
@click.argument("stack", metavar="TO", callback=flags.stack_name)
@click.option("--soak", metavar="DURATION", callback=_duration, help="FROM's release must have served this long: 2h.")
@click.option("--release", metavar="RUN", callback=flags._not_empty, help="FROM's release must be this run's.")
@click.option(
    "--without", multiple=True, metavar="NAME[/CONTAINER]", help="Leave out this service or task of FROM. Repeatable."
)
@_source_flag("profile")
@_source_flag("Region")
@_source_flag("installation")
@flags.request("deploy", without=(*_NOT_FOR_IMAGES, "protect", "pin_images"))
@flags._account
@click.option("--markdown", is_flag=True, help="Print the result as a CI job's summary, or a comment.")
def promote(
    from_profile: str | None,
    from_region: str | None,
    from_installation: str | None,
    installation: str,
    profile: str | None,
    region: str | None,
    as_json: bool,
    markdown: bool,
    **given: Any,
) -> None:
    """Deploy the image digests of FROM's release to TO."""
    _check_format(as_json=as_json, markdown=markdown)
    target = Target(installation, profile, region)
    origin = Target(from_installation or installation, from_profile or profile, from_region or region)
    send = partial(target.client().promote, source_client=origin.client(), **flags._labelled(given))
    finish(progress._follow(target, send), as_json=as_json, markdown=markdown)
