"""Creating, adopting and updating the stack's own cluster."""

from ebbtide.aws import ecs
from ebbtide.decisions import live, ownership
from ebbtide.decisions.cluster_changes import (
    PROVIDER_FIELDS,
    _as_created,
    cluster_changes,
    cluster_tag_changes,
    provider_arguments,
)
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Cluster
from ebbtide.model.errors import Busy, Failed, NameTaken
from ebbtide.model.journal import ClusterWork
from ebbtide.model.result import Problem
from ebbtide.resources import change_list
from ebbtide.runtime.run import Run

_TAG_SECONDS = 30
"""How long a new cluster may read as untagged before it is taken for someone else's."""


def find_or_create(run: Run, work: ClusterWork) -> Cluster | None:
    """Return the cluster once it is ACTIVE and the stack's own. Until then, return None."""
    cluster = ecs.describe_cluster(run.cluster)
    if cluster is None and work.created_at is None and run.journal.stage == "cluster":
        _create(run, work)
        cluster = ecs.describe_cluster(run.cluster)  # ECS may answer a create with someone else's cluster.
    if cluster is None or not live.is_active(cluster):
        _check_worth_waiting(run, work, cluster)
        return None
    if ownership.tagged_owner(cluster) != run.owner:
        if not work.adopt:
            if run.now - (run.state.cluster_taken_at or 0) < _TAG_SECONDS:
                return None
            raise Failed(ownership.not_owned(run.resource, was_owned=False))
        _note_taking(run)
        ecs.retag(cluster["clusterArn"], run.owner.tags, [])
        change_list.mark_changed(run, run.resource)
    return cluster


def bring_up_to_date(run: Run, work: ClusterWork, cluster: Cluster) -> None:
    if work.created_at is None:
        cluster = _update(run, work, cluster)
    run.state.cluster_applied = work.desired if work.restores is None else work.restores
    run.state.cluster_echo = {
        name: value
        for name, value in cluster.items()
        if name == "serviceConnectDefaults" and name in run.state.cluster_applied
    }
    if run.journal.stage == "cluster":
        change_list.mark_changed(run, run.resource)


def is_attaching(run: Run, work: ClusterWork) -> bool:
    """Return whether ECS is still attaching or detaching the stack's own providers, which it does after it answers."""
    cluster = ecs.describe_cluster(run.cluster) if work.attached or work.detached else None
    status = (cluster or {}).get("attachmentsStatus")
    if status == "UPDATE_IN_PROGRESS" and not run.past_deadline:
        return True
    has_changed_them = work.created_at or "capacityProviders" in work.fields or work.detached
    if cluster and has_changed_them and status in ("UPDATE_IN_PROGRESS", "UPDATE_FAILED"):
        evidence = f"The attachment of the cluster's capacity providers is {status}."
        remedy = "Check that their Auto Scaling groups exist and that no other cluster has them, then deploy again."
        raise Failed(Problem(code=Code.CLUSTER_NOT_ACTIVE, resource=run.resource, evidence=evidence, remedy=remedy))
    return False


def _note_taking(run: Run) -> None:
    run.state.cluster_taken_at = run.now
    run.save()


def _create(run: Run, work: ClusterWork) -> None:
    _note_taking(run)
    try:
        ecs.call("CreateCluster", **_as_created(work) | {"tags": work.desired.get("tags", []) + run.owner.tags})
    except NameTaken as error:  # By a cluster that reads do not show yet, or by one that was only just deleted.
        raise Busy(error.operation, error.code, error.message) from None
    work.created_at = run.now
    change_list.mark_changed(run, run.resource)
    run.note(run.resource, "created")


def _check_worth_waiting(run: Run, work: ClusterWork, cluster: Cluster | None) -> None:
    status = cluster["status"] if cluster else "MISSING"
    is_overdue = cluster is None and run.now - (work.created_at or 0) > live.STALE_SECONDS
    if status == "FAILED" or is_overdue or run.past_deadline:
        remedy = "Check the cluster's capacity providers and attachments, then deploy again."
        raise Failed(
            Problem(
                code=Code.CLUSTER_NOT_ACTIVE, resource=run.resource, evidence=f"The cluster is {status}.", remedy=remedy
            )
        )


def _update(run: Run, work: ClusterWork, cluster: Cluster) -> Cluster:
    settings = live.cluster_settings(cluster)
    changes = cluster_changes(work, settings)
    is_before_rollout = run.journal.stage == "cluster"
    if changes and work.found is None:
        work.found = settings
        work.fields = list(changes)
        run.save()
    if providers := provider_arguments(changes, settings, keep_attached=is_before_rollout):
        ecs.call("PutClusterCapacityProviders", cluster=run.cluster, **providers)
        change_list.mark_changed(run, run.resource)
    if others := {name: value for name, value in changes.items() if name not in (*PROVIDER_FIELDS, "tags")}:
        cluster = cluster | ecs.call("UpdateCluster", cluster=run.cluster, **others)["cluster"]
        change_list.mark_changed(run, run.resource)
    ecs.retag(cluster["clusterArn"], *cluster_tag_changes(work, settings))
    attached = set(settings.get("capacityProviders", []))
    if is_before_rollout and attached - set(changes.get("capacityProviders", attached)):
        run.journal.schedule("settleCluster")
    if changes:
        run.note(run.resource, f"updated {', '.join(changes)}")
    return cluster
