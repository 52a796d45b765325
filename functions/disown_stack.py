"""Take Ebbtide's tags off everything that the stack owns, and leave it all running."""

from ebbtide.decisions.pacing import drain_poll_seconds
from ebbtide.resources.cluster.disowning import disown_cluster
from ebbtide.resources.services.disowning import disown_services
from ebbtide.resources.simple import removing
from ebbtide.resources.task_definitions.disowning import disown_families
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("disown")
def handler(run: Run) -> Next:
    removing.disown_all(run)
    if not disown_services(run):
        return Next.wait(5)
    if run.state.owns_cluster:
        disown_cluster(run)
    return Next.done() if disown_families(run) else Next.wait(drain_poll_seconds(run.seconds_waited()))
