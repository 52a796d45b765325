"""Work out what a teardown removes, and for a dry run what would block it."""

from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial

from ebbtide.aws import ecs, neighbours
from ebbtide.decisions import blockers, live, ownership
from ebbtide.decisions.order import superseded
from ebbtide.decisions.task_definitions import roles_of
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError
from ebbtide.model.journal import Deletion, Stage
from ebbtide.model.result import Change, Released
from ebbtide.runtime import admission, occupants
from ebbtide.runtime.revisions import describe_revision
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("plan")
def handler(run: Run) -> Next:
    journal, state = run.journal, run.state
    if journal.expiry is not None:
        _check_expiry(run)
    admission.check_turn(run)
    journal.cluster, journal.deletions, journal.changes, journal.spared_revisions = state.cluster, [], [], []
    if state.cluster:
        services = ecs.describe_services(run.cluster, state.services)
        # Only a missing service is in doubt: it may be too new to show.
        if not all(
            name in services or live.reflects(None, each.write, run.now) for name, each in state.services.items()
        ):
            return Next.wait(5)
        _plan_services(run, services)
        journal.changes += [_deletes(f"task/{live.short_name(task['taskArn'])}") for task in occupants.own_tasks(run)]
        if occupants.own_cluster(run):
            _plan_cluster(run)
    revisions = (arn for family in state.families.values() for arn in family.revisions)
    journal.changes += [_deletes(f"task-definition/{live.short_name(arn)}") for arn in revisions]
    if not run.options.dry_run:
        admission.take_effect(run)
        needed: dict[Stage, object] = {
            "deleteServices": journal.deletions,
            "stopTasks": state.cluster,
            "instances": state.owns_cluster and run.options.release_instances,
            "deleteCluster": state.owns_cluster,
            "revisions": state.families,
        }
        journal.pending += [stage for stage, work in needed.items() if work]
    return Next.done()


def _check_expiry(run: Run) -> None:
    is_deploy_waiting = any(each.action == "deploy" and each.takes_lock for each in run.store.runs.open_runs(run.stack))
    if run.head.expires_at != run.journal.expiry or is_deploy_waiting:
        raise superseded(run.record, "The expiry has lapsed: a later deploy has started or is waiting.")


def _plan_services(run: Run, services: dict[str, Json]) -> None:
    journal, dependants = run.journal, dict[str, list[str]]()
    for name, owned in run.state.services.items():
        for needed in owned.depends_on:
            dependants.setdefault(needed, []).append(name)
    for name, owned in run.state.services.items():
        service = services.get(name)
        if service is None or live.is_gone(service):
            continue
        if not live.is_active(service):  # A DRAINING service may show no tags.
            is_own = ownership.is_same_service(service, owned.created_at)
        elif not (is_own := ownership.is_own_service(service, owned, run.owner)):
            run.warn(ownership.not_owned(f"service/{name}", was_owned=True))
            journal.spared_revisions.append(service.get("taskDefinition", ""))
        if is_own:
            owned.references = _references(run, service)
            journal.deletions.append(
                Deletion(name=name, created_at=service["createdAt"], after=dependants.get(name, []))
            )
            journal.changes.append(_deletes(f"service/{name}"))
            if run.options.dry_run and (obstacle := blockers.drain_obstacle(service)):
                run.report(obstacle)


def _plan_cluster(run: Run) -> None:
    journal = run.journal
    for foreign in occupants.foreign_services(run, {deletion.name for deletion in journal.deletions}):
        if foreign.other_owner is None and any(fnmatchcase(foreign.name, pattern) for pattern in run.options.evict):
            journal.deletions.append(Deletion(name=foreign.name, created_at=foreign.service["createdAt"], evicted=True))
            journal.changes.append(_deletes(f"service/{foreign.name}"))
        else:
            journal.spared_revisions.append(foreign.service.get("taskDefinition", ""))
    instances = ecs.container_instances(run.cluster)
    if run.options.release_instances:
        journal.changes += [
            _deletes(f"container-instance/{live.short_name(each['containerInstanceArn'])}") for each in instances
        ]
    journal.changes.append(_deletes(f"cluster/{run.cluster}"))
    if run.options.dry_run:
        in_the_way = occupants.foreign_problems(run)
        if in_the_way or not run.options.release_instances:
            in_the_way += [
                blockers.registered_instance(each, was_asked=run.options.release_instances) for each in instances
            ]
        run.report(*in_the_way, *occupants.provider_problems(run))


def _references(run: Run, service: Json) -> list[Released]:
    definition = describe_revision(run, service["taskDefinition"]) if service.get("taskDefinition") else None
    found = blockers.references_of(live.settings_of(service), roles_of(definition or {}), run.role_prefix)
    for group in [each.id for each in found if each.type == "targetGroup"]:
        found += [Released(type="loadBalancer", id=arn) for arn in run.remember(group, partial(_balancers_of, group))]
    return found


def _balancers_of(target_group: str) -> list[str]:
    with suppress(AwsError):  # The target group may have gone first.
        return neighbours.load_balancers_of(target_group)
    return []


def _deletes(resource: str) -> Change:
    return Change(resource=resource, change="delete")
