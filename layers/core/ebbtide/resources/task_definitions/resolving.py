"""Which task definition revision each name in a request stands for."""

from dataclasses import dataclass, field
from typing import Literal, cast

from ebbtide.aws import ecs
from ebbtide.decisions.comparison import tag_changes
from ebbtide.decisions.intake.findings import listed
from ebbtide.decisions.live import definition_input, family_of, is_active, short_name
from ebbtide.decisions.ownership import Owner, tagged_owner
from ebbtide.decisions.releases import Target
from ebbtide.decisions.task_definitions import definition_differences, is_registered_as
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Service, TaskDefinition
from ebbtide.model.base import Json
from ebbtide.model.journal import Revision
from ebbtide.model.result import Change, FieldChange, Problem
from ebbtide.resources.task_definitions.reading import describe_revision
from ebbtide.runtime.run import Run


@dataclass
class Resolved:
    revision: Revision
    definition: Json
    change: Change | None = None
    is_own: bool = True
    owner: Owner | None = None
    """Whose tags a definition from outside the request has."""
    compatibilities: list[str] | None = None
    """ECS's own word on where a definition from outside the request can run."""

    @property
    def label(self) -> str:
        return self.revision.arn or f"{self.revision.family}:(new revision)"

    @property
    def as_ecs_judges(self) -> Json:
        """Return the definition with the compatibilities that ECS reports, which outrank Ebbtide's own rules."""
        return self.definition | ({"compatibilities": self.compatibilities} if self.compatibilities else {})


@dataclass
class Resolution:
    by_reference: dict[str, Resolved] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def resolve_revisions(run: Run, target: Target, services: dict[str, Service]) -> Resolution:
    """Find the revision that each task definition in the request stands for. `services` are the ACTIVE ones."""
    request = target.request
    resolution = Resolution()
    running: dict[str, list[str | None]] = {}
    for entry in request.services + request.tasks:
        if "taskDefinition" in entry:
            service = services.get(entry.get("serviceName", ""), {})
            running.setdefault(entry["taskDefinition"], []).append(service.get("taskDefinition"))
    released = [arn for release in run.state.releases[-1:] for arn in release.revisions.values()]
    known: dict[str, list[str]] = {}
    for arn in target.revisions + released:
        known.setdefault(family_of(arn), []).append(arn)

    for definition in request.task_definitions:
        family = definition["family"]
        in_use = [arn for arn in running.get(family, []) if arn and family_of(arn) == family]
        resolution.by_reference[family] = _reuse_or_register(run, definition, in_use + known.get(family, []))
    for reference in sorted(running.keys() - resolution.by_reference.keys()):
        others: list[TaskDefinition] = []
        described = describe_revision(run, reference) if ":" in reference else _newest_usable(run, reference, others)
        if described is None and run.record.action == "rollback" and (stored := stored_definition(run, reference)):
            described = cast(TaskDefinition, stored | {"taskDefinitionArn": reference, "status": "INACTIVE"})
        if described is None:
            absent = _missing(reference, "ECS has no such revision that this stack may use.")
            resolution.problems.append(_only_others(reference, others) if others else absent)
            continue
        arn = described["taskDefinitionArn"]
        family = described["family"]
        resolved = Resolved(Revision(family=family, arn=arn), definition_input(described))
        resolved.owner = tagged_owner(described)
        resolved.is_own = resolved.owner == run.owner
        resolved.compatibilities = described.get("compatibilities")
        if not is_active(described) and set(running[reference]) != {arn}:
            if run.record.action == "rollback":
                resolved.revision = Revision(family=family, copy_of=arn)
                resolved.change = Change(resource=f"task-definition/{family}", change="create")
            else:
                resolution.problems.append(_missing(reference, f"{short_name(arn)} has been deregistered."))
        resolution.by_reference[reference] = resolved
    return resolution


def stored_definition(run: Run, arn: str) -> Json | None:
    """Return the definition from which a release's revision was registered. ECS forgets one that is deleted."""
    family = family_of(arn)
    for release in reversed(run.state.releases):
        users = {name for name, revision in release.revisions.items() if revision == arn}
        request = run.store.documents.release(run.stack, release.run_id) if users else None
        if request and any(
            each["serviceName"] in users and each["taskDefinition"] == family for each in request.services
        ):
            for definition in request.task_definitions:
                if definition["family"] == family:
                    return definition
    return None


def _reuse_or_register(run: Run, definition: Json, candidates: list[str]) -> Resolved:
    family = definition["family"]
    resolved = Resolved(Revision(family=family, in_request=True), definition)
    owned = run.state.families.get(family)
    before = None
    for arn in dict.fromkeys([*candidates, *([owned.latest] if owned and owned.latest else [])]):
        described = describe_revision(run, arn)
        if described is None:
            continue
        found = definition_input(described)
        tagged = tagged_owner(described)
        before = before or found
        is_same = is_registered_as(definition, found, owned.digest if owned and owned.latest == arn else None)
        put, remove = tag_changes(definition.get("tags", []), owned.tags if owned else [], found.get("tags", []))
        if is_same and is_active(described) and (tagged == run.owner or (tagged is None and not put)):
            resolved.revision.arn = arn
            resolved.is_own = tagged is not None
            if resolved.is_own and (put or remove):
                resolved.revision.retag = True
                tags = FieldChange(field="tags", before=found.get("tags"), after=definition.get("tags"))
                resolved.change = _change(family, "update", [tags])
            return resolved
    if before and (differences := definition_differences(before, definition, run.options.reveal)):
        resolved.change = _change(family, "update", differences)
    else:
        resolved.change = _change(family, "create", definition_differences({}, definition, run.options.reveal))
    return resolved


def _newest_usable(run: Run, family: str, others: list[TaskDefinition]) -> TaskDefinition | None:
    """Return the family's newest ACTIVE revision that no other stack owns. Those passed over go in `others`."""
    for arn in ecs.list_revisions(family):
        described = describe_revision(run, arn)
        if described and is_active(described):
            if tagged_owner(described) in (None, run.owner):
                return described
            others.append(described)
    return None


def _change(family: str, change: Literal["create", "update"], details: list[FieldChange]) -> Change:
    fields = [detail.field for detail in details] if change == "update" else []
    return Change(resource=f"task-definition/{family}", change=change, fields=fields, details=details)


def _missing(reference: str, evidence: str) -> Problem:
    remedy = "Add the definition to taskDefinitions, or name an ACTIVE revision."
    resource = f"task-definition/{short_name(reference)}"
    return Problem(code=Code.TASK_DEFINITION_MISSING, resource=resource, evidence=evidence, remedy=remedy)


def _only_others(family: str, revisions: list[TaskDefinition]) -> Problem:
    stacks = listed(dict.fromkeys(owner.stack for owner in map(tagged_owner, revisions) if owner))
    newest = short_name(revisions[0]["taskDefinitionArn"])
    problem = _missing(family, f"Every ACTIVE revision of {family} belongs to another stack ({stacks}).")
    problem.evidence += " A family's name alone never stands for another stack's revision."
    problem.remedy = f"Name one as family:revision, such as {newest}, or add the definition to taskDefinitions."
    return problem
