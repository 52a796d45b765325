"""From DeleteService to INACTIVE or MISSING."""

from ebbtide_sandbox.ecs import events, targets, task_lifecycle, verdicts
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import ACCOUNT_ID, Service, Task, name_in

COMPLAINT_SECONDS = 10


def begin_drain(account: Account, service: Service) -> None:
    service.status, service.deleted_at = "DRAINING", account.now()
    service.settings["desiredCount"] = 0
    service.cluster.active_services -= 1
    service.cluster.watching_instances.pop(service.name, None)
    if record := service.open_record:
        verdicts.set_status(account, record, "STOPPED", "Service deployment stopped because the service was deleted.")
    verdicts.play(account, service, None)
    for deployment in service.deployments:
        deployment.desired = 0
    if balanced := [task for task in service.tasks.values() if task.wanted and targets.balancers_of(task)]:
        events.say(account, service, f"has begun draining connections on {len(balanced)} tasks.")
    for task in service.tasks.values():
        reason = f"Scaling activity initiated by (deployment {task.fields['startedBy']})"
        task_lifecycle.stop(account, task, task_lifecycle.SCHEDULER, reason, hold=True)
    plan_drain(account, service)
    account.world.service_deleted(service.cluster.name, service.name)


def plan_drain(account: Account, service: Service) -> None:
    """Schedule the drain's end from the scenario as it is now, in place of any earlier plan."""
    service.drain_plan += 1
    plan = service.drain_plan

    def stands() -> bool:
        return service.drain_plan == plan

    if account.timing(service, "drain_blocked"):
        account.later(COMPLAINT_SECONDS, lambda: _complain(account, service), stands)
    elif account.timing(service, "drain_ends") != "NEVER":
        delays = [targets.deregistration_seconds(account, task) for task in _deregistering(service)]
        remaining = service.deleted_at + max([account.timing(service, "drain_seconds"), *delays]) - account.now()
        account.later(max(remaining, 0), lambda: _end_drain(account, service), stands)


def release_tasks(account: Account, service: Service) -> None:
    for task in _deregistering(service):
        task_lifecycle.release(account, task)


def _deregistering(service: Service) -> list[Task]:
    return [task for task in service.tasks.values() if task.status == "DEACTIVATING"]


def _end_drain(account: Account, service: Service) -> None:
    for gone in filter(None, (targets.deleted_group(account, task) for task in _deregistering(service))):
        error = f"The target group {gone} does not exist."
        events.say(account, service, f"failed to describe target health on (target-group {gone}) with (error {error})")
        return
    # INACTIVE comes once the tasks are STOPPING, so they outlive the service for a moment.
    release_tasks(account, service)
    service.status = "MISSING" if account.timing(service, "drain_ends") == "MISSING" else "INACTIVE"
    service.inactive_at, service.records, service.revisions = account.now(), [], {}
    account.touch(service)


def _complain(account: Account, service: Service) -> None:
    balancer = next(iter(service.primary.revision["loadBalancers"]), {"loadBalancerName": service.name})
    role = name_in(service.settings.get("roleArn", "ecsServiceRole"))
    what, action = ("target", "Target") if balancer.get("targetGroupArn") else ("instance", "Instance")
    user = f"arn:aws:sts::{ACCOUNT_ID}:assumed-role/{role}/ecs-service-scheduler"
    error = f"User: {user} is not authorized to perform: elasticloadbalancing:Describe{action}Health"
    events.say(account, service, f"failed to describe {what} health on {targets.label(balancer)} with (error {error})")
