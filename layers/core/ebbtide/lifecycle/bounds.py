"""A plan stops at the first of the installation's bounds that it meets. Its refusal names the others too."""

from ebbtide.decisions import boundaries
from ebbtide.model.errors import Rejected
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run


def refusal(run: Run, problems: list[Problem]) -> Rejected:
    """Return one that a single command answers, if the bounds are among its causes."""
    named = {(each.parameter, each.name) for each in problems if isinstance(each, boundaries._OutOfBounds)}
    others = (each for each in _outside(run) if isinstance(each, boundaries._OutOfBounds)) if named else ()
    return Rejected(*problems, *(each for each in others if (each.parameter, each.name) not in named))


def _outside(run: Run) -> list[Problem]:
    request = run.desired
    settings = run.settings
    parts = [request.task_definitions, request.services, request.tasks]
    problems = boundaries.role_problems(run.resource, parts, run.role_prefix, settings.role_patterns)
    for group in request.log_groups:
        problems += boundaries._log_group_problems(group["logGroupName"], settings.log_group_patterns)
    for entry in (each for each in request.services if "route" in each):
        listener = entry["route"]["listenerArn"]
        problems += boundaries._listener_problems(f"route/{entry['serviceName']}", listener, settings.listener_patterns)
    for provider in request.capacity_providers:
        name = provider["autoScalingGroupProvider"]["autoScalingGroupArn"].rpartition(":autoScalingGroupName/")[2]
        resource = f"capacity-provider/{provider['name']}"
        problems += boundaries._auto_scaling_group_problems(resource, name, settings.auto_scaling_group_patterns)
    return problems
