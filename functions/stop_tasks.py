"""Stop the stack's one-off tasks and jobs, wait until all its tasks have STOPPED, and record what that frees."""

from functools import partial

from ebbtide.decisions import blockers
from ebbtide.decisions.pacing import stop_poll_seconds
from ebbtide.lifecycle import released
from ebbtide.lifecycle.waking import open_jobs
from ebbtide.resources import change_list
from ebbtide.resources.tasks import stopping, task_listing
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("stopTasks")
def handler(run: Run) -> Next:
    staying = {deletion.name for deletion in run.journal.deletions if deletion.phase in ("blocked", "left")}
    if not run.journal.cluster:
        released.note_stopped(run, staying)
        return Next.done()
    has_open_jobs = open_jobs(run.store, run.stack)  # Asked first: once they have ended, no task can start.
    lingering = stopping.stop_own_tasks(run)
    lingering += stopping.service_tasks(run, staying, partial(released.failed_request, run))
    if (lingering or has_open_jobs) and not run.past_deadline:
        return Next.wait(stop_poll_seconds(run.seconds_waited()))
    change_list.report_blocker(run, *map(blockers.lingering_task, lingering))
    if run.state.tasks_open is None and not run.journal.tasks:
        released.note_stopped(run, staying | {name for task in lingering if (name := task_listing.service_of(task))})
    return Next.done()
