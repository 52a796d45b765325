"""Delete services, dependants first, and wait while any still drains. ECS has no event for the end of that."""

from ebbtide.resources.attempts import begin_attempt
from ebbtide.resources.services import deleting
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("deleteServices")
def handler(run: Run) -> Next:
    if run.record.action != "teardown":
        begin_attempt(run)
    draining = deleting.delete_next(run)
    return Next.wait(deleting.seconds_to_wait(run, draining)) if draining else Next.done()
