"""Set services' counts without the stack's lock, and see that the tasks come."""

from ebbtide.decisions.pacing import drain_poll_seconds
from ebbtide.lifecycle.notices import warn_if_unknown
from ebbtide.lifecycle.on_call_plans import check_still_own, plan_scale
from ebbtide.resources.services import resizing
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("scale")
def handler(run: Run) -> Next:
    if not run.journal.rollouts:
        warn_if_unknown(run)
        plan_scale(run)
        if run.options.dry_run:
            return Next.done()
        run.save()  # A repeat would no longer see what the counts were.
    else:
        check_still_own(run)
    resizing.write_counts(run)
    return Next.done() if resizing.are_serving(run) else Next.wait(2 + drain_poll_seconds(run.seconds_waited()))
