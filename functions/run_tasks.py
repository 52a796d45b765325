"""Run the one-off tasks in order, each exactly once: before or after the services change, or in a teardown."""

from ebbtide.decisions.pacing import POLL_SECONDS, drain_poll_seconds
from ebbtide.lifecycle import alarms, teardown_tasks
from ebbtide.resources.tasks import running
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("tasks", "afterTasks", "teardownTasks")
def handler(run: Run) -> Next:
    if run.journal.stage == "teardownTasks":
        with teardown_tasks.blocking(run):
            result = _advance(run, drain_poll_seconds(run.seconds_waited()))
        if result.is_done:
            teardown_tasks.record_done(run)
        return result
    alarms.glance(run)
    if running.waits_for_earlier_run(run):
        return Next.wait(POLL_SECONDS)
    result = _advance(run, POLL_SECONDS)
    if result.is_done and run.journal.stage == "tasks":
        teardown_tasks.remember_unproven(run)
    return result


def _advance(run: Run, poll_seconds: int) -> Next:
    for task in (each for each in run.journal.tasks if each.is_after == (run.journal.stage == "afterTasks")):
        if not task.done:
            running.advance(run, task)
        if not task.done:
            return Next.wait(running.seconds_to_wait(run, task, poll_seconds))
    running.record_all_done(run)
    return Next.done()
