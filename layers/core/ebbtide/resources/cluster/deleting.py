"""Deleting the stack's own cluster, or naming everything that keeps it."""

from ebbtide.aws import ecs
from ebbtide.decisions import blockers
from ebbtide.decisions.refusals import refusal
from ebbtide.model._ecs import Cluster
from ebbtide.model.errors import AwsError, Busy, Gone
from ebbtide.model.result import Problem
from ebbtide.resources import change_list
from ebbtide.resources.cluster import contents
from ebbtide.runtime.run import Run

_USUAL_REFUSAL_SECONDS = 30


def try_to_delete(run: Run) -> bool:
    """Return whether the cluster is dealt with: gone, or reported as blocked."""
    resource = f"cluster/{run.cluster}"
    cluster = contents.own_cluster(run)
    since = run.now - run.seconds_waited()
    if cluster is None:
        if resource not in run.journal.missing_since:  # It is there, and is no longer the stack's.
            return _give_up(run, [])
        change_list.mark_done(run, resource)
        return True
    said = "The cluster is DEPROVISIONING."
    if cluster["status"] != "DEPROVISIONING":
        if (obstacles := _obstacles(run, cluster)) or run.journal.problems:
            return _give_up(run, obstacles)
        try:
            if _delete(run):
                run.note(resource, "deleted")
                return True
        except (Busy, Gone) as error:
            # ECS refuses for a while after the last thing in the cluster has gone from every list. And if it says
            # that the cluster is not there, the next look has to agree.
            said = error.message
        except AwsError as error:
            return _give_up(run, _refusals(cluster, error, resource))
    if run.past_deadline:
        return _give_up(run, [*_still_leaving(run, run.now - since), blockers.busy_cluster(run.cluster, said)])
    if run.now - since >= _USUAL_REFUSAL_SECONDS and (stuck := _stuck_drains(run, since)):
        return _give_up(run, stuck)
    if run.journal.scratch.waiting_for != said:
        run.journal.scratch.waiting_for = said
        run.note(resource, f"waiting: {said}")
    return False


def _obstacles(run: Run, cluster: Cluster) -> list[Problem]:
    named = {problem.resource for problem in run.journal.problems}
    found = contents.foreign_problems(run)
    found += contents.capacity_problems(run, cluster, ecs.container_instances(run.cluster))
    return [problem for problem in found if problem.resource not in named]


def _stuck_drains(run: Run, since: float) -> list[Problem]:
    drains = (blockers.stuck_drain(service, since, run.now) for service in contents.unlisted_services(run))
    return [problem for problem in drains if problem]


def _still_leaving(run: Run, seconds: float) -> list[Problem]:
    drains = [blockers.slow_drain(service, seconds) for service in contents.unlisted_services(run)]
    return drains or [blockers.lingering_task(task) for task in contents.stopping_tasks(run)]


def _delete(run: Run) -> bool:
    run.state.cluster_taken_at = None  # It has been seen, so from now on its absence can be believed.
    run.save()
    status = ecs.call("DeleteCluster", cluster=run.cluster)["cluster"]["status"]
    change_list.mark_done(run, f"cluster/{run.cluster}")
    return bool(status == "INACTIVE")


def _refusals(cluster: Cluster, error: AwsError, resource: str) -> list[Problem]:
    is_scoped = "Cluster Scoped Capacity Providers" in error.message  # This comes as a plain ClientException.
    is_held = is_scoped or error.code == "ClusterContainsCapacityProviderException"
    holders = blockers.own_providers(cluster) if is_held else []
    arn = cluster["clusterArn"] if is_scoped else None
    problems = [blockers.holding_provider(name, f"ECS says: {error}", arn) for name in holders]
    return problems or [refusal(error, resource)]


def _give_up(run: Run, problems: list[Problem]) -> bool:
    change_list.report_blocker(run, *problems)
    change_list.drop_from_changes(run, f"cluster/{run.cluster}")
    return True
