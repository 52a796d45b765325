"""Giving up the stack's revisions, which stay ACTIVE."""

from ebbtide.model.records import OwnedFamily
from ebbtide.resources import change_list
from ebbtide.resources.task_definitions import own_revisions
from ebbtide.runtime.run import Run


def disown_families(run: Run) -> bool:
    """Return whether there is nothing more to wait for."""
    for name, family in list(run.state.families.items()):
        if _disown_family(run, name, family):
            del run.state.families[name]
    return not run.state.families or bool(run.journal.problems)


def _disown_family(run: Run, name: str, family: OwnedFamily) -> bool:
    own_revisions.find_strays(run, name, family)
    for arn in list(family.revisions):
        standing = own_revisions.standing(run, arn)
        if standing == "unknown":
            continue
        if standing in ("own", "untagged"):
            change_list.disown(run, own_revisions.resource_of(arn), arn, is_tagged=standing == "own")
        else:
            change_list.drop_from_changes(run, own_revisions.resource_of(arn))
        family.revisions.remove(arn)
    own_revisions.keep_waiting(run, family.revisions)
    return not family.revisions
