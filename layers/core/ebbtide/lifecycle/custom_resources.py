"""`Custom::EbbtideStack`: from one of CloudFormation's calls to its answer. Every part is safe to repeat."""

import time
from contextlib import suppress
from typing import Final

from ebbtide.aws import _cloudformation as cloudformation
from ebbtide.decisions import _custom_resources as contract
from ebbtide.decisions._managed_requests import explain_refusal
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.explanation import explain
from ebbtide.lifecycle import managed_deletes, managing
from ebbtide.lifecycle.withdrawing import withdraw
from ebbtide.model._managers import Answer, Call, Manager
from ebbtide.model.base import Json
from ebbtide.model.errors import Gone, Pause, Rejected
from ebbtide.model.result import Outcome, Result
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.telemetry import logger
from ebbtide.store._managers import Calls

_SENDER: Final = "@cloudformation"
_TIME_IS_UP = "CloudFormation's time for this resource is up."


def calls() -> Calls:
    return Calls(Settings.load().bucket)


def advance(call: Call) -> Answer | None:
    """Do what is due, and return the answer once there is one."""
    limit = contract.time_limit(call.event)
    waited = time.time() - call.sent_at
    try:
        if call.execution_arn is None:
            if waited >= limit.cancel_after:
                return give_up(call, _TIME_IS_UP)
            if answer := _begin(call):
                return answer
            calls().put(call)
        if result := managing.result_of(call.execution_arn):
            return _conclude(call, result)
        if waited >= limit.cancel_after and not call.is_withdrawn:
            _withdraw(call, _TIME_IS_UP)
            calls().put(call)
    except Pause as error:
        logger.info("Pausing", cause=str(error).partition(": ")[0])
    return give_up(call, _TIME_IS_UP) if is_answer_due(call) else None


def is_answer_due(call: Call) -> bool:
    return time.time() - call.sent_at >= contract.time_limit(call.event).answer_after


def seconds_to_wait(call: Call) -> int:
    limit = contract.time_limit(call.event)
    waited = time.time() - call.sent_at
    due = limit.cancel_after if waited < limit.cancel_after else limit.answer_after
    return max(1, int(min(5 + waited / 20, 30, due - waited + 1)))


def give_up(call: Call, cause: str) -> Answer:
    """Return a failure that says what has become of the run. Nothing that goes wrong here may hold that back."""
    try:
        fate = _stop_run(call, cause)
    except Exception:
        logger.exception("Could not cancel the custom resource's run")
        return unsure(cause)
    return Answer(is_success=False, reason=f"{cause} {fate}")


def unsure(cause: str) -> Answer:
    return Answer(is_success=False, reason=f"{cause} Its run may still be going on: look at `ebbtide status`.")


def _stop_run(call: Call, cause: str) -> str:
    if call.execution_arn is None:
        manager = _manager_of(call.event)
        call.execution_arn = managing.execution_for(manager, call.name) if manager else None
    if call.execution_arn is None:
        return "No run was started."
    if result := managing.result_of(call.execution_arn):
        return _explained(result)
    if not call.is_withdrawn:
        _withdraw(call, cause)
    cancel = managing.result_of(call.cancel_arn)
    if cancel and not cancel.outcome.is_green:
        return f"Its run goes on, because it could not be cancelled.\n{_explained(cancel)}"
    if call.cancel_arn is None:
        return "Its run was aborted before its turn came."
    return "Its run was told to cancel, and has not ended yet: it may be rolling back. Look at `ebbtide status`."


def _withdraw(call: Call, cause: str) -> None:
    assert call.execution_arn
    call.cancel_arn = withdraw(call.execution_arn, _SENDER, cause)
    call.is_withdrawn = True


def _begin(call: Call) -> Answer | None:
    """Start the call's run if it is time to, or return the answer if it needs none."""
    manager = _manager_of(call.event)
    return _begin_delete(call, manager) if call.event["RequestType"] == "Delete" else _begin_deploy(call, manager)


def _begin_deploy(call: Call, manager: Manager | None) -> Answer | None:
    event = call.event
    properties = digest(event.get("ResourceProperties"))
    if manager and (manager.serving, manager.refused) == (properties, digest(event.get("OldResourceProperties"))):
        # To deploy could undo someone's hotfix, or meet the same freeze and leave UPDATE_ROLLBACK_FAILED.
        reason = "The update that this takes back had changed nothing."
        return Answer(is_success=True, reason=reason, attributes=manager.attributes)
    try:
        request = contract.read_properties(event)
        manager_id = contract.identity(event)[1] or contract.physical_id(event)
        new = Manager(id=manager_id, stack=request.stack, sender=_SENDER, address=contract.address(event))
        manager = manager or managing.enrol(new)
        managing.check_first_deploy(manager, request)
    except Rejected as refusal:
        if manager:
            manager.refused = properties
            managing.managers().put(manager)
        return Answer(is_success=False, reason=explain_refusal(refusal))
    manager.refused = None
    call.execution_arn = managing.send(manager, call.name, request.to_wire(), call.sent_at)
    return None


def _begin_delete(call: Call, manager: Manager | None) -> Answer | None:
    if manager is None:
        return Answer(is_success=True, reason="This resource has deployed nothing.")
    if manager.deployed_at is None and not call.has_overtaken and managing.is_deploying(manager):
        call.has_overtaken = True
        with suppress(Gone):
            withdraw(manager.execution_arn or "", _SENDER, "CloudFormation is deleting the resource.")
    now = time.time()  # A deploy that is sent after the checks below must come after the teardown.
    if managed_deletes.must_wait_to_delete(manager):
        return None
    # CloudFormation takes a Create for failed if it has had no answer, whatever has come of its run.
    deployed_at = None if call.has_overtaken else manager.deployed_at
    manager = managing.caught_up(manager)
    manager.deployed_at = deployed_at
    reason = managed_deletes.why_no_teardown(manager)
    # The Create has succeeded, and another resource's failure takes it back.
    if not reason and manager.found_stack and cloudformation.is_rolling_back(call.event["StackId"]):
        reason = (
            f"The stack {manager.stack} stays, because it was there before this resource. "
            "It still runs this resource's request: roll it back if that names a role or listener of this template."
        )
    if reason:
        managing.managers().delete(manager)
        return Answer(is_success=True, reason=reason)
    if reason := managed_deletes.why_not_alone(manager):
        return Answer(is_success=False, reason=reason)
    # A teardown has no rollback to leave time for. It ends a little early, so that its result names the blockers.
    seconds_left = contract.time_limit(call.event).cancel_after - (now - call.sent_at)
    options = {"timeoutSeconds": max(1, int(seconds_left * 0.95))}
    request = {"action": "teardown", "stack": manager.stack, "options": options}
    call.execution_arn = managing.send(manager, call.name, request, now)
    return None


def _conclude(call: Call, result: Result) -> Answer:
    is_green = result.outcome.is_green
    attributes = contract.attributes_of(result) if is_green else {}
    manager = _manager_of(call.event)
    if manager and manager.execution_arn == call.execution_arn:  # Otherwise a Delete has overtaken this call.
        properties = digest(call.event.get("ResourceProperties"))
        if _was_turned_away(result):
            manager.refused = properties
        else:
            manager.serving = properties if is_green else None
            manager.attributes = attributes
        managing.record_result(manager, result)
    if is_green:
        return Answer(is_success=True, reason=f"The run {result.run_id} ended {result.outcome}.", attributes=attributes)
    if call.is_withdrawn and call.cancel_arn is None:
        reason = f"{_TIME_IS_UP} The run {result.run_id} still waited for its turn on the stack, and was aborted."
        return Answer(is_success=False, reason=reason)
    return Answer(is_success=False, reason=(f"{_TIME_IS_UP} " if call.is_withdrawn else "") + _explained(result))


def _was_turned_away(result: Result) -> bool:
    if result.outcome not in (Outcome.SUPERSEDED, Outcome.CANCELLED):
        return result.outcome == Outcome.REJECTED
    journal = Settings.load().store.documents.journal(result.run_id)
    return journal is None or not (journal.changes or journal.rollouts)


def _manager_of(event: Json) -> Manager | None:
    stack, manager_id = contract.identity(event)
    if stack is None:
        return None
    if manager_id:
        return managing.managers().get(stack, manager_id)
    return next((each for each in managing.managers().of_stack(stack) if each.address == contract.address(event)), None)


def _explained(result: Result) -> str:
    return explain(result, Settings.load().store.documents.result_uri(result.run_id), contract.ANSWER_BYTES)
