"""Claiming the names that a stack uses, so that no other stack takes them."""

from ebbtide.decisions.ownership import owned_by_other
from ebbtide.model.errors import Rejected
from ebbtide.resources.simple import records
from ebbtide.runtime.run import Run


def claim_names(run: Run, resources: list[str]) -> None:
    """Claim in sorted order and stop at the first loss, so that of two rivals one always wins."""
    if run.state.cluster not in (None, run.cluster):
        release_unused_claims(run)
    run.state.cluster = run.cluster
    if resources:
        run.save()  # A later run must know where to look for the claims of one that dies here.
    for resource in sorted(resources):
        _claim(run, run.cluster, resource)


def claim_resources(run: Run, resources: list[str]) -> None:
    """Claim the simple resources that are new to the stack, each in its kind's scope."""
    new = (each for each in resources if each not in run.state.resources)
    scopes = {resource: scope for resource in new if (scope := records.claim_scope(run, resource))}
    if scopes:
        run.state.claim_scopes |= scopes
        run.save()
    for resource, scope in sorted(scopes.items()):
        _claim(run, scope, resource)


def _claim(run: Run, scope: str, resource: str) -> None:
    run.check_time()
    if (holder := run.store.claims.claim(scope, resource, run.stack)) != run.stack:
        raise Rejected(owned_by_other(resource, f"stack {holder}"))


def release_unused_claims(run: Run) -> None:
    state = run.state
    for resource in state.claim_scopes.keys() - state.resources.keys():
        run.check_time()
        run.store.claims.release(state.claim_scopes[resource], resource, run.stack)
        del state.claim_scopes[resource]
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
