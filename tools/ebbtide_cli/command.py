"""What every command shares: how it ends, whatever happens."""

import re
import sys
from datetime import UTC, datetime
from typing import NoReturn

import click

from ebbtide.client import InvalidRequest
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected, Stop
from ebbtide.model.request import STACK_NAME
from ebbtide.model.result import Problem, Result
from ebbtide_cli import output, report
from ebbtide_cli.errors import Detached, Trouble, plain_errors

INTERRUPTED = 130


class Command(click.Command):
    """Ends with the contract's exit code and, under `--json`, with exactly one document on stdout."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        wants_json = "--json" in args
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if wants_json:
                output.show_json(_usage_result(ctx, error).to_json())
            raise

    def invoke(self, ctx: click.Context) -> None:
        wants_json = ctx.params.get("as_json", False)
        try:
            with plain_errors():
                super().invoke(ctx)
        except click.UsageError as error:
            if wants_json:
                output.show_json(_usage_result(ctx, error).to_json())
            raise
        except Stop as stop:
            output.show(*getattr(stop, "__notes__", ()), stderr=True)
            result = _local_result(ctx, stop)
            if wants_json or ctx.params.get("markdown"):
                finish(result, as_json=wants_json, markdown=not wants_json)
            output.show(*report.result_lines(result), stderr=True)
            sys.exit(result.outcome.exit_code)
        except Trouble as trouble:
            _give_up(str(trouble), 1, as_json=wants_json)
        except (Detached, KeyboardInterrupt, click.Abort) as interruption:
            _give_up(str(interruption) or "Interrupted.", INTERRUPTED, as_json=wants_json)


def finish(result: Result, *, as_json: bool, markdown: bool = False) -> NoReturn:
    """Print the result and exit with its outcome's code."""
    if as_json:
        output.show_json(result.to_json())
    elif markdown:
        click.echo(report.as_markdown(result))
    is_document = as_json or markdown
    lines = report.unknown_stack_lines if is_document and result.outcome.is_green else report.result_lines
    output.show(*lines(result), stderr=is_document)
    sys.exit(result.outcome.exit_code)


def _give_up(sentence: str, exit_code: int, *, as_json: bool) -> NoReturn:
    output.note(sentence)
    if as_json:
        output.show_json({"error": sentence})
    sys.exit(exit_code)


def _usage_result(ctx: click.Context, error: click.UsageError) -> Result:
    remedy = f"See `ebbtide {ctx.info_name} --help`."
    problem = Problem(
        code=Code.INVALID_REQUEST, resource="command line", evidence=error.format_message(), remedy=remedy
    )
    return _local_result(ctx, Rejected(problem))


def _local_result(ctx: click.Context, stop: Stop) -> Result:
    """For a request that never left this machine, and so has no run."""
    stack = ctx.params.get("stack")
    action = "deploy" if ctx.info_name in ("plan", "validate", "promote") else str(ctx.info_name)
    if isinstance(stop, InvalidRequest):
        stack = stack or stop.stack
        action = stop.action or action
    request_id = ctx.params.get("request_id")

    now = datetime.now(UTC)
    return Result(
        stack=str(stack) if isinstance(stack, str) and re.fullmatch(STACK_NAME, stack) else None,
        action=action,
        run_id="",
        request_id=output.printable(request_id) if isinstance(request_id, str) else "",
        execution_arn="",
        outcome=stop.outcome,
        started_at=now,
        finished_at=now,
        problems=stop.problems,
        warnings=stop.warnings if isinstance(stop, InvalidRequest) else [],
    )
