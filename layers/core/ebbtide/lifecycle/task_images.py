"""Noting the images of a release's one-off tasks for a promotion, whose sender may read no stored request."""

from ebbtide.decisions._tasks import released_revision
from ebbtide.model.records import _TaskImages
from ebbtide.runtime.run import Run


def note_task_images(run: Run) -> None:
    """Call this once the run's outcome is on record. What a failed rollback leaves is not the run's `desired`."""
    if not run.state.releases or (release := run.state.releases[-1]).run_id != run.id:
        return
    if run.journal.outcome is not None and not run.journal.verified:
        release.task_images = None
        return
    arns = {each["name"]: released_revision(each, run.desired, release) or "" for each in run.desired.tasks}
    release.task_images = {
        name: _TaskImages(revision=arn, images=run.journal.images.get(arn, {})) for name, arn in arns.items()
    }
