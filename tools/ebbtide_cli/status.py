"""`ebbtide status`: one stack's services, health and drift, or a list of all stacks."""

from collections.abc import Iterator

import click
from rich.text import Text

from ebbtide.client import JobStatus, Outcome, ReleaseSummary, ServiceStatus, StackStatus
from ebbtide.decisions import live
from ebbtide_cli import _senders, flags, output, report
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command

__all__ = ["ServiceStatus", "StackStatus", "status"]


@click.command(cls=Command)
@click.argument("stack", required=False, callback=flags.stack_name)
@flags.installation
@flags._account
@flags.as_json
def status(stack: str | None, installation: str, profile: str | None, region: str | None, as_json: bool) -> None:
    """Show a stack's release, services, jobs and drift, or list all stacks."""
    client = Target(installation, profile, region).client()
    if stack is None:
        _show_all(client.stacks(brief=not as_json), as_json=as_json)
    else:
        _show_one(client.status(stack), as_json=as_json)


def _show_all(stacks: list[StackStatus], *, as_json: bool) -> None:
    if as_json:
        output.show_json({"stacks": [each.to_json() for each in stacks]})
        return
    rows = [
        (
            each.stack,
            each.cluster or "",
            each.health,
            _last_outcome(each),
            output.moment_in_time(each.expires_at) if each.expires_at else "",
            ", ".join(_notes(each)),
        )
        for each in stacks
    ]
    headings = ("Stack", "Cluster", "Health", "Last outcome", "Expires", "Notes")
    output.show(output.table(headings, rows) if rows else "There are no stacks.")


def _last_outcome(stack: StackStatus) -> output.Piece:
    if run := stack.last_effective_run:
        return f"{run.outcome}, then {stack.last_outcome}", report.outcome_style(run.outcome)
    return stack.last_outcome or "", report.outcome_style(stack.last_outcome)


def _notes(stack: StackStatus) -> list[str]:
    notes = {"frozen": stack.frozen, "run in progress": stack.running_run_id, "drift": stack.drift}
    notes |= {"baking": bool(stack.baking_until), "protected": stack.protected}
    return [note for note, applies in notes.items() if applies]


def _show_one(stack: StackStatus, *, as_json: bool) -> None:
    if as_json:
        output.show_json(stack.to_json())
        return
    where = f" in cluster {stack.cluster}: {stack.health}" if stack.cluster else " holds nothing."
    failing = ", ".join(job.task for job in stack.jobs if job.is_failing)
    output.show(
        output.line((f"stack/{stack.stack}", "bold"), where, (f"; failing jobs: {failing}" * bool(failing), "red"))
    )
    if stack.release:
        output.show(*_release_lines(stack.release))
    if run := stack.last_effective_run:
        output.show(_outcome_line("Last outcome", run.outcome, run.run_id))
    if stack.last_outcome:
        output.show(_outcome_line("Since then" if run else "Last outcome", stack.last_outcome, stack.last_run_id))
    if stack.running_run_id:
        baking = f", baking until {output.moment_in_time(stack.baking_until)}" if stack.baking_until else ""
        output.show(f"In progress: run {stack.running_run_id}{baking}")
    if stack.protected:
        output.show(output.line(("Protected", "bold cyan")))
    if stack.frozen:
        output.show(output.line(("Frozen", "bold cyan"), f": {stack.frozen_reason}" if stack.frozen_reason else ""))
    if stack.expires_at:
        output.show(f"Expires at {output.moment_in_time(stack.expires_at)}.")
    rows = [
        (
            each.service,
            each.health,
            f"{each.running} of {each.desired}" + (f", {each.pending} pending" if each.pending else ""),
            _revisions(each),
            output._images(each.images),
            output.moment_in_time(each.serving_since) if each.serving_since else "",
        )
        for each in stack.services
    ]
    if rows:
        output.show(output.table(("Service", "Health", "Running", "Task definition", "Images", "Since"), rows))
    for each in stack.services:
        released = stack.release.task_definitions.get(each.service) if stack.release else None
        if released and each.serving_task_definition not in (None, released):
            names = map(live.short_name, (each.serving_task_definition or "", released))
            output.show("service/{} serves {}, and not the release's {}.".format(each.service, *names))
        if each.url:
            output.show(f"service/{each.service} is at {each.url}")
        if each.last_failure_at:
            causes = f" ({', '.join(each.causes)})" if each.causes else ""
            output.show(
                f"service/{each.service}: a task last failed at {output.moment_in_time(each.last_failure_at)}{causes}. "
                f"See `ebbtide logs {stack.stack} {each.service}`."
            )
        if each.rollout_state == "FAILED":
            output.show(f"service/{each.service}: its rollout has failed. {each.rollout_state_reason or ''}".strip())
    if stack.jobs:
        output.show(output.table(("Job", "Schedule", "Latest", "Last succeeded"), map(_job_row, stack.jobs)))
    output.show(*map(report.drift_line, stack.drift))


def _release_lines(release: ReleaseSummary) -> Iterator[str]:
    verb = "found by adoption" if release.is_found else "deployed"
    when = f" {output.moment_in_time(release.deployed_at)}" if release.deployed_at else " long ago"
    yield f"Release: run {release.run_id}, {verb}{when} {_senders.in_full(release)}".strip()
    if release.rewound:
        yield f"Rolled back alone: {', '.join(release.rewound)}"
    if run := release.restored_by:
        when = output.moment_in_time(run.finished_at or run.started_at)
        yield f"Rolled back to it {when} {_senders.in_full(run)}".strip()


def _outcome_line(label: str, outcome: Outcome | None, run_id: str | None) -> Text:
    return output.line(f"{label}: ", (outcome or "", report.outcome_style(outcome)), f" (run {run_id})")


def _job_row(job: JobStatus) -> tuple[output.Piece, ...]:
    schedule = " ".join(filter(None, [job.schedule, job.time_zone, "(disabled)" if job.is_disabled else None]))
    latest = f"{job.last_outcome or 'running'} (run {job.last_run_id})" if job.last_run_id else ""
    succeeded = output.moment_in_time(job.last_success_at) if job.last_success_at else "never"
    return job.task, schedule, (latest, report.outcome_style(job.last_outcome)), succeeded


def _revisions(service: ServiceStatus) -> str:
    newest = live.short_name(service.task_definition or "")
    serving = live.short_name(service.serving_task_definition or newest)
    return newest if serving == newest else f"{newest} ({serving} serves)"
