"""Starting runs for CloudFormation or Terraform, and recording what came of them."""

import json
import time

from ebbtide.aws.workflows import execution_arn
from ebbtide.decisions.comparison import digest
from ebbtide.lifecycle.starting import start_run
from ebbtide.model._codes import Code
from ebbtide.model._managers import Manager
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.records import RunRecord
from ebbtide.model.request import Request
from ebbtide.model.result import Problem, Result
from ebbtide.runtime.settings import Settings
from ebbtide.store._managers import Managers

_START_SECONDS = 300
"""A deploy that was recorded this long ago, and has no run, was never started."""


def managers() -> Managers:
    return Managers(Settings.load().table)


def enrol(manager: Manager) -> Manager:
    """Return the stored manager. A new one first notes whether its stack is there already, or on its way."""
    if known := managers().get(manager.stack, manager.id):
        return known
    is_coming = has_open_deploy(manager.stack)  # Read before the state: a run saves that before it closes.
    state = Settings.load().store.documents.state(manager.stack)
    manager.found_stack = bool(is_coming or state.occupies_cluster or state.resources or state.releases)
    manager.created_at = time.time()
    return managers().add(manager)


def send(manager: Manager, occasion: object, request: Json, sent_at: float) -> str:
    """Start the manager's run for this occasion, unless there is one, and return its execution's ARN."""
    name = _run_name(manager, occasion)
    arn = execution_arn(Settings.load().machine_for(request.get("action")), name)
    if manager.execution_arn != arn:
        # If the last run's plan was never seen, it may have adopted something.
        manager.found_stack |= manager.may_be_adopting
        manager.may_be_adopting = manager.deployed_at is None and bool(request.get("options", {}).get("adopt"))
        manager.execution_arn = arn
        manager.deploying_since = None if request.get("action") == "teardown" else time.time()
        managers().put(manager)
    return start_run(name, json.dumps(request), sent_at, manager.sender)


def execution_for(manager: Manager, occasion: object) -> str | None:
    """Return the execution that may have been started for this occasion."""
    arn = manager.execution_arn
    return arn if arn and arn.endswith(_run_name(manager, occasion)) else None


def run_of(arn: str | None) -> RunRecord | None:
    return Settings.load().store.runs.of_execution(arn) if arn else None


def result_of(arn: str | None) -> Result | None:
    run = run_of(arn)
    return Settings.load().store.documents.result(run.result_id) if run else None


def record_result(manager: Manager, result: Result) -> None:
    if result.action == "teardown" and result.outcome.is_green:
        managers().delete(manager)
        return
    _note_result(manager, result)
    managers().put(manager)


def caught_up(manager: Manager) -> Manager:
    """Return the manager with what came of a deploy that ended while nobody waited for it. Nothing is stored."""
    if manager.deploying_since is not None and (result := result_of(manager.execution_arn)):
        _note_result(manager, result)
    return manager


def is_deploying(manager: Manager) -> bool:
    if manager.deploying_since is None or result_of(manager.execution_arn):
        return False
    return time.time() - manager.deploying_since < _START_SECONDS or run_of(manager.execution_arn) is not None


def check_first_deploy(manager: Manager, request: Request) -> None:
    """Refuse an expiry that a failed first deploy would leave on something that was there before."""
    options = request.options
    if options.expires_after_seconds and manager.deployed_at is None and (manager.found_stack or options.adopt):
        evidence = "Even if it failed, this first deploy would put an expiry on what was there before the resource."
        remedy = "Take the stack over without expiresAfterSeconds, and then add it."
        resource = "options.expiresAfterSeconds"
        raise Rejected(Problem(code=Code.INVALID_VALUE, resource=resource, evidence=evidence, remedy=remedy))


def _note_result(manager: Manager, result: Result) -> None:
    manager.deploying_since = None
    if result.outcome.is_green:
        manager.deployed_at = result.finished_at.timestamp()
    if manager.may_be_adopting:
        journal = Settings.load().store.documents.journal(result.run_id)
        manager.found_stack |= journal is None or any(each.change == "adopt" for each in journal.changes)
        manager.may_be_adopting = False


def has_open_deploy(stack: str) -> bool:
    return any(each.takes_lock and each.action == "deploy" for each in Settings.load().store.runs.open_runs(stack))


def name_prefix(manager: Manager) -> str:
    return f"{manager.sender.removeprefix('@')}-{digest([manager.stack, manager.id])[:16]}-"


def _run_name(manager: Manager, occasion: object) -> str:
    return name_prefix(manager) + digest(occasion)[:16]
