"""Structured logs and metrics."""

from collections.abc import Iterator
from contextlib import contextmanager

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from ebbtide.model.errors import Pause
from ebbtide.model.result import Result

logger = Logger(service="ebbtide")


@contextmanager
def logging_crashes(stack: str, run_id: str) -> Iterator[None]:
    """Lambda's own report of an exception names neither the stack nor the run."""
    try:
        yield
    except Pause:
        raise
    except Exception:
        logger.exception("The step crashed", stack=stack, run_id=run_id)
        raise


def count_run(installation: str, result: Result) -> None:
    """CloudWatch bills each metric, and this one's sample count already is the number of runs."""
    metrics = EphemeralMetrics(namespace="Ebbtide", service=installation)
    metrics.add_dimension("outcome", result.outcome)
    metrics.add_metric("RunSeconds", MetricUnit.Seconds, (result.finished_at - result.started_at).total_seconds())
    metrics.add_metadata("stack", result.stack)
    metrics.add_metadata("run_id", result.run_id)
    metrics.flush_metrics()
