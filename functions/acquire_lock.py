"""Wait for this run's turn on the stack: one run at a time, oldest request first."""

from ebbtide.decisions.releases import may_roll_back
from ebbtide.lifecycle import baking, locking
from ebbtide.lifecycle.open_deploys import cancel_earlier_deploys, earlier_deploys
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("lock")
def handler(run: Run) -> Next:
    baking.check_may_restart(run)
    queue = locking.read_queue(run)
    if run.record.action == "rollback" and earlier_deploys(run, queue.waiting):
        if run.can_turn_back:  # It cancels them only once a trial plan has shown that it will not be refused.
            run.journal.interrupt_with("plan")
            return Next()
        if may_roll_back(run.request, run.state):
            cancel_earlier_deploys(run)
    if locking.take_lock(run, queue):
        return Next.done()
    return Next.wait(locking.seconds_to_wait(run, queue))
