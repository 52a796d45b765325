"""What a plan makes of a service that is already failing."""

from functools import partial

from ebbtide.aws._failures import current_failures
from ebbtide.decisions import live, verdict
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.journal import Failure, Rollout
from ebbtide.model.result import Problem
from ebbtide.resources.plan_draft import Draft
from ebbtide.runtime.run import Run


def plan_for_failing_services(draft: Draft, rollouts: list[Rollout]) -> None:
    """Record each service's recent failures, and plan what to do about the unchanged services that are failing.

    A request that changes nothing must prove its services. One that changes others is not held up by them.
    """
    run = draft.run
    changed = {change.resource for change in draft.changes}
    for rollout in rollouts:
        service = draft.services.get(rollout.name)
        if service is None:
            continue
        if live.primary(service):
            found = run.remember(f"failures {rollout.name}", partial(_read_failures, run, service))
            rollout.earlier_failures = [Failure.model_validate(each) for each in found]
        if rollout.resource not in changed and _was_verified(run, service):
            _plan_unchanged(draft, rollout, service)


def _was_verified(run: Run, service: Service) -> bool:
    """Return whether a run has seen the service's present deployment serve.

    A deployment that is still open, or that no run has seen to serve, is followed like a new one.
    """
    owned = run.state.services.get(service["serviceName"])
    is_complete = (live.primary(service) or {}).get("rolloutState", "COMPLETED") == "COMPLETED"
    has_served = owned and (owned.verified or (owned.last_success and owned.last_success.applied == owned.applied))
    return bool(has_served and is_complete and live.controller(service) == "ECS")


def _read_failures(run: Run, service: Service) -> list[Json]:
    return [failure.to_json() for failure in current_failures(run.cluster, service, run.now)]


def _plan_unchanged(draft: Draft, rollout: Rollout, service: Service) -> None:
    run = draft.run
    rollout.keep(live.settings_of(service), next(iter(live.deployment_ids(service)), None))
    rollout.watched_from = run.journal.locked_at or run.now
    rollout.least_count = service["desiredCount"] or None
    rollout.has_run = True
    causes = [failure.problem for failure in rollout.earlier_failures[-1:]]
    if not live.is_at_count(service):
        causes += verdict.hindrances(rollout.model_copy(update={"watched_from": run.now - 900}), service)
    is_down = service["desiredCount"] > 0 and service["runningCount"] == 0
    if (causes or is_down) and (draft.changes or run.options.dry_run):
        rollout.is_excused = True
        draft.warnings.append(_already_failing(run, rollout, service, causes))
    elif causes or not live.is_settled(service):
        rollout.resume_watching()


def _already_failing(run: Run, rollout: Rollout, service: Service, causes: list[Problem]) -> Problem:
    evidence = (
        "The request does not change this service, and it was failing before the run: "
        f"{service['runningCount']} of {service['desiredCount']} tasks were running."
    )
    evidence += "".join(f" {cause.code}: {run.redacted(cause.evidence)}" for cause in causes[:1])
    remedy = "".join(f"{cause.remedy} " for cause in causes[:1]) + "Deploy a fix for the service, or roll it back."
    return Problem(code=Code.ALREADY_FAILING, resource=rollout.resource, evidence=evidence, remedy=remedy)
