"""What applying services and checking them share: who may start, what to wait for, and how one fails."""

from ebbtide.decisions import live, pacing
from ebbtide.decisions.verdict import out_of_time
from ebbtide.model.base import Json
from ebbtide.model.errors import Failed, Stop
from ebbtide.model.journal import Rollout
from ebbtide.model.result import Problem, Serving
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next


def startable(run: Run) -> list[Rollout]:
    """Those that need a write, and wait for no other service."""
    open_names = {each.name for each in run.journal.active if not each.is_over}
    waiting = (each for each in run.journal.active if each.phase in ("waiting", "draining", "stopping"))
    return [each for each in waiting if open_names.isdisjoint(each.depends_on)]


def rolling(run: Run) -> list[Rollout]:
    return [each for each in run.journal.active if each.phase == "rolling"]


def keep_waiting(run: Run, *, soon: bool = False) -> Next:
    """No event marks the end of a drain, so while a service waits for one the timer is short."""
    waits = [
        pacing.drain_poll_seconds(run.now - (each.deleted_at or each.begun_at or run.now)) for each in startable(run)
    ]
    if open_rollouts := rolling(run):
        seconds = min([*waits, 3 if soon else pacing.POLL_SECONDS])
        hold = pacing.hold_seconds(len(open_rollouts))
        return Next(stage="rollout", seconds=max(seconds, hold + 1), hold=hold)
    return Next(stage="services", seconds=min(waits)) if waits else Next.done()


def set_status(run: Run, rollout: Rollout, status: str) -> None:
    if status != rollout.status:
        rollout.status = status
        run.note(rollout.resource, status if rollout.restores is None else f"rolling back, {status}")


def fail(run: Run, rollout: Rollout, reason: Stop) -> None:
    """Going forward, the first failure stops the run. Going back, the other services must still return."""
    if run.journal.undo is None:
        raise reason
    rollout.phase = "failed"
    evidence, remedy = "The service could not be returned to its earlier state.", "Look at it now: it may be down."
    run.report(
        *reason.problems, Problem(code="RollbackFailed", resource=rollout.resource, evidence=evidence, remedy=remedy)
    )


def check_deadline(run: Run, services: dict[str, Json]) -> None:
    if run.past_deadline and (late := rolling(run) + startable(run)):
        seconds = run.options.timeout_seconds
        raise Failed(*(problem for each in late for problem in out_of_time(each, services.get(each.name), seconds)))


def deleted_meanwhile(rollout: Rollout, service: Json | None) -> Failed:
    evidence = f"The service is {service['status'] if service else 'MISSING'}: something else deleted it."
    remedy = "Find out what deleted it. Deploying again creates it."
    return Failed(Problem(code="ServiceDeleted", resource=rollout.resource, evidence=evidence, remedy=remedy))


def note_serving(run: Run, service: Json) -> None:
    """What takes traffic is the deployment with the most tasks, which need not be the newest."""
    busiest = max(service.get("deployments", []), key=lambda each: each["runningCount"], default=service)
    arn = busiest.get("taskDefinition")
    run.journal.serving[service["serviceName"]] = Serving(
        service=service["serviceName"],
        task_definition=arn,
        images=run.journal.images.get(arn or "", {}),
        running=busiest["runningCount"] if live.is_active(service) else 0,
        desired=service["desiredCount"],
    )
