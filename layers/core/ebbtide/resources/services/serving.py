"""What takes traffic, for the run's result."""

from collections.abc import Iterable

from ebbtide.decisions import live
from ebbtide.model._ecs import Service
from ebbtide.model.result import Problem, Serving
from ebbtide.runtime.run import Run


def note_serving(run: Run, service: Service) -> None:
    """Record what takes the service's traffic: the deployment with the most tasks, which need not be the newest."""
    busiest = max(service.get("deployments", []), key=lambda each: each["runningCount"], default=service)
    arn = busiest.get("taskDefinition")
    if deployment_id := str(busiest.get("id", "")):
        run.journal.serving_deployments[service["serviceName"]] = deployment_id
    run.journal.serving[service["serviceName"]] = Serving(
        service=service["serviceName"],
        task_definition=arn,
        images=run.journal.images.get(arn or "", {}),
        running=busiest["runningCount"] if live.is_active(service) else 0,
        desired=service["desiredCount"],
    )


def replace_serving(run: Run, services: Iterable[Service]) -> None:
    run.journal.serving = {}
    for service in services:
        note_serving(run, service)


def say_what_runs(problem: Problem, service: Service | None) -> None:
    """Add what ECS now shows of a service to the problem that says that its rollback failed."""
    opening = problem.evidence.partition(" ECS shows")[0]
    if service is None or not live.is_active(service):
        problem.evidence = f"{opening} ECS shows it as {service['status'] if service else 'MISSING'}."
        problem.remedy = "It runs no tasks. Deal with the cause, then deploy or roll back."
        return
    running = [
        f"{each['runningCount']} of {live.short_name(each['taskDefinition'])}"
        for each in service.get("deployments", [])
        if each["runningCount"]
    ]
    tasks = f"{service['runningCount']} of {service['desiredCount']} tasks running"
    problem.evidence = f"{opening} ECS shows {tasks}" + (f": {', '.join(running)}." if running else ".")
    if live.health(service) == "deploying":
        problem.evidence += f" It is still deploying {live.short_name(service['taskDefinition'])}."
        problem.remedy = "Follow it with `ebbtide status`. If it was only slow, raise timeoutSeconds."
    if service["desiredCount"] and not service["runningCount"]:
        problem.remedy = "It is down. Deal with the cause, then deploy or roll back."
