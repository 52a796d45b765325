"""Deregister the stack's own revisions: all of them in a teardown, and the surplus after a deploy.

A teardown ends here, so this is also where it lists what it has released.
"""

from ebbtide.decisions.pacing import drain_poll_seconds
from ebbtide.lifecycle.released import record_released
from ebbtide.lifecycle.stack_state import revisions_relied_on
from ebbtide.resources.task_definitions.deregistering import deregister_unused
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("revisions")
def handler(run: Run) -> Next:
    is_teardown = run.record.action == "teardown"
    if not deregister_unused(run, relied_on=set() if is_teardown else revisions_relied_on(run)):
        return Next.wait(drain_poll_seconds(run.seconds_waited()))
    if is_teardown:
        record_released(run)
    return Next.done()
