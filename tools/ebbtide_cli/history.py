"""`ebbtide history`: a stack's runs, or the story of one."""

from functools import partial

import click

from ebbtide.client import RunDetails, RunSummary
from ebbtide.model.base import Json
from ebbtide_cli import _bars, _senders, flags, output, progress, report
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command, finish


@click.command(cls=Command)
@flags.stack
@click.option("--run", "run_id", metavar="ID", help="Show this run's timeline and result.")
@click.option("--follow", is_flag=True, help="Follow the run (by default the latest) and exit with its code.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=20, metavar="N", help="Runs to list. [default: 20]")
@click.option("--plans", is_flag=True, help="Also list plans and dry runs. --json always does.")
@click.option("--jobs", is_flag=True, help="Also list jobs, scheduled or not.")
@flags.installation
@flags._account
@flags.as_json
def history(
    stack: str,
    run_id: str | None,
    follow: bool,
    limit: int,
    plans: bool,
    jobs: bool,
    installation: str,
    profile: str | None,
    region: str | None,
    as_json: bool,
) -> None:
    """List a stack's runs, newest first, or show one."""
    target = Target(installation, profile, region)
    client = target.client()
    if follow:
        finish(progress._follow(target, partial(client.follow, stack, run_id), shows_dry_runs=True), as_json=as_json)
    if run_id is None:
        _show_runs(stack, client.history(stack, limit=limit, plans=plans or as_json, jobs=jobs), as_json=as_json)
    else:
        _show_run(client.describe_run(stack, run_id), as_json=as_json)


def _show_runs(stack: str, runs: list[RunSummary], *, as_json: bool) -> None:
    if as_json:
        output.show_json({"stack": stack, "runs": [_summary(run) for run in runs]})
    elif not runs:
        output.show(f"The stack {stack} has no run yet, plans and jobs aside: --plans and --jobs list those.")
    else:
        rows = [
            (
                run.run_id,
                output.moment_in_time(run.started_at),
                _action(run),
                (run.outcome or "running", report.outcome_style(run.outcome)),
                "" if run.finished_at is None else output.duration((run.finished_at - run.started_at).total_seconds()),
                _senders.who(run),
                _senders.commit(run),
                run.reason or "",
            )
            for run in runs
        ]
        output.show(output.table(("Run", "Started", "Action", "Outcome", "Took", "By", "Commit", "Reason"), rows))


def _action(run: RunSummary) -> str:
    action = f"{run.action} {run.task}" if run.task else run.action
    return f"{action} (plan)" if run.is_dry_run else action


def _show_run(details: RunDetails, *, as_json: bool) -> None:
    run = details.run
    timeline = details.timeline
    result = details.result
    if as_json:
        output.show_json({"run": _summary(run), "timeline": timeline.to_json(), "result": result and result.to_json()})
        return
    started = output.moment_in_time(run.started_at)
    output.show(f"Run {run.run_id}: {run.action} of {run.stack}, started {started}, request id {run.request_id}")
    if sender := _senders.in_full(run):
        output.show(f"Sent {sender}")
    if run.reason:
        output.show(f"Reason: {run.reason}")
    if timeline.dropped:
        output.show(f"({timeline.dropped} earlier moments were not kept)")
    output.show(*map(progress.moment_line, filter(progress._News().is_news, timeline.moments)))
    output.show(*_bars.bar_lines(timeline.moments, run.started_at, run.finished_at), verbatim=True)
    if result:
        output.show(*report.result_lines(result, with_values=True))
    else:
        output.show(f"{run.outcome}; its result is no longer kept." if run.outcome else "Still running: add --follow.")


def _summary(run: RunSummary) -> Json:
    return {
        "runId": run.run_id,
        "action": run.action,
        "requestId": run.request_id,
        "executionArn": run.execution_arn,
        "reason": run.reason,
        "labels": run.labels,
        "sentBy": run.sent_by,
        "task": run.task,
        "isDryRun": run.is_dry_run,
        "outcome": run.outcome,
        "startedAt": output.moment_in_time(run.started_at),
        "finishedAt": run.finished_at and output.moment_in_time(run.finished_at),
    }
