"""Deregistering the stack's own revisions: all of them in a teardown, and the surplus after a deploy."""

import re

from ebbtide.aws import ecs
from ebbtide.decisions.live import short_name
from ebbtide.decisions.pacing import definition_refill_seconds
from ebbtide.decisions.refusals import refusal
from ebbtide.model.errors import AwsError, Gone
from ebbtide.model.records import OwnedFamily
from ebbtide.model.result import Problem
from ebbtide.resources import change_list
from ebbtide.resources.task_definitions import own_revisions
from ebbtide.resources.task_definitions.own_revisions import Standing
from ebbtide.resources.task_definitions.withdrawal import withdrawn_revisions
from ebbtide.runtime.run import Run


def deregister_unused(run: Run, relied_on: set[str]) -> bool:
    """Return whether every family is dealt with. After a deploy, the revisions in `relied_on` stay."""
    is_teardown = run.record.action == "teardown"
    finished = run.journal.scratch.finished_families
    run.when_throttled(lambda: definition_refill_seconds(_still_to_go(run, set(finished))))
    for name in [name for name in run.state.families if name not in finished]:
        family = run.state.families[name]
        with run.working_on(f"task-definition/{name}"):
            going = _all_unused(run, name, family) if is_teardown else _surplus(run, name, family, relied_on)
            unknown = [arn for arn in going if _remove(run, family, arn) == "unknown"]
        # A deploy leaves those on record for the next one. A teardown has no next one.
        if not (is_teardown and own_revisions.keep_waiting(run, unknown)):
            finished.append(name)
    return len(finished) == len(run.state.families)


def _still_to_go(run: Run, finished: set[str]) -> int:
    keep = 0 if run.record.action == "teardown" else run.options.keep_revisions
    return sum(max(0, len(each.revisions) - keep) for name, each in run.state.families.items() if name not in finished)


def _all_unused(run: Run, name: str, family: OwnedFamily) -> list[str]:
    own_revisions.find_strays(run, name, family)
    kept = own_revisions.kept_revisions(run, name, set(run.journal.spared_revisions))
    for warning in kept.values():
        run.warn(warning)
        change_list.drop_from_changes(run, warning.resource)
    refused = {problem.resource for problem in run.journal.problems}
    return [arn for arn in family.revisions if arn not in kept and own_revisions.resource_of(arn) not in refused]


def _surplus(run: Run, name: str, family: OwnedFamily, relied_on: set[str]) -> list[str]:
    withdrawn = withdrawn_revisions(run, name, family)
    if run.journal.undo is not None:
        return withdrawn
    oldest = [arn for arn in family.revisions if arn not in withdrawn][: -run.options.keep_revisions]
    kept = own_revisions.kept_revisions(run, name, relied_on) if oldest else {}
    return withdrawn + [arn for arn in oldest if arn not in kept]


def _remove(run: Run, family: OwnedFamily, arn: str) -> Standing:
    """Deregister a revision if its tags say that it is the stack's, and return what has become of it.

    IAM cannot confine deregistration to the stack's revisions.
    """
    standing = own_revisions.standing(run, arn)
    if standing == "own":
        standing = _deregister(run, arn)
    if standing in ("own", "unknown"):
        return standing
    family.revisions.remove(arn)
    if standing != "gone":
        change_list.drop_from_changes(run, own_revisions.resource_of(arn))
    elif run.record.action == "teardown":
        change_list.mark_done(run, own_revisions.resource_of(arn))
    return standing


def _deregister(run: Run, arn: str) -> Standing:
    try:
        ecs.call("DeregisterTaskDefinition", taskDefinition=arn)
    except AwsError as error:
        # It has only just read ACTIVE. If the refusal says otherwise, a later look decides which was stale.
        if isinstance(error, Gone) or re.search("inactive|being deleted", error.message, re.I):
            return "unknown"
        standing = own_revisions.standing(run, arn)
        if standing == "own":
            _report(run, refusal(error, own_revisions.resource_of(arn)))
        return standing
    run.note(run.resource, f"deregistered {short_name(arn)}")
    return "gone"


def _report(run: Run, problem: Problem) -> None:
    if run.record.action == "teardown":
        change_list.report_blocker(run, problem)
    else:
        run.warn(problem)
