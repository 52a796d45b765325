"""A stack's releases: what a rollback can return to, and who sent each."""

from datetime import datetime

from ebbtide.client._runs import RunSummary, summary_of
from ebbtide.client._threads import read_all
from ebbtide.decisions._rollback_choice import FOUND, OpenDeploy, choose
from ebbtide.model.base import Document
from ebbtide.model.records import Release, StackState
from ebbtide.store import Store


class ReleaseSummary(Document):
    run_id: str
    """The run that first deployed it, with `-found` for what an adoption found. A rollback's `to` takes this.

    The next four fields are that run's, and empty once it is no longer kept.
    """
    deployed_at: datetime | None = None
    sent_by: str | None = None
    labels: dict[str, str] = {}
    reason: str | None = None
    task_definitions: dict[str, str] = {}
    """By service."""
    images: dict[str, dict[str, str]] = {}
    """By service and container, as are the digests."""
    digests: dict[str, dict[str, str]] = {}
    is_found: bool = False
    """It is what the run found when it adopted the services, so nobody sent it."""
    rewound: list[str] = []
    """The services that were rolled back alone."""
    restored_by: RunSummary | None = None
    """The rollback that last returned to it."""
    is_current: bool = False
    is_rollback_target: bool = False
    """A rollback without `only` would return to it."""
    was_rolled_back_from: bool = False
    """A rollback left it, or one of its services, so no rollback of the whole stack returns to it."""


def releases_of(store: Store, stack: str) -> list[ReleaseSummary]:
    state = store.documents.state(stack)
    if not state.releases:
        return []
    deploys = (
        run
        for run in store.runs.open_runs(stack)
        if run.action == "deploy" and not (run.is_dry_run or run.is_turned_away)
    )
    target = choose(state, [OpenDeploy(run.run_id) for run in deploys])
    newest_first = state.releases[::-1]
    summaries = read_all(lambda release: summarise(store, stack, state, release), newest_first)
    for release, summary in zip(newest_first, summaries, strict=True):
        summary.is_rollback_target = release is target
    return summaries


def summarise(store: Store, stack: str, state: StackState, release: Release) -> ReleaseSummary:
    summary = ReleaseSummary(
        run_id=release.deployed_by,
        task_definitions=release.revisions,
        is_found=release.deployed_by.endswith(FOUND),
        rewound=[] if release.deployed_by.endswith(FOUND) else sorted(release.rewound),
        is_current=release is state.releases[-1],
        was_rolled_back_from=not {release.digest, *release.services.values()}.isdisjoint(state.escaped),
    )
    made_current_by = release.first_run_id or release.run_id
    if made_current_by != release.deployed_by and (rollback := store.runs.get(stack, made_current_by)):
        summary.restored_by = summary_of(rollback)
    if record := store.runs.get(stack, summary.run_id.removesuffix(FOUND)):
        run = summary_of(record)
        summary.deployed_at = run.started_at if summary.is_found else run.finished_at or run.started_at
        if not summary.is_found:
            summary.sent_by = run.sent_by
            summary.labels = run.labels
            summary.reason = run.reason
    # An adopting run's result tells what it deployed, not what it found. A later run's outlasts the first one's.
    run_ids = [each for each in dict.fromkeys([release.deployed_by, release.run_id]) if not each.endswith(FOUND)]
    if result := next(filter(None, map(store.documents.result, run_ids)), None):
        serving = [each for each in result.serving if each.service in release.services]
        summary.images = {each.service: each.images for each in serving if each.images}
        summary.digests = {each.service: each.digests for each in serving if each.digests}
    return summary
