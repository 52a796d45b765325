"""The front door of the ECS model: one call in, one reply out."""

import json
from collections.abc import Callable
from fnmatch import fnmatchcase

from ebbtide_sandbox.ecs import scheduler, tags
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.calls import (
    _exec,
    capacity_providers,
    clusters,
    express_services,
    instances,
    service_deployments,
    services,
    task_definitions,
    tasks,
)
from ebbtide_sandbox.ecs.history import History, Reader
from ebbtide_sandbox.ecs.limits import RateLimiter
from ebbtide_sandbox.ecs.shapes import check_request
from ebbtide_sandbox.ecs.world import EcsError, Json, World
from ebbtide_sandbox.scenario import Scenario, StaleKind

EVENTUALLY_CONSISTENT: dict[str, Callable[[Reader, Json], Json]] = {
    "DescribeClusters": clusters.describe_clusters,
    "ListClusters": clusters.list_clusters,
    "DescribeCapacityProviders": capacity_providers.describe_capacity_providers,
    "DescribeServices": services.describe_services,
    "ListServices": services.list_services,
    "DescribeServiceDeployments": service_deployments.describe_service_deployments,
    "ListServiceDeployments": service_deployments.list_service_deployments,
    "DescribeTasks": tasks.describe_tasks,
    "ListTasks": tasks.list_tasks,
    "DescribeTaskDefinition": task_definitions.describe_task_definition,
    "ListTaskDefinitions": task_definitions.list_task_definitions,
    "ListTaskDefinitionFamilies": task_definitions.list_task_definition_families,
}
CONSISTENT: dict[str, Callable[[Account, Json], Json]] = {
    "CreateCluster": clusters.create_cluster,
    "UpdateCluster": clusters.update_cluster,
    "UpdateClusterSettings": clusters.update_cluster,
    "PutClusterCapacityProviders": clusters.put_cluster_capacity_providers,
    "DeleteCluster": clusters.delete_cluster,
    "CreateCapacityProvider": capacity_providers.create_capacity_provider,
    "UpdateCapacityProvider": capacity_providers.update_capacity_provider,
    "DeleteCapacityProvider": capacity_providers.delete_capacity_provider,
    "ListContainerInstances": instances.list_container_instances,
    "DescribeContainerInstances": instances.describe_container_instances,
    "UpdateContainerInstancesState": instances.update_container_instances_state,
    "DeregisterContainerInstance": instances.deregister_container_instance,
    "RegisterTaskDefinition": task_definitions.register_task_definition,
    "DeregisterTaskDefinition": task_definitions.deregister_task_definition,
    "DeleteTaskDefinitions": task_definitions.delete_task_definitions,
    "CreateService": services.create_service,
    "UpdateService": services.update_service,
    "DeleteService": services.delete_service,
    "CreateExpressGatewayService": express_services.create_express_gateway_service,
    "DeleteExpressGatewayService": express_services.delete_express_gateway_service,
    "DescribeServiceRevisions": service_deployments.describe_service_revisions,
    "StopServiceDeployment": service_deployments.stop_service_deployment,
    "ContinueServiceDeployment": service_deployments.continue_service_deployment,
    "RunTask": tasks.run_task,
    "StopTask": tasks.stop_task,
    "ExecuteCommand": _exec.execute_command,
    "TagResource": tags.tag_resource,
    "UntagResource": tags.untag_resource,
    "ListTagsForResource": tags.list_tags_for_resource,
}


def fresh_copy(document: Json) -> Json:
    copy: Json = json.loads(json.dumps(document))
    return copy


def _kind_read_by(operation: str) -> StaleKind:
    if "TaskDefinition" in operation:
        return "taskDefinitions"
    return "tasks" if operation.endswith("Tasks") else "services"


class Api:
    def __init__(self, world: World, scenario: Scenario) -> None:
        self.scenario = scenario
        self._account: Account = Account(
            world,
            scenario,
            reconcile=lambda service: scheduler.reconcile(self._account, service),
            before_change=lambda: self._history.catch_up(),
        )
        self._history: History = History(self._account)
        self._limiter = RateLimiter()

    def call(self, operation: str, params: Json) -> Json:
        """Answer one API call, in wire JSON, or raise EcsError."""
        self._history.catch_up()
        if self.scenario.rate_limits:
            self._limiter.admit(operation, self._account.now())
        for error in self.scenario.errors:
            if fnmatchcase(operation, error.operation) and self._account.take(error):
                raise EcsError(error.code, error.message)
        return self._answer(operation, params, lambda: self._history.reader(_kind_read_by(operation)))

    def peek(self, operation: str, params: Json) -> Json:
        """A Describe or List call that is never throttled, failed or stale."""
        if not operation.startswith(("Describe", "List")):
            raise ValueError(f"{operation} is not a read; use call().")
        return self._answer(operation, params, lambda: Reader(self._account))

    def _answer(self, operation: str, params: Json, reader: Callable[[], Reader]) -> Json:
        if operation not in CONSISTENT and operation not in EVENTUALLY_CONSISTENT:
            raise EcsError("UnsupportedFeatureException", f"The sandbox does not model {operation}.")
        check_request(operation, params)
        if operation in EVENTUALLY_CONSISTENT:
            return fresh_copy(EVENTUALLY_CONSISTENT[operation](reader(), params))
        return fresh_copy(CONSISTENT[operation](self._account, fresh_copy(params)))
