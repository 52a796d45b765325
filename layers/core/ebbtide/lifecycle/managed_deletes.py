"""Whether deleting CloudFormation's or Terraform's resource tears its stack down."""

from itertools import takewhile

from ebbtide.lifecycle.managing import caught_up, has_open_deploy, is_deploying, managers, name_prefix, result_of
from ebbtide.model._managers import Manager
from ebbtide.model.result import Outcome
from ebbtide.runtime.settings import Settings

_LONGEST_WAIT_SECONDS = 86_400
"""History is in the order of the runs' starts, and a teardown may have waited for the deploy that it follows."""


def must_wait_to_delete(manager: Manager) -> bool:
    """Return whether an open deploy could still change the answer of `why_no_teardown`."""
    if any(map(is_deploying, managers().of_stack(manager.stack))):
        return True
    return manager.deployed_at is None and has_open_deploy(manager.stack)


def why_no_teardown(manager: Manager) -> str | None:
    """Return why deleting the manager leaves its stack alone, or None if the stack must be torn down."""
    store = Settings.load().store
    has_run_ended = manager.execution_arn is None or result_of(manager.execution_arn) is not None
    is_idle = has_run_ended and not any(each.takes_lock for each in store.runs.open_runs(manager.stack))
    state = store.documents.state(manager.stack)
    if is_idle and state == state.emptied():
        return f"The stack {manager.stack} holds nothing."
    since = manager.deployed_at or manager.created_at
    others = (caught_up(each) for each in managers().of_stack(manager.stack) if each.id != manager.id)
    if any((each.deployed_at or 0) > since for each in others):
        return f"The stack {manager.stack} stays, because another resource has deployed it since."
    if manager.deployed_at is not None and state.releases and not _still_stands(manager):
        return f"The stack {manager.stack} stays: it was torn down or disowned, and someone else has deployed it since."
    if manager.deployed_at is None:
        releases = (store.runs.get(manager.stack, each.run_id) for each in state.releases)
        has_others = any(each is None or not each.request_id.startswith(name_prefix(manager)) for each in releases)
        if manager.found_stack or manager.may_be_adopting or has_others:
            return f"The stack {manager.stack} stays, because this resource did not make it, and was never created."
    return None


def why_not_alone(manager: Manager) -> str | None:
    """Return why the teardown must fail: an earlier resource would go on believing that its stack is there."""
    others = (caught_up(each) for each in managers().of_stack(manager.stack) if each.id != manager.id)
    if (other := next(filter(_still_stands, others), None)) is None:
        return None
    name = f"The custom resource {other.address}" if other.address else "Another use of the Terraform module"
    return (
        f"{name} has deployed the stack {manager.stack} too, and was never deleted. Nothing was changed. "
        f"To remove the stack, run `ebbtide teardown {manager.stack}`, and try again. "
        "To keep it, have your tool forget this resource, or deploy through the other one first."
    )


def _still_stands(manager: Manager) -> bool:
    """Return whether the manager has deployed its stack, and no teardown or disown has ended that."""
    if (deployed_at := manager.deployed_at) is None:
        return False
    history = Settings.load().store.runs.history(manager.stack)
    later = takewhile(lambda run: run.started_at > deployed_at - _LONGEST_WAIT_SECONDS, history)
    endings = (each for each in later if each.action in ("teardown", "disown") and each.outcome == Outcome.SUCCEEDED)
    return not any((each.finished_at or 0) > deployed_at for each in endings)
