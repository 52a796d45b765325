"""What the stack's record becomes when a run ends. Safe to repeat."""

from ebbtide.decisions import releases
from ebbtide.decisions._mixed_releases import Source, mixed, release_digest
from ebbtide.decisions._resets import displaced_by
from ebbtide.decisions._rollback_choice import left_changed
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.live import family_of
from ebbtide.lifecycle import protection
from ebbtide.lifecycle.adoption import found_release_id, record_found_resources
from ebbtide.lifecycle.claims import release_unused_claims
from ebbtide.lifecycle.release_history import replace_releases
from ebbtide.lifecycle.teardown_tasks import forget_unproven
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline, Release
from ebbtide.resources.simple import records
from ebbtide.runtime.run import Run


def record_outcome(run: Run) -> None:
    journal = run.journal
    state = run.state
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
    kept = run.state.releases if run.journal.earlier_releases is None else _releases_with(run, _planned_release(run))
    arns = {arn for release in kept[-2:] for arn in (*release.revisions.values(), *release.references.values())}
    arns |= {revision.arn for revision in run.journal.revisions.values() if revision.arn}
    before = (each.family_before for each in run.journal.revisions.values() if each.family_before)
    arns |= {arn for family in before for arn in family.revisions}  # The last look may yet send the run back.
    arns |= {serving.task_definition for serving in run.journal.serving.values() if serving.task_definition}
    for owned in run.state.services.values():
        settings = (owned.applied, owned.last_success.settings if owned.last_success else {})
        arns |= {each["taskDefinition"] for each in settings if "taskDefinition" in each}
    return arns


def _record_success(run: Run) -> None:
    for rollout in run.journal.rollouts:
        _record_serving(run, rollout)
    _forget_pruned(run)
    records.record_success(run)
    record_found_resources(run)
    _add_release(run, Source(_planned_release(run), run.desired))
    run.state.attempt = None
    protection.record_success(run)
    forget_unproven(run)
    set_borrowed(run, set(run.state.borrowed) & revisions_relied_on(run))


def _record_serving(run: Run, rollout: Rollout) -> None:
    owned = run.state.services[rollout.name]
    settings = _resolved(run, rollout)
    if rollout.kind == "keep":
        if run.record.action == "deploy":
            owned.displaced = displaced_by(settings, owned, rollout.verified_settings)
        owned.echo = {
            name: value for name, value in owned.echo.items() if settings.get(name) == owned.applied.get(name)
        }
    owned.applied = settings
    owned.depends_on = rollout.depends_on
    owned.last_success = Baseline(settings=rollout.verified_settings, applied=owned.applied, echo=owned.echo)
    owned.verified = True
    owned.failed_deployment = owned.unproven_revision = None
    if rollout.deployment_id and rollout.deployment_id not in owned.deployments:
        owned.deployments = [rollout.deployment_id, *owned.deployments][:10]


def _forget_pruned(run: Run) -> None:
    for deletion in run.journal.deletions:
        if deletion.phase in ("gone", "left"):
            run.state.services.pop(deletion.name, None)


def _planned_release(run: Run) -> Release:
    journal = run.journal
    settings = {rollout.name: _resolved(run, rollout) for rollout in journal.rollouts}
    of_services = {entry.get("taskDefinition") for entry in run.desired.services}
    # A run that was planned before an upgrade makes a release of the first format, which the next plan migrates.
    states = {name: digest(each) for name, each in settings.items()} if journal.states is None else journal.states
    return Release(
        run_id=run.id,
        digest=release_digest(states, journal.rest),
        services=states,
        rest=journal.rest,
        revisions={name: each["taskDefinition"] for name, each in settings.items() if each.get("taskDefinition")},
        tasks=journal.tasks_digest,
        rewound=journal.rewound,
        deployments={each.name: each.deployment_id for each in journal.rollouts if each.deployment_id},
        is_partial=bool(run.options.only),
        origin_run_id=None if run.options.only else journal.returns_to,
        references={name: each.arn for name, each in journal.revisions.items() if each.arn and name not in of_services},
        jobs=journal.jobs,
        has_skipped_tasks=any(each.code == Code.TASKS_SKIPPED for each in journal.warnings),
        replaced_images=journal.replaced_images,
    )


def _releases_with(run: Run, release: Release) -> list[Release]:
    earlier = run.journal.earlier_releases or []
    # The release that is returned to moves to the top, so that going back uses up no history.
    if run.record.action == "rollback" and not release.is_partial:
        earlier = [each for each in earlier[:-1] if each.digest != release.digest] + earlier[-1:]
    return releases._with_release(earlier, release)


def _add_release(run: Run, source: Source) -> None:
    release = source.release
    state = run.state
    run.store.documents.put_release(run.stack, run.id, source.request)
    replace_releases(run, _releases_with(run, release))
    escaped = {*state.escaped, *run.journal.escapes} - {release.digest, *release.services.values()}
    held = {each for kept in state.releases for each in (kept.digest, *kept.services.values())}
    state.escaped = sorted(escaped & held)


def _record_failure(run: Run) -> None:
    journal = run.journal
    state = run.state
    undone = {back.name: back for back in journal.undo or [] if back.phase == "done"}
    for rollout in journal.rollouts:
        back = undone.get(rollout.name)
        is_new = rollout.kind == "create" or rollout.adopt
        if (is_new and rollout.begun_at is None) or (back and back.kind == "delete"):
            state.services.pop(rollout.name, None)
        elif back:
            _record_returned(run, back)
    _forget_pruned(run)
    _forget_unadopted(run)
    records.record_failure(run)
    if run.record.action == "rollback":
        _keep_what_was_restored(run)
    if state.attempt and state.attempt.restored_at is None and not left_changed(state):
        state.attempt.restored_at = run.now


def _record_returned(run: Run, back: Rollout) -> None:
    owned = run.state.services[back.name]
    owned.verified = True
    if back.restores and owned.last_success and back.restores.applied == owned.last_success.applied:
        owned.last_success.applied = owned.applied  # It may now name a copy of a deregistered revision.


def _keep_what_was_restored(run: Run) -> None:
    """What a failed rollback has restored becomes a release, so that no later request builds on the escaped one."""
    journal = run.journal
    undone = {back.name for back in journal.undo or []}
    written = [each for each in journal.rollouts if each.write and each.name not in undone and not each.is_overtaken]
    # One that is only slow is left to ECS, which carries on towards the target.
    restored = [each for each in written if each.phase in ("done", "rolling") or each.is_late]
    current = (journal.earlier_releases or [])[-1:]
    if not restored or not current or journal.states is None:
        return
    if (request := run.store.documents.release(run.stack, current[0].run_id)) is None:
        return
    for rollout in restored:
        if rollout.phase == "done":
            _record_serving(run, rollout)
    target = Source(_planned_release(run), run.desired)
    mix = mixed(Source(current[0], request), {rollout.name: target for rollout in restored})
    mix.release.run_id = run.id
    mix.release.first_run_id = mix.release.origin_run_id = None
    _add_release(run, mix)


def _forget_unadopted(run: Run) -> None:
    """The release of what an adoption found must not hold a service that the run never came to take."""
    adopted = [each for each in run.journal.rollouts if each.adopt]
    untaken = {each.name for each in adopted if each.begun_at is None}
    found = next((each for each in run.state.releases if each.run_id == found_release_id(run)), None)
    if found is None or not untaken:
        return
    request = run.store.documents.release(run.stack, found.run_id)
    if request is None or (len(untaken) == len(adopted) and found.first_run_id is None):
        replace_releases(run, [each for each in run.state.releases if each is not found])
        return
    request.services = [each for each in request.services if each["serviceName"] not in untaken]
    run.store.documents.put_release(run.stack, found.run_id, request)
    found.services = {name: state for name, state in found.services.items() if name not in untaken}
    found.digest = release_digest(found.services, found.rest)


def _forget_what_is_gone(run: Run) -> None:
    """The records stay until everything is gone, so that a repeat resumes."""
    if run.journal.outcome is not None or run.journal.problems:
        return
    replace_releases(run, [])
    forget_unproven(run)
    for job in (each for each in run.store.jobs.all(run.stack) if each.outcome):  # A disown leaves a job running.
        run.store.jobs.forget(run.stack, job.task)
    set_borrowed(run, set())
    state = run.state
    families = {name: family for name, family in state.families.items() if family.revisions}
    # Claims are still to be released. A resource that is left is of a kind that only a newer version knows.
    for field, value in state.emptied():
        if field not in ("cluster", "claim_scopes", "resources"):
            setattr(state, field, value)
    state.families = families


def _resolved(run: Run, rollout: Rollout) -> Json:
    revision = run.journal.revisions.get(rollout.desired.get("taskDefinition", ""))
    return rollout.desired | ({"taskDefinition": revision.arn} if revision else {})
