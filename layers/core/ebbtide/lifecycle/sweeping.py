"""Finding the chores that no event prompts: dead runs, locks without a run, and stacks that have expired."""

import json
from collections.abc import Callable
from functools import partial

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.aws import workflows
from ebbtide.lifecycle.dead_runs import finish_dead_run
from ebbtide.lifecycle.submissions import expiry_request
from ebbtide.model.records import StackHead
from ebbtide.runtime.settings import Settings

_RECENT_SECONDS = 1200


def find_chores(settings: Settings, now: float, context: LambdaContext) -> list[Callable[[], None]]:
    heads = list(settings.store.stacks.all())  # Read before the runs: a run frees its lock before it closes.
    open_runs = settings.store.runs.open_runs()
    open_ids = {run.run_id for run in open_runs}
    busy = {run.stack for run in open_runs if run.takes_lock}
    executions = [run.execution_arn for run in open_runs if now - run.started_at > settings.step_seconds]
    executions += _recently_ended(settings, now)

    chores: list[Callable[[], None]] = []
    for head in heads:
        if head.lock_run_id and head.lock_free_at is None and head.lock_run_id not in open_ids:
            chores.append(
                partial(settings.store.stacks.revoke, head.stack, head.lock_run_id, now + settings.step_seconds)
            )
        if head.expires_at and head.expires_at <= now and not head.frozen and head.stack not in busy:
            chores.append(partial(_expire, settings, head, now))
    chores += [partial(finish_dead_run, arn, context) for arn in dict.fromkeys(executions)]
    return chores


def _recently_ended(settings: Settings, now: float) -> list[str]:
    """An execution that ended before its first step has no open run to find it by."""
    return [
        execution["executionArn"]
        for machine in (settings.deploy_machine, settings.teardown_machine)
        for status in ("ABORTED", "FAILED")
        for execution in workflows.newest_executions(machine, status)
        if now - execution.get("stopDate", now) < _RECENT_SECONDS
    ]


def _expire(settings: Settings, head: StackHead, now: float) -> None:
    name = f"expiry-{head.stack}-{int(now)}"
    uri = settings.store.documents.put_submission(name, json.dumps(expiry_request(head.stack)).encode())
    workflows.start_execution(settings.teardown_machine, name, {"requestUri": uri, "expiry": head.expires_at})
