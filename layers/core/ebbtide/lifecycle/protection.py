"""`protect`: a stack that refuses whatever would delete it, or a part of it."""

from ebbtide.decisions._rollback_choice import left_changed
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Change, Problem
from ebbtide.resources import change_list
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.simple import kinds
from ebbtide.resources.simple.planning import ResourcePlan
from ebbtide.runtime.run import Run


def check_may_go(run: Run) -> None:
    if run.state.is_protected:
        raise Rejected(_refusal(run.resource, f"it refuses a {run.record.action}"))


def plan_protection(draft: Draft, resources: ResourcePlan) -> None:
    run = draft.run
    state = run.state
    if state.is_protected or run.options.protect:
        going = [each.resource for each in resources.removals if not each.is_replaced]
        going = [each for each in going if not kinds.traits(each).sends_requests]
        going += [each.resource for each in draft.changes if _loses_something(each)]
        undone = left_changed(state) if run.record.action == "rollback" else set()
        for resource in dict.fromkeys(going):
            if (
                kinds.service_of(resource) if resource in state.resources else resource.partition("/")[2]
            ) not in undone:
                draft.problems.append(_refusal(resource, "this may be neither pruned nor replaced"))
        if run.record.action == "deploy" and run.options.expires_after_seconds:
            draft.problems.append(_refusal("options.expiresAfterSeconds", "it may not expire"))
    elif run.record.action == "deploy" and run.options.expires_after_seconds:
        _warn_of_new_expiry(draft)
    if _is_given(run) and run.options.protect != state.is_protected:
        draft.changes.append(Change(resource=f"stack/{run.stack}", change="update", fields=["protect"]))


def begin(run: Run) -> None:
    """Protection holds from the plan on, however the run ends."""
    if run.options.protect and not run.state.is_protected:
        run.state.is_protected = True
        change_list.mark_changed(run, f"stack/{run.stack}")


def record_success(run: Run) -> None:
    if run.journal.outcome is None and not run.journal.problems and _is_given(run):
        run.state.is_protected = run.options.protect


def _is_given(run: Run) -> bool:
    return "protect" in run.request.options.model_fields_set


def _loses_something(change: Change) -> bool:
    return change.change == "replace" or (change.change == "delete" and change.resource.startswith("service/"))


def _warn_of_new_expiry(draft: Draft) -> None:
    run = draft.run
    if run.state.releases and run.head.expires_at is None:
        evidence = (
            f"The stack had no expiry, and will be torn down {run.options.expires_after_seconds} s after this run."
        )
        remedy = "If that is not meant, deploy without expiresAfterSeconds. `protect` refuses an expiry."
        draft.warnings.append(
            Problem(code=Code.EXPIRY_ADDED, resource=f"stack/{run.stack}", evidence=evidence, remedy=remedy)
        )


def _refusal(resource: str, consequence: str) -> Problem:
    evidence = f"The stack is protected, so {consequence}."
    remedy = "If this is meant, first lift that with a deploy of its own that has protect: false (--no-protect)."
    return Problem(code=Code.STACK_PROTECTED, resource=resource, evidence=evidence, remedy=remedy)
