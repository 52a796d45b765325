"""Look at the services that are rolling out, and judge each by its deployment id."""

from ebbtide.lifecycle import alarms
from ebbtide.resources.services import glancing
from ebbtide.resources.services.watching import watch
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("rollout")
def handler(run: Run) -> Next:
    alarms.glance(run)
    if seconds := glancing.seconds_to_skip(run):
        return Next.await_event(timeout=seconds, debounce=glancing.DEBOUNCE_SECONDS)
    return watch(run)
