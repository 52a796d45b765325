"""Reading and writing ECS. What does not exist is absent or None, however ECS chose to say so."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ebbtide.aws import calls
from ebbtide.decisions import live
from ebbtide.model._ecs import (
    CapacityProvider,
    Cluster,
    ContainerInstance,
    Service,
    ServiceDeployment,
    ServiceRevision,
    Task,
    TaskDefinition,
)
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Gone


def call(operation: str, /, **params: Any) -> Json:
    return calls.call("ecs", operation, **params)


def describe_cluster(cluster: str) -> Cluster | None:
    """Return the cluster, or None if it is missing or INACTIVE."""
    include = ["TAGS", "SETTINGS", "CONFIGURATIONS", "ATTACHMENTS"]
    found: list[Cluster] = _describe("DescribeClusters", "clusters", [cluster], 100, include=include)
    return next((each for each in found if each["status"] != "INACTIVE"), None)


def describe_services(cluster: str, names: Iterable[str]) -> dict[str, Service]:
    """Return the services by name, in any status. A MISSING service is left out."""
    found = _describe("DescribeServices", "services", names, 10, cluster=cluster, include=["TAGS"])
    return {service["serviceName"]: service for service in found}


def add_service_revisions(services: Iterable[Service]) -> None:
    """Give each described service its PRIMARY deployment's revision, under `serviceRevision`, if ECS has one."""
    by_arn = {}
    for service in services:
        if live.controller(service) == "ECS" and (deployment := live.primary(service)):
            by_arn[service_revision_arn(service["clusterArn"], service["serviceName"], deployment["id"])] = service
    for arn, revision in describe_service_revisions(by_arn).items():
        by_arn[arn]["serviceRevision"] = revision


def service_revision_arn(cluster_arn: str, service: str, deployment_id: str) -> str:
    """Return the ARN of the revision behind the deployment `ecs-svc/N`. It ends in the same N."""
    return f"{cluster_arn.replace(':cluster/', ':service-revision/')}/{service}/{live.short_name(deployment_id)}"


def describe_service_revisions(arns: Iterable[str]) -> dict[str, ServiceRevision]:
    revisions = {}
    for batch in calls.batches(arns, 20):
        with suppress(Gone):
            for revision in call("DescribeServiceRevisions", serviceRevisionArns=batch).get("serviceRevisions", []):
                revisions[revision["serviceRevisionArn"]] = revision
    return revisions


def list_services(cluster: str) -> list[str]:
    """Return the names of the ACTIVE services. ECS lists no DRAINING one."""
    return [arn.rpartition("/")[2] for arn in _list("ListServices", "serviceArns", cluster=cluster)]


def describe_task_definition(reference: str) -> TaskDefinition | None:
    """Return the revision with its tags under `tags`, or None if ECS has no such revision."""
    try:
        reply = call("DescribeTaskDefinition", taskDefinition=reference, include=["TAGS"])
    except Gone:
        return None
    described: TaskDefinition = reply["taskDefinition"]
    return described | {"tags": reply.get("tags", [])}


def list_revisions(family: str) -> Iterator[str]:
    """Yield the ARNs of a family's ACTIVE revisions, newest first."""
    arns = _list("ListTaskDefinitions", "taskDefinitionArns", familyPrefix=family, status="ACTIVE", sort="DESC")
    return (arn for arn in arns if arn.rpartition("/")[2].partition(":")[0] == family)


def list_tasks(cluster: str, **filters: str) -> list[str]:
    return list(_list("ListTasks", "taskArns", cluster=cluster, **filters))


def describe_tasks(cluster: str, arns: Iterable[str], **more: list[str]) -> list[Task]:
    return _describe("DescribeTasks", "tasks", arns, 100, cluster=cluster, **more)


def container_instances(cluster: str) -> list[ContainerInstance]:
    arns = list(_list("ListContainerInstances", "containerInstanceArns", cluster=cluster))
    found = _describe("DescribeContainerInstances", "containerInstances", arns, 100, cluster=cluster)
    return [instance for instance in found if instance["status"] != "INACTIVE"]


def describe_capacity_providers(names: list[str]) -> list[CapacityProvider]:
    return _describe("DescribeCapacityProviders", "capacityProviders", names, 10)  # One page holds ten.


def find_deployment_record(cluster: str, service: str, deployment_id: str) -> str | None:
    """Return the ARN of the service deployment behind `ecs-svc/N`. Its target revision ends in the same N."""
    suffix = "/" + deployment_id.rpartition("/")[2]
    records = _list("ListServiceDeployments", "serviceDeployments", cluster=cluster, service=service)
    matches = (each for each in records if each.get("targetServiceRevisionArn", "").endswith(suffix))
    return next((each["serviceDeploymentArn"] for each in matches), None)


def describe_deployment_records(arns: Iterable[str]) -> dict[str, ServiceDeployment]:
    records = {}
    for batch in calls.batches(arns, 20):
        with suppress(Gone):
            for record in call("DescribeServiceDeployments", serviceDeploymentArns=batch)["serviceDeployments"]:
                records[record["serviceDeploymentArn"]] = record
    return records


def retag(arn: str, put: list[Json], remove: list[str]) -> None:
    # Removal comes first, so that a swap fits within the limit of 50 tags.
    if remove:
        call("UntagResource", resourceArn=arn, tagKeys=remove)
    if put:
        call("TagResource", resourceArn=arn, tags=put)


def _describe(operation: str, key: str, names: Iterable[str], limit: int, **params: Any) -> list[Any]:
    found: list[Any] = []
    with suppress(Gone):
        for batch in calls.batches(names, limit):
            reply = call(operation, **{key: batch}, **params)
            found += reply.get(key, [])
            # Failures arrive inside HTTP 200, and only MISSING means that the resource is not there.
            for failure in reply.get("failures", []):
                if failure.get("reason") != "MISSING":
                    raise AwsError(
                        operation, failure.get("reason", ""), failure.get("detail") or failure.get("arn", "")
                    )
    return found


def _list(operation: str, key: str, **params: Any) -> Iterator[Any]:
    with suppress(Gone):
        yield from calls.pages("ecs", operation, key, maxResults=100, **params)
