"""Which request counts when several meet on one stack."""

from datetime import UTC, datetime

from ebbtide.decisions.comparison import digest
from ebbtide.model._codes import Code
from ebbtide.model.errors import Cancelled, Rejected, Superseded
from ebbtide.model.records import RunRecord, StackHead, StackState
from ebbtide.model.request import Request
from ebbtide.model.result import Problem


def request_digest(request: Request) -> str:
    return digest({key: value for key, value in request.to_wire().items() if key not in _NOT_CONTENT})


_NOT_CONTENT = ("version", "requestId", "requestedAt", "labels")


def run_id_for(execution_arn: str, started_at: float) -> str:
    """Return the id of an execution's run. Run ids sort by time, to the millisecond."""
    stamp = datetime.fromtimestamp(started_at, UTC).strftime("%Y%m%d-%H%M%S%f")[:-3]
    return f"{stamp}-{digest(execution_arn)[:8]}"


_DESPITE_A_FREEZE = ("rollback", "restart", "scale", "run")
_JOB_PREFIX = "job-"
"""Starts the id of a job's run. The bucket's rule for expiry goes by it."""


def _is_job(run_id: str) -> bool:
    return run_id.startswith(_JOB_PREFIX)


def check_not_cancelled(run: RunRecord, head: StackHead) -> None:
    if run.requested_at < head.cancel_before:
        evidence = "A cancel request was sent after this one."
    elif run.action == "deploy" and run.requested_at < head.cancel_deploys_before:
        evidence = "A rollback request was sent after this deploy."
        if head.cancelled_deploys is not None and run.run_id not in head.cancelled_deploys:
            raise superseded(run, f"{evidence} It had chosen its release before this deploy arrived.")
    else:
        return
    remedy = "Send the request again, under a new requestId, if you still want it."
    raise Cancelled(Problem(code=Code.CANCELLED, resource=f"stack/{run.stack}", evidence=evidence, remedy=remedy))


def check_not_frozen(run: RunRecord, head: StackHead) -> None:
    if head.frozen and run.action not in _DESPITE_A_FREEZE:
        evidence = f"The stack is frozen: {head.frozen_reason}" if head.frozen_reason else "The stack is frozen."
        remedy = f"Once the freeze has served its purpose, run `ebbtide unfreeze {run.stack}` and send a new request."
        if run.action == "deploy":
            remedy += " To let only this deploy through, give it the option overrideFreeze and a reason."
        raise Rejected(Problem(code=Code.STACK_FROZEN, resource=f"stack/{run.stack}", evidence=evidence, remedy=remedy))


def check_not_superseded(run: RunRecord, request: Request, state: StackState) -> None:
    rivals = request.images or state.images_requested_at
    newest = max([state.requested_at, *(state.images_requested_at.get(key, 0) for key in rivals)])
    if run.requested_at < newest:
        when = datetime.fromtimestamp(newest, UTC).isoformat(timespec="seconds")
        raise superseded(run, f"A newer request, of {when}, has already been applied.")


def note_applied(run: RunRecord, request: Request, state: StackState) -> None:
    if request.images:
        state.images_requested_at |= dict.fromkeys(request.images, run.requested_at)
    else:
        state.requested_at = run.requested_at
        state.images_requested_at = {}


def superseded(run: RunRecord, evidence: str) -> Superseded:
    remedy = "Nothing, if the newer request is the one you want. Otherwise send this again under a new requestId."
    return Superseded(Problem(code=Code.SUPERSEDED, resource=f"stack/{run.stack}", evidence=evidence, remedy=remedy))


def is_current(earlier: RunRecord, head: StackHead) -> bool:
    """Return whether a finished run's result still describes the stack."""
    if earlier.action in ("freeze", "unfreeze"):
        return head.frozen == (earlier.action == "freeze")
    return earlier.action in ("cancel", "run", "continue") or earlier.applied_run_id == head.applied_run_id
