"""After a failure, turn the run around: plan the way back for everything that it changed."""

from ebbtide.lifecycle import baking
from ebbtide.lifecycle.undoing import turn_back
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("rollBack")
def handler(run: Run) -> Next:
    baking.stop(run)
    turn_back(run)
    run.note(run.resource, "rolling back")
    return Next.done()
