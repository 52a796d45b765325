"""Deregister the stack's own revisions: all of them in a teardown, and the surplus after a deploy."""

from ebbtide.aws import ecs
from ebbtide.decisions.live import is_active, short_name
from ebbtide.decisions.ownership import tagged_owner
from ebbtide.decisions.pacing import definition_refill_seconds
from ebbtide.decisions.refusals import refusal
from ebbtide.model.errors import AwsError
from ebbtide.model.records import OwnedFamily
from ebbtide.runtime import leftovers
from ebbtide.runtime.bookkeeping import revisions_relied_on
from ebbtide.runtime.revisions import find_strays
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("revisions")
def handler(run: Run) -> Next:
    finished = run.journal.memo.setdefault("finished", {})
    run.refill_seconds = lambda: definition_refill_seconds(_still_to_go(run, finished))
    for name, family in run.state.families.items():
        if name not in finished:
            with run.working_on(f"task-definition/{name}"):
                going = (
                    _all_unused(run, name, family) if run.record.action == "teardown" else _surplus(run, name, family)
                )
                for arn in going:
                    if _deregister(run, arn):
                        family.revisions.remove(arn)
            finished[name] = True
    return Next.done()


def _still_to_go(run: Run, finished: dict[str, bool]) -> int:
    keep = 0 if run.record.action == "teardown" else run.options.keep_revisions
    return sum(max(0, len(each.revisions) - keep) for name, each in run.state.families.items() if name not in finished)


def _all_unused(run: Run, name: str, family: OwnedFamily) -> list[str]:
    find_strays(run, name, family)
    kept = leftovers.kept_revisions(run, name, set(run.journal.spared_revisions))
    for warning in kept.values():
        run.warn(warning)
        leftovers.strike(run, warning.resource)
    return [arn for arn in family.revisions if arn not in kept]


def _surplus(run: Run, name: str, family: OwnedFamily) -> list[str]:
    oldest = family.revisions[: -run.options.keep_revisions]
    kept = leftovers.kept_revisions(run, name, revisions_relied_on(run)) if oldest else {}
    return [arn for arn in oldest if arn not in kept]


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
            problem = refusal(error, f"task-definition/{short_name(arn)}")
            if run.record.action == "teardown":
                leftovers.block(run, problem)
            else:
                run.warn(problem)
            return False
    run.note(run.resource, f"deregistered {short_name(arn)}")
    return True
