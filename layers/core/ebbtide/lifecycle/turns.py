"""A request's place in the order of its stack's requests: whether it may still be applied, and noting that it is."""

from ebbtide.decisions import order
from ebbtide.decisions._image_keys import by_family
from ebbtide.decisions.order import superseded
from ebbtide.lifecycle import access, alarms, protection, released
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Cancelled
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run


def check_turn(run: Run) -> None:
    """Stop the run if a newer request has been applied, its expiry has lapsed, or a freeze or protection forbids it."""
    if run.journal.access:
        access.check_cluster(run, run.state.cluster)  # The run ahead may have created the stack.
    if run.journal.expiry is not None:
        _check_expiry(run)
    if not run.options.dry_run:
        if run.journal.expiry is None and run.record.action != "restart":
            order.check_not_superseded(run.record, run.request, run.state)
        if not run.request.options.override_freeze:
            order.check_not_frozen(run.record, run.head)
    if run.record.action in ("teardown", "disown"):
        protection.check_may_go(run)


def check_images_turn(run: Run, stack: Request) -> None:
    """Keys can name one container in several ways, so their order is known only once the whole stack is."""
    if run.request.images and not run.options.dry_run:
        order.check_not_superseded(run.record, _keyed_by_family(run, stack), run.state)


def _keyed_by_family(run: Run, stack: Request) -> Request:
    return run.request.model_copy(update={"images": by_family(run.request.images, stack)})


def mark_applied(run: Run) -> None:
    """Record the request as the stack's latest. It counts as that however the run ends."""
    is_given_up = run.record.action in ("teardown", "disown")
    fields: Json = {"applied_run_id": run.id, "cluster": run.journal.cluster, "is_given_up": is_given_up}
    fields["alarms"] = alarms.watched(run) or None
    fields["is_torn_down"] = run.record.action == "teardown"
    if not run.store.stacks.update(run.stack, run.id, **fields):
        evidence = "The execution ended while the run was planning."
        remedy = "Send the request again."
        raise Cancelled(Problem(code=Code.ABORTED, resource=run.resource, evidence=evidence, remedy=remedy))
    run.state.released = []
    if not is_given_up:
        released.note_request(run)
        run.state.teardown_started = {}
        run.state.teardown_done = []
    if run.journal.expiry is None:  # An expiry must not supersede a deploy that is still on its way.
        request = _keyed_by_family(run, run.desired) if run.request.images else run.request
        order.note_applied(run.record, request, run.state)


def _check_expiry(run: Run) -> None:
    is_deploy_waiting = any(each.action == "deploy" and each.takes_lock for each in run.store.runs.open_runs(run.stack))
    expires_at = run.head.expires_at
    if expires_at is None or expires_at != run.journal.expiry or expires_at > run.now or is_deploy_waiting:
        raise superseded(run.record, "The expiry has lapsed: a later deploy has started or is waiting.")
