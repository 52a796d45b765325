"""The bake: a release that serves is watched for a while, and only then counts as a success."""

import math

from ebbtide.decisions._service_health import LONGEST_LOOP_SECONDS, LONGEST_QUIET_SECONDS, is_counted
from ebbtide.decisions.explanation import _timestamp
from ebbtide.decisions.pacing import _BAKE_POLL_SECONDS
from ebbtide.lifecycle import alarms
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected
from ebbtide.model.records import Release, StackHead
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.resources.routing.last_look import ask_for_look
from ebbtide.resources.services.watching import watch
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next

_MARGIN_SECONDS = 90
_RECOVERY_SECONDS = LONGEST_QUIET_SECONDS + _MARGIN_SECONDS
"""A task that stops at the very end still gets time to be replaced and outlived."""


def look(run: Run) -> Next:
    since = run.journal.baking_since or _begin(run)
    is_continued = run.head.continued_run_id == run.id
    alarms.glance(run)
    if (planned := math.ceil(_end(run, since) - run.now)) > 0:  # A crash or a time at zero moves the end.
        run.allow_at_least(planned + _RECOVERY_SECONDS)
    services = watch(run)
    had_tasks = (each.name for each in run.journal.rollouts if each.kind != "keep" and each.least_count)
    if any(run.journal.serving[name].desired == 0 for name in had_tasks if name in run.journal.serving):
        run.journal.emptied_at = run.now
    left = 0 if is_continued else math.ceil(_end(run, since) - run.now)
    was_over = run.journal.is_bake_over
    run.journal.is_bake_over = services.is_done and left <= 0
    if not services.is_done:
        return Next(seconds=max(services.seconds, 1), debounce=services.debounce)
    if left > 0:
        return Next.wait(min(left, _BAKE_POLL_SECONDS))
    if not was_over and ask_for_look(run):
        run.journal.interrupt_with("afterServices")
        return Next()
    if not alarms.check(run):  # Once more, since looking at many services takes a while.
        return Next.wait(10)
    if (emptied_at := run.journal.emptied_at) and run.now - emptied_at < run.options.bake_seconds:
        evidence = "A service was scaled to zero during the bake, so it has not run for all of bakeSeconds."
        run.warn(Problem(code=Code.NO_TASKS, resource=run.resource, evidence=evidence, remedy="Watch it as it starts."))
    if run.options.bake_seconds:
        run.note(run.resource, f"{'continued after' if is_continued else 'baked for'} {run.now - since:.0f} s")
    return Next.done()


def stop(run: Run) -> None:
    """A run that turns back is no longer there to be continued."""
    if run.head.baking_run_id == run.id:
        run.store.stacks.update(run.stack, run.id, baking_run_id=None)


def why_waiting(head: StackHead) -> str:
    return f", which bakes until {_timestamp(head.baking_until)}" if head.is_baking else ""


def check_may_restart(run: Run) -> None:
    if run.record.action == "restart" and run.head.is_baking:
        evidence = f"The run {run.head.baking_run_id} bakes until {_timestamp(run.head.baking_until)}."
        remedy = (
            f"Accept its release with `ebbtide continue {run.stack}`, or undo it with `ebbtide rollback {run.stack}`."
        )
        raise Rejected(Problem(code=Code.STACK_BAKING, resource=run.resource, evidence=evidence, remedy=remedy))


def release_on_trial(run: Run) -> tuple[Release, Request] | None:
    """Return the release that another run has rolled out, and is now testing or baking."""
    holder = run.head.lock_run_id
    journal = run.store.documents.journal(holder) if holder and run.head.is_held_by(holder) else None
    if journal is None or journal.outcome or not journal.has_rolled_out:
        return None
    request = run.store.documents.request(journal.run.run_id, "desired" if journal.is_expanded else "request")
    references = {name: each.arn for name, each in journal.revisions.items() if each.arn}
    used = {each.name: references.get(each.desired.get("taskDefinition", "")) for each in journal.rollouts}
    revisions = {name: arn for name, arn in used.items() if arn}
    release = Release(run_id=journal.run.run_id, digest="", services={}, revisions=revisions, references=references)
    return (release, request) if request else None


def _begin(run: Run) -> float:
    since = run.now
    if seconds := run.options.bake_seconds:
        fields = {"baking_run_id": run.id, "baking_since": since, "baking_until": since + seconds}
        run.store.stacks.update(run.stack, run.id, **fields)
        run.note(run.resource, f"baking until {_timestamp(since + seconds)}")
    run.allow_at_least(seconds + _RECOVERY_SECONDS)
    run.journal.baking_since = since
    return since


def _end(run: Run, since: float) -> float:
    """A task that has crashed during the bake must be outlived by its replacement, or a slow loop would pass.

    A service that is scaled to zero proves nothing meanwhile, so its time begins again.
    """
    failures = (failure for each in run.journal.rollouts for failure in each.failures.values())
    crashes = (each for each in failures if each.at >= since and is_counted(each))
    outlived = (each.at + min(each.lifetime, LONGEST_LOOP_SECONDS) + _MARGIN_SECONDS for each in crashes)
    end = since + run.options.bake_seconds
    return min(
        max([end, (run.journal.emptied_at or 0) + run.options.bake_seconds, *outlived]),
        end + LONGEST_LOOP_SECONDS + _MARGIN_SECONDS,
    )
