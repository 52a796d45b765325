"""The commands that need only a stack's name: teardown, rollback, cancel, continue, freeze, unfreeze and disown."""

import sys
from functools import partial
from typing import Any

import click

from ebbtide.client import Client
from ebbtide.model._codes import Code
from ebbtide.model.errors import Cancelled
from ebbtide.model.result import Outcome, Problem
from ebbtide_cli import flags, output, progress, report
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command, finish
from ebbtide_cli.errors import refusal


@click.command(cls=Command)
@flags.stack
@flags.request("teardown")
@flags._account
@click.option("--yes", "-y", is_flag=True, help="Do not show what would go, and do not ask.")
def teardown(
    installation: str, profile: str | None, region: str | None, as_json: bool, yes: bool, **given: Any
) -> None:
    """Remove everything that a stack owns."""
    options = flags._labelled(given)
    request = Client.validate({"action": "teardown"}, **options).request  # A mistake is reported before the question.
    target = Target(installation, profile, region)
    send = partial(target.client().teardown, **options)
    if not yes and not request.options.dry_run:
        preview = progress._follow(target, partial(send, dry_run=True, request_id=None))
        if preview.outcome != Outcome.PLANNED:
            finish(preview, as_json=as_json)
        output.show(*report.result_lines(preview), stderr=True)
        _confirm(request.stack)
    finish(progress._follow(target, send), as_json=as_json)


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _confirm(stack: str) -> None:
    resource, remedy = f"stack/{stack}", "To tear it down without a question, add --yes."
    if not can_ask():
        raise refusal(Code.NOT_CONFIRMED, resource, "There is no terminal to ask for confirmation on.", remedy)
    # click.confirm would write part of its prompt to stdout, which --json keeps for the result.
    click.echo(f"Tear down {stack}? [y/N] ", nl=False, err=True)
    if sys.stdin.buffer.readline().strip().lower() not in (b"y", b"yes"):
        raise Cancelled(
            Problem(code=Code.NOT_CONFIRMED, resource=resource, evidence="The answer was no.", remedy=remedy)
        )


def _command(action: str, summary: str) -> click.Command:
    @click.command(action, cls=Command, help=summary)
    @flags.stack
    @flags.request(action)
    @flags._account
    def command(installation: str, profile: str | None, region: str | None, as_json: bool, **given: Any) -> None:
        target = Target(installation, profile, region)
        send = partial(
            getattr(target.client(), "continue_" if action == "continue" else action), **flags._labelled(given)
        )
        finish(progress._follow(target, send), as_json=as_json)

    return command


rollback = _command("rollback", "Return a stack to its previous successful release.")
cancel = _command("cancel", "Stop a stack's running and waiting requests.")
freeze = _command("freeze", "Refuse deploys, teardowns and expiry until unfrozen.")
unfreeze = _command("unfreeze", "Let a frozen stack change again.")
disown = _command("disown", "Forget a stack, and leave all of it running.")
_continue = _command("continue", "End a bake early, or continue a deployment that ECS has paused.")
