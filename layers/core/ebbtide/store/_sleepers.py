"""The task tokens of runs that are in a long sleep."""

import time

from ebbtide.store.table import Key, Table

_KEPT_SECONDS = 30 * 86400


class _Sleepers:
    """Keeps a run's task token and its wake-ups on one item, so that neither is lost whichever comes first."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def save_task_token(self, stack: str, run_id: str, token: str) -> bool:
        """Return whether the run has been woken since it last slept."""
        change = "SET #taskToken = :token, #ttl = :ttl REMOVE #woken"
        before = self._table.update(_key(stack, run_id), change, token=token, ttl=_expiry())
        return "woken" in (before or {})

    def take_task_token(self, stack: str, run_id: str) -> str | None:
        change = "SET #woken = :woken, #ttl = :ttl REMOVE #taskToken"
        before = self._table.update(_key(stack, run_id), change, woken=True, ttl=_expiry())
        return (before or {}).get("taskToken")


def _key(stack: str, run_id: str) -> Key:
    return f"stack#{stack}", f"sleep#{run_id}"


def _expiry() -> int:
    return int(time.time()) + _KEPT_SECONDS
