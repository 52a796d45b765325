"""Claiming the names that a stack uses, so that no other stack takes them."""

from ebbtide.decisions.ownership import owned_by_other
from ebbtide.model.errors import Rejected
from ebbtide.runtime.run import Run


def claim_names(run: Run, resources: list[str]) -> None:
    """Claim in sorted order and stop at the first loss, so that of two rivals one always wins."""
    if run.state.cluster not in (None, run.cluster):
        release_unused_claims(run)
    run.state.cluster = run.cluster
    if resources:
        run.save()  # A later run must know where to look for the claims of one that dies here.
    for resource in sorted(resources):
        run.check_time()
        if (holder := run.store.claims.claim(run.cluster, resource, run.stack)) != run.stack:
            raise Rejected(owned_by_other(resource, f"stack {holder}"))


def release_unused_claims(run: Run) -> None:
    state = run.state
    if state.cluster is None:
        return
    used = {f"service/{name}" for name in state.services} | (
        {f"cluster/{state.cluster}"} if state.owns_cluster else set()
    )
    for resource, stack in run.store.claims.in_cluster(state.cluster).items():
        # A kind that only a newer version knows may well be in use.
        if stack == run.stack and resource not in used and resource.startswith(("service/", "cluster/")):
            run.check_time()
            run.store.claims.release(state.cluster, resource, run.stack)
