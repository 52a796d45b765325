"""Registering and retagging revisions, forwards or back."""

from collections.abc import Iterator

from ebbtide.aws import ecs
from ebbtide.decisions.comparison import tag_changes
from ebbtide.decisions.live import definition_input, images_of, short_name
from ebbtide.decisions.pacing import definition_refill_seconds
from ebbtide.decisions.refusals import refusal
from ebbtide.decisions.task_definitions import definition_digest, roles_of
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Busy, Failed, NotYetVisible
from ebbtide.model.journal import Revision
from ebbtide.model.result import Problem
from ebbtide.resources.task_definitions.resolving import stored_definition
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import VISIBILITY_SECONDS


def unwritten(run: Run) -> Iterator[tuple[str, Json]]:
    """Yield the reference of each revision that is still to be written, with its definition from the request."""
    revisions = run.journal.revisions
    requested = {definition["family"]: definition for definition in run.desired.task_definitions}
    run.when_throttled(lambda: definition_refill_seconds(sum(each.arn is None for each in revisions.values())))
    for reference, revision in revisions.items():
        if revision.arn is None or revision.retag:
            yield reference, requested.get(revision.family, {})


def write(run: Run, reference: str, definition: Json) -> Failed | None:
    """Write one revision. Going back, a failure is returned and not raised, so that other services still return."""
    revision = run.journal.revisions[reference]
    try:
        with run.working_on(f"task-definition/{revision.family}"):
            if run.journal.undo is None:
                _write(run, revision, definition)
            else:
                _write_back(run, revision, definition)
    except (AwsError, Failed) as error:
        if not run.is_going_back or _may_pass(run, reference, error):
            raise
        reason = error if isinstance(error, Failed) else Failed(refusal(error, run.resource))
        run.work_on_stack()
        run.report(*reason.problems)
        return reason
    return None


def _write(run: Run, revision: Revision, definition: Json) -> None:
    revision.is_written = True
    if revision.copy_of:
        _register(run, revision, _original(run, revision.copy_of))
    else:
        _bring_up_to_date(run, revision, definition)


def _write_back(run: Run, revision: Revision, definition: Json) -> None:
    if revision.copy_of and revision.family_before is None:
        _register(run, revision, _original(run, revision.copy_of))
    elif revision.arn and revision.family_before and revision.is_written:
        tags = definition.get("tags", [])
        earlier = revision.family_before.tags
        ecs.retag(revision.arn, earlier, tag_changes(earlier, tags, tags)[1])
        revision.retag = False


def _may_pass(run: Run, reference: str, error: Exception) -> bool:
    """Return whether a refused write is still worth trying again.

    The wait ends a little before the step's own patience would, since that would stop the other services too.
    """
    if not isinstance(error, Busy | NotYetVisible) or run.past_deadline:
        return False
    return run.now - run.journal.scratch.refused_since.setdefault(reference, run.now) < VISIBILITY_SECONDS / 2


def _bring_up_to_date(run: Run, revision: Revision, definition: Json) -> None:
    family = run.state.families.get(revision.family)
    tags = definition.get("tags", [])
    if revision.arn is None:
        _register(run, revision, definition)
    else:
        earlier = family.tags if family else []
        ecs.retag(revision.arn, tags, tag_changes(tags, earlier, earlier)[1])
        revision.retag = False
    if family:
        family.latest = revision.arn
        family.digest = definition_digest(definition)
        family.tags = tags


def _register(run: Run, revision: Revision, definition: Json) -> None:
    reply = ecs.call("RegisterTaskDefinition", **definition | {"tags": definition.get("tags", []) + run.owner.tags})
    arn = revision.arn = reply["taskDefinition"]["taskDefinitionArn"]
    family = run.state.families[revision.family]
    family.revisions.append(arn)
    family.roles = sorted({*family.roles, *roles_of(reply["taskDefinition"])})
    run.journal.images[arn] = images_of(definition)
    origin = f", a copy of the deregistered {short_name(revision.copy_of)}" if revision.copy_of else ""
    run.note(run.resource, f"registered {short_name(arn)}{origin}")


def _original(run: Run, arn: str) -> Json:
    described = ecs.describe_task_definition(arn) or stored_definition(run, arn)
    if described is None:
        evidence = f"{short_name(arn)} has been deleted."
        remedy = "Deploy a request that holds the definition."
        raise Failed(
            Problem(code=Code.TASK_DEFINITION_MISSING, resource=run.resource, evidence=evidence, remedy=remedy)
        )
    return definition_input(described)
