"""What a disown gives up: everything on the stack's record."""

from ebbtide.lifecycle import reviewed_plans, turns
from ebbtide.lifecycle.notices import stack_notices
from ebbtide.model._codes import Code
from ebbtide.model.records import StackState
from ebbtide.model.result import Change, Problem
from ebbtide.resources import change_list
from ebbtide.resources.simple import kinds
from ebbtide.resources.task_definitions import own_revisions
from ebbtide.runtime.run import Run


def plan_disown(state: StackState) -> list[Change]:
    resources = [f"cluster/{state.cluster}"] if state.owns_cluster else []
    resources += [f"service/{name}" for name in state.services]
    resources += kinds.known(state.resources)
    resources += [own_revisions.resource_of(arn) for each in state.families.values() for arn in each.revisions]
    going = [each for each in kinds.known(state.resources) if kinds.traits(each).sends_requests]
    return [Change(resource=each, change="delete" if each in going else "disown") for each in resources]


def begin_disown(run: Run, changes: list[Change]) -> None:
    """Put the changes in the run's result, and unless it is a dry run, schedule them."""
    run.journal.cluster = run.state.cluster
    evidence = "It would send jobs for a stack that Ebbtide no longer knows, so it is deleted."
    remedy = "If the task is to go on running, schedule it with another tool."
    going = (each.resource for each in changes if each.change == "delete")
    warnings = [Problem(code=Code.SCHEDULE_REMOVED, resource=each, evidence=evidence, remedy=remedy) for each in going]
    run.replace_warnings(stack_notices(run) + warnings)
    reviewed_plans.settle(run, changes)
    change_list.record_planned(run, changes)
    if not run.options.dry_run:
        turns.mark_applied(run)
        run.journal.schedule("disown")
