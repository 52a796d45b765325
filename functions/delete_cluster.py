"""Delete the stack's own cluster, or name everything that keeps it."""

from contextlib import suppress

from ebbtide.aws import ecs
from ebbtide.decisions import blockers
from ebbtide.decisions.pacing import drain_poll_seconds
from ebbtide.decisions.refusals import refusal
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Busy, Gone
from ebbtide.model.result import Problem
from ebbtide.runtime import occupants
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("deleteCluster")
def handler(run: Run) -> Next:
    resource, cluster = f"cluster/{run.cluster}", occupants.own_cluster(run)
    waited = run.now - run.remember("since", lambda: run.now)
    if cluster is None:
        return Next.done()
    said = f"The cluster is {cluster['status']}."
    if cluster["status"] != "DEPROVISIONING":
        instances = ecs.container_instances(run.cluster)
        was_asked = run.options.release_instances
        run.report(
            *occupants.foreign_problems(run),
            *(blockers.registered_instance(each, was_asked=was_asked) for each in instances),
        )
        if run.journal.problems:
            return Next.done()
        try:
            if _delete(run):
                run.note(resource, "deleted")
                return Next.done()
        except Busy as error:  # ECS refuses for a while after the last thing in the cluster has gone from every list.
            said = error.message
        except AwsError as error:
            run.report(*_refusals(cluster, error, resource))
            return Next.done()
    if run.past_deadline:
        remedy = "Nothing is listed in it, so ECS is still letting go of something. Run the teardown again later."
        run.report(Problem(code="ClusterBusy", resource=resource, evidence=said, remedy=remedy))
        return Next.done()
    if run.journal.memo.get("said") != said:
        run.journal.memo["said"] = said
        run.note(resource, f"waiting: {said}")
    return Next.wait(drain_poll_seconds(waited))


def _delete(run: Run) -> bool:
    with suppress(Gone):
        return bool(ecs.call("DeleteCluster", cluster=run.cluster)["cluster"]["status"] == "INACTIVE")
    return True


def _refusals(cluster: Json, error: AwsError, resource: str) -> list[Problem]:
    holders = blockers.own_providers(cluster) if error.code == "ClusterContainsCapacityProviderException" else []
    return [blockers.holding_provider(name, f"ECS says: {error}") for name in holders] or [refusal(error, resource)]
