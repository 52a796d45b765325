"""The Terraform module's calls. They have no id and may be repeated, so the manager's record finds the run."""

import time
from collections.abc import Callable

from ebbtide.decisions._managed_requests import explain_refusal, read_managed_request
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.explanation import explain
from ebbtide.lifecycle import managed_deletes, managing
from ebbtide.model._managers import Manager
from ebbtide.model.base import Json
from ebbtide.model.errors import Pause, Rejected
from ebbtide.model.result import Result
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.telemetry import logger

_FRESH_SECONDS = 3600
"""For how long the result of a run that Terraform stopped waiting for still stands as its verdict."""
_EXPLANATION_BYTES = 8000

SecondsLeft = Callable[[], float]


class EbbtideError(Exception):
    """Only a function's error fails an apply. Terraform prints it as JSON, so it is one line."""

    def __init__(self, text: str) -> None:
        super().__init__(" ".join(line.strip() for line in text.splitlines()))


def deploy(stack: str, manager_id: str, document: object, seconds_left: SecondsLeft) -> Json:
    try:
        request = read_managed_request(document, stack)
        manager = managing.caught_up(managing.enrol(Manager(id=manager_id, stack=stack, sender="@terraform")))
        managing.check_first_deploy(manager, request)
    except Rejected as refusal:
        raise EbbtideError(explain_refusal(refusal)) from None
    result = _run(manager, request.to_wire(), seconds_left)
    return result.model_dump(mode="json", include={"stack", "run_id", "outcome", "serving", "warnings", "expires_at"})


def destroy(stack: str, manager_id: str, seconds_left: SecondsLeft) -> None:
    if (manager := managing.managers().get(stack, manager_id)) is None:
        return
    while managed_deletes.must_wait_to_delete(managing.caught_up(manager)):
        if seconds_left() <= 0:
            raise EbbtideError(f"A deploy of the stack {stack} is still going on. Nothing has failed: run it again.")
        time.sleep(5)
    if reason := managed_deletes.why_no_teardown(managing.caught_up(manager)):
        logger.warning(reason)  # Terraform shows nothing of a destroy that succeeds.
        managing.managers().delete(manager)
    elif reason := managed_deletes.why_not_alone(manager):
        raise EbbtideError(reason)
    else:
        _run(manager, {"action": "teardown", "stack": stack}, seconds_left)


def _run(manager: Manager, request: Json, seconds_left: SecondsLeft) -> Result:
    """Start or join the request's run, and return its result if that is green."""
    if manager.awaited != digest(request) or _is_stale(manager):
        manager.runs += 1
        manager.awaited = digest(request)
    # Under the same name, this joins the run. It also starts one that an earlier call only recorded.
    arn = managing.send(manager, [manager.created_at, manager.runs, manager.awaited], request, time.time())
    result = _wait(arn, seconds_left)
    if result is None:
        raise EbbtideError(
            f"The run on the stack {manager.stack} is still going on, and Lambda cannot wait any longer. "
            "Nothing has failed: run it again, and Terraform will join the same run."
        )
    # A call whose connection was lost waits on. It must not overwrite what a later one has recorded.
    current = managing.managers().get(manager.stack, manager.id)
    if current and current.execution_arn == arn:
        current.awaited = None
        managing.record_result(current, result)
    if not result.outcome.is_green:
        uri = Settings.load().store.documents.result_uri(result.run_id)
        raise EbbtideError(explain(result, uri, _EXPLANATION_BYTES))
    return result


def _is_stale(manager: Manager) -> bool:
    """Return whether the awaited run has ended, and its result may no longer describe the stack."""
    result = managing.result_of(manager.execution_arn)
    if result is None:
        return False
    store = Settings.load().store
    run = store.runs.get(manager.stack, result.run_id)
    has_moved_on = run and run.outcome and run.applied_run_id != store.stacks.head(manager.stack).applied_run_id
    return bool(has_moved_on) or time.time() - result.finished_at.timestamp() > _FRESH_SECONDS


def _wait(arn: str, seconds_left: SecondsLeft) -> Result | None:
    began = time.time()
    while seconds_left() > 0:
        time.sleep(min(2 + (time.time() - began) / 30, 10))
        try:
            if result := managing.result_of(arn):
                return result
        except Pause:
            continue
    return None
