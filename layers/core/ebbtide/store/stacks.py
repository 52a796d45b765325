"""Each stack's head: its lock, its wake-up token, and the switches that need no lock."""

from collections.abc import Iterator
from typing import Any

from ebbtide.model.base import Json, to_camel
from ebbtide.model.records import StackHead
from ebbtide.store.table import Table

_HELD = "#lockRunId = :run AND attribute_not_exists(#lockFreeAt)"


class Stacks:
    def __init__(self, table: Table) -> None:
        self._table = table

    def head(self, stack: str) -> StackHead:
        return StackHead.model_validate(self._table.get(("stacks", stack)) or {"stack": stack})

    def all(self) -> Iterator[StackHead]:
        return map(StackHead.model_validate, self._table.query("stacks"))

    def lock(self, stack: str, run_id: str, now: float) -> bool:
        free = f"attribute_not_exists(#lockRunId) OR ({_HELD}) OR (#lockRunId <> :run AND #lockFreeAt <= :now)"
        fields = {"lock_run_id": run_id, "lock_free_at": None, "task_token": None}
        return self._set(stack, fields, free, run=run_id, now=now) is not None

    def update(self, stack: str, run_id: str, **fields: Any) -> bool:
        """Change the head, if the run still holds the lock."""
        return self._set(stack, fields, _HELD, run=run_id) is not None

    def unlock(self, stack: str, run_id: str, **fields: Any) -> None:
        self.update(stack, run_id, lock_run_id=None, task_token=None, **fields)

    def revoke(self, stack: str, run_id: str, free_at: float) -> None:
        """Shut a dead run out at once, and let the next one in when the dead run's last Lambda must have ended."""
        self.update(stack, run_id, lock_free_at=free_at, task_token=None)

    def update_for_dead_run(self, stack: str, run_id: str, **fields: Any) -> None:
        self._set(stack, fields, "#lockRunId = :run", run=run_id)

    def freeze(self, stack: str, frozen: bool, requested_at: float, reason: str | None) -> bool:
        """Freeze or unfreeze the stack. Return False if a later freeze or unfreeze has been applied."""
        fields = {"frozen": frozen, "frozen_at": requested_at, "frozen_reason": reason if frozen else None}
        in_order = "attribute_not_exists(#frozenAt) OR #frozenAt <= :at"
        return self._set(stack, fields, in_order, at=requested_at) is not None

    def cancel(
        self, stack: str, before: float, *, only_deploys: bool = False, run_ids: list[str] | None = None
    ) -> None:
        field = "cancel_deploys_before" if only_deploys else "cancel_before"
        name = to_camel(field)
        fields: Json = {field: before} | ({"cancelled_deploys": run_ids} if only_deploys else {})
        self._set(stack, fields, f"attribute_not_exists(#{name}) OR #{name} < :at", at=before)

    def save_task_token(self, stack: str, run_id: str, task_token: str) -> int | None:
        """Leave the token for the next event. Return the wake-ups so far, or None if the lock is lost."""
        before = self._set(stack, {"task_token": task_token}, _HELD, run=run_id)
        return None if before is None else int(before.get("wakeups", 0))

    def take_task_token(self, stack: str, troubled_at: float | None = None) -> str | None:
        """Count a wake-up for the run that holds the lock, and return its token if it is waiting."""
        change = ("SET #troubledAt = :at " if troubled_at else "") + "ADD #wakeups :one REMOVE #taskToken"
        before = self._table.update(("stacks", stack), change, "attribute_exists(#lockRunId)", one=1, at=troubled_at)
        return (before or {}).get("taskToken")

    # Earlier names, for programs that use them.
    listen = save_task_token
    ring = take_task_token

    def _set(self, stack: str, fields: Json, condition: str, **values: Any) -> Json | None:
        named = {to_camel(name): value for name, value in fields.items()} | {"stack": stack, "version": 1}
        change = "SET " + ", ".join(f"#{name} = :{name}" for name, value in named.items() if value is not None)
        if removed := [f"#{name}" for name, value in named.items() if value is None]:
            change += " REMOVE " + ", ".join(removed)
        return self._table.update(("stacks", stack), change, condition, **named, **values)
