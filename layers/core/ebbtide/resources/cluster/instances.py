"""Draining and deregistering the container instances of the stack's own cluster."""

from ebbtide.aws import ecs
from ebbtide.aws.calls import batches
from ebbtide.decisions.live import short_name
from ebbtide.decisions.refusals import refusal
from ebbtide.model._ecs import ContainerInstance
from ebbtide.model.errors import AwsError, Busy
from ebbtide.resources import change_list
from ebbtide.runtime.run import Run


def release_next(run: Run) -> list[ContainerInstance]:
    """Drain the instances, deregister those without tasks, and return the rest."""
    instances = ecs.container_instances(run.cluster)
    for resource in _planned(run) - set(map(_resource, instances)):  # By a step that died, or by terminating.
        change_list.mark_done(run, resource)
    try:
        _drain(run, [each for each in instances if each["status"] == "ACTIVE"])
    except AwsError as error:
        run.report(refusal(error, f"cluster/{run.cluster}"))
    return [each for each in instances if _has_tasks(each) or not _deregister(run, each)]


def give_up_the_rest(run: Run) -> None:
    change_list.drop_from_changes(run, *_planned(run) - set(run.journal.carried_out))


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
        return True


def _has_tasks(instance: ContainerInstance) -> bool:
    return bool(instance.get("runningTasksCount") or instance.get("pendingTasksCount"))


def _resource(instance: ContainerInstance) -> str:
    return f"container-instance/{short_name(instance['containerInstanceArn'])}"
