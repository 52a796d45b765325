"""Delete the stack's own cluster, or name everything that keeps it."""

from ebbtide.decisions.pacing import drain_poll_seconds
from ebbtide.resources.cluster import deleting
from ebbtide.resources.tasks import task_listing
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("deleteCluster")
def handler(run: Run) -> Next:
    if deleting.try_to_delete(run):
        return Next.done()
    task_listing.forget_reads(run)
    return Next.wait(drain_poll_seconds(run.seconds_waited()))
