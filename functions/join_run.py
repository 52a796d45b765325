"""A repeated request does nothing of its own: it waits for the first one's result."""

from ebbtide.decisions.pacing import queue_poll_seconds
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("join")
def handler(run: Run) -> Next:
    if run.store.documents.result(run.record.result_id):
        return Next.done()
    return Next.wait(queue_poll_seconds(run.now - run.record.started_at, run.steps))
