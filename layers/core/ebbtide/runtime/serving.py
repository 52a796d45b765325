"""What takes traffic, for the run's result."""

from ebbtide.decisions import live
from ebbtide.model.base import Json
from ebbtide.model.result import Serving
from ebbtide.runtime.run import Run


def note_serving(run: Run, service: Json) -> None:
    """What takes traffic is the deployment with the most tasks, which need not be the newest."""
    busiest = max(service.get("deployments", []), key=lambda each: each["runningCount"], default=service)
    arn = busiest.get("taskDefinition")
    run.journal.serving[service["serviceName"]] = Serving(
        service=service["serviceName"],
        task_definition=arn,
        images=run.journal.images.get(arn or "", {}),
        running=busiest["runningCount"] if live.is_active(service) else 0,
        desired=service["desiredCount"],
    )
