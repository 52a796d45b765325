"""Delete or give up the simple resources, such as log groups, once the services that use them have gone."""

from ebbtide.resources.simple import removing
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("removeResources")
def handler(run: Run) -> Next:
    removing.remove_all(run)
    return Next.done()
