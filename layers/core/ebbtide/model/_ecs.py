"""What ECS describes, as far as Ebbtide reads it by name. Each class has the name of its shape in botocore.

A reply holds more fields than these, and ECS may leave out any of them. Times are epoch seconds, as `aws.calls.call`
returns them. A part that a request can hold too, such as `deploymentConfiguration`, stays `Json`.
"""

from typing import TypedDict

from ebbtide.model.base import Json


class Tag(TypedDict, total=False):
    key: str
    value: str


class KeyValuePair(TypedDict, total=False):
    name: str
    value: str


class Cluster(TypedDict, total=False):
    clusterArn: str
    clusterName: str
    status: str
    registeredContainerInstancesCount: int
    tags: list[Tag]
    capacityProviders: list[str]
    attachmentsStatus: str


class CapacityProvider(TypedDict, total=False):
    name: str
    status: str
    managedInstancesProvider: Json


class ContainerInstance(TypedDict, total=False):
    containerInstanceArn: str
    ec2InstanceId: str
    capacityProviderName: str
    status: str
    runningTasksCount: int
    pendingTasksCount: int


class TaskDefinition(TypedDict, total=False):
    taskDefinitionArn: str
    containerDefinitions: list[Json]
    family: str
    revision: int
    status: str
    compatibilities: list[str]
    registeredAt: float
    deregisteredAt: float
    tags: list[Tag]  # ECS gives these beside the definition. `aws.ecs.describe_task_definition` moves them in.


class Container(TypedDict, total=False):
    name: str
    image: str
    runtimeId: str
    lastStatus: str
    exitCode: int
    reason: str
    healthStatus: str


class Attachment(TypedDict, total=False):
    type: str
    status: str
    details: list[KeyValuePair]


class Task(TypedDict, total=False):
    attachments: list[Attachment]
    containers: list[Container]
    createdAt: float
    desiredStatus: str
    executionStoppedAt: float
    group: str
    lastStatus: str
    startedAt: float
    tags: list[Tag]
    startedBy: str
    stopCode: str
    stoppedAt: float
    stoppedReason: str
    stoppingAt: float
    taskArn: str
    taskDefinitionArn: str


class Deployment(TypedDict, total=False):
    id: str
    status: str
    taskDefinition: str
    pendingCount: int
    runningCount: int
    failedTasks: int
    createdAt: float
    updatedAt: float
    rolloutState: str
    rolloutStateReason: str


class ServiceEvent(TypedDict, total=False):
    id: str
    createdAt: float
    message: str


class ContainerImage(TypedDict, total=False):
    containerName: str
    imageDigest: str
    image: str


class ServiceRevision(TypedDict, total=False):
    serviceRevisionArn: str
    containerImages: list[ContainerImage]


class Service(TypedDict, total=False):
    serviceArn: str
    serviceName: str
    clusterArn: str
    loadBalancers: list[Json]
    status: str
    desiredCount: int
    runningCount: int
    pendingCount: int
    launchType: str
    taskDefinition: str
    deploymentConfiguration: Json
    deployments: list[Deployment]
    roleArn: str
    events: list[ServiceEvent]
    createdAt: float
    tags: list[Tag]
    resourceManagementType: str
    serviceRevision: ServiceRevision  # Not ECS's: `aws.ecs.add_service_revisions` adds it.


class Rollback(TypedDict, total=False):
    reason: str
    serviceRevisionArn: str


class ServiceDeploymentAlarms(TypedDict, total=False):
    triggeredAlarmNames: list[str]


class DeploymentLifecycleHookDetail(TypedDict, total=False):
    hookId: str
    status: str


class ServiceDeployment(TypedDict, total=False):
    serviceDeploymentArn: str
    status: str
    statusReason: str
    lifecycleStage: str
    lifecycleHookDetails: list[DeploymentLifecycleHookDetail]
    rollback: Rollback
    alarms: ServiceDeploymentAlarms
