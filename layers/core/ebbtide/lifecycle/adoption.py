"""What an adoption finds counts as a release, so that a rollback can return to it."""

from typing import Any

from ebbtide.decisions import live, releases
from ebbtide.decisions._mixed_releases import Source, mixed, release_digest
from ebbtide.decisions._rollback_choice import FOUND, states_of
from ebbtide.decisions.service_changes import CAPACITY
from ebbtide.decisions.task_definitions import definition_digest
from ebbtide.lifecycle.deploy_plan import DeployPlan
from ebbtide.lifecycle.release_history import load_request, replace_releases
from ebbtide.model.base import Json
from ebbtide.model.records import Release
from ebbtide.model.request import Request
from ebbtide.resources.simple import kinds
from ebbtide.resources.simple.comparing import without_owner
from ebbtide.resources.task_definitions.reading import describe_revision
from ebbtide.runtime.run import Run


def found_release_id(run: Run) -> str:
    return run.id + FOUND


def record_found_release(run: Run, plan: DeployPlan) -> None:
    adopted = {each.name: _found_service(run, plan, each.name, each.desired) for each in plan.rollouts if each.adopt}
    state = run.state
    if (
        not adopted
        or run.record.action != "deploy"
        or found_release_id(run) in [each.run_id for each in state.releases]
    ):
        return
    if state.releases:
        base = Source(state.releases[-1], load_request(run, state.releases[-1]))
    else:
        base = _source(run, _found_cluster(run, plan), [], [], {})
    found = mixed(base, adopted)
    release = found.release.model_copy(
        update={"run_id": found_release_id(run), "first_run_id": None, "origin_run_id": None}
    )
    run.store.documents.put_release(run.stack, release.run_id, found.request)
    replace_releases(run, releases._with_release(state.releases, release))


def record_found_resources(run: Run) -> None:
    """Add the simple resources that this deploy adopted to the release before it, which ran with them as they were."""
    adopted = [work for work in run.journal.resources if work.adopt]
    earlier = (run.journal.earlier_releases or [])[-1:]
    if not adopted or not earlier or not (request := run.store.documents.release(run.stack, earlier[0].run_id)):
        return
    document = request.to_wire()
    for work in adopted:
        kind, name = kinds.parse(work.resource)
        # As with a service, only the fields that are taken over are named.
        fields = {*work.desired, *kind.TRAITS.naming_fields}
        named = {field: value for field, value in (work.found or {}).items() if field in fields}
        kind.add_to_request(document, name, without_owner(named))
    run.store.documents.put_release(run.stack, earlier[0].run_id, Request.model_validate(document))


def _found_service(run: Run, plan: DeployPlan, name: str, requested: Json) -> Source:
    settings = live.settings_of(plan.services[name])
    # A field that a release names is reset once a later one leaves it out, so only those being taken over are named.
    named = requested | (dict.fromkeys(CAPACITY) if requested.keys() & set(CAPACITY) else {})
    entry = {"serviceName": name} | _only_named(settings, named)
    arn = settings.get("taskDefinition")
    described = describe_revision(run, arn) if arn else None
    definitions = [live.definition_input(described)] if described else []
    if arn:
        entry["taskDefinition"] = described["family"] if described else arn
    source = _source(run, run.desired.cluster, [entry], definitions, {name: arn} if arn else {})
    if deployment := live.primary(plan.services[name]):
        source.release.deployments[name] = deployment["id"]
    return source


def _found_cluster(run: Run, plan: DeployPlan) -> Json | str | None:
    requested = run.desired.cluster
    if not isinstance(requested, dict):
        return requested
    changes = (each for each in plan.changes if each.resource == f"cluster/{run.cluster}")
    before = {detail.field: detail.before for change in changes for detail in change.details}
    return _only_named(requested | before, requested)


def _only_named(found: Json, named: Json) -> Json:
    """Keep the fields, tags and members of the deployment configuration that `named` has too."""
    kept: dict[str, Any] = {key: value for key, value in found.items() if key in named and value is not None}
    if "tags" in kept:
        keys = {tag["key"] for tag in named["tags"]}
        kept["tags"] = [tag for tag in kept["tags"] if tag["key"] in keys]
    if "deploymentConfiguration" in kept:
        kept["deploymentConfiguration"] = _only_named(kept["deploymentConfiguration"], named["deploymentConfiguration"])
    return kept


def _source(run: Run, cluster: Json | str | None, services: list[Json], definitions: list[Json], arns: Json) -> Source:
    request = Request(
        stack=run.stack, cluster=cluster, services=services, task_definitions=definitions, options=run.desired.options
    )
    states, rest = states_of(request, {each["family"]: definition_digest(each) for each in definitions})
    run_id = found_release_id(run) if services else ""
    release = Release(run_id=run_id, digest=release_digest(states, rest), services=states, revisions=arns, rest=rest)
    return Source(release, request)
