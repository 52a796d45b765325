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


def plan_protection(draft: Draft, resources: ResourcePlan, being_undone: set[str]) -> None:
    run = draft.run
    state = run.state
    if state.is_protected or run.options.protect:
        going = [each.resource for each in resources.removals if not each.is_replaced]
        going = [each for each in going if not kinds.traits(each).sends_requests]
        going += [each.resource for each in draft.changes if _deletes_a_service(each)]
        going = [each for each in going if not _is_of_a_failed_run(run, each)]
        left = left_changed(state) if run.record.action == "rollback" else set()
        replaced = (each.resource for each in draft.changes if each.change == "replace")
        going += [each for each in replaced if each not in being_undone and _service_of(each) not in left]
        draft.problems += [_refusal(each, "this may be neither pruned nor replaced") for each in dict.fromkeys(going)]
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


def _deletes_a_service(change: Change) -> bool:
    return change.change == "delete" and change.resource.startswith("service/")


def _service_of(resource: str) -> str | None:
    return resource.removeprefix("service/") if resource.startswith("service/") else kinds.service_of(resource)


def _is_of_a_failed_run(run: Run, resource: str) -> bool:
    """A rollback may delete a service that was created by a run which never succeeded."""
    owned = run.state.services.get(_service_of(resource) or "")
    return run.record.action == "rollback" and owned is not None and owned.last_success is None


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
