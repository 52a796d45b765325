"""Between runs: report a deployment that no run started, and a service that keeps failing. Never act on either."""

import time

from ebbtide.aws import ecs, workflows
from ebbtide.decisions import live
from ebbtide.decisions.diagnosis import diagnose_task, event_problems, patience_of
from ebbtide.decisions.ownership import Owner, is_own_service
from ebbtide.decisions.redaction import environment_values, redact
from ebbtide.decisions.service_changes import drift_of
from ebbtide.model.base import Json
from ebbtide.model.records import Claim, OwnedService
from ebbtide.model.result import Problem
from ebbtide.runtime.evidence import stopped_tasks, with_evidence
from ebbtide.runtime.settings import Settings

_REPEATED = 3
_WINDOW_SECONDS = 3600
_CALM_SECONDS = 900


def look_at_service(settings: Settings, cluster: str, claim: Claim) -> None:
    name, store = live.short_name(claim.resource), settings.store
    owned = store.documents.state(claim.stack).services.get(name)
    service = ecs.describe_services(cluster, [name]).get(name)
    if service is None or owned is None or not live.is_active(service):
        return
    deployment = live.primary(service)
    if deployment is None or not is_own_service(service, owned, Owner(settings.installation, claim.stack)):
        return
    # A run that began after the event came may have started this deployment.
    is_between_runs = not store.stacks.head(claim.stack).is_locked(time.time())
    if is_between_runs and live.reflects(service, owned.write, time.time()):
        if deployment["id"] not in owned.deployments:
            _report_drift(settings, cluster, claim, service, owned)
        _report_trouble(settings, cluster, claim, service, owned)


def _report_drift(settings: Settings, cluster: str, claim: Claim, service: Json, owned: OwnedService) -> None:
    claims, subject = settings.store.claims, _subject(cluster, claim, service)
    owned = settings.store.documents.state(claim.stack).services.get(subject["service"], owned)
    if subject["deploymentId"] in owned.deployments or not claims.note_drift(
        cluster, claim.resource, subject["deploymentId"]
    ):
        return
    drift = [each.to_json() for each in drift_of(subject["service"], owned, service)]
    try:
        workflows.publish("Drift Detected", subject | {"drift": drift}, [service["serviceArn"]])
    except Exception:
        claims.note_drift(cluster, claim.resource, claim.drift_reported)  # So that Lambda's retry reports it.
        raise


def _report_trouble(settings: Settings, cluster: str, claim: Claim, service: Json, owned: OwnedService) -> None:
    claims, subject, now = settings.store.claims, _subject(cluster, claim, service), time.time()
    is_open = _is_episode_open(claim, service, subject["deploymentId"], now)
    since = max(now - _WINDOW_SECONDS, owned.write.at if owned.write else 0, (claim.trouble_at or 0) + 0.001)
    tasks = stopped_tasks(cluster, [subject["service"]], set())
    failures = [
        diagnose_task(claim.resource, task) for task in tasks if task.get("startedBy") == subject["deploymentId"]
    ]
    failures = [each for each in failures if each.at >= since and patience_of(each.problem) != "never"]
    steady = [event["createdAt"] for event in service.get("events", []) if "steady state" in event["message"]]
    events = [] if live.is_at_count(service) else live.events_since(service, max([since, *steady]))
    unplaced = [
        each for _, each in event_problems(claim.resource, events) if patience_of(each) in ("deadline", "minutes")
    ]
    if not unplaced and len(failures) < (1 if is_open else _REPEATED):
        return
    before = claims.note_trouble(cluster, claim.resource, subject["deploymentId"], now)
    if before is None or _is_episode_open(before, service, subject["deploymentId"], now):
        return
    try:
        kinds = {problem.code: problem for problem in [*unplaced[::-1], *(each.problem for each in failures)]}
        problems = _redacted([with_evidence(each, failures, service=service) for each in kinds.values()], service)
        counts = {"running": service["runningCount"], "desired": service["desiredCount"]}
        workflows.publish("Service Unhealthy", subject | counts | {"problems": problems}, [service["serviceArn"]])
    except Exception:
        claims.note_trouble(cluster, claim.resource, None, before.trouble_at or 0)
        raise


def _is_episode_open(claim: Claim, service: Json, deployment_id: str, now: float) -> bool:
    """A crash loop reaches a steady state between crashes, so only a calm spell as well ends an episode."""
    if claim.trouble_deployment != deployment_id or claim.trouble_at is None:
        return False
    was_steady = any("steady state" in event["message"] for event in live.events_since(service, claim.trouble_at))
    return not (was_steady and now - claim.trouble_at >= _CALM_SECONDS)


def _redacted(problems: list[Problem], service: Json) -> list[Json]:
    hidden = environment_values(ecs.describe_task_definition(service["taskDefinition"]))
    return [problem.to_json() | {"evidence": redact(problem.evidence, hidden)} for problem in problems]


def _subject(cluster: str, claim: Claim, service: Json) -> Json:
    return {
        "version": 1,
        "stack": claim.stack,
        "cluster": cluster,
        "service": service["serviceName"],
        "deploymentId": live.deployment_ids(service)[0],
        "taskDefinition": service.get("taskDefinition"),
    }
