"""Work out what a deploy or rollback must change, refuse what it may not, and claim its names."""

from ebbtide.lifecycle import committing, notices, open_deploys, targets, turns
from ebbtide.lifecycle.deploy_plan import make_plan
from ebbtide.lifecycle.disown_plan import begin_disown, plan_disown
from ebbtide.lifecycle.on_call_plans import plan_restart
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("plan")
def handler(run: Run) -> Next:
    turns.check_turn(run)
    if run.record.action in ("rollback", "restart"):
        notices.warn_if_unknown(run)
    if run.record.action == "disown":
        begin_disown(run, plan_disown(run.state))
        return Next.done()
    if run.record.action == "restart":
        plan_restart(run)
        return Next.done()
    if targets.has_cancelled_its_target(run):
        committing.freeze_if_asked(run)
        return Next.done()
    target, being_undone = targets.choose_target(run)
    targets.set_target(run, target)
    is_trial = "lock" in run.journal.pending
    plan = make_plan(run, target, is_trial=is_trial, being_undone=being_undone)
    if plan is None:
        return Next.wait(5)
    committing.check(run, plan)
    if is_trial:
        open_deploys.cancel_earlier_deploys(run)
        return Next.done()
    committing.report(run, plan)
    if not run.options.dry_run:
        committing.commit(run, plan)
    return Next.done()
