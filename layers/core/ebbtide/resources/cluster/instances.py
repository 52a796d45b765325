"""Draining and deregistering the container instances of the stack's own cluster."""

from ebbtide.aws import ecs
from ebbtide.aws.calls import batches
from ebbtide.decisions.live import short_name
from ebbtide.decisions.refusals import refusal
from ebbtide.model._codes import Code
from ebbtide.model._ecs import ContainerInstance
from ebbtide.model.errors import AwsError, Busy
from ebbtide.model.result import Problem
from ebbtide.resources import change_list
from ebbtide.resources.cluster import providers
from ebbtide.runtime.run import Run

_SCALE_IN_SECONDS = 1200
"""Managed scaling removes an instance once it has been empty for 15 minutes."""
_RESERVE_SECONDS = 300


def awaits_scale_in(run: Run) -> bool:
    """Return whether to let managed scaling terminate the instances, which would run on if they were deregistered."""
    own = providers.in_teardown(run)
    scaled = [name for name, settings in own.items() if settings.get("managedScaling.status") == "ENABLED"]
    has_time = run.seconds_waited() < _SCALE_IN_SECONDS and run.now + _RESERVE_SECONDS < (run.journal.deadline or 0)
    if run.options.release_instances or not scaled or not has_time:
        return False
    count = sum(each.get("capacityProviderName") in scaled for each in _leaving(run))
    if count and run.journal.scratch.waiting_for != (
        text := f"waiting for managed scaling to remove {count} instances"
    ):
        run.journal.scratch.waiting_for = text
        run.note(f"cluster/{run.cluster}", text)
    return bool(count)


def release_next(run: Run) -> list[ContainerInstance]:
    """Drain the instances, deregister those without tasks, and return the rest."""
    instances = _leaving(run)
    try:
        _drain(run, [each for each in instances if each["status"] == "ACTIVE"])
    except AwsError as error:
        run.report(refusal(error, f"cluster/{run.cluster}"))
    return [each for each in instances if _has_tasks(each) or not _deregister(run, each)]


def give_up_the_rest(run: Run) -> None:
    change_list.drop_from_changes(run, *_planned(run) - set(run.journal.carried_out))


def _leaving(run: Run) -> list[ContainerInstance]:
    """Return the instances of the stack's own providers, or with `releaseInstances` all of them."""
    instances = ecs.container_instances(run.cluster)
    for resource in _planned(run) - set(map(_resource, instances)):  # By a step that died, or by terminating.
        change_list.mark_done(run, resource)
    own = providers.in_teardown(run)
    return [each for each in instances if run.options.release_instances or each.get("capacityProviderName") in own]


def _planned(run: Run) -> set[str]:
    return {each.resource for each in run.journal.changes if each.resource.startswith("container-instance/")}


def _drain(run: Run, instances: list[ContainerInstance]) -> None:
    for arns in batches((each["containerInstanceArn"] for each in instances), 10):
        run.check_time()
        reply = ecs.call(
            "UpdateContainerInstancesState", cluster=run.cluster, containerInstances=arns, status="DRAINING"
        )
        for each in reply.get("containerInstances", []):
            run.note(_resource(each), "DRAINING")


def _deregister(run: Run, instance: ContainerInstance) -> bool:
    with run.working_on(_resource(instance)):
        arn = instance["containerInstanceArn"]
        try:
            ecs.call("DeregisterContainerInstance", cluster=run.cluster, containerInstance=arn)
        except Busy:
            return False
        except AwsError as error:
            # Terminating an instance deregisters it, and its Auto Scaling group may just have done that.
            if arn in {each["containerInstanceArn"] for each in ecs.container_instances(run.cluster)}:
                change_list.report_blocker(run, refusal(error, run.resource))
                return False
        change_list.mark_done(run, run.resource)
        run.note(run.resource, "deregistered")
        if (provider := instance.get("capacityProviderName")) in providers.in_teardown(run):
            run.warn(_left_running(f"capacity-provider/{provider}"))
        return True


def _left_running(resource: str) -> Problem:
    evidence = "Its instances were taken out of the cluster, and still run in its Auto Scaling group."
    remedy = "Scale the group to 0, or they go on costing. They may be protected from scale-in."
    return Problem(code=Code.INSTANCES_LEFT_RUNNING, resource=resource, evidence=evidence, remedy=remedy)


def _has_tasks(instance: ContainerInstance) -> bool:
    return bool(instance.get("runningTasksCount") or instance.get("pendingTasksCount"))


def _resource(instance: ContainerInstance) -> str:
    return f"container-instance/{short_name(instance['containerInstanceArn'])}"
