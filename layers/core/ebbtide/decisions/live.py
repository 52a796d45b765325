"""Reading what ECS describes."""

from collections.abc import Iterable, Mapping
from typing import Any

from ebbtide.decisions.shapes import input_shape, project, revision_only_fields
from ebbtide.model._ecs import Cluster, Deployment, Service, ServiceEvent, TaskDefinition
from ebbtide.model.base import Json
from ebbtide.model.records import OwnedService, Write

STALE_SECONDS = 300
"""How long AWS says that a read may lag behind a write."""


def is_active(resource: Service | Cluster | TaskDefinition | None) -> bool:
    return resource is not None and resource["status"] == "ACTIVE"


def is_gone(service: Service | None) -> bool:
    return service is None or service["status"] == "INACTIVE"


def primary(service: Service) -> Deployment | None:
    return next((each for each in service.get("deployments", []) if each["status"] == "PRIMARY"), None)


def deployment_ids(service: Service) -> list[str]:
    """Return the ids of the service's deployments, with the PRIMARY one first."""
    return [each["id"] for each in sorted(service.get("deployments", []), key=lambda each: each["status"] != "PRIMARY")]


def controller(service: Mapping[str, Any]) -> str:
    return str(service.get("deploymentController", {}).get("type", "ECS"))


def is_managed_by_ecs(service: Service) -> bool:
    """Return whether this is an Express service, which only ECS's Express calls may delete."""
    return service.get("resourceManagementType") == "ECS"


def is_at_count(service: Service) -> bool:
    return service["runningCount"] >= service["desiredCount"]


def is_settled(service: Service) -> bool:
    """Return whether no rollout is open or failed, and every task that is wanted runs."""
    deployment = primary(service)
    if deployment is None or controller(service) != "ECS":
        return controller(service) == "EXTERNAL" or is_at_count(service)
    if "rolloutState" not in deployment:  # Behind a Classic load balancer.
        return len(service["deployments"]) == 1 and is_at_count(service)
    return deployment["rolloutState"] == "COMPLETED" and is_at_count(service)


def health(service: Service | None) -> str:
    if service is None or not is_active(service):
        return service["status"].lower() if service else "missing"
    state = (primary(service) or {}).get("rolloutState")
    if is_settled(service):
        return "healthy"
    return {"FAILED": "failed", "IN_PROGRESS": "deploying"}.get(state or "", "degraded")


def is_rolling_quietly(service: Service | None) -> bool:
    deployment = primary(service or {}) or {}
    return health(service) == "deploying" and not deployment.get("failedTasks")


def events_since(service: Service, since: float) -> list[ServiceEvent]:
    """Return the service's events from that time on, newest first."""
    return [event for event in service.get("events", []) if event["createdAt"] >= since]


def last_activity(service: Service) -> float:
    times = [each.get("updatedAt", 0) for each in service.get("deployments", [])]
    times += [event["createdAt"] for event in service.get("events", [])[:1]]
    return max([service["createdAt"], *times])


def reflects(service: Service | None, write: Write | None, now: float) -> bool:
    """Return whether this read is known to be no older than that write."""
    if write is None or now - write.at >= STALE_SECONDS:
        return True
    if write.deleted:
        return service is None or not is_active(service) or service["createdAt"] > write.at
    if service is None or last_activity(service) < write.activity:
        return False
    if not is_active(service) or last_activity(service) > write.at:
        return True
    settings = settings_of(service)
    return all(settings.get(field) == value for field, value in write.echo.items())


def user_tags(resource: Mapping[str, Any]) -> list[Json]:
    return [tag for tag in resource.get("tags", []) if not tag["key"].startswith(("ebbtide:", "aws:"))]


def settings_of(service: Service) -> Json:
    """Return a described service as CreateService input, without its name."""
    # Service Connect, volumes and Lattice are reported only on the deployment.
    only_on_deployment = {key: value for key, value in (primary(service) or {}).items() if key.endswith(_LIFTED)}
    revision = service.get("serviceRevision", {})
    only_on_revision = {key: value for key, value in revision.items() if key in revision_only_fields()}
    reported = {**only_on_revision, **only_on_deployment, **service, "tags": user_tags(service)}
    settings = project(reported, input_shape("CreateService"))
    del settings["serviceName"]
    if "/aws-service-role/" not in service.get("roleArn", "/aws-service-role/"):
        settings["role"] = service["roleArn"]
    if settings.get("schedulingStrategy") == "DAEMON":
        settings.pop("desiredCount", None)
    return {field: value for field, value in settings.items() if value != []}


def known_settings(service: Service, applied: Json) -> Json:
    """Return the service's settings. Unless its revision was read, what only that reports is taken to be as applied."""
    unread = () if "serviceRevision" in service else revision_only_fields()
    return {name: value for name, value in applied.items() if name in unread} | settings_of(service)


def needs_revision(*settings: Iterable[str]) -> bool:
    """Return whether any of these settings name a field that only the service's revision reports."""
    return any(not revision_only_fields().isdisjoint(each) for each in settings)


_LIFTED = ("serviceConnectConfiguration", "volumeConfigurations", "vpcLatticeConfigurations")


def definition_input(described: Mapping[str, Any]) -> Json:
    """Return a described task definition as RegisterTaskDefinition input."""
    definition = project({**described, "tags": user_tags(described)}, input_shape("RegisterTaskDefinition"))
    return {field: value for field, value in definition.items() if value != []}


def cluster_settings(described: Cluster) -> Json:
    """Return a described cluster as CreateCluster input."""
    settings = project({**described, "tags": user_tags(described)}, input_shape("CreateCluster"))
    return {field: value for field, value in settings.items() if value != []}


def images_of(definition: Mapping[str, Any]) -> dict[str, str]:
    return {container["name"]: container["image"] for container in definition["containerDefinitions"]}


def short_name(arn: str) -> str:
    """Return the last part of an ARN: `web:7` for a task definition, the id for a task."""
    return arn.rpartition("/")[2]


def family_of(reference: str) -> str:
    return short_name(reference).partition(":")[0]


def are_current(services: dict[str, Service], owned: dict[str, OwnedService], now: float) -> bool:
    """Return whether a read of a stack's services shows all that earlier runs wrote, which a plan relies on."""
    return all(reflects(services.get(name), each.latest_write, now) for name, each in owned.items())
