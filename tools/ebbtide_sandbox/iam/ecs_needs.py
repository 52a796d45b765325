"""The permissions that an ECS call needs, after AWS's Service Authorization Reference."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ebbtide_sandbox.calls import Call, Json
from ebbtide_sandbox.ecs import Ecs, EcsError
from ebbtide_sandbox.iam.needs import Need, arn, request_tags, resource_tags

_ON_CLUSTER = {
    "DeleteCluster",
    "UpdateCluster",
    "UpdateClusterSettings",
    "PutClusterCapacityProviders",
    "ListContainerInstances",
    "RegisterContainerInstance",
    "DeregisterContainerInstance",
}
_IN_CLUSTER = {
    "CreateService": ("service", "serviceName"),
    "UpdateService": ("service", "service"),
    "DeleteService": ("service", "service"),
    "DescribeServices": ("service", "services"),
    "ListServiceDeployments": ("service", "service"),
    "DescribeTasks": ("task", "tasks"),
    "StopTask": ("task", "task"),
    "ExecuteCommand": ("task", "task"),
    "DescribeContainerInstances": ("container-instance", "containerInstances"),
    "UpdateContainerInstancesState": ("container-instance", "containerInstances"),
}
_IN_REGION = {
    "CreateCluster": ("cluster", "clusterName"),
    "DescribeClusters": ("cluster", "clusters"),
    "CreateCapacityProvider": ("capacity-provider", "name"),
    "UpdateCapacityProvider": ("capacity-provider", "name"),
    "DeleteCapacityProvider": ("capacity-provider", "capacityProvider"),
    "DescribeCapacityProviders": ("capacity-provider", "capacityProviders"),
    "DeleteTaskDefinitions": ("task-definition", "taskDefinitions"),
    "TagResource": ("", "resourceArn"),
    "UntagResource": ("", "resourceArn"),
    "ListTagsForResource": ("", "resourceArn"),
}
_OF_SERVICE = ("serviceDeploymentArn", "serviceDeploymentArns", "serviceRevisionArns")
_CREATING = {"CreateCluster", "CreateService", "RegisterTaskDefinition", "RunTask", "CreateCapacityProvider"}
_TASK_ROLES = ("taskRoleArn", "executionRoleArn")


class EcsNeeds:
    def __init__(self) -> None:
        self.model: Ecs | None = None  # Knows capacity providers' tags, and groups by name.
        self._definitions: dict[str, tuple[str, list[str]]] = {}  # ARN and roles, by family and family:revision.

    def observe(self, call: Call, reply: Json) -> None:
        """Running a task definition passes its roles, which the request does not name."""
        if call.operation == "RegisterTaskDefinition":
            definition = reply["taskDefinition"]
            known = definition["taskDefinitionArn"], [definition[key] for key in _TASK_ROLES if definition.get(key)]
            self._definitions[definition["family"]] = self._definitions[_last(known[0])] = known

    def of(self, call: Call) -> Iterator[Need]:
        operation, params = call.operation, call.params
        action, cluster = f"ecs:{operation}", _last(params.get("cluster") or "default")
        context = _tag_context(params)
        definition, task_roles = "", [params[key] for key in _TASK_ROLES if params.get(key)]
        if operation in ("CreateService", "UpdateService", "RunTask") and params.get("taskDefinition"):
            name = _last(params["taskDefinition"])
            unseen = arn("ecs", f"task-definition/{name}{'' if ':' in name else ':*'}"), task_roles
            definition, task_roles = self._definitions.get(name, unseen)
            context["ecs:task-definition"] = definition
        if operation in _IN_CLUSTER or operation in ("RunTask", "ListServices", "ListTasks"):
            context["ecs:cluster"] = arn("ecs", f"cluster/{cluster}")

        if operation == "ExecuteCommand":
            context["ecs:container-name"] = params.get("container", "")
            yield Need(action, context["ecs:cluster"], context)

        if parts := [part for key in _OF_SERVICE for part in _listed(params.get(key))]:
            for part in parts:
                yield from _service_part_needs(action, part)
            return
        resources = [definition] if operation == "RunTask" else _resources(operation, params, cluster)
        yield from (Need(action, each, context | self._provider_tags(operation, each)) for each in resources)
        if operation == "CreateCapacityProvider" and (group := params.get("autoScalingGroupProvider")):
            yield Need("autoscaling:CreateOrUpdateTags", self._group_arn(group.get("autoScalingGroupArn", "")))

        if operation in _CREATING:
            created = arn("ecs", f"task/{cluster}/*") if operation == "RunTask" else resources[0]
            if params.get("tags"):
                yield Need("ecs:TagResource", created, _tag_context(params) | {"ecs:CreateAction": operation})
        overrides = params.get("overrides") or {}
        for role in [*task_roles, *(overrides[key] for key in _TASK_ROLES if overrides.get(key))]:
            yield _pass_role(role, "ecs-tasks.amazonaws.com")
        for role in _infrastructure_roles(params):
            yield _pass_role(role, "ecs.amazonaws.com")

    def _provider_tags(self, operation: str, resource: str) -> Json:
        if self.model and ":capacity-provider/" in resource and operation not in _CREATING:
            with suppress(EcsError):
                listed = self.model.peek("ListTagsForResource", {"resourceArn": resource})["tags"]
                tags = {tag["key"]: tag["value"] for tag in listed}
                return resource_tags(tags) | {f"ecs:ResourceTag/{key}": value for key, value in tags.items()}
        return {}

    def _group_arn(self, reference: str) -> str:
        if reference.startswith("arn:"):
            return reference
        if self.model:
            with suppress(LookupError):
                return self.model.auto_scaling_group(reference).arn
        return arn("autoscaling", f"autoScalingGroup:*:autoScalingGroupName/{reference}")


def _resources(operation: str, params: Json, cluster: str) -> list[str]:
    if operation in _ON_CLUSTER:
        return [arn("ecs", f"cluster/{cluster}")]
    if operation == "RegisterTaskDefinition":
        return [arn("ecs", f"task-definition/{params.get('family')}:*")]
    if operation in _IN_CLUSTER:
        kind, key = _IN_CLUSTER[operation]
        return [arn("ecs", f"{kind}/{cluster}/{_last(name)}") for name in _listed(params.get(key)) or ["*"]]
    if operation in _IN_REGION:
        kind, key = _IN_REGION[operation]
        names = _listed(params.get(key)) or ["default" if kind == "cluster" else "*"]
        return [name if name.startswith("arn:") else arn("ecs", f"{kind}/{name}") for name in names]
    return ["*"]


def _service_part_needs(action: str, part: str) -> Iterator[Need]:
    """A deployment or revision is authorised both as itself and as its service."""
    cluster, service = [*part.split("/")[1:3], "", ""][:2]
    service_arn = arn("ecs", f"service/{cluster}/{service}")
    context = {"ecs:cluster": arn("ecs", f"cluster/{cluster}"), "ecs:service": service_arn}
    yield Need(action, service_arn, context)
    yield Need(action, part, context)


def _tag_context(params: Json) -> Json:
    tags = {tag.get("key"): tag.get("value", "") for tag in params.get("tags") or []}
    return request_tags(tags, params.get("tagKeys"))


def _infrastructure_roles(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _infrastructure_roles(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("role", "roleArn", "infrastructureRoleArn") and item and isinstance(item, str):
                yield item
            elif key not in ("containerDefinitions", "hookDetails", "options"):  # These hold the user's own keys.
                yield from _infrastructure_roles(item)


def _pass_role(role: str, service: str) -> Need:
    resource = role if role.startswith("arn:") else arn("iam", f"role/{role.lstrip('/')}")
    return Need("iam:PassRole", resource, {"iam:PassedToService": service})


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])


def _last(name_or_arn: str) -> str:
    return name_or_arn.rpartition("/")[2]
