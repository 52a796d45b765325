"""What a run will do to one requested service, or why it may not."""

from dataclasses import dataclass, field

from ebbtide.decisions import live
from ebbtide.decisions.service_changes import drift_of, forbidden_by_controller, plan_update, preservable
from ebbtide.model.base import Json
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline, OwnedService
from ebbtide.model.request import Options
from ebbtide.model.result import Change, Drift, FieldChange, Problem


@dataclass(eq=False, repr=False)
class ServicePlan:
    rollout: Rollout
    change: Change | None = None
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)


def settings_in(entry: Json) -> Json:
    """A request's service entry without what only names or orders it."""
    return {key: value for key, value in entry.items() if key not in ("serviceName", "dependsOn")}


def plan_service(
    entry: Json, revision: str | None, service: Json | None, owned: OwnedService | None, options: Options, scaled: bool
) -> ServicePlan:
    """`service` is the ACTIVE service, if there is one; it is to be adopted if `owned` is None."""
    name, depends_on = entry["serviceName"], entry.get("dependsOn", [])
    rollout = Rollout(name=name, kind="create", desired=settings_in(entry), depends_on=depends_on, autoscaled=scaled)
    desired = rollout.desired | ({"taskDefinition": revision} if revision else {})
    if service is None:
        details = [FieldChange(field=key, after=value) for key, value in desired.items()]
        return ServicePlan(rollout, Change(resource=rollout.resource, change="create", details=details))

    rollout.adopt, owned = owned is None, owned or OwnedService()
    rollout.applied, rollout.echo = owned.applied, owned.echo
    baseline = Baseline(settings=live.settings_of(service), applied=owned.applied, echo=owned.echo)
    rollout.preserve = preservable(options.preserve, owned)
    update = plan_update(desired, baseline, preserve=rollout.preserve, autoscaled=scaled)
    leaves_providers = update.arguments.get("capacityProviderStrategy") == []
    if leaves_providers and desired.get("launchType") not in (None, owned.launch_type):
        update.immutable.append("launchType")
    plan = ServicePlan(rollout, drift=drift_of(name, owned, service))
    if rollout.adopt and service["serviceArn"].count("/") < 2:
        plan.problems.append(_short_arn(rollout, service))
    for drift in plan.drift:
        drift.kept = drift.field not in update.fields
    plan.warnings = [_not_reset(rollout, setting) for setting in update.not_reset]
    if scaled and desired.get("desiredCount") not in (None, service["desiredCount"], owned.applied.get("desiredCount")):
        plan.warnings.append(_autoscaled_count(rollout, service))

    deployment = live.primary(service) or {}
    has_failed = deployment.get("rolloutState") == "FAILED" or (
        deployment.get("id", "") == owned.failed_deployment and not live.is_settled(service)
    )
    is_ours_to_deploy = live.controller(baseline.settings | update.arguments) == "ECS"
    rollout.force = (options.force or has_failed) and is_ours_to_deploy
    rollout.kind = "replace" if update.immutable else "update"
    rollout.found_deployments = live.deployment_ids(service)
    if update.immutable:
        plan.problems += _replacement_problems(rollout, update.immutable, options)
    elif forbidden := forbidden_by_controller(update, baseline.settings) + (
        ["forceNewDeployment"] if options.force and not is_ours_to_deploy else []
    ):
        plan.problems.append(_forbidden(rollout, forbidden, live.controller(service)))

    if update.details or rollout.force or rollout.adopt:
        plan.change = Change(
            resource=rollout.resource,
            change="adopt" if rollout.adopt and not update.immutable else rollout.kind,
            fields=update.fields + (["forceNewDeployment"] if rollout.force and not update.restarts_tasks else []),
            details=update.details,
            restarts_tasks=update.restarts_tasks or rollout.force,
        )
    elif not is_ours_to_deploy or (owned.verified and live.is_settled(service)):
        rollout.kind, rollout.phase, rollout.verified_settings = "keep", "done", baseline.settings
        rollout.deployment_id = deployment.get("id")
    return plan


def _replacement_problems(rollout: Rollout, fields: list[str], options: Options) -> list[Problem]:
    evidence = f"ECS cannot change {', '.join(fields)} in place."
    if rollout.autoscaled:
        evidence += " The service is autoscaled, and deleting it would destroy its scaling policies."
        remedy = "Create a service under a new name, or deregister the scalable target first."
        return [Problem(code="ReplaceAutoscaled", resource=rollout.resource, evidence=evidence, remedy=remedy)]
    remedy = "Set allowReplace to delete it, wait while it drains and create it again. It is down meanwhile."
    problem = Problem(code="ReplaceNotAllowed", resource=rollout.resource, evidence=evidence, remedy=remedy)
    return [] if options.allow_replace else [problem]


def _short_arn(rollout: Rollout, service: Json) -> Problem:
    return Problem(
        code="ShortServiceArn",
        resource=rollout.resource,
        evidence=f"{service['serviceArn']} is in ECS's old ARN format, which cannot carry the tags that mark an owner.",
        remedy="Migrate the service to the long ARN format, then adopt it.",
    )


def _forbidden(rollout: Rollout, fields: list[str], controller: str) -> Problem:
    return Problem(
        code="ControllerForbidsChange",
        resource=rollout.resource,
        evidence=f"With the {controller} deployment controller, ECS does not let an update change {', '.join(fields)}.",
        remedy="Make this change through that controller and list the field in `preserve`, "
        "or move the service to the ECS controller.",
    )


def _not_reset(rollout: Rollout, setting: str) -> Problem:
    return Problem(
        code="FieldNotReset",
        resource=rollout.resource,
        evidence=f"The request no longer names {setting}, and ECS has no way to reset it. Its value stays.",
        remedy="Name the value that you want.",
    )


def _autoscaled_count(rollout: Rollout, service: Json) -> Problem:
    return Problem(
        code="CountLeftToAutoscaling",
        resource=rollout.resource,
        evidence=f"The service is autoscaled, so desiredCount stays at {service['desiredCount']}.",
        remedy="Change the scalable target's minimum or maximum instead.",
    )
