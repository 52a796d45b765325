"""A run's deadline, given the time for which ECS bakes its deployments."""

from ebbtide.decisions import _bake_times, live
from ebbtide.decisions.comparison import three_way
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.journal import Rollout
from ebbtide.resources.plan_draft import Draft
from ebbtide.runtime.run import Run

_FIELD = "deploymentConfiguration"


def plan_bake_seconds(draft: Draft, rollouts: list[Rollout]) -> int:
    """Return what bake times add to the default deadline. One that was given and cannot hold them is refused."""
    run = draft.run
    starting = {each.resource for each in draft.changes if each.restarts_tasks or each.change == "create"}
    configurations = {
        each.name: _configuration(each, draft.services.get(each.name))
        for each in rollouts
        if each.resource in starting or live.health(draft.services.get(each.name)) == "deploying"
    }
    totals = _bake_times.total_bake_seconds(rollouts, configurations)
    # A rollback is never refused for a deadline that it has only inherited.
    options = run.request.options if run.record.action == "rollback" else run.options
    added = 0
    if "timeout_seconds" not in options.model_fields_set:
        added = max(totals.values(), default=0)
    else:
        draft.problems += [
            _bake_times.deadline_too_short(name, seconds, options.timeout_seconds)
            for name, seconds in totals.items()
            if f"service/{name}" in starting and seconds >= options.timeout_seconds
        ]
    draft.warnings += _bake_times.pause_warnings(configurations, run.options.timeout_seconds + added)
    return added


def restart_deadline(run: Run, undo: list[Rollout]) -> None:
    """The way back has a time of its own. Where it takes a new deployment, ECS bakes that too."""
    configurations = {each.name: each.restores.settings.get(_FIELD, {}) for each in undo if each.restores}
    run.set_deadline(max(_bake_times.total_bake_seconds(undo, configurations).values(), default=0), since=run.now)


def _configuration(rollout: Rollout, service: Service | None) -> Json:
    wanted = rollout.desired.get(_FIELD, {})
    applied = rollout.applied.get(_FIELD)
    return dict(three_way(wanted, applied, (service or {}).get(_FIELD, {}), _FIELD))
