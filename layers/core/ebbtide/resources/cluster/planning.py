"""What a deploy will do to the stack's cluster."""

from ebbtide.aws import ecs
from ebbtide.decisions import live, ownership
from ebbtide.decisions.cluster_changes import _as_created, cluster_changes, cluster_drift
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Cluster
from ebbtide.model.journal import ClusterWork
from ebbtide.model.result import Change, FieldChange, Problem
from ebbtide.resources import launch_checks
from ebbtide.resources.cluster import providers
from ebbtide.resources.plan_draft import Draft


def plan_cluster(draft: Draft) -> ClusterWork | None:
    """Return the work on the stack's own cluster, or None if the request only names one."""
    run = draft.run
    wanted = draft.request.cluster
    resource = f"cluster/{run.cluster}"
    cluster = ecs.describe_cluster(wanted if isinstance(wanted, str) else run.cluster)
    draft.cluster = draft.cluster_found = live.cluster_settings(cluster or {})
    draft.instances = (cluster or {}).get("registeredContainerInstancesCount")
    if not isinstance(wanted, dict):
        if not live.is_active(cluster):
            draft.problems.append(_cluster_missing(resource, cluster))
        elif run.state.owns_cluster:
            draft.warnings.append(_cluster_let_go(resource))
            draft.problems += providers.keeping_the_cluster(run)
        return None
    work = ClusterWork(desired=wanted)
    providers.plan_attachments(draft, work)
    if other := ownership.other_owner(cluster, draft.claims.get(resource), run.owner):
        draft.problems.append(ownership.owned_by_other(resource, other))
    elif cluster is None or cluster["status"] == "DEPROVISIONING":
        draft.cluster = _as_created(work)
        draft.changes.append(Change(resource=resource, change="create"))
    else:
        work.adopt = not (run.state.owns_cluster and ownership.tagged_owner(cluster) == run.owner)
        if not work.adopt:
            work.applied = run.state.cluster_applied
            work.echo = run.state.cluster_echo
        elif not run.options.adopt:
            draft.problems.append(ownership.not_owned(resource, was_owned=run.state.owns_cluster))
        settings = draft.cluster_found
        changes = cluster_changes(work, settings)
        draft.cluster = settings | changes
        draft.drift += cluster_drift(resource, work, settings)
        details = [FieldChange(field=name, before=settings.get(name), after=changes[name]) for name in changes]
        change = Change(
            resource=resource, change="adopt" if work.adopt else "update", fields=[*changes], details=details
        )
        draft.add(resource, change if changes or work.adopt else None)
    if draft.cluster != draft.cluster_found:
        draft.problems += launch_checks.cluster_refusals(draft.cluster, draft.cluster_found, work.attached)
    return work


def _cluster_missing(resource: str, cluster: Cluster | None) -> Problem:
    return Problem(
        code=Code.CLUSTER_MISSING,
        resource=resource,
        evidence=f"The cluster is {cluster['status']}." if cluster else "The cluster does not exist, or is INACTIVE.",
        remedy="Name an ACTIVE cluster, or write `cluster: {clusterName: ...}` to have the stack create and own one.",
    )


def _cluster_let_go(resource: str) -> Problem:
    return Problem(
        code=Code.CLUSTER_LET_GO,
        resource=resource,
        evidence="The request only names the cluster that this stack created, so a teardown will now leave it.",
        remedy="To own it again, write `cluster: {clusterName: ...}` and deploy with `adopt`.",
    )
