"""Create, adopt or update the stack's own cluster. Capacity providers are detached only after the rollout."""

from ebbtide.resources.cluster import ensuring
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("cluster", "settleCluster")
def handler(run: Run) -> Next:
    work = run.journal.cluster_work
    assert work is not None
    with run.working_on(f"cluster/{run.cluster}"):
        cluster = ensuring.find_or_create(run, work)
        if cluster is None:
            return Next.wait(3)
        ensuring.bring_up_to_date(run, work, cluster)
        return Next.wait(5) if ensuring.is_attaching(run, work) else Next.done()
