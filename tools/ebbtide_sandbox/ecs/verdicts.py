"""How a deployment ends: completed, failed, rolled back or replaced."""

from dataclasses import dataclass

from ebbtide_sandbox.ecs import events
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import Deployment, Record, Script, Service
from ebbtide_sandbox.ecs.views import breaker_threshold

ROLLBACK_DELAY_SECONDS = 5
ROLLBACK_SECONDS = 55


@dataclass(frozen=True)
class Cause:
    """Why a deployment failed, as the deployment, the service's events and the record each put it."""

    source: str
    summary: str
    because: str
    always_announced: bool = False


BREAKER = Cause(
    "ECS deployment circuit breaker",
    "tasks failed to start",
    "because the circuit breaker threshold was exceeded.",
    always_announced=True,
)
ALARM = Cause("ECS deployment alarm", "alarm detected", "because of one or more active alarms.", always_announced=True)
USER = Cause("ECS deployment stopped", "stopped by user", "by user.")


def play(account: Account, service: Service, script: Script | None) -> None:
    service.script, service.waiting_for = script, None
    account.wake(service)


def sleep(account: Account, service: Service, seconds: float) -> Script:
    if seconds <= 0:
        return
    script, rung = service.script, list[bool]()

    def ring() -> None:
        rung.append(True)
        account.wake(service)

    service.sleeping_until = account.now() + seconds
    account.later(seconds, ring, lambda: service.script is script)
    yield lambda: bool(rung)


def healthy_count(deployment: Deployment) -> int:
    return sum(task.healthy for task in deployment.tasks)


def stands_alone(deployment: Deployment) -> bool:
    return all(task.deployment is deployment for task in deployment.service.tasks.values())


def has_taken_over(deployment: Deployment) -> bool:
    return healthy_count(deployment) >= deployment.service.desired and stands_alone(deployment)


def set_status(account: Account, record: Record, status: str, reason: str | None = None) -> None:
    now = account.now()
    record.fields |= {"status": status, "updatedAt": now} | ({"statusReason": reason} if reason else {})
    if status != "IN_PROGRESS":
        if record.breaker_status == "MONITORING":
            record.breaker_status = "MONITORING_COMPLETE"
        if record.alarm_status == "MONITORING":
            record.alarm_status = "MONITORING_COMPLETE"
    if not record.is_open:
        record.fields |= {"finishedAt": now} | ({"stoppedAt": now} if status == "STOPPED" else {})
        record.fields.pop("lifecycleStage", None)
    account.touch(record.target.service)


def complete(account: Account, deployment: Deployment) -> None:
    service = deployment.service
    deployment.state, deployment.reason, deployment.reads_as = "COMPLETED", "", None
    deployment.updated_at = account.now()
    if record := service.open_record:
        set_status(account, record, "SUCCESSFUL" if record.target is deployment else "ROLLBACK_SUCCESSFUL")
    if service.reports_rollout:
        events.say(account, service, f"(deployment {deployment.id}) deployment completed.")
    events.deployment_changed(account, deployment, "COMPLETED", f"ECS deployment {deployment.id} completed.")


def supersede(account: Account, service: Service) -> None:
    if record := service.open_record:
        set_status(account, record, "STOPPED", "Replaced by a new service deployment.")
        service.primary.reads_as = None


def count_failure(account: Account, deployment: Deployment) -> None:
    """A task could not start or stay up. Only an unfinished deployment counts that."""
    service = deployment.service
    if deployment.state != "IN_PROGRESS" or deployment is not service.primary:
        return
    deployment.failed_tasks += 1
    breaker, record = service.configuration["deploymentCircuitBreaker"], service.open_record
    if record is None or not breaker["enable"] or not service.reports_rollout:
        return
    tripped = deployment.failed_tasks >= breaker_threshold(account, service)
    if record.target is deployment:
        record.failure_count = deployment.failed_tasks
        if tripped:
            record.breaker_status = "TRIGGERED"
            fail(account, record, BREAKER, roll_back=breaker["rollback"])
    elif tripped:
        _mark_failed(account, deployment, BREAKER)
        set_status(account, record, "ROLLBACK_FAILED", f"Service deployment rollback failed {BREAKER.because}")
        play(account, service, None)


def fail(account: Account, record: Record, cause: Cause, *, roll_back: bool) -> None:
    service = record.target.service
    _mark_failed(account, record.target, cause)
    if roll_back:
        set_status(account, record, "ROLLBACK_REQUESTED", f"Service deployment rolled back {cause.because}")
        play(account, service, _roll_back(account, record, cause))
    else:
        set_status(account, record, "STOPPED", f"Service deployment stopped {cause.because}")
        play(account, service, None)


def _announces(account: Account, cause: Cause) -> bool:
    return cause.always_announced or not account.switches.interrupted_deployments_are_silent


def _mark_failed(account: Account, deployment: Deployment, cause: Cause) -> None:
    deployment.state, deployment.reason = "FAILED", f"{cause.source}: {cause.summary}."
    deployment.updated_at, deployment.reads_as = account.now(), None
    if _announces(account, cause):
        events.say(account, deployment.service, f"(deployment {deployment.id}) deployment failed: {cause.summary}.")
        events.deployment_changed(account, deployment, "FAILED", deployment.reason)


def _rollback_target(account: Account, failed: Deployment) -> Deployment | None:
    target = next((each for each in failed.service.deployments if each.state == "COMPLETED"), None)
    deregistered = target and target.definition and target.definition.status != "ACTIVE"
    return None if deregistered and account.switches.rollback_needs_active_revision else target


def _roll_back(account: Account, record: Record, cause: Cause) -> Script:
    failed, service = record.target, record.target.service
    yield from sleep(account, service, ROLLBACK_DELAY_SECONDS)
    target = _rollback_target(account, failed)
    if target is None:
        set_status(account, record, "ROLLBACK_FAILED", "No rollback candidate was found to run the rollback.")
        if account.switches.failed_first_deployment_reads_in_progress:
            failed.reads_as, failed.reason = "IN_PROGRESS", ""
        return
    service.deployments = [target, *(each for each in service.deployments if each is not target)]
    target.state, target.reason = "IN_PROGRESS", f"{cause.source}: rolling back to deploymentId {target.id}."
    target.updated_at, target.failed_tasks = account.now(), 0
    record.fields["rollback"] = {
        "reason": record.fields["statusReason"],
        "startedAt": account.now(),
        "serviceRevisionArn": target.revision_arn,
    }
    set_status(account, record, "ROLLBACK_IN_PROGRESS")
    if _announces(account, cause):
        events.say(account, service, f"rolling back to deployment {target.id}.")
        events.deployment_changed(account, target, "IN_PROGRESS", target.reason)
    if record.shift_back:
        yield from record.shift_back()
    yield from sleep(account, service, ROLLBACK_SECONDS)
    yield lambda: has_taken_over(target)
    complete(account, target)
