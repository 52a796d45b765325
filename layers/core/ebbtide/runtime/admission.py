"""What both planners do before a run may write: check its place in the order, and claim its names."""

from ebbtide.decisions import order
from ebbtide.decisions.ownership import owned_by_other
from ebbtide.model.errors import Cancelled, Rejected
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run


def check_turn(run: Run) -> None:
    if not run.options.dry_run:
        if run.journal.expiry is None:
            order.check_not_superseded(run.record, run.request, run.state)
        order.check_not_frozen(run.record, run.head)


def notices(run: Run) -> list[Problem]:
    """What the sender would want to know about the stack, although it stops nothing."""
    head, action = run.head, run.record.action
    if head.frozen and run.options.dry_run and action != "rollback":
        remedy = f"Run `ebbtide unfreeze {run.stack}` first."
        return [Problem(code="StackFrozen", resource=run.resource, evidence="The stack is frozen.", remedy=remedy)]
    if action != "deploy" and head.cluster is None and head.lock_run_id is None:
        evidence, remedy = "No stack of this name holds anything.", "Check the name against `ebbtide status`."
        return [Problem(code="UnknownStack", resource=run.resource, evidence=evidence, remedy=remedy)]
    return []


def claim_names(run: Run, resources: list[str]) -> None:
    """In sorted order and no further than the first loss, so that of two rivals one always wins."""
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
        if stack == run.stack and resource not in used:
            run.store.claims.release(state.cluster, resource, run.stack)


def take_effect(run: Run) -> None:
    """From here on the request counts as applied, however the run ends."""
    if not run.store.stacks.update(run.stack, run.id, applied_run_id=run.id, cluster=run.journal.cluster):
        evidence, remedy = "The execution ended while the run was planning.", "Send the request again."
        raise Cancelled(Problem(code="Aborted", resource=run.resource, evidence=evidence, remedy=remedy))
    if run.journal.expiry is None:  # An expiry must not supersede a deploy that is still on its way.
        order.note_applied(run.record, run.request, run.state)
