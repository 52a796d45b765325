"""Giving up the stack's own cluster."""

from ebbtide.resources import change_list
from ebbtide.resources.cluster.contents import own_cluster
from ebbtide.runtime.run import Run


def disown_cluster(run: Run) -> None:
    resource = f"cluster/{run.cluster}"
    scratch = run.journal.scratch
    # Saved first, because a repeat would take the cluster without its tags for someone else's.
    if scratch.own_cluster_arn is None:
        scratch.own_cluster_arn = (own_cluster(run) or {}).get("clusterArn", "")
        run.save()
    if scratch.own_cluster_arn:
        change_list.disown(run, resource, scratch.own_cluster_arn, is_tagged=True)
    else:
        change_list.drop_from_changes(run, resource)
    run.state.owns_cluster = False
