"""Register the revisions that the run needs. Each service gets the ARN that ECS returned, never `latest`."""

from ebbtide.resources.services import rollouts
from ebbtide.resources.task_definitions import registering
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("taskDefinitions")
def handler(run: Run) -> Next:
    for reference, definition in registering.unwritten(run):
        if failure := registering.write(run, reference, definition):
            users = (each for each in run.journal.active if each.desired.get("taskDefinition") == reference)
            rollouts.fail(run, *((each, failure) for each in users if not each.is_over))
    return Next.done()
