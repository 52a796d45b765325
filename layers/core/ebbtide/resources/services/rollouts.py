"""What applying services and checking them share: who may start, what to wait for, and how one fails."""

from ebbtide.decisions import pacing
from ebbtide.decisions.verdict import out_of_time
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.errors import Failed, Stop, Superseded
from ebbtide.model.journal import Rollout
from ebbtide.model.result import Problem
from ebbtide.resources.evidence import with_evidence
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next


def startable(run: Run) -> list[Rollout]:
    """Return the rollouts that need a write and wait for no other service."""
    open_names = {each.name for each in run.journal.active if not each.is_over}
    waiting = (each for each in run.journal.active if each.phase in ("waiting", "draining", "stopping"))
    return [each for each in waiting if open_names.isdisjoint(each.depends_on)]


def rolling(run: Run) -> list[Rollout]:
    return [each for each in run.journal.active if each.phase == "rolling"]


def forward_of(run: Run, back: Rollout) -> Rollout | None:
    """Return the rollout that this one undoes, or None while the run goes forward."""
    if run.journal.undo is None:
        return None
    return next(each for each in run.journal.rollouts if each.name == back.name)


def keep_waiting(run: Run, *, soon: bool = False) -> Next:
    """Return what the run waits for next. No event marks the end of a drain, so during one the timer is short."""
    waits = [
        pacing.drain_poll_seconds(run.now - (each.deleted_at or each.begun_at or run.now)) for each in startable(run)
    ]
    if open_rollouts := rolling(run):
        seconds = min([*waits, 3 if soon else pacing.POLL_SECONDS])
        debounce = pacing.debounce_seconds(len(open_rollouts))
        return Next.await_event(timeout=max(seconds, debounce + 1), debounce=debounce)
    if waits:
        return Next.switch_to("services", after=min(waits))
    failed = [each for each in run.journal.rollouts if each.phase == "failed"]
    if failed and run.journal.undo is None:  # These have been reported, and the rest have been seen through.
        raise Superseded() if all(each.is_overtaken for each in failed) else Failed()
    return Next.done()


def set_status(run: Run, rollout: Rollout, status: str) -> None:
    if status != rollout.status:
        rollout.status = status
        run.note(rollout.resource, status if rollout.restores is None else f"rolling back, {status}")


def fail(run: Run, *endings: tuple[Rollout, Stop]) -> None:
    """Fail these rollouts. Going forward, that stops the run. Going back, the other services must still return."""
    if endings and not run.is_going_back:
        if not all(isinstance(reason, Superseded) for _, reason in endings):
            raise Failed(*(problem for _, reason in endings for problem in reason.problems))
        # Nothing more is begun. What is already rolling must still be judged, and rolled back if it fails.
        for rollout in run.journal.rollouts:
            if not rollout.is_over and (rollout.begun_at is None or rollout.kind == "keep"):
                rollout.mark_failed(is_overtaken=True)
    for rollout, reason in endings:
        rollout.mark_failed(is_overtaken=isinstance(reason, Superseded))
        run.report(*reason.problems)
        if not rollout.is_overtaken:
            evidence = "The service could not be returned to its earlier state."
            remedy = "Look at it with `ebbtide status`."
            run.report(Problem(code=Code.ROLLBACK_FAILED, resource=rollout.resource, evidence=evidence, remedy=remedy))


def explained(run: Run, rollout: Rollout, service: Service | None, problems: list[Problem]) -> Failed:
    if not run.has_time_to_spare:  # When hundreds of services fail at once, the first ones' logs must do.
        return Failed(*problems)
    failures = list(rollout.failures.values())
    seen = rollout.unhealthy_targets
    return Failed(
        *(
            with_evidence(problem, failures, service=service, targets_seen=seen, reveal=run.options.reveal)
            for problem in problems
        )
    )


def check_deadline(run: Run, unfinished: list[Rollout], services: dict[str, Service]) -> None:
    """Fail the unfinished rollouts if the deadline has passed.

    Going back, a service that had to wait for its turn still gets its write, however late.
    """
    if not run.past_deadline:
        return
    endings = []
    for rollout in unfinished:
        if not run.is_going_back or rollout.phase != "waiting" or rollout.refused_since:
            service = services.get(rollout.name)
            problems = out_of_time(rollout, service, run.timeout_seconds)
            rollout.is_late = True
            endings.append((rollout, explained(run, rollout, service, problems)))
    fail(run, *endings)


def deleted_meanwhile(rollout: Rollout, service: Service | None) -> Failed:
    evidence = f"The service is {service['status'] if service else 'MISSING'}: something else deleted it."
    remedy = "Find out what deleted it. Deploying again creates it."
    return Failed(Problem(code=Code.SERVICE_DELETED, resource=rollout.resource, evidence=evidence, remedy=remedy))
