"""Watch the services and alarms of a release that serves, until it has baked."""

from ebbtide.lifecycle import baking
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("bake")
def handler(run: Run) -> Next:
    return baking.look(run)
