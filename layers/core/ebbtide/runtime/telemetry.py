"""Structured logs and metrics."""

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from ebbtide.model.result import Result

logger = Logger(service="ebbtide")


def count_run(installation: str, result: Result) -> None:
    metrics = EphemeralMetrics(namespace="Ebbtide", service=installation)
    metrics.add_dimension("outcome", result.outcome)
    metrics.add_metric("Runs", MetricUnit.Count, 1)
    metrics.add_metric("RunSeconds", MetricUnit.Seconds, (result.finished_at - result.started_at).total_seconds())
    metrics.add_metadata("stack", result.stack)
    metrics.add_metadata("run_id", result.run_id)
    metrics.flush_metrics()
