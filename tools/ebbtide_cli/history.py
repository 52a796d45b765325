"""`ebbtide history`: a stack's runs, or the story of one."""

from itertools import islice

import click

from ebbtide.model.base import Json
from ebbtide.model.records import RunRecord
from ebbtide_cli import flags, output, progress, report
from ebbtide_cli.command import Command, finish
from ebbtide_cli.errors import Trouble
from ebbtide_cli.installation import Installation


@click.command(cls=Command)
@flags.stack
@click.option("--run", "run_id", metavar="ID", help="Show this run's timeline and result.")
@click.option("--follow", is_flag=True, help="Follow the run (by default the latest) and exit with its code.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=20, metavar="N", help="Runs to list. [default: 20]")
@flags.installation
@flags.as_json
def history(stack: str, run_id: str | None, follow: bool, limit: int, installation: str, as_json: bool) -> None:
    """List a stack's runs, newest first, or show one."""
    target = Installation(installation)
    if follow:
        finish(progress.watch(target, stack, _find(target, stack, run_id).execution_arn), as_json=as_json)
    if run_id is None:
        _show_runs(stack, list(islice(target.store.runs.history(stack), limit)), as_json=as_json)
    else:
        _show_run(target, _find(target, stack, run_id), as_json=as_json)


def _find(target: Installation, stack: str, run_id: str | None) -> RunRecord:
    runs = target.store.runs
    if run_id is not None:
        if run := runs.get(stack, run_id):
            return run
        raise Trouble(f"The stack {stack} has no run {run_id}: `ebbtide history {stack}` lists its runs.")
    # A plan or a freeze may have come and gone since the run that is worth waiting for.
    still_open = runs.open_runs(stack)
    if run := still_open[-1] if still_open else next(runs.history(stack), None):
        return run
    raise Trouble(f"The stack {stack} has no run yet.")


def _show_runs(stack: str, runs: list[RunRecord], *, as_json: bool) -> None:
    if as_json:
        output.show_json({"stack": stack, "runs": [_summary(run) for run in runs]})
    elif not runs:
        output.show(f"The stack {stack} has no run yet.")
    else:
        rows = [
            (
                run.run_id,
                output.moment_in_time(run.started_at),
                run.action,
                (run.outcome or "running", report.outcome_style(run.outcome)),
                "" if run.finished_at is None else output.duration(run.finished_at - run.started_at),
                run.reason or "",
            )
            for run in runs
        ]
        output.show(output.table(("Run", "Started", "Action", "Outcome", "Took", "Reason"), rows))


def _show_run(target: Installation, run: RunRecord, *, as_json: bool) -> None:
    result = target.store.documents.result(run.result_id)
    timeline = target.store.documents.timeline(run.result_id)
    if as_json:
        output.show_json({"run": _summary(run), "timeline": timeline.to_json(), "result": result and result.to_json()})
        return
    started = output.moment_in_time(run.started_at)
    output.show(f"Run {run.run_id}: {run.action} of {run.stack}, started {started}, request id {run.request_id}")
    if run.reason:
        output.show(f"Reason: {run.reason}")
    if timeline.dropped:
        output.show(f"({timeline.dropped} earlier moments were not kept)")
    output.show(*map(progress.moment_line, timeline.moments))
    if result:
        output.show(*report.result_lines(result))
    else:
        output.show(f"{run.outcome}; its result is no longer kept." if run.outcome else "Still running: add --follow.")


def _summary(run: RunRecord) -> Json:
    return {
        "runId": run.run_id,
        "action": run.action,
        "requestId": run.request_id,
        "executionArn": run.execution_arn,
        "reason": run.reason,
        "outcome": run.outcome,
        "startedAt": output.moment_in_time(run.started_at),
        "finishedAt": run.finished_at and output.moment_in_time(run.finished_at),
    }
