"""The Python client: what the command line does, for a program. docs/client.md is its manual."""

from ebbtide.client._client import Client
from ebbtide.client._doctor import Check, DoctorReport
from ebbtide.client._errors import (
    AccessDenied,
    ConfigurationError,
    EbbtideError,
    InvalidRequest,
    NotFound,
    OperationError,
    OutcomeUnknown,
    Unavailable,
)
from ebbtide.client._exec import ExecSession
from ebbtide.client._importing import ImportedRequest
from ebbtide.client._job_status import JobStatus
from ebbtide.client._logs import LogLine, LogReader
from ebbtide.client._releases import ReleaseSummary
from ebbtide.client._requests import ValidatedRequest
from ebbtide.client._runs import RunDetails, RunHandle, RunSummary
from ebbtide.client._status import ServiceStatus, StackStatus
from ebbtide.model.request import Request
from ebbtide.model.result import Moment, Outcome, Problem, Result

__all__ = [
    "AccessDenied",
    "Check",
    "Client",
    "ConfigurationError",
    "DoctorReport",
    "EbbtideError",
    "ExecSession",
    "ImportedRequest",
    "InvalidRequest",
    "JobStatus",
    "LogLine",
    "LogReader",
    "Moment",
    "NotFound",
    "OperationError",
    "Outcome",
    "OutcomeUnknown",
    "Problem",
    "ReleaseSummary",
    "Request",
    "Result",
    "RunDetails",
    "RunHandle",
    "RunSummary",
    "ServiceStatus",
    "StackStatus",
    "Unavailable",
    "ValidatedRequest",
]
