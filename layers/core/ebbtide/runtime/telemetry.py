"""Structured logs and metrics."""

from collections.abc import Iterator
from contextlib import contextmanager

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from ebbtide.model.errors import Pause
from ebbtide.model.result import Result

logger = Logger(service="ebbtide")


@contextmanager
def logging_for(stack: str, run_id: str) -> Iterator[None]:
    """Name the stack and the run in every log line, and log a crash, since Lambda's own report names neither."""
    logger.thread_safe_append_keys(stack=stack, run_id=run_id)
    try:
        yield
    except Pause:
        raise
    except Exception:
        logger.exception("The step crashed")
        raise
    finally:
        logger.thread_safe_clear_keys()


def count_run(installation: str, result: Result) -> None:
    """Publish the run's duration as a metric.

    Its sample count is the number of runs, which saves paying for another.
    """
    metrics = EphemeralMetrics(namespace="Ebbtide", service=installation)
    metrics.add_dimension("outcome", result.outcome)
    name = "JobSeconds" if result.action == "run" else "RunSeconds"
    metrics.add_metric(name, MetricUnit.Seconds, (result.finished_at - result.started_at).total_seconds())
    metrics.add_metadata("stack", result.stack)
    metrics.add_metadata("run_id", result.run_id)
    metrics.flush_metrics()
