"""How long to wait. Short waits give quick verdicts; long ones keep a run cheap and its history small."""

import math

POLL_SECONDS = 28
"""The timer behind ECS's events."""

_BAKE_POLL_SECONDS = 120
"""The same in a bake, which may last hours."""

EVENTS_PER_STEP = 15
"""The most history events that one turn of a loop costs. An execution may have 25,000."""

SERVICE_BURST = 50
"""ECS saves up this many service writes. A stack with more is written in waves."""

_SERVICE_WRITES_A_SECOND = 5
_FREE_STEPS = 500
_MOST_STEPS = 1150


def drain_poll_seconds(waited: float) -> int:
    return max(3, min(60, int(waited / 12)))


def _job_poll_seconds(waited: float) -> int:
    """Return the timer behind the event for a job's end. Each look costs, and a job may run every minute."""
    return max(60, min(600, int(waited / 4)))


def stop_poll_seconds(waited: float) -> int:
    """Return how long to wait for tasks to stop.

    Most stop within seconds of their drain, so the first waits are short.
    """
    return 1 if waited < 6 else drain_poll_seconds(waited)


def queue_poll_seconds(waited: float, steps: int) -> int:
    """Return how long a queued run waits. It has no deadline, so after a while its waits grow without limit."""
    return max(1, min(15, int(waited / 10))) if steps < 150 else max(15, int(waited / 40))


def retry_seconds(waited: float, jitter: int) -> int:
    return max(2, min(30, int(waited / 4))) + jitter % 3


def definition_refill_seconds(writes_left: int) -> int:
    """Return how long a throttled step should wait before it writes more task definitions.

    ECS saves up 20 such writes, at one a second. Waiting for them loses no time, and saves steps.
    """
    return min(writes_left, 18)


def service_refill_seconds(writes_left: int) -> int:
    """Return how long a throttled step should wait before it writes more services."""
    return min(math.ceil(writes_left / _SERVICE_WRITES_A_SECOND), 9)


def service_rest_seconds(written: int, wanted: int, elapsed: float) -> int:
    """Return how long until ECS would take the next wave whole. A wave that is throttled halfway is read twice."""
    return max(0, math.ceil((written + wanted - SERVICE_BURST) / _SERVICE_WRITES_A_SECOND - elapsed))


def definition_read_delay(reads: int, elapsed: float) -> float:
    """Return how long to wait before the next read of a task definition, so that it is not throttled.

    ECS saves up 50 such reads, at 20 a second. botocore's back-off would sleep for longer.
    """
    return max(0, (reads + 1 - 50) / 20 - elapsed)


def debounce_seconds(services_rolling: int) -> int:
    """Return how long to ignore events. Many services send many, and each look at them costs many calls."""
    return min(8, services_rolling // 20)


def least_spacing(steps: int, seconds_left: float) -> int:
    """Return the shortest wait between steps at which the execution's history lasts for the time that is left."""
    return 0 if steps < _FREE_STEPS else math.ceil(max(seconds_left, 0) / max(_MOST_STEPS - steps, 1))


hold_seconds = debounce_seconds  # Its earlier name, for programs that use it.
