"""Create or update what services need first, such as routes, or what attaches to them, such as scaling.

After a failure the two stages take those changes back, the last one first.
"""

from ebbtide.resources.attempts import begin_attempt
from ebbtide.resources.routing.attaching import fill_in_arns
from ebbtide.resources.routing.last_look import look_again
from ebbtide.resources.services import counts
from ebbtide.resources.simple import kinds, putting, settling, undoing
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("beforeServices", "afterServices")
def handler(run: Run) -> Next:
    is_before = run.journal.stage == "beforeServices"
    if run.journal.undo is not None:
        return _undo(run, is_before=is_before)
    if not is_before:
        look_again(run)
    works = putting.open_works(run)
    if not is_before or any(kinds.service_of(work.resource) for work in works):
        begin_attempt(run)
    if not is_before:
        counts.note_counts(run)
    putting.put_all(run, works)
    if seconds := settling.seconds_to_wait(run):
        return Next.wait(seconds)
    if is_before:
        fill_in_arns(run)
        return Next.done()
    return Next.done() if counts.watch_raised_counts(run) else Next.wait(3)


def _undo(run: Run, *, is_before: bool) -> Next:
    if is_before:
        undoing.undo_attached(run)
        seconds = settling.seconds_until_withdrawn(run)
    else:
        undoing.undo_all(run)
        seconds = settling.seconds_to_wait(run)
    if seconds:
        return Next.wait(seconds)
    counts.restore_counts(run)
    return Next.done()
