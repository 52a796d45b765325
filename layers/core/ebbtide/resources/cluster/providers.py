"""What the stack's own capacity providers mean for its cluster."""

from ebbtide.decisions._capacity import auto_scaling_group_name
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.journal import ClusterWork
from ebbtide.model.result import Problem
from ebbtide.resources.capacity_providers import PREFIX
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.simple import records
from ebbtide.runtime.run import Run


def owned(run: Run) -> list[str]:
    """Return the names of those on record that are there, and still the stack's."""
    on_record = (each for each in run.state.resources if each.startswith(f"{PREFIX}/"))
    return [_name(each) for each in on_record if records.is_own(run, each, records.describe_once(run, each))]


def in_teardown(run: Run) -> dict[str, Json]:
    """Return the settings of those that the teardown's plan found, by name."""
    removals = (each for each in run.journal.removals if each.resource.startswith(f"{PREFIX}/"))
    return {_name(each.resource): each.found for each in removals if each.found}


def plan_attachments(draft: Draft, work: ClusterWork) -> None:
    """A listed provider is attached, and a pruned one detached. One that is merely no longer listed stays as it is."""
    run = draft.run
    work.attached = [each["name"] for each in draft.request.capacity_providers]
    listed = (each["autoScalingGroupProvider"]["autoScalingGroupArn"] for each in draft.request.capacity_providers)
    groups = set(map(auto_scaling_group_name, listed))
    for name in (each for each in owned(run) if each not in work.attached):
        resource = f"{PREFIX}/{name}"
        found = records.describe_once(run, resource)
        if found and found.settings["autoScalingGroup"] in groups:
            evidence = (
                "The request gives its Auto Scaling group to a provider of another name, and a group can back only one."
            )
            remedy = "Keep the name, or give the new provider a group of its own."
            draft.problems.append(Problem(code=Code.CANNOT_CHANGE, resource=resource, evidence=evidence, remedy=remedy))
        elif not run.options.prune:
            work.attached += [name] if name in draft.cluster_found.get("capacityProviders", []) else []
        elif name in work.desired.get("capacityProviders", []):
            evidence = "`prune` would delete this, and the cluster's capacityProviders still list it."
            remedy = "List it again, or take it off the cluster."
            draft.problems.append(Problem(code=Code.STILL_IN_USE, resource=resource, evidence=evidence, remedy=remedy))
        else:
            work.detached.append(name)
            draft.warnings += [_instances_stay(resource)] if draft.instances else []


def keeping_the_cluster(run: Run) -> list[Problem]:
    """A stack that lets its cluster go could never detach its providers."""
    evidence = "The request gives the cluster up, and the stack still owns this provider on it."
    remedy = "Keep `cluster: {clusterName: ...}`, or first remove the provider with `prune`."
    resources = (f"{PREFIX}/{name}" for name in owned(run))
    return [Problem(code=Code.STILL_IN_USE, resource=each, evidence=evidence, remedy=remedy) for each in resources]


def _instances_stay(resource: str) -> Problem:
    evidence = "Once it is detached, nothing scales its Auto Scaling group in. Any instances stay in the cluster."
    remedy = "Afterwards, scale the group to 0. Its instances may be protected from scale-in."
    return Problem(code=Code.INSTANCES_LEFT_RUNNING, resource=resource, evidence=evidence, remedy=remedy)


def _name(resource: str) -> str:
    return resource.partition("/")[2]
