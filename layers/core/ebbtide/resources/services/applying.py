"""Writing services in waves that ECS's rate allows, and dealing with each one's refusal."""

from ebbtide.aws import ecs, neighbours
from ebbtide.aws.calls import batches
from ebbtide.decisions.blockers import stuck_drain
from ebbtide.decisions.pacing import SERVICE_BURST, service_refill_seconds, service_rest_seconds
from ebbtide.decisions.refusals import refusal
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.errors import AwsError, Busy, Failed, NotYetVisible, Stop
from ebbtide.model.journal import Rollout
from ebbtide.model.result import Problem
from ebbtide.resources.services import rollouts, writes
from ebbtide.resources.simple import putting
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import VISIBILITY_SECONDS


def fail_those_out_of_time(run: Run) -> None:
    """Fail the services that have not started. One that is rolling may have finished, so only a look can fail it."""
    late = rollouts.startable(run)
    rollouts.check_deadline(run, late, ecs.describe_services(run.cluster, [each.name for each in late]))


def apply_in_waves(run: Run, started: list[Rollout]) -> int:
    """Write these services. Return how long ECS needs before it takes the next wave, or 0 once all are written."""
    run.when_throttled(lambda: service_refill_seconds(len(rollouts.startable(run))))
    unwritten = [each for each in started if each.phase == "waiting"]
    for batch in batches(started, SERVICE_BURST):
        written = sum(each.phase != "waiting" for each in unwritten)
        if seconds := service_rest_seconds(written, len(batch), run.now - run.step_began_at):
            return seconds
        _apply(run, batch, ecs.describe_services(run.cluster, [rollout.name for rollout in batch]))
    return 0


def _apply(run: Run, batch: list[Rollout], services: dict[str, Service]) -> None:
    # A service counts as begun from before its write. One that is certainly untouched needs no rollback.
    untouched = {rollout.name for rollout in batch if rollout.begun_at is None}
    try:
        ready = [
            rollout for rollout in batch if not rollout.is_over and _prepare(run, rollout, services.get(rollout.name))
        ]
        if ready:
            run.save()  # What is found must be stored before it is changed.
        for rollout in (each for each in ready if not each.is_over):
            with run.working_on(rollout.resource):
                _write(run, rollout, services.get(rollout.name), untouched)
    finally:
        for rollout in batch:
            if rollout.name in untouched:
                rollout.begun_at = None
                rollout.fields = []
                run.state.services[rollout.name].unconfirmed_at = None


def _write(run: Run, rollout: Rollout, service: Service | None, untouched: set[str]) -> None:
    is_first_try = rollout.name in untouched
    untouched.discard(rollout.name)
    try:
        writes.write(run, rollout, service)
    except AwsError as error:
        if is_first_try and rollout.write is None and not rollout.adopt:  # Unlike a time-out, a refusal did nothing.
            untouched.add(rollout.name)
        is_passing = isinstance(error, Busy | NotYetVisible)
        if is_passing and not run.is_going_back:
            raise
        rollout.refused_since = rollout.refused_since or run.now
        if isinstance(error, Busy) or (is_passing and run.now - rollout.refused_since < VISIBILITY_SECONDS):
            rollouts.set_status(run, rollout, f"waiting: {run.redacted(error.message)}")
        else:
            rollouts.fail(run, (rollout, Failed(refusal(error, rollout.resource))))


def _prepare(run: Run, rollout: Rollout, service: Service | None) -> bool:
    try:
        if rollout.kind == "replace" and rollout.begun_at is None and run.journal.undo is None:
            _save_scaling(run, rollout)
        is_ready = writes.prepare(run, rollout, service)
        if run.is_going_back and service and service["status"] == "DRAINING" and rollout.deleted_at:
            _check_drain(run, service, rollout.deleted_at)
        return is_ready
    except Stop as reason:
        rollouts.fail(run, (rollout, reason))
        return False


def _save_scaling(run: Run, rollout: Rollout) -> None:
    """Deleting the service deletes its scaling, which may have come or changed since the plan."""
    if rollout.autoscaled or any(each.resource == f"scaling/{rollout.name}" for each in run.journal.removals):
        putting.read_before_replacement(run, rollout.name)
    elif neighbours.autoscaled_services(run.cluster, [rollout.name]):
        evidence = "Someone has made the service autoscaled during this run, and replacing it would destroy that."
        remedy = "Adopt its `scaling`, which is then restored, or deregister the scalable target."
        raise Failed(Problem(code=Code.REPLACE_AUTOSCALED, resource=rollout.resource, evidence=evidence, remedy=remedy))


def _check_drain(run: Run, service: Service, since: float) -> None:
    if problem := stuck_drain(service, since, run.now):
        raise Failed(problem.model_copy(update={"remedy": problem.remedy.replace("run the teardown", "roll back")}))
