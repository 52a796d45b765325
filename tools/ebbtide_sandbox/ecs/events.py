"""What ECS says about itself: a service's `events[]`, and EventBridge events."""

from datetime import UTC, datetime

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import Deployment, Instance, Service, Task
from ebbtide_sandbox.ecs.views import instance_view, task_view, without
from ebbtide_sandbox.ecs.world import Json


def say(account: Account, service: Service, message: str) -> None:
    event = {"id": account.uuid(), "createdAt": account.now(), "message": f"(service {service.name}) {message}"}
    service.events.appendleft(event)
    account.touch(service)


def service_action(account: Account, service: Service, level: str, name: str, reason: str | None = None) -> None:
    detail = {"eventType": level, "eventName": name, "clusterArn": service.cluster.arn, "createdAt": account.now()}
    _publish(account, "ECS Service Action", service.arn, detail | ({"reason": reason} if reason else {}))


def deployment_changed(account: Account, deployment: Deployment, state: str, reason: str) -> None:
    service = deployment.service
    if not service.reports_rollout:
        return
    detail = {
        "eventType": "ERROR" if state == "FAILED" else "INFO",
        "eventName": f"SERVICE_DEPLOYMENT_{state}",
        "clusterArn": service.cluster.arn,
        "deploymentId": deployment.id,
        "updatedAt": account.now(),
        "reason": reason,
    }
    _publish(account, "ECS Deployment State Change", service.arn, detail)


def task_changed(account: Account, task: Task) -> None:
    task.fields["version"] += 1
    detail = without(task_view(task), "tags", "healthStatus")
    detail["containers"] = [without(container, "healthStatus") for container in detail["containers"]]
    _publish(account, "ECS Task State Change", task.arn, detail | {"updatedAt": account.now()})


def instance_changed(account: Account, instance: Instance) -> None:
    instance.version += 1
    detail = without(instance_view(instance), "tags") | {"clusterArn": instance.cluster.arn, "updatedAt": account.now()}
    _publish(account, "ECS Container Instance State Change", instance.arn, detail)


def _publish(account: Account, detail_type: str, resource: str, detail: Json) -> None:
    detail = {key: _iso(value) if key.endswith("At") else value for key, value in detail.items()}
    account.world.publish(detail_type, [resource], detail)


def _iso(epoch: float) -> str:
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
