"""Reading task definitions, once each and within ECS's rate."""

import time
from functools import partial

from ebbtide.aws import ecs
from ebbtide.decisions.live import images_of
from ebbtide.decisions.pacing import definition_read_delay
from ebbtide.model._ecs import TaskDefinition
from ebbtide.runtime.run import Run


def describe_revision(run: Run, reference: str) -> TaskDefinition | None:
    described = run.remember(f"definition {reference}", partial(_read, run, reference))
    if described:
        run.journal.images[described["taskDefinitionArn"]] = images_of(described)
    return described


def _read(run: Run, reference: str) -> TaskDefinition | None:
    if seconds := definition_read_delay(run.count_definition_read(), run.now - run.step_began_at):
        time.sleep(seconds)
    return ecs.describe_task_definition(reference)
