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
from ebbtide.runtime import admission, leftovers, occupants
from ebbtide.runtime.definitions import describe_revision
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
        if not live.are_current(services, state.services, run.now):
            return Next.wait(5)
        _plan_services(run, services)
        journal.changes += [_deletes(f"task/{live.short_name(task['taskArn'])}") for task in occupants.own_tasks(run)]
        if cluster := occupants.own_cluster(run):
            _plan_cluster(run, cluster)
        left = (services[each.name] for each in journal.deletions if each.phase == "left")
        journal.spared_revisions += [service.get("taskDefinition", "") for service in left]
    _plan_revisions(run)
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
    journal, owned_services = run.journal, run.state.services
    for name, owned in owned_services.items():
        service = services.get(name)
        if service is None or live.is_gone(service):
            continue
        deletion = Deletion(name=name, created_at=service["createdAt"])
        if live.is_active(service) and not ownership.is_own_service(service, owned, run.owner):
            run.warn(ownership.not_owned(deletion.resource, was_owned=True))
            deletion.phase = "left"
        elif not ownership.is_same_service(service, owned.created_at):  # A DRAINING service may show no tags.
            continue
        else:
            deletion.after = [other for other, each in owned_services.items() if name in each.depends_on]
            owned.references = list(dict.fromkeys(owned.references + _references(run, service)))
            journal.changes.append(_deletes(deletion.resource))
            if run.options.dry_run and (obstacle := blockers.drain_obstacle(service)):
                run.report(obstacle)
        journal.deletions.append(deletion)


def _plan_cluster(run: Run, cluster: Json) -> None:
    journal, options, in_the_way = run.journal, run.options, []
    for foreign in occupants.foreign_services(run):
        if foreign.other_owner is None and any(fnmatchcase(foreign.name, pattern) for pattern in options.evict):
            _plan_eviction(run, foreign.service)
        else:
            journal.spared_revisions.append(foreign.service.get("taskDefinition", ""))
            in_the_way.append(foreign.problem)
    instances = ecs.container_instances(run.cluster)
    if options.dry_run:
        in_the_way += map(blockers.foreign_task, occupants.foreign_tasks(run))
    if options.release_instances:
        names = (live.short_name(each["containerInstanceArn"]) for each in instances)
        journal.changes += [_deletes(f"container-instance/{name}") for name in names]
    journal.changes.append(_deletes(f"cluster/{run.cluster}"))
    if options.dry_run:
        if in_the_way or not options.release_instances:
            in_the_way += occupants.instance_problems(run, instances)
        run.report(*in_the_way, *occupants.provider_problems(cluster))


def _plan_eviction(run: Run, service: Json) -> None:
    journal = run.journal
    eviction = Deletion(name=service["serviceName"], created_at=service["createdAt"], evicted=True)
    # If someone put it in the place of one of the stack's own, it is not left alone after all.
    journal.warnings = [each for each in journal.warnings if each.resource != eviction.resource]
    journal.deletions = [each for each in journal.deletions if each.name != eviction.name] + [eviction]
    journal.changes.append(_deletes(eviction.resource))


def _plan_revisions(run: Run) -> None:
    for name, family in run.state.families.items():
        kept = leftovers.kept_revisions(run, name, set(run.journal.spared_revisions))
        going = (arn for arn in family.revisions if arn not in kept)
        run.journal.changes += [_deletes(f"task-definition/{live.short_name(arn)}") for arn in going]
        for warning in kept.values() if run.options.dry_run else []:
            run.warn(warning)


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
