"""Noting that a stack is between releases."""

from ebbtide.model.records import Attempt
from ebbtide.resources.simple import kinds
from ebbtide.runtime.run import Run


def begin_attempt(run: Run) -> None:
    """Record that the run is changing the stack, which no release describes until it succeeds or is undone."""
    journal = run.journal
    attempt = run.state.attempt
    if attempt is None or attempt.restored_at is not None:
        attempt = run.state.attempt = Attempt(run_id=run.id, states={}, is_rollback=True)
    attempt.is_rollback &= run.record.action == "rollback"
    if journal.states is None:
        attempt.states = None
    elif attempt.states is not None:
        attached = {kinds.service_of(each.resource) for each in journal.resources if each.is_needed}
        names = (each.name for each in journal.rollouts if each.kind != "keep" or each.name in attached)
        changing = {name: journal.states[name] for name in names}
        changing |= {each.name: "" for each in journal.deletions}
        attempt.states = changing | attempt.states if run.record.action == "rollback" else attempt.states | changing
