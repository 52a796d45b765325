"""What keeps a teardown from finishing, and what it frees when it does."""

import re
from collections.abc import Iterable

from ebbtide.decisions._capacity import FARGATE_PROVIDERS
from ebbtide.decisions._routes import balancer_of
from ebbtide.decisions.boundaries import named_roles, role_arn
from ebbtide.decisions.live import short_name
from ebbtide.model._codes import Code
from ebbtide.model._ecs import Cluster, ContainerInstance, Service, ServiceEvent, Task
from ebbtide.model.base import Json
from ebbtide.model.result import Problem, Released

_LOST_PERMISSION = r"not authorized to perform|IAM (permissions policies|trust relationship)|unable to assume"
_LOST_BALANCER = r"no ACTIVE Load Balancer|(target.?group|load.?balancer).*(not ?found|does not exist)"
_ABOUT_STARTING_TASKS = r"(unable to place|failed to launch) a task"
_RECOVERY = r"(de)?registered \d+ |has reached a steady state"
_GRACE_SECONDS = 30
_OLD_COMPLAINT_GRACE_SECONDS = 900
"""Well above a drain with the default deregistration delay and the longest stopTimeout."""


def stuck_drain(service: Service, watched_from: float, now: float) -> Problem | None:
    """Return what blocks the service's drain, once ECS's complaint about it has stood for a while."""
    fresh = [event["createdAt"] for event in _standing_complaints(service) if event["createdAt"] >= watched_from]
    # An old complaint may have been dealt with since, yet ECS does not repeat one that still holds.
    stuck_at = min([watched_from + _OLD_COMPLAINT_GRACE_SECONDS, *(at + _GRACE_SECONDS for at in fresh)])
    return drain_obstacle(service) if now >= stuck_at else None


def drain_obstacle(service: Service) -> Problem | None:
    if not (complaints := _standing_complaints(service)):
        return None
    message = complaints[0]["message"]
    return Problem(
        code=Code.DRAIN_STUCK,
        resource=f"service/{service['serviceName']}",
        evidence=f"It cannot finish DRAINING. ECS says: {message}",
        remedy=f"{_what_to_restore(service, message)}, then run the teardown again.",
    )


def _what_to_restore(service: Service, complaint: str) -> str:
    if not re.search(_LOST_PERMISSION, complaint, re.I):
        return "Restore the load balancer or target group that the service was attached to"
    named = re.search(r"assumed-role/([^/\s]+)", complaint)
    role = named[1] if named else short_name(service.get("roleArn", "of the service"))
    if role.startswith("AWSServiceRoleFor"):
        return (
            f"Only AWS can edit the role {role}. If it was deleted, create it with `aws iam create-service-linked-role "
            "--aws-service-name ecs.amazonaws.com`, and otherwise ask AWS Support to restore its access"
        )
    return f"Give the role {role} its permissions and trust back"


def _standing_complaints(service: Service) -> list[ServiceEvent]:
    """Return the events which say that ECS cannot reach the load balancer, since it last could, newest first."""
    complaints = []
    for event in service.get("events", []):
        text = re.sub(r"^\(service [^)]*\) ", "", event["message"])
        if re.match(_RECOVERY, text):
            break
        # A task's own roles fail in the same words, and they do not hold up a drain.
        if re.search(f"{_LOST_PERMISSION}|{_LOST_BALANCER}", text, re.I) and not re.search(_ABOUT_STARTING_TASKS, text):
            complaints.append(event)
    return complaints


def slow_drain(service: Service, seconds: float) -> Problem:
    said = "".join(f" ECS last said: {event['message']}" for event in service.get("events", [])[:1])
    return drain_obstacle(service) or Problem(
        code=Code.DRAIN_UNFINISHED,
        resource=f"service/{service['serviceName']}",
        evidence=f"It is still {service['status']} after {seconds / 60:.0f} min, "
        f"with {service['runningCount']} tasks running.{said}",
        remedy="Check the target group's deregistration delay and the containers' stopTimeout. "
        "Sending the request again goes on waiting; timeoutSeconds sets for how long.",
    )


def foreign_service(name: str, other: str | None) -> Problem:
    remedy = "Tear that stack down first" if other else f"Delete it, or name it in `evict` (--evict {name})"
    return Problem(
        code=Code.FOREIGN_SERVICE,
        resource=f"service/{name}",
        evidence=f"It runs in the stack's cluster and belongs to {other or 'no stack'}.",
        remedy=f"{remedy}, then run the teardown again.",
    )


def foreign_task(task: Task) -> Problem:
    kind, _, daemon = task.get("group", "").partition(":")
    remedy = (
        f"ECS would replace it. Delete the managed daemon {daemon} with `aws ecs delete-daemon`"
        if kind == "daemon"
        else "Let it finish or stop it"
    )
    return Problem(
        code=Code.FOREIGN_TASK,
        resource=f"task/{short_name(task['taskArn'])}",
        evidence=f"A task of {short_name(task['taskDefinitionArn'])} is {task['lastStatus']} in the stack's cluster, "
        f"started by {task.get('startedBy') or 'someone else'}.",
        remedy=f"{remedy}, then run the teardown again.",
    )


def lingering_task(task: Task) -> Problem:
    return Problem(
        code=Code.TASK_NOT_STOPPED,
        resource=f"task/{short_name(task['taskArn'])}",
        evidence=f"A task of {short_name(task['taskDefinitionArn'])} is stopping, and still {task['lastStatus']}.",
        remedy="If it runs on EC2, check that the instance's agent is connected. Then run the teardown again.",
    )


def registered_instance(instance: ContainerInstance, *, was_asked: bool, is_managed: bool = False) -> Problem:
    if is_managed:
        provider = instance["capacityProviderName"]
        remedy = f"ECS manages it. Delete the capacity provider {provider}, then run the teardown again."
    elif was_asked:
        remedy = "It is released once nothing else runs in the cluster. Deal with that, then run the teardown again."
    else:
        remedy = "Terminate the instance with the tool that made it, or run the teardown again with releaseInstances."
    return Problem(
        code=Code.INSTANCE_REGISTERED,
        resource=f"container-instance/{short_name(instance['containerInstanceArn'])}",
        evidence=f"The instance {instance.get('ec2InstanceId')} is {instance['status']} in the stack's cluster, "
        f"with {instance.get('runningTasksCount', 0)} tasks running.",
        remedy=remedy,
    )


def own_providers(cluster: Cluster) -> list[str]:
    return [name for name in cluster.get("capacityProviders", []) if name not in FARGATE_PROVIDERS]


def holding_provider(name: str, evidence: str, cluster_arn: str | None = None) -> Problem:
    """Return the blocker for a capacity provider that keeps the cluster from being deleted.

    `cluster_arn` is given for a provider that belongs to the cluster, as Managed Instances ones do.
    """
    remedy = "Delete the capacity provider with the tool that made it, then run the teardown again."
    if cluster_arn:
        remedy += (
            " ECS refuses that while a managed daemon uses it, so delete those first: "
            f"`aws ecs list-daemons --cluster-arn {cluster_arn}`, then `aws ecs delete-daemon`."
        )
    return Problem(
        code=Code.CAPACITY_PROVIDER_HOLDS_CLUSTER,
        resource=f"capacity-provider/{name}",
        evidence=evidence,
        remedy=remedy,
    )


def busy_cluster(name: str, evidence: str) -> Problem:
    remedy = "ECS is still letting go of something in it. Run the teardown again later."
    return Problem(code=Code.CLUSTER_BUSY, resource=f"cluster/{name}", evidence=evidence, remedy=remedy)


def kept_revision(arn: str, user: str) -> Problem:
    return Problem(
        code=Code.REVISION_KEPT,
        resource=f"task-definition/{short_name(arn)}",
        evidence=f"It stays ACTIVE, because {user} relies on it.",
        remedy="Run the teardown again once that has moved on.",
    )


def references_of(settings: Json, roles: Iterable[str], role_prefix: str) -> list[Released]:
    """Return the resources of the user's other tools that a service or one-off task uses."""
    network = settings.get("networkConfiguration", {}).get("awsvpcConfiguration", {})
    found = [Released(type="securityGroup", id=group) for group in network.get("securityGroups", [])]
    found += [Released(type="role", id=role_arn(role, role_prefix)) for role in (*named_roles(settings), *roles)]
    registries = (entry.get("registryArn") for entry in settings.get("serviceRegistries", []))
    found += [Released(type="serviceRegistry", id=arn) for arn in registries if arn]
    for entry in settings.get("loadBalancers", []) + settings.get("vpcLatticeConfigurations", []):
        groups = entry.get("targetGroupArn"), entry.get("advancedConfiguration", {}).get("alternateTargetGroupArn")
        found += [Released(type="targetGroup", id=arn) for arn in groups if arn]
        if entry.get("loadBalancerName"):
            found.append(Released(type="loadBalancer", id=entry["loadBalancerName"]))
    if "route" in settings:
        found.append(Released(type="loadBalancer", id=balancer_of(settings["route"]["listenerArn"])))
    return found
