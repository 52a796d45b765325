"""Running tasks as a release has them, outside a deploy: in a job or a teardown."""

from ebbtide.decisions import live
from ebbtide.decisions._tasks import launch_of, released_revision, work_for
from ebbtide.decisions.task_definitions import definition_digest
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.journal import OneOffTask, Revision
from ebbtide.model.records import Release
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.resources.task_definitions.reading import describe_revision
from ebbtide.runtime.run import Run


def pinned_launch(run: Run, entry: Json, request: Request, release: Release) -> tuple[Json, Json]:
    """Return the task with the ARN of the release's revision, and that revision's definition."""
    launch = launch_of(entry, request.services)
    reference = launch.get("taskDefinition", "")
    arn = released_revision(entry, request, release) or _unchanged_since(run, request, reference)
    described = describe_revision(run, arn) if arn else None
    if described is None:
        evidence = f"ECS no longer has {arn}." if arn else f"The stack's release has no task definition {reference}."
        remedy = "Name a family that the stack uses, or deploy the stack again."
        resource = f"task/{entry['name']}"
        raise Rejected(Problem(code=Code.TASK_DEFINITION_MISSING, resource=resource, evidence=evidence, remedy=remedy))
    return launch | {"taskDefinition": arn}, live.definition_input(described)


def set_tasks(run: Run, launches: list[tuple[Json, Json]], tasks: list[OneOffTask] | None = None) -> None:
    """Make these the run's tasks. Their definitions are stored too, so that results hide the environment values."""
    journal = run.journal
    entries, definitions = map(list, zip(*launches, strict=True))
    desired = Request(stack=run.stack, tasks=entries, task_definitions=definitions)
    run.store.documents.put_request(run.id, desired, "desired")
    run.aim_at(desired)
    journal.is_expanded = True
    arns = (entry["taskDefinition"] for entry in entries)
    journal.revisions = {arn: Revision(family=live.family_of(arn), arn=arn) for arn in arns}
    journal.tasks = tasks or [work_for(*each) for each in launches]


def _unchanged_since(run: Run, request: Request, name: str) -> str | None:
    """A release of the first format has only its services' revisions. A family's latest may be a failed deploy's."""
    family = run.state.families.get(name)
    digests = [definition_digest(each) for each in request.task_definitions if each["family"] == name]
    return family.latest if family and family.digest in digests else None
