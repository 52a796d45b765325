"""Resources as the Describe calls show them, with every optional part included."""

import math

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import CALLER, CapacityProvider, Cluster, Deployment, Instance, Record, Service, Task
from ebbtide_sandbox.ecs.shapes import only_members
from ebbtide_sandbox.ecs.tags import tag_list
from ebbtide_sandbox.ecs.targets import resolved_balancers
from ebbtide_sandbox.ecs.world import Json

STARTING = ("PROVISIONING", "PENDING")


def without(view: Json, *keys: str) -> Json:
    return {key: value for key, value in view.items() if key not in keys}


def as_requested(view: Json, params: Json) -> Json:
    """Tags come only with `include`."""
    return view if "TAGS" in params.get("include", []) else without(view, "tags")


def cluster_view(account: Account, cluster: Cluster) -> Json:
    keeps_tags = cluster.status != "INACTIVE" or account.switches.inactive_keeps_tags
    return {
        "clusterArn": cluster.arn,
        "clusterName": cluster.name,
        "status": cluster.status,
        "registeredContainerInstancesCount": len(cluster.registered_instances()),
        "runningTasksCount": cluster.task_counts["RUNNING"],
        "pendingTasksCount": sum(cluster.task_counts[status] for status in STARTING),
        "activeServicesCount": cluster.active_services,
        "statistics": [],
        "tags": tag_list(cluster.tags) if keeps_tags else [],
        **cluster.fields,
    }


def service_view(account: Account, service: Service) -> Json:
    running, pending = _counts(list(service.tasks.values()))
    gone = service.status == "INACTIVE"
    listed = [] if gone or service.controller == "EXTERNAL" else service.deployments
    view = {
        "serviceArn": service.arn,
        "serviceName": service.name,
        "clusterArn": service.cluster.arn,
        "status": service.status,
        "runningCount": running,
        "pendingCount": pending,
        **only_members("Service", service.primary.revision),
        **service.settings,
        "deployments": [_deployment_view(deployment) for deployment in listed],
        "events": list(service.events),
        "createdAt": service.created_at,
        "createdBy": CALLER,
    }
    if service.tags and (not gone or account.switches.inactive_keeps_tags):
        view["tags"] = tag_list(service.tags)
    if service.records and not gone:
        view["currentServiceDeployment"] = service.records[-1].arn
        view["currentServiceRevisions"] = [_revision_summary(deployment) for deployment in listed]
    if service.controller != "ECS":
        view["taskSets"] = [_task_set_view(deployment) for deployment in listed]
    return view


def record_view(account: Account, record: Record) -> Json:
    target = _revision_summary(record.target)
    if record.production_weight is not None:
        target["requestedTestTrafficWeight"] = record.test_weight
        target["requestedProductionTrafficWeight"] = record.production_weight
    view = {
        **record.fields,
        "sourceServiceRevisions": [_revision_summary(source) for source in record.sources],
        "targetServiceRevision": target,
        "deploymentCircuitBreaker": {
            "status": record.breaker_status,
            "failureCount": record.failure_count,
            "threshold": breaker_threshold(account, record.target.service),
        },
        "alarms": {
            "status": record.alarm_status,
            "alarmNames": record.fields["deploymentConfiguration"].get("alarms", {}).get("alarmNames", []),
            "triggeredAlarmNames": record.triggered_alarms,
        },
    }
    if record.hooks:
        view["lifecycleHookDetails"] = [dict(hook) for hook in record.hooks]
    return view


def breaker_threshold(account: Account, service: Service) -> int:
    chosen = service.configuration["deploymentCircuitBreaker"].get("thresholdConfiguration", {})
    kind, value = chosen.get("type", "BOUNDED_PERCENT"), int(chosen.get("value", 50))
    share = service.desired * value / 100
    if kind == "COUNT":
        return value
    if kind == "UNBOUNDED_PERCENT":
        return max(1, math.floor(share) if account.switches.unbounded_percent_rounds_down else math.ceil(share))
    return min(max(math.ceil(share), 3), 200)


def revision_view(deployment: Deployment) -> Json:
    containers = deployment.definition.containers if deployment.definition else []
    groups = [
        only_members("ServiceRevisionLoadBalancer", each | each.get("advancedConfiguration", {}))
        for each in resolved_balancers(deployment)
        if "targetGroupArn" in each
    ]
    return {
        "serviceRevisionArn": deployment.revision_arn,
        "serviceArn": deployment.service.arn,
        "clusterArn": deployment.service.cluster.arn,
        **only_members("ServiceRevision", _resolved(deployment)),
        "containerImages": [
            {"containerName": each["name"], "image": each["image"], "imageDigest": image.digest}
            for each in containers
            if (image := deployment.pinned.get(each["name"]))
        ],
        "guardDutyEnabled": False,
        **({"resolvedConfiguration": {"loadBalancers": groups}} if groups else {}),
        "createdAt": deployment.created_at,
    }


def task_view(task: Task) -> Json:
    containers = [dict(container) for container in task.containers.values()]
    return {**task.fields, "containers": containers, "tags": tag_list(task.tags)}


def provider_view(provider: CapacityProvider) -> Json:
    return provider.fields | {"tags": tag_list(provider.tags)}


def instance_view(instance: Instance) -> Json:
    running, pending = _counts(list(instance.tasks.values()))
    return {
        "containerInstanceArn": instance.arn,
        "ec2InstanceId": instance.ec2_id,
        **({"capacityProviderName": instance.provider} if instance.provider else {}),
        "version": instance.version,
        "versionInfo": {"agentVersion": "1.100.0"},
        "registeredResources": _resources(instance.cpu, instance.memory, set()),
        "remainingResources": _resources(instance.free_cpu, instance.free_memory, instance.used_ports),
        "status": instance.status,
        "agentConnected": instance.status != "INACTIVE",
        "runningTasksCount": running,
        "pendingTasksCount": pending,
        "attributes": [{"name": "ecs.os-type", "value": "linux"}],
        "registeredAt": instance.registered_at,
        "attachments": [],
        "tags": tag_list(instance.tags),
    }


def platform_version(requested: str | None) -> str:
    return "1.4.0" if requested in (None, "", "LATEST") else str(requested)


def _resources(cpu: int, memory: int, ports: set[int]) -> list[Json]:
    return [
        {"name": "CPU", "type": "INTEGER", "integerValue": cpu},
        {"name": "MEMORY", "type": "INTEGER", "integerValue": memory},
        {"name": "PORTS", "type": "STRINGSET", "stringSetValue": [str(port) for port in sorted(ports)]},
    ]


def _counts(tasks: list[Task]) -> tuple[int, int]:
    return sum(task.status == "RUNNING" for task in tasks), sum(task.status in STARTING for task in tasks)


def _resolved(deployment: Deployment) -> Json:
    revision = deployment.revision
    if "platformVersion" not in revision:
        return revision
    return {**revision, "platformVersion": platform_version(revision["platformVersion"])}


def _deployment_view(deployment: Deployment) -> Json:
    running, pending = _counts(deployment.tasks)
    view = {
        "id": deployment.id,
        "status": "PRIMARY" if deployment is deployment.service.primary else "ACTIVE",
        **only_members("Deployment", _resolved(deployment)),
        "desiredCount": deployment.desired,
        "pendingCount": pending,
        "runningCount": running,
        "failedTasks": deployment.failed_tasks,
        "createdAt": deployment.created_at,
        "updatedAt": deployment.updated_at,
    }
    if deployment.service.reports_rollout:
        state = deployment.reads_as or deployment.state
        usual = f"ECS deployment {deployment.id} {'completed' if state == 'COMPLETED' else 'in progress'}."
        view |= {"rolloutState": state, "rolloutStateReason": deployment.reason or usual}
    return view


def _revision_summary(deployment: Deployment) -> Json:
    running, pending = _counts(deployment.tasks)
    return {
        "arn": deployment.revision_arn,
        "requestedTaskCount": deployment.desired,
        "runningTaskCount": running,
        "pendingTaskCount": pending,
    }


def _task_set_view(deployment: Deployment) -> Json:
    return {
        **only_members("TaskSet", _resolved(deployment) | _deployment_view(deployment)),
        "computedDesiredCount": deployment.desired,
        "scale": {"value": 100.0, "unit": "PERCENT"},
        "stabilityStatus": "STEADY_STATE" if deployment.service.steady else "STABILIZING",
    }
