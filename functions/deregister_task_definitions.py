"""Deregister the stack's own revisions: all of them in a teardown, and the surplus after a deploy."""

from ebbtide.aws import ecs
from ebbtide.decisions.live import is_active, short_name
from ebbtide.decisions.ownership import tagged_owner
from ebbtide.decisions.refusals import refusal
from ebbtide.model.errors import AwsError
from ebbtide.model.result import Problem
from ebbtide.runtime.bookkeeping import revisions_relied_on
from ebbtide.runtime.revisions import find_strays
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("revisions")
def handler(run: Run) -> Next:
    is_teardown, finished = run.record.action == "teardown", run.journal.memo.setdefault("finished", {})
    spared = set(run.journal.spared_revisions) if is_teardown else revisions_relied_on(run)
    for name, family in run.state.families.items():
        if name in finished:
            continue
        with run.working_on(f"task-definition/{name}"):
            if is_teardown:
                find_strays(run, name, family)
            surplus = family.revisions[: None if is_teardown else -run.options.keep_revisions]
            borrowers = run.store.claims.borrowers(name) if surplus else {}
            for arn in surplus:
                is_borrowed = borrowers.get(arn, run.stack) != run.stack
                if not is_borrowed and arn not in spared:
                    if _deregister(run, arn):
                        family.revisions.remove(arn)
                elif is_teardown:
                    run.warn(
                        _kept(
                            arn, f"the stack {borrowers[arn]}" if is_borrowed else "a service that is not this stack's"
                        )
                    )
        finished[name] = True
    return Next.done()


def _deregister(run: Run, arn: str) -> bool:
    """IAM cannot confine this call to the stack's revisions, so the tags are checked first."""
    run.check_time()
    described = ecs.describe_task_definition(arn)
    if described is None or not is_active(described) or tagged_owner(described) != run.owner:
        return True
    try:
        ecs.call("DeregisterTaskDefinition", taskDefinition=arn)
    except AwsError as error:
        if is_active(ecs.describe_task_definition(arn)):
            (run.report if run.record.action == "teardown" else run.warn)(refusal(error, run.resource))
            return False
    run.note(run.resource, f"deregistered {short_name(arn)}")
    return True


def _kept(arn: str, user: str) -> Problem:
    return Problem(
        code="RevisionKept",
        resource=f"task-definition/{short_name(arn)}",
        evidence=f"It stays ACTIVE, because {user} relies on it.",
        remedy="Run the teardown again once that has moved on.",
    )
