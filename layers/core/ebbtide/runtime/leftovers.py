"""What a run meant to delete and leaves: it is named, and is no longer among the run's changes."""

from ebbtide.decisions import blockers
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run


def block(run: Run, *problems: Problem) -> None:
    run.report(*problems)
    strike(run, *(problem.resource for problem in problems))


def strike(run: Run, *resources: str) -> None:
    left = set(resources)
    run.journal.changes = [each for each in run.journal.changes if each.change != "delete" or each.resource not in left]


def kept_revisions(run: Run, family: str, spared: set[str]) -> dict[str, Problem]:
    """By ARN, a warning for each of the stack's revisions that is spared or that another stack relies on."""
    users = dict.fromkeys(spared, "a service that is still running")
    users |= {arn: f"the stack {stack}" for arn, stack in run.store.claims.borrowers(family, run.stack).items()}
    owned = run.state.families[family].revisions
    return {arn: blockers.kept_revision(arn, users[arn]) for arn in owned if arn in users}
