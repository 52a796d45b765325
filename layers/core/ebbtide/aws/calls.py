"""The one way to AWS: lazy clients, paging, batching, and one table from AWS's errors to ours."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import boto3
from botocore import xform_name
from botocore.config import Config
from botocore.exceptions import ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as ConnectionFailure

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
    ("TaskTimedOut", "", Gone),
    ("TaskDoesNotExist", "", Gone),
    ("InvalidToken", "", Gone),
    ("InvalidParameterException", "not idempotent", NameTaken),
    ("InvalidParameterException", "idempotent request are inconsistent", NameTaken),
    ("ExecutionAlreadyExists", "", NameTaken),
    ("PreconditionFailed", "", NameTaken),
    ("InvalidParameterException", "still Draining", Busy),
    ("InvalidParameterException", "while deployments are active", Busy),
    ("InvalidParameterException", "Found running tasks", Busy),
    ("DependencyViolation", "", Busy),
    ("ClusterContainsServicesException", "", Busy),
    ("ClusterContainsTasksException", "", Busy),
    ("ClusterContainsContainerInstancesException", "", Busy),
    ("UpdateInProgressException", "", Busy),
    ("ResourceInUseException", "", Busy),
    ("InvalidParameterException", "Unable to assume", NotYetVisible),
    ("InvalidParameterException", "does not have an associated load balancer", NotYetVisible),
    ("ClientException", "unable to assume the role", NotYetVisible),
    ("ClientException", "TaskDefinition not found", NotYetVisible),
    ("ClientException", "Role is not valid", NotYetVisible),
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
)


@cache
def client(service: str, attempts: int = 3) -> Any:
    retries = {"mode": "standard", "total_max_attempts": attempts}
    return boto3.client(service, config=Config(retries=retries, connect_timeout=3, read_timeout=10))


def call(service: str, operation: str, /, **params: Any) -> Json:
    """Make one call. Times in the reply are epoch seconds, so that it can be stored as it is."""
    # Most ECS writes take no idempotency token. A step looks at ECS before it repeats one; botocore would not.
    is_ecs_write = service == "ecs" and not operation.startswith(("Describe", "List"))
    method = getattr(client(service, 1 if is_ecs_write else 3), xform_name(operation))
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
    code, message = response["Error"].get("Code", ""), response["Error"].get("Message", "")
    if (
        response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400) >= 500
        or code.startswith(_PASSING_CODES)
        or "Too many concurrent attempts" in message
    ):
        return Pause(f"{operation}: {code}: {message}")
    matches = (kind for prefix, text, kind in _ERRORS if code.startswith(prefix) and text in message)
    return next(matches, AwsError)(operation, code, message)


def _with_epoch_times(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_epoch_times(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_epoch_times(item) for item in value]
    return value.timestamp() if isinstance(value, datetime) else value
