"""`continue`: end the stack's bake, or release the deployments that ECS has paused."""

from ebbtide.aws import ecs
from ebbtide.decisions import live, ownership
from ebbtide.lifecycle.waking import wake_cancelled
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Problem
from ebbtide.resources import change_list
from ebbtide.runtime.run import Run


def go_on(run: Run) -> None:
    head = run.head
    # A request that is late must not accept a release that its sender has never seen.
    is_baking = head.is_baking and run.record.requested_at >= head.baking_since
    if baking := run.remember("baking", lambda: head.baking_run_id if is_baking else None):
        run.save()  # A repeat may find that bake over.
        run.store.stacks.update(run.stack, baking, continued_run_id=baking)
        wake_cancelled(run, [baking])
        run.note(run.resource, f"ending the bake of the run {baking}, whose own result is the verdict")
        return
    state = run.state
    for name, service in (ecs.describe_services(state.cluster, state.services) if state.cluster else {}).items():
        if live.is_active(service) and ownership.is_own_service(service, state.services[name], run.owner):
            _release_hooks(run, service)
    if not run.journal.carried_out:
        evidence = "When this was sent, no release was baking and no deployment was paused."
        remedy = f"Look at `ebbtide status {run.stack}`."
        raise Rejected(Problem(code=Code.NOTHING_TO_CONTINUE, resource=run.resource, evidence=evidence, remedy=remedy))


def _release_hooks(run: Run, service: Service) -> None:
    name = service["serviceName"]
    newest = live.primary(service)
    if not (newest and service.get("deploymentConfiguration", {}).get("lifecycleHooks")):
        return
    arn = ecs.find_deployment_record(live.short_name(service["clusterArn"]), name, newest["id"])
    if arn is None or newest["createdAt"] > run.record.requested_at:
        return
    hooks = ecs.describe_deployment_records([arn]).get(arn, {}).get("lifecycleHookDetails", [])
    paused = [hook["hookId"] for hook in hooks if hook.get("status") == "AWAITING_ACTION"]
    # A repeated step releases no hook that has paused since.
    for hook_id in run.remember(f"hooks {name}", lambda: paused):
        change_list.mark_changed(run, f"service/{name}")
        run.save()
        if hook_id in paused:
            ecs.call("ContinueServiceDeployment", serviceDeploymentArn=arn, hookId=hook_id, action="CONTINUE")
        run.note(f"service/{name}", f"continued past the hook {hook_id}")
