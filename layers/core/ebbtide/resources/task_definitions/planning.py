"""Which revisions a deploy will register, retag or reuse."""

from ebbtide.decisions.releases import Target
from ebbtide.decisions.task_definitions import repeat_warnings
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.task_definitions.resolving import Resolved, resolve_revisions


def plan_revisions(draft: Draft, target: Target) -> dict[str, Resolved]:
    """Return the revision that each reference in the request stands for."""
    resolution = resolve_revisions(draft.run, target, draft.services)
    revisions = resolution.by_reference
    draft.problems += resolution.problems
    for resolved in revisions.values():
        resource = f"task-definition/{resolved.revision.family}"
        if resolved.change or resolved.revision.in_request:
            draft.add(resource, resolved.change)
        if resolved.revision.arn is None:
            draft.check_roles(resource, resolved.definition)
        if resolved.revision.in_request:
            draft.warnings += repeat_warnings(resolved.definition)
    return revisions
