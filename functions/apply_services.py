"""Create, update or replace each service whose turn has come; after a failure, take it back."""

from ebbtide.aws import ecs
from ebbtide.aws.calls import batches
from ebbtide.decisions.refusals import refusal
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Busy, Failed, NotYetVisible, Stop
from ebbtide.model.journal import Rollout
from ebbtide.runtime import rollouts, service_writes
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("services")
def handler(run: Run) -> Next:
    if run.past_deadline:
        rollouts.check_deadline(
            run, ecs.describe_services(run.cluster, [each.name for each in rollouts.startable(run)])
        )
    if run.journal.undo is None:
        run.begin_attempt()
    started = rollouts.startable(run)
    for batch in batches(started, 50):
        _apply(run, batch, ecs.describe_services(run.cluster, [rollout.name for rollout in batch]))
    # Without a new deployment ECS has no event to send.
    return rollouts.keep_waiting(
        run, soon=any(each.phase == "rolling" and not each.is_new_deployment for each in started)
    )


def _apply(run: Run, batch: list[Rollout], services: dict[str, Json]) -> None:
    untouched = {rollout.name: rollout for rollout in batch if rollout.begun_at is None}
    try:
        ready = [rollout for rollout in batch if _prepare(run, rollout, services.get(rollout.name))]
        if ready:
            run.save()  # What is found must be stored before it is changed.
        for rollout in ready:
            with run.working_on(rollout.resource):
                was_untouched = untouched.pop(rollout.name, None)
                try:
                    service_writes.write(run, rollout, services.get(rollout.name))
                except AwsError as error:
                    if was_untouched and rollout.write is None and not rollout.adopt:
                        untouched[rollout.name] = rollout
                    if isinstance(error, Busy | NotYetVisible):
                        raise
                    rollouts.fail(run, rollout, Failed(refusal(error, rollout.resource)))
                except Stop as reason:
                    rollouts.fail(run, rollout, reason)
    finally:
        for rollout in untouched.values():
            rollout.begun_at, rollout.fields = None, []


def _prepare(run: Run, rollout: Rollout, service: Json | None) -> bool:
    try:
        return service_writes.prepare(run, rollout, service)
    except Stop as reason:
        rollouts.fail(run, rollout, reason)
        return False
