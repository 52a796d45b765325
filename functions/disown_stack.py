"""Take Ebbtide's tags off everything that the stack owns, and leave it all running."""

from ebbtide.aws import ecs
from ebbtide.decisions.live import are_current, is_active, short_name
from ebbtide.decisions.ownership import OWNER_TAG_KEYS, is_own_service, tagged_owner
from ebbtide.runtime.occupants import own_cluster
from ebbtide.runtime.revisions import find_strays
from ebbtide.runtime.run import Run
from ebbtide.runtime.step import Next, step


@step("disown")
def handler(run: Run) -> Next:
    state = run.state
    if state.cluster:
        services = ecs.describe_services(run.cluster, list(state.services))
        if not are_current(services, state.services, run.now):
            return Next.wait(5)
        for name, service in services.items():
            if is_active(service) and is_own_service(service, state.services[name], run.owner):
                _untag(run, f"service/{name}", service["serviceArn"])
            del state.services[name]
        if cluster := own_cluster(run):
            _untag(run, f"cluster/{run.cluster}", cluster["clusterArn"])
        state.owns_cluster = False
    for name, family in list(state.families.items()):
        find_strays(run, name, family)
        for arn in list(family.revisions):
            described = ecs.describe_task_definition(arn)
            if described and is_active(described) and tagged_owner(described) == run.owner:
                _untag(run, f"task-definition/{short_name(arn)}", arn)
            family.revisions.remove(arn)
        del state.families[name]
    return Next.done()


def _untag(run: Run, resource: str, arn: str) -> None:
    with run.working_on(resource):
        ecs.retag(arn, [], OWNER_TAG_KEYS)
        run.note(resource, "disowned")
