"""What can go wrong on this side of the queue, each as a sentence for a person."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from botocore import exceptions as sdk
from pydantic import ValidationError

from ebbtide.client._runs import RunHandle
from ebbtide.model._codes import Code
from ebbtide.model.errors import AwsError, Pause, Rejected
from ebbtide.model.result import Problem

_DENIED = ("AccessDenied", "UnauthorizedOperation", "AuthorizationError", "403")
_BAD_CREDENTIALS = (
    "ExpiredToken",
    "InvalidToken",
    "InvalidClientTokenId",
    "UnrecognizedClient",
    "InvalidAccessKeyId",
    "SignatureDoes",
)
_BAD_CONFIGURATION = (
    sdk.ConfigParseError,
    sdk.CredentialRetrievalError,
    sdk.InvalidConfigError,
    sdk.InvalidRegionError,
    sdk.LoginError,
    sdk.PartialCredentialsError,
    sdk.ProfileNotFound,
    sdk.SSOError,
    sdk.TokenRetrievalError,
)


class EbbtideError(Exception):
    """The base of the client's errors. A run that ends badly is not one: it returns its Result."""


class InvalidRequest(EbbtideError, Rejected):
    """What was asked is refused, and nothing was sent. `action` and `stack` are as far as the request says."""

    def __init__(
        self, *problems: Problem, action: str | None = None, stack: str | None = None, warnings: Sequence[Problem] = ()
    ) -> None:
        super().__init__(*problems)
        self.action = action
        self.stack = stack
        self.warnings = list(warnings)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.problems), vars(self)  # A process pool pickles what its workers raise.


class OperationError(EbbtideError):
    """The client could not do its work. This says nothing about how a run ended."""


class ConfigurationError(OperationError):
    """The credentials, profile, Region or endpoint are missing or no good."""


class AccessDenied(OperationError):
    """IAM does not let the session make a call."""


class NotFound(OperationError):
    """There is no such installation, stack or run."""


class Unavailable(OperationError):
    """AWS could not be reached, or is refusing calls for now."""


class OutcomeUnknown(OperationError):
    """The request was sent, but its result was not seen. `Client.wait(error.run)` goes on waiting."""

    def __init__(self, message: str, run: RunHandle) -> None:
        super().__init__(message)
        self.run = run

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.run)


def refusal(code: Code, resource: str, evidence: str, remedy: str) -> InvalidRequest:
    return InvalidRequest(Problem(code=code, resource=resource, evidence=evidence, remedy=remedy))


def is_denial(error: Exception) -> bool:
    return isinstance(error, AwsError) and error.code.startswith(_DENIED)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn any failure to talk to AWS into an `OperationError`."""
    try:
        yield
    except sdk.NoCredentialsError as error:
        sentence = "No AWS credentials were found: set AWS_PROFILE or sign in, as for the AWS CLI."
        raise ConfigurationError(sentence) from error
    except sdk.NoRegionError as error:
        raise ConfigurationError("No AWS Region is set: set AWS_REGION, or a region in your profile.") from error
    except sdk.BotoCoreError as error:
        kind = ConfigurationError if isinstance(error, _BAD_CONFIGURATION) else OperationError
        raise kind(f"The AWS SDK could not make the call: {' '.join(str(error).split())}") from error
    except Pause as error:
        raise Unavailable(f"AWS could not be reached, or is refusing calls for now ({error}).") from error
    except AwsError as error:
        raise _explain(error) from error
    except ValidationError as error:
        sentence = f"A stored {error.title} is unreadable: use the CLI of the installation's version."
        raise OperationError(sentence) from error
    except ValueError as error:
        # botocore has no error class of its own for a malformed AWS_ENDPOINT_URL.
        if not str(error).startswith("Invalid endpoint"):
            raise
        raise ConfigurationError(f"{error} (check AWS_ENDPOINT_URL and the Region).") from error


def _explain(error: AwsError) -> OperationError:
    if is_denial(error):
        return AccessDenied(f"Your AWS identity may not call {error.operation}: {error.message}")
    if error.code.startswith(_BAD_CREDENTIALS):
        return ConfigurationError(f"AWS does not accept your credentials, so sign in again: {error.message}")
    return OperationError(f"AWS refused {error}")
