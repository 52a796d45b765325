"""Run one task of the stack's release, and follow it to its end or its time limit."""

from ebbtide.decisions.pacing import _job_poll_seconds
from ebbtide.lifecycle import jobs
from ebbtide.model.errors import AwsError
from ebbtide.resources.tasks import running
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("job")
def handler(run: Run) -> Next:
    if any(task.arns for task in run.journal.tasks):
        return _advance(run)
    try:
        return _advance(run)
    finally:
        jobs.close_if_aborted(run)


def _advance(run: Run) -> Next:
    jobs.check_not_torn_down(run)
    if not run.journal.tasks:
        jobs.plan(run)
    [task] = run.journal.tasks
    if not task.arns:
        jobs.keep_revision(run)
    try:
        running.advance(run, task)
    except AwsError as error:
        jobs.plan_again(run, error)
        return Next.wait(5)
    if task.done:
        return Next.done()
    return Next.wait(running.seconds_to_wait(run, task, _job_poll_seconds(run.seconds_waited())))
