"""What the stack's record becomes when a run ends. Safe to repeat."""

from ebbtide.decisions import releases
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.live import family_of
from ebbtide.model.base import Json
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline, Release
from ebbtide.runtime.admission import release_unused_claims
from ebbtide.runtime.run import Run


def close_books(run: Run) -> None:
    journal, state = run.journal, run.state
    if run.head.applied_run_id == run.id:
        if run.record.action in ("teardown", "disown"):
            _forget_what_is_gone(run)
        elif journal.outcome is None or journal.verified:
            _record_success(run)
        else:
            _record_failure(run)
    release_unused_claims(run)
    if not state.occupies_cluster:
        state.cluster = None


def set_borrowed(run: Run, arns: set[str]) -> None:
    """Tell other stacks which of their revisions this one relies on."""
    for family in sorted({family_of(arn) for arn in arns ^ set(run.state.borrowed)}):
        run.store.claims.borrow(family, run.stack, sorted(arn for arn in arns if family_of(arn) == family))
    run.state.borrowed = sorted(arns)


def revisions_relied_on(run: Run) -> set[str]:
    """Those that the stack serves or would return to, once this run's rollout has succeeded."""
    kept = run.state.releases if run.journal.earlier_releases is None else _releases_after_success(run)
    arns = {arn for release in kept[-2:] for arn in release.revisions.values()}
    arns |= {revision.arn for revision in run.journal.revisions.values() if revision.arn}
    arns |= {serving.task_definition for serving in run.journal.serving.values() if serving.task_definition}
    for owned in run.state.services.values():
        settings = (owned.applied, owned.last_success.settings if owned.last_success else {})
        arns |= {each["taskDefinition"] for each in settings if "taskDefinition" in each}
    return arns


def _record_success(run: Run) -> None:
    journal, state = run.journal, run.state
    settings = {rollout.name: _resolved(run, rollout) for rollout in journal.rollouts}
    for rollout in journal.rollouts:
        owned = state.services[rollout.name]
        if rollout.kind == "keep":
            owned.echo = {
                name: value
                for name, value in owned.echo.items()
                if settings[rollout.name].get(name) == owned.applied.get(name)
            }
        owned.applied, owned.depends_on = settings[rollout.name], rollout.depends_on
        owned.last_success = Baseline(settings=rollout.verified_settings, applied=owned.applied, echo=owned.echo)
        owned.verified, owned.failed_deployment = True, None
        if rollout.deployment_id and rollout.deployment_id not in owned.deployments:
            owned.deployments = [rollout.deployment_id, *owned.deployments][:10]
    for deletion in journal.deletions:
        if deletion.phase in ("gone", "left"):
            state.services.pop(deletion.name, None)
    run.store.documents.put_release(run.stack, run.id, run.desired)
    _replace_releases(run, _releases_after_success(run))
    state.attempt = None
    set_borrowed(run, set(state.borrowed) & revisions_relied_on(run))


def _releases_after_success(run: Run) -> list[Release]:
    settings = {rollout.name: _resolved(run, rollout) for rollout in run.journal.rollouts}
    release = Release(
        run_id=run.id,
        digest=digest([run.desired.cluster, settings]),
        services={name: digest(each) for name, each in settings.items()},
        revisions={name: each["taskDefinition"] for name, each in settings.items() if "taskDefinition" in each},
        tasks=run.journal.tasks_digest,
        rewound=run.journal.rewound,
    )
    return releases.stacked(run.journal.earlier_releases or [], release)


def _record_failure(run: Run) -> None:
    journal, state = run.journal, run.state
    undone = {back.name: back for back in journal.undo or [] if back.phase == "done"}
    for rollout in journal.rollouts:
        back, is_new = undone.get(rollout.name), rollout.kind == "create" or rollout.adopt
        if (is_new and rollout.begun_at is None) or (back and back.kind == "delete"):
            state.services.pop(rollout.name, None)
        elif back:
            state.services[rollout.name].verified = True
    is_restored = all(rollout.begun_at is None or rollout.name in undone for rollout in journal.rollouts)
    if state.attempt and is_restored and (state.attempt.run_id == run.id or undone):
        state.attempt.restored_at = run.now


def _forget_what_is_gone(run: Run) -> None:
    """The records stay until everything is gone, so that a repeat resumes."""
    if run.journal.outcome is not None or run.journal.problems:
        return
    _replace_releases(run, [])
    set_borrowed(run, set())
    state = run.state
    families, cluster = {name: family for name, family in state.families.items() if family.revisions}, state.cluster
    for field, value in state.emptied():
        setattr(state, field, value)
    state.families, state.cluster = families, cluster


def _replace_releases(run: Run, kept: list[Release]) -> None:
    run.journal.dropped_releases += sorted(
        {each.run_id for each in run.state.releases} - {each.run_id for each in kept}
    )
    run.state.releases = kept


def _resolved(run: Run, rollout: Rollout) -> Json:
    revision = run.journal.revisions.get(rollout.desired.get("taskDefinition", ""))
    return rollout.desired | ({"taskDefinition": revision.arn} if revision else {})
