"""Noting that a stack is between releases."""

from ebbtide.model.records import Attempt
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
        changing = {each.name: journal.states[each.name] for each in journal.rollouts if each.kind != "keep"}
        changing |= {each.name: "" for each in journal.deletions}
        attempt.states = changing | attempt.states if run.record.action == "rollback" else attempt.states | changing
