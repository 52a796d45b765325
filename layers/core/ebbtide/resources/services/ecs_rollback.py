"""Letting ECS roll a deployment back first, since its own rollback keeps the old tasks and their image digests."""

from contextlib import suppress

from ebbtide.aws import ecs
from ebbtide.decisions import live, undo
from ebbtide.model._ecs import Service
from ebbtide.model.errors import AwsError
from ebbtide.model.journal import Rollout
from ebbtide.resources.services.rollouts import set_status
from ebbtide.runtime.run import Run

_PATIENCE_SECONDS = 120


def leave_to_ecs(run: Run, back: Rollout, forward: Rollout, service: Service) -> bool:
    """Have ECS roll the deployment back if it can, and return True while it is expected to.

    The service's settings go back once the earlier deployment is PRIMARY again.
    """
    deployment = live.primary(service) or {}
    if not forward.is_new_deployment or deployment.get("id") != forward.deployment_id:
        return False
    if back.stopped_at is not None:
        return run.now - back.stopped_at < _PATIENCE_SECONDS
    if "rolloutState" not in deployment or not undo.can_ecs_return(back, forward, service):
        return False
    has_failed = deployment["rolloutState"] == "FAILED"
    is_returning = undo.rolls_back_unasked(service) if has_failed else _stop(run, forward, deployment["id"])
    if is_returning:
        back.wait_for_ecs_to_return(run.now)
        set_status(run, back, "ECS is returning to the earlier deployment")
    return is_returning


def _stop(run: Run, forward: Rollout, deployment_id: str) -> bool:
    with suppress(AwsError):  # It has finished meanwhile, or ECS keeps no record of it. An update goes back instead.
        if arn := forward.record_arn or ecs.find_deployment_record(run.cluster, forward.name, deployment_id):
            ecs.call("StopServiceDeployment", serviceDeploymentArn=arn, stopType="ROLLBACK")
            return True
    return False
