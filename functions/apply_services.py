"""Create, update or replace each service whose turn has come; after a failure, take it back."""

from ebbtide.resources.attempts import begin_attempt
from ebbtide.resources.services import applying, rollouts
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("services")
def handler(run: Run) -> Next:
    if run.past_deadline:
        applying.fail_those_out_of_time(run)
    if run.journal.undo is None and run.record.action != "restart":
        begin_attempt(run)
    started = rollouts.startable(run)
    if seconds := applying.apply_in_waves(run, started):
        return Next.wait(seconds)
    # Without a new deployment ECS has no event to send.
    expects_no_event = any(each.phase == "rolling" and not each.is_new_deployment for each in started)
    return rollouts.keep_waiting(run, soon=expects_no_event)
