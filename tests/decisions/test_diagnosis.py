"""AWS words one cause in many ways, and wraps many causes in the same words."""

import pytest

from ebbtide.decisions.diagnosis import RULES, diagnose_task, event_problems, rule_for
from ebbtide.decisions.one_off import judge_task

INIT = "ResourceInitializationError: unable to pull secrets or registry auth: "
RETRIEVE = f"{INIT}execution resource retrieval failed: unable to retrieve "
PULL = "CannotPullContainerError: "
RESOLVE = f"{PULL}pull image manifest has been retried 5 time(s): failed to resolve ref {{image}}: "
LOGGER = "ResourceInitializationError: failed to validate logger args: "
UNPLACED = "was unable to place a task because no container instance met all of its requirements. "
CLOSEST = f"{UNPLACED}The closest matching (container-instance 3f1c) "
ROLE = "arn:aws:iam::123456789012:role/{name}"
GROUP = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/{name}/0123"
SECRET = "arn:aws:secretsmanager:us-east-1:123456789012:secret:{name}-AbCdEf"

STOPPED = {
    "ImageNotFound": [
        RESOLVE + "{image}: not found",
        PULL + "Error response from daemon: manifest for {image} not found: manifest unknown",
        PULL + "image Manifest does not contain descriptor matching platform 'linux/amd64'",
    ],
    "RegistryAccessDenied": [
        RESOLVE + "pull access denied, repository does not exist or may require authorization",
        RESOLVE + "unexpected status from HEAD request to https://registry.test/v2/{name}/manifests/v1: 403 Forbidden",
        RETRIEVE
        + "ecr registry auth: AccessDeniedException: User is not authorized to perform: ecr:GetAuthorizationToken",
        PULL
        + "Error response from daemon: Get https://registry.test/v2/{name}/manifests/v1: no basic auth credentials",
    ],
    "RegistryUnreachable": [
        INIT
        + "The task cannot pull registry auth from Amazon ECR: There is a connection issue between the task and ECR",
        RETRIEVE
        + "ecr registry auth: RequestError: send request failed caused by: dial tcp 192.0.2.1:443: i/o timeout",
        PULL + "Get https://registry.test/v2/: net/http: request canceled while waiting for connection",
        PULL + "Get https://registry.test/v2/: net/http: TLS handshake timeout",
        RESOLVE + "failed to do request: dial tcp: lookup registry.test: no such host",
    ],
    "RegistryRateLimited": [RESOLVE + "429 Too Many Requests - Server message: toomanyrequests: pull rate limit"],
    "DiskFull": [PULL + "write /var/lib/docker/tmp/GetImageBlob1: no space left on device"],
    "ImagePullFailed": [PULL + "context canceled", RESOLVE + "unexpected status: 503 Service Unavailable"],
    "SecretMissing": [
        RETRIEVE + f"secret from asm: failed to fetch secret {SECRET} from secrets manager: ResourceNotFoundException",
        RETRIEVE + "secrets from ssm: service call has been retried 1 time(s): invalid ssm parameters: /shop/key",
        RETRIEVE + "secret from asm: retrieved secret from Secrets Manager did not contain json key password",
    ],
    "SecretAccessDenied": [
        RETRIEVE + "secrets from ssm: AccessDeniedException: User is not authorized to perform: ssm:GetParameters",
        RETRIEVE
        + f"secret from asm: failed to fetch secret {SECRET}: AccessDeniedException: Access to KMS is not allowed",
    ],
    "SecretUnreachable": [
        RETRIEVE + f"secret from asm: failed to fetch secret {SECRET} from secrets manager: context deadline exceeded",
        INIT + "unable to retrieve secrets from ssm: There is a connection issue between the task and Parameter Store",
    ],
    "LogGroupMissing": [LOGGER + "ResourceNotFoundException: The specified log group does not exist. : exit status 1"],
    "LogsUnavailable": [
        LOGGER + "AccessDeniedException: User is not authorized to perform: logs:CreateLogStream",
        LOGGER + "There is a connection issue between the task and Amazon CloudWatch. : signal: killed",
    ],
    "RoleNotAssumable": [f"ECS was unable to assume the role '{ROLE}' that was provided for this task."],
    "OutOfMemory": ["OutOfMemoryError: Container killed due to memory usage", "outofmemoryerror: container killed"],
    "ContainerCrashed": ["Essential container in task exited"],
    "ContainerHealthCheckFailed": ["Task failed container health checks"],
    "LoadBalancerHealthCheckFailed": [
        f"Task failed ELB health checks in (target-group {GROUP})",
        "Task failed ELB health checks in (elb {name})",
    ],
    "NoCapacity": ["TaskFailedToStart: RESOURCE:MEMORY", "TaskFailedToStart: EMPTY CAPACITY PROVIDER"],
    "Interrupted": [
        "Your Spot Task was interrupted.",
        "Scaling activity initiated by (deployment ecs-svc/1)",
        "Host EC2 (instance i-0123) terminated.",
    ],
    "NetworkInterfaceUnavailable": [
        "Timeout waiting for network interface provisioning to complete.",
        "Rate limit exceeded while preparing network interface to be attached to instance",
    ],
    "VolumeMountFailed": ["ResourceInitializationError: failed to invoke EFS utils commands to set up EFS volumes"],
    "EnvironmentFileUnavailable": ["ResourceInitializationError: failed to download env files: file download command"],
    "ContainerCannotStart": ["CannotStartContainerError: exec: executable file not found in $PATH"],
    "UnknownCause": ["Task failed to start"],
}
EVENTS = {
    "NoCapacity": [
        UNPLACED + "Reason: No Container Instances were found in your cluster.",
        CLOSEST + "has insufficient CPU units available.",
        "was unable to place a task. Reason: Capacity is unavailable at this time.",
    ],
    "HostPortInUse": [CLOSEST + "is already using a port required by your task."],
    "QuotaExceeded": ["was unable to place a task. Reason: You\u2019ve reached the limit on the number of vCPUs."],
    "RegistryUnreachable": ["was unable to place a task. Reason: " + STOPPED["RegistryUnreachable"][0]],
    "RoleNotAssumable": [f"failed to launch a task with (error {STOPPED['RoleNotAssumable'][0]})."],
    "LoadBalancerHealthCheckFailed": [f"(port 80) is unhealthy in (target-group {GROUP}) due to (reason Timed out)."],
    "NoRoomToRoll": [
        "was unable to stop or start tasks during a deployment because of the service deployment configuration."
    ],
    "AlarmTriggered": ["(deployment ecs-svc/1) deployment failed: alarm detected."],
    "LifecycleHookFailed": ["(deployment ecs-svc/1) deployment failed: PRE_SCALE_UP lifecycle hook(s) failed."],
    "CircuitBreakerTripped": ["(deployment ecs-svc/1) deployment failed: tasks failed to start."],
    "UnknownCause": ["was unable to place a task. Reason: Internal error."],
    None: [
        "has reached a steady state.",
        f"registered 1 targets in (target-group {GROUP})",
        "deregistered 1 instances in (elb {name})",
    ],
}
NAMES = ["web", "auth", "tcp", "asm", "quota", "access-denied-page", "rebalancing", "parameters", "toomanyrequests"]


def cases(table):
    return [(code, text) for code, texts in table.items() for text in texts]


def stopped_task(reason="Essential container in task exited", containers=({"name": "app"},), **fields):
    return {
        "taskArn": "arn:aws:ecs:us-east-1:123456789012:task/shop/1f",
        "taskDefinitionArn": "arn:aws:ecs:us-east-1:123456789012:task-definition/web:1",
        "createdAt": 0,
        "lastStatus": "STOPPED",
        "stoppedReason": reason,
        "containers": list(containers),
    } | fields


@pytest.mark.parametrize(("code", "text"), cases(STOPPED))
def test_a_stop_reason_gets_its_code_whatever_things_are_named(code, text):
    for name in NAMES:
        image = f"registry.test/shop/{name}:v1"
        reason = text.format(name=name, image=image)

        problem = diagnose_task("service/web", stopped_task(reason, [{"name": name, "image": image}])).problem

        assert (name, problem.code) == (name, code)
        assert reason in problem.evidence


@pytest.mark.parametrize(("code", "text"), cases(EVENTS))
def test_a_service_event_gets_its_code_whatever_things_are_named(code, text):
    for name in NAMES:
        found = event_problems("service/web", [{"message": f"(service {name}) {text.format(name=name)}"}])

        assert (name, [problem.code for _, problem in found]) == (name, [code] if code else [])


def test_every_rule_has_an_example():
    assert {rule.code for rule in RULES} <= STOPPED.keys() | EVENTS.keys()


def test_the_reason_of_a_breaker_is_not_mistaken_for_its_cause():
    assert rule_for("ECS deployment circuit breaker: tasks failed to start.").code == "CircuitBreakerTripped"


def test_the_container_that_failed_is_named_and_not_those_stopped_in_its_wake():
    containers = [{"name": "proxy", "exitCode": 137}, {"name": "app", "exitCode": 2}, {"name": "logs", "exitCode": 0}]

    failure = diagnose_task("service/web", stopped_task(containers=containers))

    assert (failure.container, failure.problem.code) == ("app", "ContainerCrashed")
    assert "container app, exit code 2" in failure.problem.evidence


def test_a_crash_is_not_certain_until_its_exit_code_is_known():
    assert not diagnose_task("service/web", stopped_task(lastStatus="STOPPING")).is_certain
    exited = stopped_task(lastStatus="STOPPING", containers=[{"name": "app", "exitCode": 1}])
    assert diagnose_task("service/web", exited).is_certain


@pytest.mark.parametrize(
    ("exits", "counted", "stop_code", "succeeds"),
    [
        ({"app": 0, "proxy": 137}, ["app"], "EssentialContainerExited", True),
        ({"app": 0, "proxy": 137}, ["app", "proxy"], "EssentialContainerExited", False),
        ({"app": 0}, ["other"], "EssentialContainerExited", False),
        ({"app": 0}, ["app"], "UserInitiated", False),
        ({"app": 0}, ["app"], "SpotInterruption", False),
    ],
)
def test_a_one_off_task_succeeds_only_by_its_own_exit_with_0(exits, counted, stop_code, succeeds):
    containers = [{"name": name, "exitCode": code} for name, code in exits.items()]

    failure = judge_task("task/migrate", stopped_task(containers=containers, stopCode=stop_code), counted)

    assert (failure and failure.problem.code) == (None if succeeds else "TaskFailed")
