"""Drain and deregister the container instances of the stack's own cluster. They are never terminated."""

from ebbtide.aws import ecs
from ebbtide.aws.calls import batches
from ebbtide.decisions.live import short_name
from ebbtide.decisions.pacing import drain_poll_seconds
from ebbtide.runtime import occupants
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("instances")
def handler(run: Run) -> Next:
    # What is in the way is named by the step that deletes the cluster.
    if occupants.own_cluster(run) is None or occupants.foreign_problems(run):
        return Next.done()
    instances = ecs.container_instances(run.cluster)
    for batch in batches([each["containerInstanceArn"] for each in instances if each["status"] == "ACTIVE"], 10):
        run.check_time()
        reply = ecs.call(
            "UpdateContainerInstancesState", cluster=run.cluster, containerInstances=batch, status="DRAINING"
        )
        for each in reply.get("containerInstances", []):
            run.note(f"container-instance/{short_name(each['containerInstanceArn'])}", "DRAINING")
    busy = [each for each in instances if each.get("runningTasksCount", 0) + each.get("pendingTasksCount", 0)]
    for instance in (each for each in instances if each not in busy):
        with run.working_on(f"container-instance/{short_name(instance['containerInstanceArn'])}"):
            ecs.call(
                "DeregisterContainerInstance", cluster=run.cluster, containerInstance=instance["containerInstanceArn"]
            )
            run.note(run.resource, "deregistered")
    if not busy or run.past_deadline or run.journal.problems:
        return Next.done()
    return Next.wait(drain_poll_seconds(run.now - run.remember("since", lambda: run.now)))
