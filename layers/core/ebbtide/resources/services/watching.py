"""A look at a run's services: read them and their stopped tasks, and move each rollout on."""

from ebbtide.aws import ecs
from ebbtide.decisions import live, ownership, verdict
from ebbtide.decisions._service_health import is_counted, may_have_lost_tasks, task_starts
from ebbtide.decisions.comparison import covers
from ebbtide.decisions.diagnosis import diagnose_task, patience_of
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service, ServiceDeployment
from ebbtide.model.errors import Failed, Stop, Superseded
from ebbtide.model.journal import Failure, Rollout
from ebbtide.model.result import Problem
from ebbtide.resources.evidence import unhealthy_targets
from ebbtide.resources.services import rollouts
from ebbtide.resources.services.serving import note_serving
from ebbtide.resources.services.stopped_tasks import LISTING_LAG_SECONDS, awaits_listing, is_suspect, unexamined_tasks
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next

_READ_BACK_SECONDS = 30


def watch(run: Run) -> Next:
    """Look at the services that are rolling. Once all are done, look at the others again too."""
    earlier = [each for each in run.journal.active if each.phase == "done" and each.kind != "delete"]
    services, is_stale = _look(run, rollouts.rolling(run))
    if all(each.is_over for each in run.journal.active):
        # Success is about now: what was done earlier, or needed no change, must still be serving.
        services, is_stale = _look(run, earlier)
        if is_stale:
            return Next.wait(3)
    run.journal.scratch.looked_at = run.step_began_at
    rollouts.check_deadline(run, rollouts.rolling(run) + rollouts.startable(run), services)
    if rollouts.startable(run):
        return Next.switch_to("services")
    result = rollouts.keep_waiting(run, soon=is_stale)
    if result.is_done:
        run.note_all_serving(run.now)
    return result


def _look(run: Run, watched: list[Rollout]) -> tuple[dict[str, Service], bool]:
    """Return the services as read, and whether any read was too old to judge by."""
    services = ecs.describe_services(run.cluster, [each.name for each in watched])
    fresh = [
        each
        for each in watched
        if live.reflects(services.get(each.name), each.write or run.state.services[each.name].write, run.now)
    ]
    judged = [each for each in fresh if live.is_active(services.get(each.name))]
    for rollout in judged if run.journal.stage == "bake" else []:
        _follow_restart(run, rollout, services[rollout.name])
    judged = [each for each in judged if each.kind != "keep" or _reopen(run, each, services[each.name])]
    _gather_stopped_tasks(run, [each for each in judged if each.deployment_id], services)
    records = _deployment_records(run, [each for each in judged if each.kind != "keep"], services)
    endings = (
        (each, _examine(run, each, services.get(each.name), records.get(each.record_arn or ""))) for each in fresh
    )
    rollouts.fail(run, *((rollout, reason) for rollout, reason in endings if reason))
    return services, len(fresh) < len(watched)


def _follow_restart(run: Run, rollout: Rollout, service: Service) -> None:
    """A forced deployment of the same settings, as after rotating a secret, must not end a bake."""
    newest = live.primary(service)
    count = {"desiredCount": None}
    is_same = live.settings_of(service) | count == rollout.verified_settings | count
    is_later = newest is not None and newest["createdAt"] > (rollout.begun_at or run.journal.locked_at or 0)
    if newest and is_same and is_later and verdict.is_displaced(rollout, service):
        rollout.deployment_id = newest["id"]
        rollout.record_arn = None
        run.note_deployment(rollout.name, newest["id"])
        run.note(rollout.resource, f"something else has restarted it as {newest['id']}, and the bake goes on")


def _reopen(run: Run, rollout: Rollout, service: Service) -> bool:
    """Begin to watch an unchanged service that has lost a task during the run. Return whether it is watched."""
    rollout.watched_from = run.journal.locked_at or run.now
    has_lost_tasks = not live.is_at_count(service) or is_suspect(rollout, service)
    if rollout.deployment_id and has_lost_tasks and not rollout.is_excused:
        rollout.resume_watching()
    return rollout.phase == "rolling"


def _gather_stopped_tasks(run: Run, watched: list[Rollout], services: dict[str, Service]) -> None:
    by_deployment = {each.deployment_id: each for each in watched}
    # A listing of the whole cluster also has tasks of services whose turn to be looked at comes later.
    later = {f"service:{each.name}" for each in run.journal.active if each.phase != "failed"}
    later -= {f"service:{each.name}" for each in watched}
    for task in unexamined_tasks(run, watched, services):
        rollout = by_deployment.get(task.get("startedBy", ""))
        if rollout:
            _count(run, rollout, task["taskArn"], diagnose_task(rollout.resource, task))
        needs_another_look = task["lastStatus"] != "STOPPED" if rollout else task.get("group") in later
        if not needs_another_look:
            run.journal.examined_tasks.append(live.short_name(task["taskArn"]))


def _count(run: Run, rollout: Rollout, task_arn: str, failure: Failure) -> None:
    earlier = rollout.failures.pop(task_arn, None)
    # The deployment to return to may have crashed while the failed one was being tried.
    since = (run.journal.locked_at or 0) if rollout.restores else rollout.watched_from
    rollout.has_stopped_tasks |= failure.at >= since
    if failure.at < since or patience_of(failure.problem) == "never":
        return
    rollout.failures[task_arn] = failure
    run.note_task(rollout.resource, task_arn, failure.task_definition or "")
    if failure.is_certain and not (earlier and earlier.is_certain):
        _show(run, failure.problem)


def _show(run: Run, problem: Problem) -> None:
    run.note(problem.resource, f"{problem.code}: {run.redacted(problem.evidence)}")


def _deployment_records(run: Run, watched: list[Rollout], services: dict[str, Service]) -> dict[str, ServiceDeployment]:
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


def _examine(run: Run, rollout: Rollout, service: Service | None, record: ServiceDeployment | None) -> Stop | None:
    """Move the rollout on, or return why it ends."""
    if service is None or not live.is_active(service):
        return rollouts.deleted_meanwhile(rollout, service)
    if not _is_still_ours(run, rollout, service):
        return Failed(ownership.not_owned(rollout.resource, was_owned=True))
    if rollout.kind == "keep" and verdict.is_displaced(rollout, service):
        return Superseded(verdict.overtaken(rollout.resource, service))
    if rollout.kind != "keep" or rollout.phase == "rolling":
        return _judge(run, rollout, service, record)
    note_serving(run, service)
    return None


def _is_still_ours(run: Run, rollout: Rollout, service: Service) -> bool:
    is_same = ownership.is_same_service(service, run.state.services[rollout.name].created_at)
    return is_same and (rollout.adopt or ownership.tagged_owner(service) in (None, run.owner))  # New tags may lag.


def _judge(run: Run, rollout: Rollout, service: Service, record: ServiceDeployment | None) -> Stop | None:
    note_serving(run, service)
    _note_progress(run, rollout, service)
    judgement = verdict.judge(rollout, service, record, run.now)
    if judgement.state == "superseded":
        return Superseded(*judgement.problems)
    if judgement.state == "failed":
        if rollout.kind != "keep":
            run.state.services[rollout.name].failed_deployment = rollout.deployment_id
        return rollouts.explained(run, rollout, service, judgement.problems)
    if judgement.state == "succeeded" and live.needs_revision(rollout.fields):
        ecs.add_service_revisions([service])
    uncleared, different = _not_read_back(run, rollout, service)
    may_yet_show = (uncleared or different) and rollout.write and run.now - rollout.write.at < _READ_BACK_SECONDS
    if judgement.state == "succeeded" and not may_yet_show and not _may_hide_a_failure(run, rollout, service):
        if uncleared:
            return Failed(_read_back_problem(rollout, uncleared))
        if different:  # It may be only a spelling that we do not know, which must not fail a deploy.
            run.warn(_read_back_problem(rollout, different))
        _warn_of_replaced_tasks(run, rollout)
        rollout.mark_serving(live.settings_of(service), run.now)
        rollouts.set_status(run, rollout, f"serving: {service['runningCount']} of {service['desiredCount']} running")
    else:
        rollout.resume_watching()
        _show_progress(run, rollout, service, record)
        _sample_target_health(run, rollout, service)
    return None


def _note_progress(run: Run, rollout: Rollout, service: Service) -> None:
    rollout.at_count_since = (rollout.at_count_since or run.now) if live.is_settled(service) else None
    if count := service["desiredCount"]:
        rollout.least_count = min(rollout.least_count or count, count)
    ours = (each for each in service.get("deployments", []) if each["id"] == rollout.deployment_id)
    stopped = {key: failure for key, failure in rollout.failures.items() if failure.task_arn}
    rollout.has_run |= any(each["runningCount"] for each in ours)
    # The same revision that was crashing before the run has to show that it no longer does. One crash is no loop.
    repeatable = {
        failure.task_arn or "": failure
        for failure in rollout.earlier_failures
        if failure.task_definition == service.get("taskDefinition")
        and (rollout.kind == "keep" or (failure.container and len(rollout.earlier_failures) > 1))
    }
    rollout.failures = repeatable | stopped | verdict.launch_failures(rollout, service)
    is_old_news = all(each.at < rollout.watched_from for each in rollout.failures.values())
    if run.past_deadline and rollout.failures and is_old_news and live.is_at_count(service):
        run.warn(_unproven(run, rollout))
        rollout.failures = {}


def _unproven(run: Run, rollout: Rollout) -> Problem:
    cause = max(rollout.failures.values(), key=lambda each: each.at).problem
    evidence = "Its tasks were failing earlier. None has since, but time ran out before the new ones outlived them."
    evidence += f" {cause.code}: {run.redacted(cause.evidence)}"
    return Problem(code=Code.ALREADY_FAILING, resource=rollout.resource, evidence=evidence, remedy=cause.remedy)


def _warn_of_replaced_tasks(run: Run, rollout: Rollout) -> None:
    failed = [each for each in rollout.failures.values() if each.at >= rollout.watched_from and is_counted(each)]
    if failed and rollout.served_at is None and rollout.is_new_deployment and run.journal.undo is None:
        cause = max(failed, key=lambda each: each.at).problem
        evidence = f"It serves, but {len(failed)} of its new tasks failed and were replaced. "
        evidence += f"The last was {cause.code}: {run.redacted(cause.evidence)}"
        run.warn(Problem(code=Code.TASKS_REPLACED, resource=rollout.resource, evidence=evidence, remedy=cause.remedy))


def _may_hide_a_failure(run: Run, rollout: Rollout, service: Service) -> bool:
    """Return whether ECS has replaced a task whose end no listing has shown. The run waits for it once, briefly."""
    if run.past_deadline:
        return False
    if rollout.deployment_id and awaits_listing(rollout, service):
        return True
    is_scaled_out = service["desiredCount"] > (rollout.least_count or service["desiredCount"])
    expects_no_start = (rollout.is_new_deployment or rollout.kind == "keep") and not rollout.restores
    if rollout.failures or rollout.has_stopped_tasks or is_scaled_out or not expects_no_start:
        return False
    if rollout.held_until is None and may_have_lost_tasks(service, rollout.watched_from):
        starts = task_starts(service, rollout.watched_from)
        rollout.held_until = starts[0][0] + LISTING_LAG_SECONDS if starts else None
    return run.now < (rollout.held_until or 0)


def _show_progress(run: Run, rollout: Rollout, service: Service, record: ServiceDeployment | None) -> None:
    rollouts.set_status(run, rollout, verdict.progress_text(rollout, service, record))
    for problem in verdict.hindrances(rollout, service):
        if problem.code not in rollout.hindrances and patience_of(problem) in ("deadline", "minutes"):
            rollout.hindrances.append(problem.code)
            _show(run, problem)


def _sample_target_health(run: Run, rollout: Rollout, service: Service) -> None:
    """Record why targets are unhealthy while the load balancer still says so. By the verdict they are draining."""
    codes = {failure.problem.code for failure in rollout.failures.values()}
    if Code.LOAD_BALANCER_HEALTH_CHECK_FAILED in codes and not rollout.unhealthy_targets and run.has_time_to_spare:
        rollout.unhealthy_targets = unhealthy_targets(service)


def _not_read_back(run: Run, rollout: Rollout, service: Service) -> tuple[list[str], list[str]]:
    """Return the lists that ECS did not clear, and the other fields that do not read back as they were written.

    ECS can accept an update and keep the old value.
    """
    settings = live.settings_of(service)
    owned = run.state.services[rollout.name]
    named = [name for name in rollout.fields if name in settings and name not in ("desiredCount", "tags", *owned.echo)]
    target = rollout.resets | rollout.desired
    uncleared = [name for name in named if not target.get(name) and isinstance(settings[name], list)]
    wanted = {name: rollout.desired[name] for name in named if name in rollout.desired}
    return uncleared, [name for name, value in wanted.items() if not covers(settings[name], value, name)]


def _read_back_problem(rollout: Rollout, fields: list[str]) -> Problem:
    evidence = f"ECS accepted the change, and reads back another value for {', '.join(fields)}."
    remedy = "Compare the service with the request: ECS may have ignored the change, or someone has changed it since."
    return Problem(code=Code.NOT_READ_BACK, resource=rollout.resource, evidence=evidence, remedy=remedy)
