"""A stack's releases: reading and replacing them, and working out the one that a run would add."""

from functools import partial

from ebbtide.decisions import live
from ebbtide.decisions._mixed_releases import release_digest
from ebbtide.decisions._rollback_choice import FOUND, left_changed, states_of
from ebbtide.decisions.comparison import is_equivalent
from ebbtide.decisions.explanation import _timestamp
from ebbtide.decisions.task_definitions import definition_digest
from ebbtide.lifecycle.deploy_plan import DeployPlan
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.records import Release
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.resources.simple import kinds
from ebbtide.resources.task_definitions.reading import describe_revision
from ebbtide.runtime.run import Run


def load_request(run: Run, release: Release) -> Request:
    request = run.store.documents.release(run.stack, release.run_id)
    if request is None:
        evidence = f"The request of the run {release.run_id} is no longer in the installation's bucket."
        remedy = "Deploy a whole request."
        raise Rejected(Problem(code=Code.NO_RELEASE, resource=run.resource, evidence=evidence, remedy=remedy))
    return request


def replace_releases(run: Run, kept: list[Release]) -> None:
    """The requests of the releases that drop out are deleted when the run ends."""
    dropped = {each.run_id for each in run.state.releases} - {each.run_id for each in kept}
    run.journal.dropped_releases += sorted(dropped)
    run.state.releases = kept


def states_of_deploy(run: Run, plan: DeployPlan) -> tuple[dict[str, str], str]:
    """A request that only spells a service differently keeps its state, or a step back would go nowhere."""
    contents = {reference: definition_digest(each.definition) for reference, each in plan.revisions.items()}
    states, rest = states_of(run.desired, contents)
    if not run.state.releases:
        return states, rest
    current = run.state.releases[-1]
    left = left_changed(run.state)
    changed = {each.resource for each in plan.changes if each.details or each.change in ("create", "run")}
    changed |= {each.resource for each in plan.changes if each.resource.startswith("task/")}
    changed |= {f"service/{name}" if (name := kinds.service_of(each)) else each for each in plan.resources.altered}
    for rollout in plan.rollouts:
        name = rollout.name
        is_same_revision = plan.services.get(name, {}).get("taskDefinition") == current.revisions.get(name)
        # A request that catches up with an operator's change alters nothing in ECS either, yet is another state.
        revision = {"taskDefinition": None}
        is_same_request = rollout.adopt or is_equivalent(
            rollout.applied | revision, rollout.desired | revision, "service"
        )
        is_same = is_same_revision and is_same_request and rollout.resource not in changed
        if is_same and name in current.services and name not in left:
            states[name] = current.services[name]
    return states, rest if changed else current.rest or rest


def say_what_it_returns_to(run: Run, plan: DeployPlan, target: Release) -> None:
    """Begin a rollback's timeline with its release, and the images that this means for each service that changes."""
    by_id = {each.run_id: each for each in run.state.releases}
    sources = [by_id.get(target.rewound.get(name, ""), target) for name in run.options.only or []] or [target]
    run.journal.returns_to = sources[0].deployed_by
    for run_id in dict.fromkeys(each.deployed_by for each in sources):
        run.note(run.resource, f"returning to {_described(run, run_id)}")
    for rollout in (each for each in plan.rollouts if each.kind != "keep"):
        if resolved := plan.revisions.get(rollout.desired.get("taskDefinition", "")):
            run.note(rollout.resource, f"returning to {', '.join(live.images_of(resolved.definition).values())}")


def _described(run: Run, run_id: str) -> str:
    if run_id.endswith(FOUND):
        return f"what the run {run_id.removesuffix(FOUND)} found when it adopted it"
    record = run.store.runs.get(run.stack, run_id)
    if record is None:
        return f"the release of the run {run_id}"
    when = _timestamp(record.finished_at or record.started_at)
    details = {"by": record.labels.get("actor") or record.sent_by, "commit": record.labels.get("commit")}
    return (
        f"the release of {when}"
        + "".join(f", {key} {each}" for key, each in details.items() if each)
        + f" (run {run_id})"
    )


def migrate_releases(run: Run) -> None:
    """Give releases of the first format their states. That format told services apart by their revisions' ARNs."""
    state = run.state
    if all(release.rest is not None for release in state.releases):
        return
    releases = [
        each
        if each.rest is not None
        else Release.model_validate(run.remember(f"release {each.run_id}", partial(_migrated, run, each)))
        for each in state.releases
    ]
    # It dropped a release that was rolled back whole, and marked a service that was rolled back alone.
    run_ids = [each.run_id for each in releases]
    escaped = set(state.escaped)
    for index, release in enumerate(releases):
        for name, source in release.rewound.items():
            passed = releases[run_ids.index(source) : index] if source in run_ids else []
            escaped |= {each.services[name] for each in passed if name in each.services}
        escaped -= set(release.services.values())
    state.escaped = sorted(escaped)
    state.releases = releases


def _migrated(run: Run, release: Release) -> Json:
    request = run.store.documents.release(run.stack, release.run_id)
    if request is None:
        return release.model_copy(update={"rest": ""}).to_json()
    contents = {each["family"]: definition_digest(each) for each in request.task_definitions}
    for entry in request.services:
        if "taskDefinition" in entry and entry["taskDefinition"] not in contents:
            arn = release.revisions[entry["serviceName"]]
            described = describe_revision(run, arn)
            contents[entry["taskDefinition"]] = (
                definition_digest(live.definition_input(described)) if described else arn
            )
    states, rest = states_of(request, contents)
    return release.model_copy(
        update={"services": states, "rest": rest, "digest": release_digest(states, rest)}
    ).to_json()
