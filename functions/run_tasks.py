"""Run the one-off tasks in order, each exactly once, before any service changes."""

from ebbtide.decisions.pacing import POLL_SECONDS
from ebbtide.resources.tasks import running
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("tasks")
def handler(run: Run) -> Next:
    if running.waits_for_earlier_run(run):
        return Next.wait(POLL_SECONDS)
    for task in run.journal.tasks:
        if not task.done:
            running.advance(run, task)
        if not task.done:
            return Next.wait(running.seconds_to_pause(run, task) or POLL_SECONDS)
    running.record_all_done(run)
    return Next.done()
