"""Which one-off tasks a deploy will run, and what it changes in those that run at other times."""

from ebbtide.decisions._capacity import capacity_in, default_capacity
from ebbtide.decisions._tasks import job_digests, launch_of, tasks_at, work_for
from ebbtide.decisions.comparison import digest
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.journal import OneOffTask
from ebbtide.model.result import Change, Problem
from ebbtide.resources import launch_checks
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.task_definitions.resolving import Resolved


def plan_tasks(
    draft: Draft, revisions: dict[str, Resolved], *, is_unproven: bool
) -> tuple[list[OneOffTask], str | None]:
    """Return the tasks to run, and a digest of all that a deploy runs. Plan them last: any change runs them."""
    run = draft.run
    runnable = _launches(draft, revisions, "before") + _launches(draft, revisions, "after")
    tasks_digest = digest([[launch, resolved.definition] for launch, resolved in runnable]) if runnable else None
    done = [run.state.tasks_done, *(release.tasks for release in run.state.releases[-1:])]
    is_due = run.record.action == "deploy" and (draft.changes or tasks_digest not in done)
    changed = _changed_families(draft, revisions)
    is_owed = any(release.tasks is None for release in run.state.releases[-1:])  # It skipped them, or had none.
    tasks = []
    has_skipped = False
    for launch, resolved in runnable:
        if not (is_due or (is_unproven and launch.get("when") == "after")):
            continue
        if "ifChanged" in launch and changed.isdisjoint(launch["ifChanged"]) and not is_owed:
            continue
        if run.options.skip_tasks:
            has_skipped = True
            draft.warnings.append(_skipped(launch["name"]))
        else:
            draft.changes.append(Change(resource=f"task/{launch['name']}", change="run"))
            _check(draft, launch, resolved)
            tasks.append(work_for(launch, resolved.definition))
    _plan_jobs(draft, revisions, changed)
    return tasks, None if has_skipped else tasks_digest


def _skipped(name: str) -> Problem:
    evidence = "It is not run, since the request has skipTasks."
    remedy = "The next deploy without skipTasks runs it."
    return Problem(code=Code.TASKS_SKIPPED, resource=f"task/{name}", evidence=evidence, remedy=remedy)


def _launches(draft: Draft, revisions: dict[str, Resolved], *moments: str) -> list[tuple[Json, Resolved]]:
    launches = (launch_of(entry, draft.request.services) for entry in tasks_at(draft.request, *moments))
    return [(each, revisions[each["taskDefinition"]]) for each in launches if each.get("taskDefinition") in revisions]


def _changed_families(draft: Draft, revisions: dict[str, Resolved]) -> set[str]:
    """Compare with the last success, since a deploy that failed may have left its revisions."""
    last = draft.run.state.releases[-1:]
    released = {arn for release in last for arn in (*release.revisions.values(), *release.references.values())}
    return {each.revision.family for each in revisions.values() if each.revision.arn not in released}


def _plan_jobs(draft: Draft, revisions: dict[str, Resolved], changed: set[str]) -> None:
    """They are checked now, so that a fault does not first show at night."""
    earlier = {name: each for release in draft.run.state.releases[-1:] for name, each in release.jobs.items()}
    digests = job_digests(draft.request)
    for launch, resolved in _launches(draft, revisions, "manual", "teardown"):
        name = launch["name"]
        if is_edited := digests[name] != earlier.get(name):
            draft.changes.append(Change(resource=f"task/{name}", change="update" if name in earlier else "create"))
        if is_edited or resolved.revision.family in changed:
            _check(draft, launch, resolved)
    draft.changes += [Change(resource=f"task/{name}", change="delete") for name in earlier if name not in digests]


def _check(draft: Draft, launch: Json, resolved: Resolved) -> None:
    path = f"tasks[{[entry['name'] for entry in draft.request.tasks].index(launch['name'])}]"
    capacity = capacity_in(launch) or default_capacity(draft.cluster)
    is_registered = bool(resolved.revision.arn)
    draft.add_launch(f"task/{launch['name']}", launch, resolved.definition, capacity, is_registered=is_registered)
    draft.problems += launch_checks.task_refusals(launch, path, resolved.as_ecs_judges, capacity, draft.cluster)
