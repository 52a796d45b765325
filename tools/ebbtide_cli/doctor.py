"""`ebbtide doctor`: is this installation in working order?"""

import sys

import click

from ebbtide.client import Check
from ebbtide.client._doctor import Finding
from ebbtide_cli import flags, output
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command

__all__ = ["Finding", "doctor"]

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "not checked": "dim"}


@click.command(cls=Command)
@flags.installation
@flags._account
@flags.as_json
def doctor(installation: str, profile: str | None, region: str | None, as_json: bool) -> None:
    """Check that an installation works. Changes no stack."""

    def show(check: Check) -> None:
        verdict = (f"{check.status:<12}", _STYLES[check.status])
        output.show(output.line(verdict, (check.check, "bold"), f": {check.detail}"), stderr=as_json)

    report = Target(installation, profile, region).client().doctor(on_check=show)
    if as_json:
        output.show_json(report.to_json())
    sys.exit(0 if report.healthy else 1)
