"""The details of the events that Ebbtide publishes. docs/schemas is generated from these."""

from typing import Literal

from ebbtide.model.base import Document
from ebbtide.model.result import Drift, Problem, Result


class RunStarted(Document):
    """A request has arrived. Its run may still wait for its turn, or be rejected."""

    version: Literal[1] = 1
    stack: str | None
    action: str
    run_id: str
    request_id: str
    execution_arn: str
    reason: str | None = None


class RunFinished(Result):
    """A run's result. If it is `truncated`, each list holds only its start, and `resultUri` points to the whole."""

    truncated: bool = False
    result_uri: str | None = None


class _JobFinished(RunFinished):
    """A job's result. It is an event of its own, so that frequent jobs flood no one who listens for runs."""


class ServiceEvent(Document):
    version: Literal[1] = 1
    stack: str
    cluster: str
    service: str
    deployment_id: str
    task_definition: str | None


class DriftDetected(ServiceEvent):
    """A service has a deployment that no run started. `drift` is empty if that changed no field of the request."""

    drift: list[Drift]


class ServiceUnhealthy(ServiceEvent):
    """Between runs, a service's tasks keep failing or cannot be placed."""

    running: int
    desired: int
    problems: list[Problem]
