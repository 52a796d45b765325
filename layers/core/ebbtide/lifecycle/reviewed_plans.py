"""A dry run leaves a record of its plan, and a run that names that record may do nothing else."""

import re
from collections.abc import Mapping

from ebbtide.decisions.comparison import digest
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected
from ebbtide.model.records import _ReviewedPlan
from ebbtide.model.result import Change, FieldChange, Problem
from ebbtide.runtime.run import Run

_NOT_CONTENT = {"version", "request_id", "requested_at", "reason", "labels", "options"}
_HOW_IT_IS_SENT = {"dry_run", "plan", "reveal", "override_freeze", "preflight", "timeout_seconds"}
_NOT_COMPARED = r"task/[0-9a-f]{32}|.*instance/.*|stack/.*"
"""Tasks and instances come and go, and the option `protect` says all about the stack itself."""


def settle(run: Run, changes: list[Change], borrowed: Mapping[str, str] | None = None) -> None:
    """Refuse changes other than those that were reviewed, and give a dry run its id.

    `borrowed` has the revision behind each task definition that the request only names.
    """
    # A rollback's plan was compared before it cancelled anything. The cancelled deploy has done its work since.
    if not (run.options.plan or run.options.dry_run) or run.journal.cancelled_runs:
        return
    plan = _describe(run, [each for each in changes if not re.fullmatch(_NOT_COMPARED, each.resource)])
    plan.digests |= {f"task-definition/{name}": arn for name, arn in (borrowed or {}).items()}
    if run.options.plan:
        _compare(run, run.store.documents.plan(run.options.plan), plan)
    if run.options.dry_run:
        run.journal.plan_id = run.store.documents.put_plan(plan)


def _describe(run: Run, changes: list[Change]) -> _ReviewedPlan:
    parts = run.desired.model_dump(mode="json", exclude=_NOT_CONTENT)
    parts |= {"action": run.record.action}
    for definition in parts.pop("taskDefinitions"):
        parts[f"taskDefinitions[{definition['family']}]"] = definition
    options = run.options.model_dump(mode="json", exclude=_HOW_IT_IS_SENT)
    options["protect"] = run.options.protect if "protect" in run.request.options.model_fields_set else None
    parts |= {f"options.{name}": value for name, value in options.items()}
    digests = {name: digest(value) for name, value in parts.items()}
    summaries = {}
    for change in changes:
        details = [_what_matters(each) for each in change.details]
        content = [digests.get(change.resource), change.change, change.fields, change.restarts_tasks, details]
        digests[change.resource] = digest(content)
        summaries[change.resource] = f"{change.change} {', '.join(change.fields)}".strip()
    # This tells hidden values from before apart, and keeps a plan from running again after its rollback.
    digests["release"] = digest([each.first_run_id or each.run_id for each in run.state.releases[-1:]])
    return _ReviewedPlan(stack=run.stack, digests=digests, summaries=summaries)


def _what_matters(detail: FieldChange) -> list[object]:
    if ".environment" in detail.field:  # Whether it is revealed makes no difference.
        return [detail.field]
    return [detail.field, detail.after, detail.before]


def _compare(run: Run, reviewed: _ReviewedPlan | None, now: _ReviewedPlan) -> None:
    if reviewed is None or reviewed.stack != run.stack:
        raise Rejected(_changed(run.resource, f"The stack has no plan {run.options.plan}. Plans are kept 30 days."))
    names = (name for name in reviewed.digests | now.digests if reviewed.digests.get(name) != now.digests.get(name))
    if problems := [_difference(run, name, reviewed.summaries.get(name), now.summaries.get(name)) for name in names]:
        raise Rejected(*problems)


def _difference(run: Run, name: str, before: str | None, after: str | None) -> Problem:
    if name == "release":
        return _changed(
            run.resource, f"The stack has another release since the plan. See `ebbtide releases {run.stack}`."
        )
    if before is None and after is None:
        return _changed(name, "This part of the request, or the revision that it names, is not as it was in the plan.")
    if before == after:
        return _changed(name, f"It is still to {after}, but from or to other values than in the plan.")
    return _changed(
        name, f"The plan was to {before or 'leave it alone'}. The run would now {after or 'leave it alone'}."
    )


def _changed(resource: str, evidence: str) -> Problem:
    remedy = "Plan again, review that, and give its planId."
    return Problem(code=Code.PLAN_CHANGED, resource=resource, evidence=evidence, remedy=remedy)
