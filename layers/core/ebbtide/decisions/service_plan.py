"""What a run will do to one requested service, or why it may not."""

from dataclasses import dataclass, field

from ebbtide.decisions import _plan_notices as notices
from ebbtide.decisions import live
from ebbtide.decisions._capacity import capacity_in, default_capacity, is_same_capacity
from ebbtide.decisions._resets import resets_of_deploy, resets_of_rollback, sparing, with_resets
from ebbtide.decisions.service_changes import (
    ServiceUpdate,
    drift_of,
    forbidden_by_controller,
    plan_update,
    preservable,
    replacement,
)
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline, OwnedService
from ebbtide.model.request import Options
from ebbtide.model.result import Change, Drift, FieldChange, Problem


@dataclass
class ServicePlan:
    rollout: Rollout
    change: Change | None = None
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    capacity: Json = field(default_factory=dict)
    """The launch type or provider strategy that the service will have."""


def settings_in(entry: Json) -> Json:
    """Return a request's service entry without the keys that name it, order it or attach something to it."""
    return {key: value for key, value in entry.items() if key not in ("serviceName", "dependsOn", "scaling", "route")}


def plan_service(
    entry: Json,
    revision: str | None,
    service: Service | None,
    owned: OwnedService | None,
    options: Options,
    scaled: bool,
    *,
    cluster: Json | None = None,
    cluster_found: Json | None = None,
    is_rollback: bool = False,
    owns_scaling: bool = False,
) -> ServicePlan:
    """Plan what the run does to one requested service.

    `service` is the ACTIVE service, if there is one; it is to be adopted if `owned` is None. `cluster` holds the
    cluster's settings as this run will leave them, and `cluster_found` as they are.
    """
    name = entry["serviceName"]
    depends_on = entry.get("dependsOn", [])
    rollout = Rollout(name=name, kind="create", desired=settings_in(entry), depends_on=depends_on, autoscaled=scaled)
    desired = rollout.desired | ({"taskDefinition": revision} if revision else {})
    cluster = cluster or {}
    cluster_found = cluster_found or {}
    if service is None:
        if bounds := entry.get("scaling"):
            rollout.first_count = min(max(entry.get("desiredCount", 1), bounds["minCapacity"]), bounds["maxCapacity"])
        details = [FieldChange(field=key, after=value) for key, value in desired.items()]
        plan = ServicePlan(rollout, Change(resource=rollout.resource, change="create", details=details))
        plan.capacity = capacity_in(desired) or default_capacity(cluster)
        plan.problems, plan.warnings = notices.room_to_roll(rollout.resource, desired)
        plan.problems += notices.unfit_for_strategy(rollout.resource, desired, {}, desired)
        return plan

    rollout.adopt = owned is None
    owned = owned or OwnedService()
    rollout.applied = owned.applied
    rollout.echo = owned.echo
    baseline = Baseline(settings=live.known_settings(service, owned.applied), applied=owned.applied, echo=owned.echo)
    rollout.preserve = preservable(options.preserve, owned)
    if is_rollback:
        rollout.resets = resets_of_rollback(desired, owned, baseline.settings, cluster, cluster_found)
    else:
        rollout.resets = resets_of_deploy(desired, owned, cluster)
    drifts = drift_of(name, owned, service)
    tuned = [drift.field for drift in drifts if drift.field in rollout.preserve]
    rollout.resets, spared = sparing(rollout.resets, tuned, desired, owned.applied, baseline.settings)
    wanted = with_resets(desired, rollout.resets)
    update = plan_update(
        wanted, baseline, preserve=rollout.preserve, autoscaled=scaled, paused_rebalancing=owned.paused_rebalancing
    )
    leaves_providers = update.arguments.get("capacityProviderStrategy") == []
    if leaves_providers and wanted.get("launchType") not in (None, owned.launch_type):
        update.immutable.append("launchType")
        update.details.append(FieldChange(field="launchType", after=wanted["launchType"]))

    plan = ServicePlan(rollout, drift=drifts)
    for drift in plan.drift:
        drift.kept = drift.field not in update.fields
    _decide(plan, update, service, owned, options)
    if update.immutable:
        plan.problems += _replacement_problems(rollout, update.immutable, options, owns_scaling=owns_scaling)
        after = replacement(desired, baseline, preserve=rollout.preserve)
        plan.capacity = capacity_in(after) or default_capacity(cluster)
        update.not_reset = [setting for setting in update.not_reset if setting == "desiredCount" and setting in after]
    else:
        after = update.applied_to(baseline.settings)
        plan.capacity = capacity_in(wanted) or capacity_in(after) or {"launchType": "EC2"}
        plan.warnings += [notices.preserved(rollout.resource, setting) for setting in spared]
    if not is_rollback:
        plan.problems += notices.unfit_for_strategy(rollout.resource, desired, owned.applied, after)
    plan.warnings += [notices.not_reset(rollout.resource, setting) for setting in update.not_reset]
    if not capacity_in(desired) and not is_rollback and "capacityProviderStrategy" not in spared:
        _note_capacity_that_stays(plan, owned, cluster, cluster_found)
    if update.at_launch and not (update.restarts_tasks or rollout.force) and service["runningCount"]:
        plan.warnings.append(notices.new_tasks_only(rollout.resource, update.at_launch))
    if update.details or rollout.force:
        refusals, warnings = notices.room_to_roll(rollout.resource, after)
        plan.problems += refusals if update.immutable or "deploymentConfiguration" in update.arguments else []
        plan.warnings += warnings
    if scaled and "desiredCount" in desired:
        _withhold_count(plan, service)
    return plan


def _decide(plan: ServicePlan, update: ServiceUpdate, service: Service, owned: OwnedService, options: Options) -> None:
    """Decide whether the service is kept, updated or replaced, and refuse what may not be done."""
    rollout = plan.rollout
    settings = live.known_settings(service, owned.applied)
    if rollout.adopt and service["serviceArn"].count("/") < 2:
        plan.problems.append(_short_arn(rollout, service))
    deployment = live.primary(service) or {}
    has_failed = deployment.get("rolloutState") == "FAILED" or (
        deployment.get("id", "") == owned.failed_deployment and not live.is_settled(service)
    )
    is_ours_to_deploy = live.controller(settings | update.arguments) == "ECS"
    rollout.force = (options.force or has_failed) and is_ours_to_deploy
    rollout.kind = "replace" if update.immutable else "update"
    rollout.found_deployments = live.deployment_ids(service)
    forbidden = forbidden_by_controller(update, settings)
    forbidden += ["forceNewDeployment"] if options.force and not is_ours_to_deploy else []
    if forbidden and not update.immutable:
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
        rollout.keep(settings, deployment.get("id"))


def _note_capacity_that_stays(plan: ServicePlan, owned: OwnedService, cluster: Json, cluster_found: Json) -> None:
    default = default_capacity(cluster)
    if is_same_capacity(plan.capacity, default):
        return
    if capacity_in(owned.applied):
        warning = notices.not_reset(plan.rollout.resource, "launchType")
        plan.warnings += [] if warning in plan.warnings else [warning]
    elif not is_same_capacity(default, default_capacity(cluster_found)):
        plan.warnings.append(notices.default_not_followed(plan.rollout.resource, plan.capacity))


def _withhold_count(plan: ServicePlan, service: Service) -> None:
    """Keep the requested count from an autoscaled service. The count that is on record as applied stays."""
    rollout = plan.rollout
    applied = {name: value for name, value in rollout.applied.items() if name == "desiredCount"}
    if rollout.desired.pop("desiredCount") not in (service["desiredCount"], *applied.values()):
        plan.warnings.append(_autoscaled_count(rollout, service))
    rollout.desired |= applied


def _replacement_problems(
    rollout: Rollout, fields: list[str], options: Options, *, owns_scaling: bool
) -> list[Problem]:
    evidence = f"ECS cannot change {', '.join(fields)} in place."
    if rollout.autoscaled and not owns_scaling:
        evidence += " The service is autoscaled, and deleting it would destroy its scaling policies."
        remedy = "Create a service under a new name, or adopt its `scaling`, which is then restored."
        return [Problem(code=Code.REPLACE_AUTOSCALED, resource=rollout.resource, evidence=evidence, remedy=remedy)]
    remedy = "Set allowReplace to delete it, wait while it drains and create it again. It is down meanwhile."
    problem = Problem(code=Code.REPLACE_NOT_ALLOWED, resource=rollout.resource, evidence=evidence, remedy=remedy)
    return [] if options.allow_replace else [problem]


def _short_arn(rollout: Rollout, service: Service) -> Problem:
    return Problem(
        code=Code.SHORT_SERVICE_ARN,
        resource=rollout.resource,
        evidence=f"{service['serviceArn']} is in ECS's old ARN format, which cannot carry the tags that mark an owner.",
        remedy="Migrate the service to the long ARN format, then adopt it.",
    )


def _forbidden(rollout: Rollout, fields: list[str], controller: str) -> Problem:
    return Problem(
        code=Code.CONTROLLER_FORBIDS_CHANGE,
        resource=rollout.resource,
        evidence=f"With the {controller} deployment controller, ECS does not let an update change {', '.join(fields)}.",
        remedy="Make this change through that controller and list the field in `preserve`, "
        "or move the service to the ECS controller.",
    )


def _autoscaled_count(rollout: Rollout, service: Service) -> Problem:
    return Problem(
        code=Code.COUNT_LEFT_TO_AUTOSCALING,
        resource=rollout.resource,
        evidence=f"The service is autoscaled, so desiredCount stays at {service['desiredCount']}.",
        remedy="Change the scalable target's minimum or maximum instead.",
    )
