"""What the sender of a request would want to know about its stack."""

from difflib import get_close_matches

from ebbtide.decisions import _image_notices
from ebbtide.decisions.order import _DESPITE_A_FREEZE
from ebbtide.model._codes import Code
from ebbtide.model.result import Outcome, Problem
from ebbtide.runtime.run import Run


def stack_notices(run: Run) -> list[Problem]:
    """Return warnings that the stack is frozen or unknown, or keeps some of its images. They stop nothing."""
    return _of_standing(run) + (_of_images(run) if run.record.action == "deploy" else [])


def warn_if_unknown(run: Run) -> None:
    """Call this before a plan that will refuse an unknown stack, so that the refusal comes with the nearest name."""
    if _is_unknown(run):
        run.warn(_unknown_stack(run))


def _of_images(run: Run) -> list[Problem]:
    unpinned = _image_notices.unpinned(run.desired) if run.options.pin_images else ()
    return [*unpinned, *_image_notices.of_promotion(run.request.images, run.desired, run.account.id)]


def _of_standing(run: Run) -> list[Problem]:
    head = run.head
    action = run.record.action
    if (
        head.frozen
        and run.options.dry_run
        and action not in _DESPITE_A_FREEZE
        and not run.request.options.override_freeze
    ):
        remedy = f"Run `ebbtide unfreeze {run.stack}` first."
        return [Problem(code=Code.STACK_FROZEN, resource=run.resource, evidence="The stack is frozen.", remedy=remedy)]
    return [_unknown_stack(run)] if action != "deploy" and _is_unknown(run) else []


def _is_unknown(run: Run) -> bool:
    if run.head.cluster or run.state.families or run.state.resources:
        return False
    if run.record.action != "teardown":
        return run.head.lock_run_id in (None, run.id)
    # Repeating a teardown is no mistake. An earlier teardown of a mistyped name does not make it known, though.
    deploys = (each for each in run.store.runs.history(run.stack) if each.action == "deploy" and each.takes_lock)
    return all(each.outcome == Outcome.REJECTED for each in deploys)


def _unknown_stack(run: Run) -> Problem:
    names = [head.stack for head in run.store.stacks.all() if head.cluster and head.stack != run.stack]
    guess = "".join(f"Did you mean {name}? " for name in get_close_matches(run.stack, names, n=1, cutoff=0.5))
    return Problem(
        code=Code.UNKNOWN_STACK,
        resource=run.resource,
        evidence="No stack of this name holds anything.",
        remedy=f"{guess}Check the name against `ebbtide status`.",
    )
