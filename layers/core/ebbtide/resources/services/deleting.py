"""Deleting services, dependants first, and following their drains."""

from ebbtide.aws import ecs
from ebbtide.decisions import blockers, live, ownership
from ebbtide.decisions.pacing import SERVICE_BURST, debounce_seconds, drain_poll_seconds, service_refill_seconds
from ebbtide.decisions.refusals import refusal
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service
from ebbtide.model.errors import AwsError, Busy, Gone
from ebbtide.model.journal import Deletion
from ebbtide.model.records import Write
from ebbtide.model.result import Problem
from ebbtide.resources import absence, change_list
from ebbtide.resources.task_definitions import own_revisions
from ebbtide.runtime.run import Run

_MOST_AT_ONCE = 100


def delete_next(run: Run) -> list[Deletion]:
    """Delete the services whose turn has come, look at those that drain, and return what is still to wait for."""
    run.when_throttled(lambda: service_refill_seconds(sum(each.phase == "waiting" for each in _ready(run))))
    looked_at: set[str] = set()
    while ready := [each for each in _ready(run) if each.name not in looked_at]:
        # Those still to delete go first, so that a throttled step does not look at all the draining ones again.
        batch = [each for each in ready if each.phase == "waiting"][:SERVICE_BURST] or ready[:_MOST_AT_ONCE]
        run.check_time()
        looked_at |= {each.name for each in batch}
        services = ecs.describe_services(run.cluster, [each.name for each in batch])
        is_orphaned = _is_cluster_gone(run, batch, services)
        for deletion in batch:
            with run.working_on(deletion.resource):
                if is_orphaned:
                    _mark_gone(run, deletion)
                else:
                    _advance(run, deletion, services.get(deletion.name))
    return _ready(run)


def seconds_to_wait(run: Run, draining: list[Deletion]) -> int:
    youngest = max(each.deleted_at or run.journal.locked_at or run.now for each in draining)
    seconds = max(drain_poll_seconds(run.now - youngest), debounce_seconds(len(draining)))
    is_confirming = any(run.now - since < absence.CONFIRM_SECONDS for since in run.journal.missing_since.values())
    return min(seconds, absence.CONFIRM_SECONDS) if is_confirming else seconds


def express_blocker(service: Service, code: Code = Code.REFUSED_BY_AWS) -> Problem:
    """Return the blocker for an Express service.

    Deleting an Express service also deletes a load balancer and security groups, which Ebbtide never may.
    """
    return Problem(
        code=code,
        resource=f"service/{service['serviceName']}",
        evidence="It is an Express service, which ECS manages together with its load balancer. "
        "ECS refuses DeleteService for it, so a teardown cannot delete or evict it.",
        remedy=f"Delete it with `aws ecs delete-express-gateway-service --service-arn {service['serviceArn']}`, "
        "then send the request again.",
    )


def _ready(run: Run) -> list[Deletion]:
    open_deletions = {each.name: each for each in run.journal.deletions if not each.is_over}
    return [each for each in open_deletions.values() if open_deletions.keys().isdisjoint(each.after)]


def _is_cluster_gone(run: Run, batch: list[Deletion], services: dict[str, Service]) -> bool:
    """Return whether the cluster has been deleted. Its services can still read DRAINING after that."""
    draining = (each for each in batch if services.get(each.name, {}).get("status") == "DRAINING")
    is_suspect = any(each.deleted_at is None or run.now - each.deleted_at > 30 for each in draining)
    # A cluster too new to show would hold an ACTIVE service, and a deleted one cannot.
    if not is_suspect or any(map(live.is_active, services.values())):
        return False
    is_missing = ecs.describe_cluster(run.cluster) is None
    return absence.is_believable(run, f"cluster/{run.cluster}", is_missing=is_missing) and is_missing


def _advance(run: Run, deletion: Deletion, service: Service | None) -> None:
    owned = run.state.services.get(deletion.name)
    if not absence.is_believable(run, deletion.resource, is_missing=service is None):
        return
    if deletion.phase == "waiting" and owned and not live.reflects(service, owned.latest_write, run.now):
        return
    if service is not None and service["createdAt"] < (deletion.created_at or 0) - 0.002:
        return  # A stale read, of the name's previous service.
    if service is None or live.is_gone(service):
        _mark_gone(run, deletion)
    elif not ownership.is_same_service(service, deletion.created_at):
        _leave(run, deletion, service)
    elif deletion.phase == "waiting" and live.is_active(service):
        _delete(run, deletion, service)
    else:
        since = deletion.deleted_at or run.now
        deletion.wait_for_drain(since)
        if stuck := blockers.stuck_drain(service, since, run.now):
            _block(run, deletion, stuck)
        elif run.past_deadline:
            _block(run, deletion, blockers.slow_drain(service, run.now - since))
        else:
            _set_status(run, deletion, f"DRAINING: {service['runningCount']} running")


def _delete(run: Run, deletion: Deletion, service: Service) -> None:
    if deletion.evicted:  # Claimed first, so that no stack can adopt it at the same moment.
        is_ours = run.store.claims.claim(run.cluster, deletion.resource, run.stack) == run.stack
    else:
        is_ours = ownership.tagged_owner(service) == run.owner
    if not is_ours:
        _leave(run, deletion, service)
        return
    try:
        ecs.call("DeleteService", cluster=run.cluster, service=deletion.name, force=True)
    except AwsError as error:
        if isinstance(error, Busy | Gone) and not run.past_deadline:  # If it is gone, the next look will show that.
            _set_status(run, deletion, f"waiting: {error.message}")
        else:
            problem = refusal(error, deletion.resource)
            _block(run, deletion, express_blocker(service) if live.is_managed_by_ecs(service) else problem)
            own_revisions.spare(run, service.get("taskDefinition", ""))
        return
    deletion.wait_for_drain(run.now)
    if owned := run.state.services.get(deletion.name):
        owned.unconfirmed_at = None
        owned.write = Write(at=run.now, deleted=True)
        owned.verified = False
    _set_status(run, deletion, f"DRAINING: {service['runningCount']} running")


def _mark_gone(run: Run, deletion: Deletion) -> None:
    deletion.mark_gone()
    _set_status(run, deletion, "deleted")


def _block(run: Run, deletion: Deletion, problem: Problem) -> None:
    deletion.mark_blocked()
    change_list.report_blocker(run, problem)


def _leave(run: Run, deletion: Deletion, service: Service) -> None:
    deletion.leave_alone()
    run.warn(ownership.not_owned(deletion.resource, was_owned=not deletion.evicted))
    own_revisions.spare(run, service.get("taskDefinition", ""))
    if deletion.deleted_at is None:
        change_list.drop_from_changes(run, deletion.resource)
    _set_status(run, deletion, "left alone")


def _set_status(run: Run, deletion: Deletion, status: str) -> None:
    if status != deletion.status:
        deletion.status = status
        run.note(deletion.resource, status)
