"""Claiming the names that a stack uses, so that no other stack takes them."""

from ebbtide.decisions.ownership import _claimed_by_other
from ebbtide.model._resource_work import ResourceWork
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
        _claim(run, run.cluster, resource, resource)


def claim_resources(run: Run, works: list[ResourceWork]) -> None:
    """Claim what the simple resources need for themselves alone, each thing in its own scope."""
    held = records.claims_in_use(run)
    new = sorted(
        (name, scope, work.resource)
        for work in works
        for name, scope in records.claims_of(work.resource, work.desired, work.location).items()
        if name not in held
    )
    if new:
        run.state.claim_scopes |= {name: scope for name, scope, _ in new}
        run.save()
    for name, scope, resource in new:
        _claim(run, scope, name, resource)


def _claim(run: Run, scope: str, name: str, resource: str) -> None:
    run.check_time()
    if (holder := run.store.claims.claim(scope, name, run.stack)) != run.stack:
        raise Rejected(_claimed_by_other(resource, name, holder))


def release_unused_claims(run: Run) -> None:
    state = run.state
    for resource in state.claim_scopes.keys() - records.claims_in_use(run):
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
