"""Stopping one run, and none of the stack's others."""

import json

from ebbtide.aws.calls import call
from ebbtide.lifecycle.starting import start_run
from ebbtide.runtime.settings import Settings


def withdraw(execution_arn: str, sender: str, reason: str) -> str | None:
    """Cancel the run, and return the ARN of the cancel's execution. Return None if the run was aborted instead.

    A cancel stops every run that was sent before it, so this one is dated just after the run. While the run still
    waits behind an earlier one, even that would stop too much. It has then changed nothing, so an abort will do.
    """
    store = Settings.load().store
    run = store.runs.of_execution(execution_arn)
    if run and run.stack:
        sent_at = run.requested_at + 0.00001
        others = (each for each in store.runs.open_runs(run.stack) if each.takes_lock and each.run_id != run.run_id)
        is_behind = any(each.requested_at < sent_at for each in others)
        if not is_behind or store.stacks.head(run.stack).applied_run_id == run.run_id:
            request = {"action": "cancel", "stack": run.stack, "reason": reason}
            return start_run(f"{execution_arn.rpartition(':')[2]}-cancel", json.dumps(request), sent_at, sender)
    call("stepfunctions", "StopExecution", executionArn=execution_arn, cause=reason)
    return None
