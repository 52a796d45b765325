"""Finding the stack's own task definition revisions, and learning for certain what has become of each."""

from functools import partial
from typing import Literal

from ebbtide.aws import ecs
from ebbtide.decisions import blockers
from ebbtide.decisions.live import STALE_SECONDS, family_of, is_active, short_name
from ebbtide.decisions.ownership import tagged_owner
from ebbtide.decisions.refusals import unavailable
from ebbtide.decisions.task_definitions import roles_of
from ebbtide.model._ecs import TaskDefinition
from ebbtide.model.errors import Pause
from ebbtide.model.records import OwnedFamily
from ebbtide.model.result import Problem
from ebbtide.resources import absence, change_list
from ebbtide.runtime.run import Run

Standing = Literal["own", "untagged", "taken", "gone", "unknown"]


def resource_of(arn: str) -> str:
    return f"task-definition/{short_name(arn)}"


def read(run: Run, reference: str) -> TaskDefinition | None:
    """Describe a revision that should exist. ECS has no not-found code for one, so a miss is tried once more."""
    run.check_time()
    return ecs.describe_task_definition(reference) or ecs.describe_task_definition(reference)


def standing(run: Run, arn: str) -> Standing:
    """Return whose a revision on the stack's record is now. It is `unknown` until a miss has been confirmed."""
    described = read(run, arn)
    if described is None:
        is_doubtful = absence.follows_a_recent_run(run) or arn in ecs.list_revisions(family_of(arn))
        return "unknown" if is_doubtful else "gone"
    if not is_active(described):
        return "gone"
    owner = tagged_owner(described)
    return "own" if owner == run.owner else "taken" if owner else "untagged"


def keep_waiting(run: Run, unknown: list[str]) -> bool:
    """Return whether to look at these revisions again. Once that is hopeless, they are reported as blockers."""
    if not unknown:
        return False
    since = max(run.journal.missing_since.setdefault(arn, run.now) for arn in unknown)
    if not run.past_deadline and run.now - since < 2 * STALE_SECONDS:
        return True
    evidence = "ECS does not find the revision, and has not shown that it is gone."
    change_list.report_blocker(run, *(unavailable(resource_of(arn), evidence) for arn in unknown))
    return False


def find_strays(run: Run, name: str, family: OwnedFamily) -> None:
    """Record the revisions that the stack registered without hearing back. Only their tags tell."""
    run.remember(f"strays of {name}", partial(_search, run, name, family))


def _search(run: Run, name: str, family: OwnedFamily) -> None:
    newest = family.revisions[-1:]
    listed = set()
    for arn in ecs.list_revisions(name):
        listed.add(arn)
        if arn not in family.revisions:
            is_own, is_older = run.remember(f"stray {arn}", partial(_examine, run, arn, family))
            if is_older:
                break
            if is_own:
                family.revisions.append(arn)
    # A listing that lacks the newest revision on record is stale, and may lack a stray too.
    if not listed.issuperset(newest) and absence.follows_a_recent_run(run) and is_active(read(run, newest[0])):
        raise Pause("ListTaskDefinitions: ECS does not list the stack's newest revision yet.")


def _examine(run: Run, arn: str, family: OwnedFamily) -> tuple[bool, bool]:
    described = read(run, arn)
    if described is None:
        raise Pause(f"DescribeTaskDefinition: ECS lists {short_name(arn)}, and is unable to describe it.")
    return tagged_owner(described) == run.owner, described.get("registeredAt", run.now) < family.claimed_at - 60


def kept_revisions(run: Run, family: str, spared: set[str]) -> dict[str, Problem]:
    """Return, by ARN, a warning for each of the stack's revisions that is spared or that another stack relies on."""
    users = dict.fromkeys(spared, "a service that is still running")
    is_teardown = run.record.action == "teardown"
    for arn, borrower in run.store.claims.borrowers(family, run.stack).items():
        stack, _, job = borrower.partition("/")
        if stack != run.stack or not is_teardown:  # A teardown stops the stack's jobs.
            users[arn] = f"the job {job}" if job else f"the stack {stack}"
    if run.state.unproven and not is_teardown and run.journal.undo is not None:
        users |= dict.fromkeys(run.state.unproven.references.values(), "a teardown task")
    owned = run.state.families[family].revisions
    return {arn: blockers.kept_revision(arn, users[arn]) for arn in owned if arn in users}


def roles_in(run: Run, reference: str) -> list[str]:
    return run.remember(f"roles of {reference}", lambda: sorted(roles_of(read(run, reference) or {})))


def spare(run: Run, *arns: str) -> None:
    """Keep these revisions ACTIVE, since services that stay run them."""
    run.journal.spared_revisions += arns
