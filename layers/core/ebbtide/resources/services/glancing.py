"""Deciding when a large rollout can skip reading every service at each of its many events."""

from ebbtide.aws import ecs
from ebbtide.decisions import live, pacing
from ebbtide.resources.services import rollouts
from ebbtide.runtime.run import Run

DEBOUNCE_SECONDS = 3


def seconds_to_skip(run: Run) -> int:
    """Return how long the full look can be skipped: the last wave is rolling, and no event has brought bad news."""
    watched = rollouts.rolling(run)
    looked_at = run.journal.scratch.looked_at
    is_awaited = any(not each.is_over and each.phase != "rolling" for each in run.journal.active)
    if len(watched) <= pacing.SERVICE_BURST or is_awaited or run.past_deadline:
        return 0
    if run.head.troubled_at >= (looked_at or run.record.started_at):
        return 0
    youngest = sorted(watched, key=lambda each: each.watched_from)[-10:]
    seconds = int((looked_at or youngest[-1].watched_from) + pacing.POLL_SECONDS - run.now)
    if seconds <= DEBOUNCE_SECONDS:
        return 0
    services = ecs.describe_services(run.cluster, [each.name for each in youngest])
    return seconds if all(live.is_rolling_quietly(services.get(each.name)) for each in youngest) else 0
