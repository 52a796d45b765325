"""The causes that Ebbtide knows: the words that give each away, whose fault it is, and what to do about it."""

from typing import Literal, NamedTuple

from ebbtide.model._codes import Code

Patience = Literal["first", "second", "tries", "minutes", "deadline", "never"]
"""When the cause fails a rollout: at the first or second stopped task, after the usual number of tries, after those
and a few minutes, at the deadline, or never."""

Fault = Literal["release", "platform", "unknown"]
"""The release is the request and what it names. The platform is what it runs on: AWS, the cluster and registries."""


class Rule(NamedTuple):
    code: Code
    patience: Patience
    pattern: str
    remedy: str
    fault: Fault = "unknown"


def _release(code: Code, patience: Patience, pattern: str, remedy: str) -> Rule:
    """Make a rule for the release's fault. Waiting will not mend it, so `patience` is only what it takes to be sure."""
    return Rule(code, patience, pattern, remedy, "release")


def _platform(code: Code, pattern: str, remedy: str) -> Rule:
    """Make a rule for the platform's fault, which is shown and never counted against the release."""
    return Rule(code, "deadline", pattern, remedy, "platform")


def _unknown(code: Code, pattern: str, remedy: str) -> Rule:
    """Make a rule for a message that fits either fault. It gets as many tries as ECS's circuit breaker allows."""
    return Rule(code, "tries", pattern, remedy, "unknown")


def _both(one: str, other: str) -> str:
    return rf"^(?=.*({one}))(?=.*({other}))"


_DENIED = r"denied|not authorized|unauthorized|403 Forbidden|no basic auth|role has the permissions"
_NETWORK = (
    r"dial (tcp|udp)|i/o timeout|context deadline exceeded|connection issue|(request|context) cancell?ed|no such host|"
    r"TLS handshake timeout|Client\.Timeout exceeded|connection timed out|send request failed|signal: ?killed|"
    rf"^(?!.*({_DENIED})).*Check your (task )?network"
)
# Fargate cuts a long reason short. It retries a call that found no route, and never one that was refused.
_RETRIED_IN_VAIN = rf"^(?!.*({_DENIED})).*service call has been retried [2-9] time.*\.\.\."
_SECRET = r"secrets ?manager|\bssm\b|\basm\b|retrieve secret|Parameter Store|invalid parameters"
_PULL = r"CannotPull|registry auth|(cannot|can.t) pull (the image|IMAGE)|pull command failed"
_BAD_IMAGE_NAME = r"failed to normalize image reference"
_BAD_CONTAINER = (
    r"failed to create container model|executable file not found|exec format error|OCI runtime create|"
    r"unable to find user|No command specified|\bexec\b.*(no such file|permission denied)"
)
_DOWNLOAD = rf"{_PULL}|{_SECRET}|download (env|the environment)|logger args|initialize logging"
# Docker wraps every failed pull in "API error (500)", so a number alone says nothing.
_SERVER_FAILED = (
    r"(status ?(code)?|HTTP):? 5\d\d\b|(unexpected|invalid) (HTTP )?status.* 5\d\d\b|Service ?Unavailable|"
    r"Bad Gateway|Gateway Time-?out|Internal Server Error|connection reset"
)
_ROUTES = (
    "Give the tasks a route: a public IP in a public subnet (assignPublicIp: ENABLED), a NAT gateway, or VPC endpoints"
)

# The first match wins. ECS wraps many causes in the same opening words, so the specific rules come first.
RULES = (
    Rule(
        Code.INTERRUPTED,
        "never",
        r"^(SpotInterruption|TerminationNotice|InfrastructureHealth|UserInitiated)|Spot Task was interrupted|"
        r"Host EC2 .* (stopped|terminated)|Scaling activity initiated|ECS is performing maintenance|"
        r"instance is in DRAINING|instance deregistration forced|Task stopped by user|rebalancing initiated by",
        "None needed: ECS replaces the task.",
        "platform",
    ),
    _release(
        Code.INFRASTRUCTURE_ROLE_DENIED,
        "minutes",
        r"(unable to assume|missing permissions).*Infrastructure Role|"
        + _both(
            r"Unable to launch instance|EBS volume|AmazonElasticBlockStorage|elasticloadbalancing:Modify",
            r"not authorized|UnauthorizedOperation|AccessDenied",
        ),
        "Let ecs.amazonaws.com assume the infrastructure role of the capacity provider, volume or load balancer, "
        "and give that role the permission that the evidence names.",
    ),
    _release(
        Code.ROLE_NOT_ASSUMABLE,
        "minutes",
        r"unable to assume the role",
        "Check that the role exists and that its trust policy admits ecs-tasks.amazonaws.com.",
    ),
    _release(
        Code.SERVICE_ROLE_DENIED,
        "minutes",
        r"IAM (permissions policies|trust relationship) ha(s|ve) been misconfigured|"
        + _both(r"failed to (describe|register|deregister) .*with \(error", rf"{_DENIED}|unable to assume"),
        "Restore the trust policy and the permissions of the role through which ECS manages the service and its "
        "load balancer.",
    ),
    _release(
        Code.TARGET_GROUP_MISSING,
        "minutes",
        r"TARGET GROUP IS NOT FOUND|TargetGroupNotFound|target groups? (\S+ )?(not found|does not exist)",
        "Name a target group that exists. Delete one only after the services that use it.",
    ),
    _release(
        Code.INVALID_NETWORKING,
        "minutes",
        r"invalid networking configuration|Invalid(Subnet|Group|SecurityGroup)(ID)?\.(NotFound|Malformed)|"
        r"(subnet|security group)( ID)? \S+ does not exist|belong to different networks|"
        r"failed to register targets.*(Availability Zone|not within the VPC|not in the target group VPC)",
        "Correct the subnet, security group, listener rule, target group or Cloud Map service that the evidence names.",
    ),
    _platform(
        Code.NETWORK_INTERFACE_UNAVAILABLE,
        r"(preparing|create|attach|tag) (the )?network interface|network interface provisioning|"
        r"InsufficientFreeAddresses|free addresses|(configure|setup regular|attach) ENI|setup network namespace|"
        r"ContainerNetworkingError|ENIInformationError|NetworkNamespaceError|ElasticNetworkInterface attachment",
        "If it lasts, check that the subnets have free addresses, and the account's limit on network interfaces.",
    ),
    _platform(
        Code.REGISTRY_RATE_LIMITED,
        r"toomanyrequests|429 Too Many|pull rate limit|" + _both("CannotPull", "Rate exceeded|Data limit exceeded"),
        "Sign in to the registry with repositoryCredentials, or copy the image to ECR.",
    ),
    _platform(
        Code.THROTTLED,
        r"are being throttled|ThrottlingException|Rate exceeded|Request ?Limit ?Exceeded",
        "AWS is throttling the calls that start tasks. If it lasts, start fewer at once, or ask for a higher rate.",
    ),
    _unknown(
        Code.DISK_FULL,
        r"no space left on device|not enough space on the disk|Thin Pool has \d+ free",
        "Raise ephemeralStorage or the instance's disk, or make the image smaller.",
    ),
    _platform(
        Code.UNSUPPORTED_ZONE,
        r"(place a task\. Reason|could not place the task): Internal error",
        "ECS calls this an internal error. If it lasts, check that Fargate is offered in the Availability Zone of "
        "every subnet.",
    ),
    _platform(
        Code.PLATFORM_FAULT,
        rf"^(?!.*({_BAD_IMAGE_NAME}|{_BAD_CONTAINER}|OutOfMemory|lifecycle hook)).*("
        r"(EphemeralStorage|ephemeral storage) provisioning|provision ephemeral storage|DockerTimeoutError|"
        r"ContainerRuntime(Timeout)?Error|Could not transition to|Cannot(Inspect|Describe|Stop)ContainerError|"
        r"CannotGetDockerClient|ContainerVanished|CannotCreateVolumeError.*(containerd:|deadline exceeded)|"
        r"Timed out waiting for Amazon ECS Agent|Internal(Server|Service)?Error|InternalFailure|\bServerException|"
        r"ServiceUnavailableException|Unexpected EC2 error)|"
        rf"^(?!.*({_DENIED}|{_BAD_CONTAINER}))" + _both(_DOWNLOAD, _SERVER_FAILED),
        "AWS, a registry or the container instance failed, not the release. Deploy again. If it lasts, replace the "
        "instance, or on Fargate look at AWS Health.",
    ),
    _release(
        Code.LOG_GROUP_MISSING,
        "first",
        r"log group does not exist",
        "Create the log group, or set awslogs-create-group and let the execution role call logs:CreateLogGroup.",
    ),
    _unknown(
        Code.LOGS_UNAVAILABLE,
        r"failed to validate logger args|failed to initialize logging|failed to create Cloudwatch log|"
        r"cannot find the Amazon CloudWatch log group",
        "Let the execution role call logs:CreateLogStream and logs:PutLogEvents, and check the tasks' route to "
        "CloudWatch Logs.",
    ),
    _unknown(
        Code.ENVIRONMENT_FILE_UNAVAILABLE,
        r"download (env|the environment variable) ?files?",
        "Check that the environment file exists in S3, and that the execution role may read it.",
    ),
    _release(
        Code.SECRET_UNREACHABLE,
        "second",
        _both(_SECRET, f"{_NETWORK}|{_RETRIED_IN_VAIN}"),
        f"{_ROUTES} for Secrets Manager and SSM.",
    ),
    _release(
        Code.REGISTRY_UNREACHABLE,
        "second",
        _both(_PULL, f"{_NETWORK}|{_RETRIED_IN_VAIN}|pull command failed: panic"),
        f"This is the network, not the image. {_ROUTES} for ECR and S3.",
    ),
    _release(
        Code.SECRET_ACCESS_DENIED,
        "tries",
        _both(_SECRET, f"{_DENIED}|DecryptionFailure|Access to KMS"),
        "Let the execution role read the secret or parameter, and decrypt with its KMS key.",
    ),
    _release(
        Code.SECRET_MISSING,
        "first",
        _both(
            _SECRET,
            r"ResourceNotFound|can.t find|invalid (ssm )?parameters|Parameter(Version)?NotFound|marked for deletion|"
            r"did not contain json key|whether the secret exists",
        ),
        "Create the secret or parameter, or correct valueFrom in the task definition.",
    ),
    _release(
        Code.SECRET_MALFORMED,
        "first",
        _both(
            f"{_SECRET}|pull secrets",
            r"invalid character|unexpected end of JSON|unmarshal|ARN format|ValidationException|is malformed",
        ),
        "Check the form of valueFrom. A secret from which a key or a registry's credentials are taken must be JSON.",
    ),
    _unknown(
        Code.SECRET_UNAVAILABLE,
        r"(retrieve|fetch(ing)?) secrets? |registry auth from asm",
        "ECS does not say why. Check that the secret or parameter exists, that the execution role may read it, and "
        "that the tasks have a route to it.",
    ),
    _unknown(
        Code.VOLUME_ATTACHMENT_FAILED,
        r"EBS volume|AmazonElasticBlockStorage",
        "Check the EBS volume's KMS key, snapshot and filesystemType in volumeConfigurations, and its role.",
    ),
    _unknown(
        Code.VOLUME_MOUNT_FAILED,
        r"EFS utils|mount\.nfs|failed to mount|CannotCreateVolume|error while mounting volume",
        "Check the file system's id and access point, and that its security group admits the tasks on port 2049.",
    ),
    _release(
        Code.IMAGE_NOT_FOUND,
        "first",
        rf"{_BAD_IMAGE_NAME}|^(?!.*({_DENIED})).*CannotPull.*(not found|manifest unknown|does not exist|"
        r"does not contain descriptor|no matching manifest|no match for platform|whether the image exists)",
        "Check the image's name, tag and platform, and that it was pushed before the deploy.",
    ),
    _release(
        Code.CONTAINER_CANNOT_START,
        "tries",
        rf"Cannot(Start|Create)ContainerError|container ordering dependency|{_BAD_CONTAINER}",
        "Check the container's entryPoint, command and user, and that the image is built for the task's platform.",
    ),
    _release(
        Code.REGISTRY_ACCESS_DENIED,
        "tries",
        _both(_PULL, _DENIED),
        "Check the repository's name, and that the execution role (ECR) or repositoryCredentials (other "
        "registries) may pull from it.",
    ),
    _unknown(
        Code.IMAGE_PULL_FAILED,
        r"CannotPull|retrieve ecr registry auth",
        "Check the image's name and tag, and the registry's own status.",
    ),
    _release(
        Code.OUT_OF_MEMORY,
        "tries",
        r"OutOfMemory|killed due to memory usage",
        "Raise the memory of the container or task, or lower what the program uses.",
    ),
    _release(
        Code.CONTAINER_HEALTH_CHECK_FAILED,
        "tries",
        r"failed container health checks",
        "Run the healthCheck command inside the image. If the program starts slowly, raise startPeriod.",
    ),
    _release(
        Code.LOAD_BALANCER_HEALTH_CHECK_FAILED,
        "tries",
        r"failed (ELB|VPC ?Lattice) health checks|is (unhealthy|not healthy) in \(?(target-group|elb)",
        "Check the health check's path and port, and that the load balancer's security group can reach the "
        "tasks. If the program starts slowly, raise healthCheckGracePeriodSeconds.",
    ),
    _release(
        Code.CONTAINER_CRASHED,
        "tries",
        r"Essential container in task exited|^EssentialContainerExited",
        "Read the container's logs, and check its command, environment and secrets.",
    ),
    _release(
        Code.INCOMPATIBLE_TASK_DEFINITION,
        "minutes",
        r"task definition (is not compatible|does not support)",
        "Use a launch type or capacity provider that the task definition's requiresCompatibilities names.",
    ),
    _platform(
        Code.SCALE_IN_PROTECTED,
        r"unable to scale in|tasks? under protection|number of protected tasks",
        "Old tasks are protected from scale-in. Let the protection expire, lift it with "
        "`aws ecs update-task-protection`, or raise timeoutSeconds.",
    ),
    _platform(
        Code.QUOTA_EXCEEDED,
        r"reached the limit|limit ?(was )?exceeded|above your limit|CountExceeded|"
        r"quota ?(\w+ ){0,2}(exceeded|reached)|(exceed|reach)\w* (\w+ ){1,4}quota",
        "Ask for more in Service Quotas, or lower maximumPercent: a rollout needs room for old and new tasks at once.",
    ),
    _platform(
        Code.HOST_PORT_IN_USE,
        r"already using a port|RESOURCE:PORTS",
        "Use a dynamic host port (hostPort: 0), add instances, or lower minimumHealthyPercent so that an old "
        "task frees the port.",
    ),
    # In small letters, "resource:" belongs to IAM's denials.
    _platform(
        Code.NO_CAPACITY,
        r"unable to place a task (because|in )|Capacity is unavailable|(?-i:RESOURCE:)|"
        r"No Container Instances|NO ACTIVE INSTANCES|EMPTY CAPACITY PROVIDER|placement constraint|"
        r"TaskFailedToStart:? (AGENT|ATTRIBUTE|LOCATION)|RunTask could not place|Unable to launch instance|"
        r"Insufficient\w*Capacity|could not launch \d+ tasks?",
        "Add capacity that has what the task needs, ask for less, or lower minimumHealthyPercent so that old "
        "tasks make room.",
    ),
    # ECS also says this while it merely waits for old tasks to stop.
    _release(
        Code.NO_ROOM_TO_ROLL,
        "deadline",
        r"unable to stop or start tasks during a deployment",
        "Lower minimumHealthyPercent or raise maximumPercent: after rounding, ECS may neither stop nor start a task.",
    ),
    _release(
        Code.ALARM_TRIGGERED,
        "first",
        r"alarm detected|active alarms",
        "Look at the alarm's metric during the rollout: the new revision may have harmed it.",
    ),
    _release(
        Code.LIFECYCLE_HOOK_FAILED,
        "first",
        r"lifecycle hook",
        "Read the hook's logs. It must reply SUCCEEDED, or be continued, before its time-out.",
    ),
    _release(
        Code.CIRCUIT_BREAKER_TRIPPED,
        "first",
        r"circuit breaker|deployment failed: tasks? failed to start",
        "Look at the service's stopped tasks and events for the reason.",
    ),
    _unknown(
        Code.TASKS_KEEP_FAILING,
        r"unable to consistently start tasks",
        "ECS now waits longer between launches. Look at the service's stopped tasks for the reason.",
    ),
)
LOST = _unknown(
    Code.CONTAINER_LOST,
    "",
    "The task ran, and then the container runtime lost it. Read the container's logs, and check whether it uses up "
    "memory, disk or processes. On EC2, check the instance.",
)
UNKNOWN = _unknown(Code.UNKNOWN_CAUSE, "", "Ebbtide has no rule for this. The evidence is all that ECS reported.")
