"""Cancel, continue, freeze and unfreeze. They take no lock, so they work while a run is stuck."""

from ebbtide.decisions.order import superseded
from ebbtide.lifecycle.continuing import go_on
from ebbtide.lifecycle.notices import stack_notices
from ebbtide.lifecycle.waking import wake_cancelled
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("control")
def handler(run: Run) -> Next:
    stacks = run.store.stacks
    record = run.record
    run.replace_warnings(stack_notices(run))
    if record.action == "continue":
        go_on(run)
    elif record.action == "cancel":
        stacks.cancel(run.stack, record.requested_at)
        open_runs = run.store.runs.open_runs(run.stack)
        earlier = [each.run_id for each in open_runs if each.takes_lock and each.requested_at < record.requested_at]
        wake_cancelled(run, earlier)
        run.note(run.resource, f"cancelling {', '.join(earlier)}" if earlier else "no run is open")
        for job in (each for each in open_runs if each.action == "run"):
            run.note(run.resource, f"the job {job.run_id} goes on; to stop it, abort its execution")
    elif stacks.freeze(run.stack, record.action == "freeze", record.requested_at, record.reason):
        run.note(run.resource, "frozen" if record.action == "freeze" else "unfrozen")
    else:
        raise superseded(record, "A newer freeze or unfreeze has already been applied.")
    return Next.done()
