"""Delete or give up the simple resources, such as routes, once the services that use them have gone.

A teardown removes the schedules before anything else.
"""

from ebbtide.resources.simple import removing
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("removeFirst", "removeResources")
def handler(run: Run) -> Next:
    seconds = removing.remove_all(run)
    return Next.wait(seconds) if seconds else Next.done()
