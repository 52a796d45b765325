"""Drain and deregister the container instances of the stack's own cluster. Ebbtide terminates none."""

from ebbtide.decisions.pacing import drain_poll_seconds
from ebbtide.resources.cluster import contents, instances
from ebbtide.resources.tasks import task_listing
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("instances")
def handler(run: Run) -> Next:
    if contents.own_cluster(run) and not contents.foreign_problems(run):
        if not run.journal.problems and instances.awaits_scale_in(run):
            task_listing.forget_reads(run)
            return Next.wait(30)
        busy = instances.release_next(run)
        # Tasks that a blocker keeps will not stop, however long the wait.
        if busy and not run.past_deadline and not run.journal.problems:
            task_listing.forget_reads(run)
            return Next.wait(drain_poll_seconds(run.seconds_waited()))
    instances.give_up_the_rest(run)  # The step that deletes the cluster names whatever is left.
    return Next.done()
