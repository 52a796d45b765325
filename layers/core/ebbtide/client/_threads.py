"""Many reads at once, within AWS's rate limits."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from ebbtide.model.errors import Pause

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 10  # As many as a botocore client keeps connections.
_READS_A_SECOND = 20  # What each of ECS's buckets for reads refills at.
_IDLE_WAVES = 3


def read_all(read: Callable[[T], R], items: Sequence[T], *, burst: int | None = None) -> list[R]:
    """Return `read` of each item, in order, through the caller's session.

    Items beyond the first `burst`, and those that AWS throttled, follow in waves a second apart.
    """
    if not items:
        return []
    replies = {0: read(items[0])}  # This makes the clients, which each thread would otherwise do for itself.
    waiting = list(range(1, len(items)))
    size = burst or len(items)
    idle_waves = 0
    pool = ThreadPoolExecutor(_THREADS)
    try:
        while waiting:
            wave = {index: pool.submit(copy_context().run, read, items[index]) for index in waiting[:size]}
            idle_waves += 1
            for index, future in wave.items():
                try:
                    replies[index] = future.result()
                    idle_waves = 0
                except Pause:
                    if idle_waves >= _IDLE_WAVES:
                        raise
            if waiting := [index for index in waiting if index not in replies]:
                size = _READS_A_SECOND
                time.sleep(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return [replies[index] for index in range(len(items))]
