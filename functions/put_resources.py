"""Create or update what services need first, such as log groups, or what attaches to them, such as scaling.

After a failure the two stages take those changes back, the last one first.
"""

from ebbtide.resources.attempts import begin_attempt
from ebbtide.resources.services import counts
from ebbtide.resources.simple import putting, undoing
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("beforeServices", "afterServices")
def handler(run: Run) -> Next:
    is_before = run.journal.stage == "beforeServices"
    if run.journal.undo is not None:
        return _undo(run, is_before=is_before)
    if is_before:
        putting.put_all(run, putting.open_works(run, attached=False))
        return Next.done()
    begin_attempt(run)
    counts.note_counts(run)
    putting.put_all(run, putting.open_works(run, attached=True))
    return Next.done() if counts.watch_raised_counts(run) else Next.wait(3)


def _undo(run: Run, *, is_before: bool) -> Next:
    if is_before:
        undoing.undo_attached(run)
    else:
        undoing.undo_all(run)
    counts.restore_counts(run)
    return Next.done()
