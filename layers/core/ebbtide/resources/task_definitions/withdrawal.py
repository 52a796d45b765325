"""Making each family resolve to the definition that the stack has now.

Whoever names a family without a revision gets its newest ACTIVE one. So the stack's own revisions that are newer than
the one it has gone back to are deregistered.
"""

from ebbtide.decisions.live import family_of
from ebbtide.model.journal import Revision, Rollout
from ebbtide.model.records import OwnedFamily
from ebbtide.resources.task_definitions import own_revisions
from ebbtide.resources.task_definitions.own_revisions import find_strays
from ebbtide.runtime.run import Run


def plan_withdrawals(run: Run) -> None:
    """Note the families in which the run reuses an older revision, and what each was before the run."""
    journal = run.journal
    newest: dict[str, float] = {}
    for revision in journal.revisions.values():
        family = run.state.families.get(revision.family)
        if family and (revision.arn is None or revision.retag):
            last = sorted(family.revisions, key=_number)[-1:]
            revision.family_before = family.model_copy(update={"revisions": last, "roles": []})
        if family and (revision.in_request or run.record.action == "rollback"):
            number = _number(revision.arn) if revision.arn else float("inf")
            newest[revision.family] = max(newest.get(revision.family, 0), number)
    journal.newest_revisions = {
        name: int(number)
        for name, number in newest.items()
        if any(_number(arn) > number for arn in run.state.families[name].revisions)
    }


def plan_withdrawals_after_failure(run: Run, undo: list[Rollout], kept: list[Rollout]) -> None:
    """Plan to return every family to what it was before the run, except the families of the `kept` rollouts."""
    journal = run.journal
    staying = {family_of(each.desired.get("taskDefinition", "")) for each in kept}
    journal.newest_revisions = {name: number for name, number in journal.newest_revisions.items() if name in staying}
    for revision in journal.revisions.values():
        if revision.is_written and revision.family not in staying:
            _return_family(run, revision)
    found = {each.name: each.found.settings.get("taskDefinition") for each in journal.rollouts if each.found}
    for back in undo:
        arn = back.restores.settings.get("taskDefinition") if back.restores else None
        if arn and arn != found.get(back.name) and family_of(arn) in run.state.families:
            journal.newest_revisions[family_of(arn)] = _number(arn)  # An earlier failed run has left a revision too.


def withdrawn_revisions(run: Run, name: str, family: OwnedFamily) -> list[str]:
    if name not in run.journal.newest_revisions:
        return []
    if run.journal.undo is not None:
        find_strays(run, name, family)
    newer = [arn for arn in family.revisions if _number(arn) > run.journal.newest_revisions[name]]
    if not newer:
        return []
    copies = {each.arn for each in run.journal.revisions.values() if each.copy_of}
    kept = own_revisions.kept_revisions(run, name, _in_use(run))
    for arn in newer:
        if arn in kept and arn not in copies:
            evidence = f"{kept[arn].evidence} Whoever names the family alone still gets it."
            remedy = "Name a revision wherever the family is run, or deregister this one once nothing relies on it."
            run.warn(kept[arn].model_copy(update={"evidence": evidence, "remedy": remedy}))
    return [arn for arn in newer if arn not in kept]


def _return_family(run: Run, revision: Revision) -> None:
    family = run.state.families.get(revision.family)
    before = revision.family_before
    if family is None or before is None:
        return
    newest = max(map(_number, before.revisions), default=0)
    run.journal.newest_revisions[revision.family] = newest
    revision.retag = revision.arn is not None and _number(revision.arn) <= newest
    family.latest = before.latest
    family.digest = before.digest
    family.tags = before.tags


def _in_use(run: Run) -> set[str]:
    journal = run.journal
    gone = {each.name for each in journal.deletions if each.phase == "gone"}
    gone |= {each.name for each in journal.undo or [] if each.kind == "delete" and each.phase == "done"}
    running = {name: owned.applied for name, owned in run.state.services.items()}
    running |= {each.name: each.verified_settings for each in journal.rollouts + journal.active if each.phase == "done"}
    running |= {each.name: run.state.services[each.name].applied for each in journal.undo or [] if each.phase != "done"}
    return {settings.get("taskDefinition", "") for name, settings in running.items() if name not in gone}


def _number(arn: str) -> int:
    return int(arn.rpartition(":")[2])
