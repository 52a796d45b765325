"""The frame around every step: load the run, confirm the lock, route errors, save, and say what is pending."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.decisions import order, pacing, refusals
from ebbtide.decisions.explanation import printable
from ebbtide.model._stages import STAGES
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Busy, Denied, Failed, NotYetVisible, Pause, Rejected, Stop
from ebbtide.model.journal import Stage, Status
from ebbtide.runtime.run import Run
from ebbtide.runtime.telemetry import logger, logging_for

Handler = Callable[[Json, LambdaContext], Json]

LONGEST_WAIT_SECONDS = 8
"""The state machines turn any longer wait into a sleep that can be cut short."""
VISIBILITY_SECONDS = 240
_GRACE_SECONDS = 900
"""How long AWS may keep a step from working before the run gives up, once its deadline has passed."""


@dataclass(frozen=True)
class Next:
    """What a step tells its state machine. `Next()` goes on at once with whichever stage is pending."""

    is_done: bool = False
    seconds: int = 0
    debounce: int = 0
    stage: Stage | None = None

    @classmethod
    def done(cls) -> "Next":
        return cls(is_done=True)

    @classmethod
    def wait(cls, seconds: int) -> "Next":
        return cls(seconds=seconds)

    @classmethod
    def await_event(cls, timeout: int, debounce: int = 0) -> "Next":
        """Look at the rollout at ECS's next event, but no sooner than `debounce` and no later than `timeout`."""
        return cls(seconds=timeout, debounce=debounce, stage="rollout")

    @classmethod
    def switch_to(cls, stage: Stage, after: int = 0) -> "Next":
        return cls(seconds=after, stage=stage)


def step(*stages: Stage) -> Callable[[Callable[[Run], Next]], Handler]:
    def decorate(body: Callable[[Run], Next]) -> Handler:
        def handler(event: Json, context: LambdaContext) -> Json:
            status = read_status(event)
            run = Run.load(status.run_id, context)
            run.note_invocation(event, status)
            if _is_left_over(run):
                return status.model_copy(update={"pending": "finish", "wait_seconds": 0, "error": None}).to_json()
            with logging_for(run.stack, run.id):
                if status.error is not None and run.journal.crashed_at_step != status.steps:
                    run.journal.crashed_at_step = status.steps
                    run.stop(Failed(refusals.crash(run.resource, status.error)))
                # Any other stage means that this step has already run, and its reply was lost.
                result = attempt(run, body) if run.journal.stage in stages else Next()
                run.save()
            return status_of(run, result).to_json()

        return handler

    return decorate


def read_status(event: Json) -> Status:
    """Return the status in a step's input.

    An execution keeps the definition that it began with, and the first version's sends the status alone.
    """
    return Status.model_validate(event.get("status", event))


def _is_left_over(run: Run) -> bool:
    """Return whether the step was redriven, or has outlived its execution. Such a step may write nothing."""
    if run.journal.locked_at is not None:
        return not run.holds_lock
    return run.store.documents.result(run.id) is not None


def status_of(run: Run, result: Next) -> Status:
    journal = run.journal
    wait = result.seconds
    debounce = result.debounce
    if journal.deadline is not None and wait:
        left = journal.deadline - run.now
        wait = min(wait, int(left) + 1) if left > 0 else wait
        rollback_time = run.options.timeout_seconds + journal.bake_seconds
        if journal.undo is not None or not journal.rollouts:
            rollback_time = 0
        least = pacing.least_spacing(run.steps, max(left, 0) + rollback_time + _GRACE_SECONDS)
        debounce = max(debounce, least)
        wait = max(wait, least)
    if STAGES[journal.stage].is_woken_by_events and wait and journal.locked_at is not None:
        # After a long debounce the machine does not wait for events. It sleeps for the wait, and looks.
        wait = debounce if debounce > LONGEST_WAIT_SECONDS else max(1, wait - debounce)
    last = "".join(f"{moment.resource}: {moment.text}" for moment in journal.timeline.moments[-1:])
    return Status(
        run_id=run.id,
        stack=journal.run.stack,
        pending=journal.stage,
        wait_seconds=max(wait, 1) if journal.stage == "rollout" else wait,
        hold_seconds=debounce,
        wakeups=run.head.wakeups if journal.locked_at is not None else 0,
        steps=run.steps + 1,
        due_at=round(run.now + debounce + wait, 3),
        summary=printable(last[:500]),
    )


def attempt(run: Run, body: Callable[[Run], Next]) -> Next:
    """Run the pending stage's body once, and move the journal on by what came of it."""
    journal = run.journal
    stage = run.journal.stage
    journal.looked_at = None
    # A last look that can undo nothing gives its verdict. Only if the run must wait again is there anything to cancel.
    may_cancel = journal.may_undo or journal.has_turned_back
    try:
        if run.record.takes_lock and journal.outcome is None and stage != "join" and may_cancel:
            order.check_not_cancelled(run.record, run.head)
        result = body(run)
    except Stop as reason:
        run.stop(reason)
        return Next()
    except (Pause, AwsError) as error:
        return _wait_or_stop(run, error)
    journal.stalled_since = {}
    if result.is_done:
        journal.finish_stage()
    elif result.stage:
        journal.switch_to(result.stage)
    return result


def _wait_or_stop(run: Run, error: Pause | AwsError) -> Next:
    journal = run.journal
    kind = type(error).__name__
    progress = f"{kind} {run.resource} {journal.progress}"
    is_news = progress not in journal.stalled_since
    kept = {key: since for key, since in journal.stalled_since.items() if not key.startswith("Pause")}
    journal.stalled_since = kept | {progress: journal.stalled_since.get(progress, run.now)}
    waited = run.now - journal.stalled_since[progress]
    if isinstance(error, Pause):
        has_time = not run.past_deadline if journal.deadline is not None else False
        may_wait = has_time or waited < _GRACE_SECONDS
        problem = refusals.unavailable(run.resource, str(error))
    else:
        limit = VISIBILITY_SECONDS if isinstance(error, NotYetVisible) else float("inf")
        may_wait = isinstance(error, NotYetVisible | Busy) and waited < limit and not run.past_deadline
        problem = refusals.refusal(error, run.resource)
    if not may_wait:
        is_refused_plan = journal.stage == "plan" and isinstance(error, AwsError) and not isinstance(error, Denied)
        run.stop(Rejected(problem) if is_refused_plan else Failed(problem))
        return Next()
    if isinstance(error, Pause):
        logger.info("Pausing", cause=str(error).partition(": ")[0])
    elif is_news:
        run.note(run.resource, f"waiting: {run.redacted(error.message)}")
    refill = run.refill_seconds() if error.code == "ThrottlingException" else 0
    return Next.wait(max(refill, pacing.retry_seconds(waited, zlib.crc32(f"{run.id}{run.steps}".encode()))))
