"""The one way to AWS: lazy clients, paging, batching, and one table from AWS's errors to ours."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

import boto3
from botocore import xform_name
from botocore.exceptions import ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as ConnectionFailure

from ebbtide.aws._clients import current_clients, make_client
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Busy, Denied, Gone, NameTaken, NotYetVisible, Pause

T = TypeVar("T")

# ECS uses one code for passing and lasting causes, so a row may also name a piece of the message. First match wins.
_ERRORS: list[tuple[str, str, type[AwsError]]] = [
    ("AccessDenied", "is not authorized", Denied),
    ("AccessDenied", "Access Denied", Denied),
    ("UnauthorizedOperation", "", Denied),
    ("ClusterNotFoundException", "", Gone),
    ("ServiceNotFoundException", "", Gone),
    ("ServiceNotActiveException", "", Gone),
    ("ServiceDeploymentNotFoundException", "", Gone),
    ("ClientException", "Unable to describe task definition", Gone),
    ("ClientException", "task definition does not exist", Gone),
    ("ExecutionDoesNotExist", "", Gone),
    ("NoSuchKey", "", Gone),
    ("ObjectNotFoundException", "", Gone),
    ("ResourceNotFoundException", "log group does not exist", Gone),
    ("ResourceNotFoundException", "scalable target", Gone),
    ("ClientException", "capacity provider does not exist", Gone),
    ("ListenerNotFound", "", Gone),
    ("LoadBalancerNotFound", "", Gone),
    ("RuleNotFound", "", Gone),
    ("TargetGroupNotFound", "", Gone),
    ("ResourceNotFoundException", "Schedule", Gone),
    ("TaskTimedOut", "", Gone),
    ("TaskDoesNotExist", "", Gone),
    ("InvalidParameterException", "not idempotent", NameTaken),
    ("InvalidParameterException", "idempotent request are inconsistent", NameTaken),
    ("ExecutionAlreadyExists", "", NameTaken),
    ("ClientException", "capacity provider already exists", NameTaken),
    ("DuplicateTargetGroupName", "", NameTaken),
    ("PriorityInUse", "", NameTaken),
    ("ConflictException", "already exists", NameTaken),
    ("PreconditionFailed", "", NameTaken),
    ("ResourceAlreadyExistsException", "", NameTaken),
    ("ValidationException", "already exists", NameTaken),
    ("InvalidParameterException", "still Draining", Busy),
    ("InvalidParameterException", "while deployments are active", Busy),
    ("InvalidParameterException", "Found running tasks", Busy),
    ("DependencyViolation", "", Busy),
    ("ClusterContainsServicesException", "", Busy),
    ("ClusterContainsTasksException", "", Busy),
    ("ClusterContainsContainerInstancesException", "", Busy),
    ("UpdateInProgressException", "", Busy),
    ("ResourceInUse", "", Busy),
    ("InvalidParameterException", "Unable to assume", NotYetVisible),
    ("InvalidParameterException", "does not have an associated load balancer", NotYetVisible),
    ("ClientException", "unable to assume the role", NotYetVisible),
    ("ClientException", "TaskDefinition not found", NotYetVisible),
    ("ClientException", "Role is not valid", NotYetVisible),
    ("ValidationException", "to assume the role", NotYetVisible),
    ("FailedResourceAccessException", "", NotYetVisible),
]
_PASSING_CODES = (
    "Throttl",
    "TooManyRequests",
    "RequestLimitExceeded",
    "ProvisionedThroughputExceeded",
    "SlowDown",
    "RequestTimeout",
    "ConditionalRequestConflict",
    "ServerException",
    "ConcurrentUpdate",
    "OperationAborted",
    "InternalService",
    "ServiceUnavailable",
)
_CREDENTIAL_CODES = (
    "UnrecognizedClient",
    "InvalidSignature",
    "SignatureDoesNotMatch",
    "InvalidClientTokenId",
    "InvalidAccessKeyId",
    "InvalidToken",
    "ExpiredToken",
    "TokenRefreshRequired",
    "RequestExpired",
    "RequestTimeTooSkewed",
    "AuthFailure",
)
_DENIAL_CODES = ("AccessDenied", "UnauthorizedOperation", "AuthorizationError")
# ECS hands on the passing faults of EC2, IAM or a load balancer as ClientException or InvalidParameterException.
# Each pattern holds a space, which few names can. An alarm's can, so a denial, which quotes names, is never searched.
_PASSING_MESSAGE = re.compile(
    r"rate exceeded|request limit exceeded|too many (requests|concurrent attempts)"
    r"|throttling (error|exception)|(is|was|been|being) throttled"
    r"|an internal error|internal (server|service) error|(service|temporarily) (is )?unavailable"
    r"|status ?code: (429|5\d\d)\b"
    rf"|error ?code: ({'|'.join(_PASSING_CODES)}|Internal|(Service)?Unavailable)",
    re.IGNORECASE,
)


@cache
def client(service: str, attempts: int = 3, region: str | None = None) -> Any:
    """Return a client of boto3's default session. `call` uses it unless another session is in use."""
    return make_client(partial(boto3.client, region_name=region), service, attempts)


def call(service: str, operation: str, /, **params: Any) -> Json:
    """Make one call. Times in the reply are epoch seconds, so that it can be stored as it is."""
    # Most ECS writes take no idempotency token. A step looks at ECS before it repeats one; botocore would not.
    # A load balancer's take none either, and IAM denies a repeat once the tags that allowed the first have gone.
    is_unsafe_to_repeat = service in ("ecs", "elbv2") and not operation.startswith(("Describe", "List"))
    attempts = 1 if is_unsafe_to_repeat else 3
    clients = current_clients.get()
    made = clients.get(service, attempts) if clients else client(service, attempts)
    return _send(made, operation, params)


def _call_in(region: str, service: str, operation: str, /, **params: Any) -> Json:
    """Make one read in any Region, through boto3's default session."""
    return _send(client(service, region=region), operation, params)


def _send(made: Any, operation: str, params: Json) -> Json:
    method = getattr(made, xform_name(operation))
    try:
        reply: Json = method(**params)
    except ClientError as error:
        raise _translate(operation, error.response) from None
    except (ConnectionFailure, HTTPClientError) as error:
        raise Pause(f"{operation}: {error}") from None
    reply.pop("ResponseMetadata", None)
    return {key: _with_epoch_times(value) for key, value in reply.items()}


def pages(service: str, operation: str, key: str, /, *, token: str = "nextToken", **params: Any) -> Iterator[Any]:
    while True:
        reply = call(service, operation, **params)
        yield from reply.get(key, [])
        if not reply.get(token):
            return
        params[token] = reply[token]


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def _translate(operation: str, response: Json) -> Exception:
    code, message = response["Error"].get("Code") or "", (response["Error"].get("Message") or "").strip()
    if code == "InvalidToken" and operation.startswith("SendTask"):  # To S3 it means bad credentials.
        return Gone(operation, code, message)
    if response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400) >= 500 or _is_passing(code, message):
        return Pause(str(AwsError(operation, code, message)), code)
    matches = (kind for prefix, text, kind in _ERRORS if code.startswith(prefix) and text in message)
    return next(matches, AwsError)(operation, code, message)


def _is_passing(code: str, message: str) -> bool:
    if code.startswith(_CREDENTIAL_CODES):
        # The credentials and clock of Ebbtide's functions are AWS's own, and only those functions have this variable.
        # Anyone else, even in a Lambda function, must be told that their credentials are no good.
        return "EBBTIDE_STEP_SECONDS" in os.environ
    is_denial = code.startswith(_DENIAL_CODES) or "not authorized to perform" in message
    return code.startswith(_PASSING_CODES) or (not is_denial and bool(_PASSING_MESSAGE.search(message)))


def _with_epoch_times(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_epoch_times(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_epoch_times(item) for item in value]
    return value.timestamp() if isinstance(value, datetime) else value
