"""Look at the services that are rolling out, and judge each by its deployment id."""

from ebbtide.aws import ecs
from ebbtide.decisions import live, ownership, verdict
from ebbtide.decisions.comparison import covers
from ebbtide.decisions.diagnosis import diagnose_task, patience_of
from ebbtide.model.base import Json
from ebbtide.model.errors import Failed, Superseded
from ebbtide.model.journal import Failure, Rollout
from ebbtide.model.result import Problem
from ebbtide.runtime import rollouts
from ebbtide.runtime.evidence import stopped_tasks, with_evidence
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step

_READ_BACK_SECONDS = 30


@step("rollout")
def handler(run: Run) -> Next:
    watched = rollouts.rolling(run)
    services, is_stale = _look(run, watched)
    if all(each.is_over for each in run.journal.active):
        # Success is about now: what was done earlier, or needed no change, must still be serving.
        names = {each.name for each in watched}
        services, is_stale = _look(
            run,
            [
                each
                for each in run.journal.active
                if each.phase == "done" and each.kind != "delete" and each.name not in names
            ],
        )
    rollouts.check_deadline(run, services)
    return Next(stage="services") if rollouts.startable(run) else rollouts.keep_waiting(run, soon=is_stale)


def _look(run: Run, watched: list[Rollout]) -> tuple[dict[str, Json], bool]:
    services = ecs.describe_services(run.cluster, [each.name for each in watched])
    fresh = [each for each in watched if live.reflects(services.get(each.name), each.write, run.now)]
    judged = [each for each in fresh if each.kind != "keep" and live.is_active(services.get(each.name))]
    _gather_failures(run, judged, services)
    records = _deployment_records(run, judged, services)
    for rollout in fresh:
        service, owned = services.get(rollout.name), run.state.services[rollout.name]
        if service is None and rollout.kind == "keep" and not live.reflects(None, owned.write, run.now):
            continue
        if service is None or not live.is_active(service):
            rollouts.fail(run, rollout, rollouts.deleted_meanwhile(rollout, service))
        elif not ownership.is_same_service(service, owned.created_at) or (
            not rollout.adopt and run.journal.undo is None and ownership.tagged_owner(service) != run.owner
        ):
            rollouts.fail(run, rollout, Failed(ownership.not_owned(rollout.resource, was_owned=True)))
        elif rollout.kind != "keep":
            _judge(run, rollout, service, records.get(rollout.record_arn or ""))
        elif verdict.is_displaced(rollout, service) and live.reflects(service, owned.write, run.now):
            raise Superseded(verdict.overtaken(rollout.resource, service))
    return services, len(fresh) < len(watched)


def _gather_failures(run: Run, watched: list[Rollout], services: dict[str, Json]) -> None:
    by_deployment = {each.deployment_id: each for each in watched if each.deployment_id}
    examined = run.journal.examined_tasks
    awaited = {f"service:{each.name}" for each in run.journal.active if each.phase != "failed" and each.kind != "keep"}
    watched_groups = {f"service:{each.name}" for each in watched}
    for task in stopped_tasks(run.cluster, [each.name for each in by_deployment.values()], set(examined)):
        rollout, is_known = by_deployment.get(task.get("startedBy", "")), True
        if rollout and (failure := diagnose_task(rollout.resource, task)).at >= rollout.watched_from:
            # Until it has stopped, a task may have neither an exit code nor its final reason.
            is_known = task["lastStatus"] == "STOPPED"
            if is_known or failure.problem.code != "UnknownCause":
                _count(run, rollout, task["taskArn"], failure)
        elif task.get("group") in awaited - watched_groups:
            is_known = False
        if is_known:
            examined.append(live.short_name(task["taskArn"]))
    for rollout in watched:
        rollout.failures |= verdict.event_failures(rollout.resource, services[rollout.name], rollout.watched_from)


def _count(run: Run, rollout: Rollout, key: str, failure: Failure) -> None:
    if patience_of(failure.problem) != "never":
        if key not in rollout.failures:
            run.note(rollout.resource, f"{failure.problem.code}: {run.redacted(failure.problem.evidence)}")
        rollout.failures[key] = failure


def _deployment_records(run: Run, watched: list[Rollout], services: dict[str, Json]) -> dict[str, Json]:
    arns = []
    for rollout in watched:
        service = services[rollout.name]
        is_needed = verdict.needs_record(service) or verdict.is_displaced(rollout, service)
        if is_needed and rollout.deployment_id and rollout.restores is None:
            run.check_time()
            rollout.record_arn = rollout.record_arn or ecs.find_deployment_record(
                run.cluster, rollout.name, rollout.deployment_id
            )
            arns += [rollout.record_arn] if rollout.record_arn else []
    return ecs.describe_deployment_records(arns)


def _judge(run: Run, rollout: Rollout, service: Json, record: Json | None) -> None:
    rollouts.note_serving(run, service)
    rollout.at_count_since = (rollout.at_count_since or run.now) if live.is_settled(service) else None
    judgement = verdict.judge(rollout, service, record, run.now)
    if judgement.state == "superseded":
        rollouts.fail(run, rollout, Superseded(*judgement.problems))
    elif judgement.state == "failed":
        run.state.services[rollout.name].failed_deployment = rollout.deployment_id
        failures = list(rollout.failures.values())
        rollouts.fail(
            run, rollout, Failed(*(with_evidence(each, failures, service=service) for each in judgement.problems))
        )
    elif judgement.state == "succeeded" and _reads_back(run, rollout, service):
        rollout.phase, rollout.verified_settings = "done", live.settings_of(service)
        rollouts.set_status(run, rollout, f"serving: {service['runningCount']} of {service['desiredCount']} running")
    else:
        rollout.phase = "rolling"
        rollouts.set_status(run, rollout, verdict.progress_text(rollout, service, record))
        for problem in verdict.hindrances(rollout, service):
            if problem.code not in rollout.hindrances and patience_of(problem) in ("deadline", "minutes"):
                rollout.hindrances.append(problem.code)
                run.note(rollout.resource, f"{problem.code}: {run.redacted(problem.evidence)}")


def _reads_back(run: Run, rollout: Rollout, service: Json) -> bool:
    """ECS can accept an update and keep the old value, above all where one is cleared."""
    settings, owned = live.settings_of(service), run.state.services[rollout.name]
    named = [name for name in rollout.fields if name not in ("desiredCount", "tags", *owned.echo)]
    cleared = [name for name in named if not rollout.desired.get(name) and isinstance(settings.get(name), list)]
    ignored = [
        name
        for name in named
        if name in settings and name in rollout.desired and not covers(settings[name], rollout.desired[name], name)
    ]
    if not cleared and not ignored:
        return True
    if rollout.write and run.now - rollout.write.at < _READ_BACK_SECONDS:
        return False
    evidence = f"ECS accepted the change, and reads back another value for {', '.join(sorted({*cleared, *ignored}))}."
    remedy = "Compare the service with the request: ECS may have ignored the change, or someone has changed it since."
    run.warn(Problem(code="NotReadBack", resource=rollout.resource, evidence=evidence, remedy=remedy))
    return True
