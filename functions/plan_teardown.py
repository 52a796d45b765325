"""Work out what a teardown removes, and for a dry run what would block it."""

from ebbtide.lifecycle import reviewed_plans, teardown_plan, turns
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("plan")
def handler(run: Run) -> Next:
    turns.check_turn(run)
    teardown_plan.choose_cluster(run)
    plan = teardown_plan.make_plan(run)
    reviewed_plans.settle(run, plan.changes)
    teardown_plan.report(run, plan)
    if not run.options.dry_run:
        teardown_plan.commit(run, plan)
    return Next.done()
