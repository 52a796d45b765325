"""Between runs: report a deployment that no run started, and a service that keeps failing. Never act on either."""

import time
from dataclasses import dataclass

from ebbtide.aws import ecs, workflows
from ebbtide.aws._failures import stopped_tasks_of
from ebbtide.decisions import live
from ebbtide.decisions._service_health import says_steady
from ebbtide.decisions.diagnosis import diagnose_task, event_problems, patience_of
from ebbtide.decisions.ownership import Owner, is_own_service
from ebbtide.decisions.redaction import environment_values, redact
from ebbtide.decisions.service_changes import drift_of
from ebbtide.model._ecs import Service
from ebbtide.model.base import Json
from ebbtide.model.events import DriftDetected, ServiceEvent, ServiceUnhealthy
from ebbtide.model.journal import Failure
from ebbtide.model.records import Claim, OwnedService
from ebbtide.model.result import Problem
from ebbtide.resources.evidence import with_evidence
from ebbtide.runtime.settings import Settings
from ebbtide.store.claims import Claims

_REPEATED = 3
_WINDOW_SECONDS = 3600
_CALM_SECONDS = 900


@dataclass
class _Look:
    cluster: str
    claim: Claim
    owned: OwnedService
    service: Service
    deployment_id: str
    at: float

    @property
    def subject(self) -> Json:
        return {
            "stack": self.claim.stack,
            "cluster": self.cluster,
            "service": self.service["serviceName"],
            "deployment_id": self.deployment_id,
            "task_definition": self.service.get("taskDefinition"),
        }

    def publish(self, detail_type: str, event: ServiceEvent) -> None:
        workflows.publish(detail_type, event.to_json(), [self.service["serviceArn"]])


def look_at_service(settings: Settings, cluster: str, claim: Claim) -> None:
    name = live.short_name(claim.resource)
    store = settings.store
    service = ecs.describe_services(cluster, [name]).get(name)
    if service is None or not live.is_active(service) or not (deployment := live.primary(service)):
        return
    # ECS, then the lock, then the record: a run that started this deployment either still shows, or has recorded it.
    if store.stacks.head(claim.stack).is_locked(time.time()):
        return
    owned = store.documents.state(claim.stack).services.get(name)
    if owned is None or not is_own_service(service, owned, Owner(settings.installation, claim.stack)):
        return
    look = _Look(cluster, claim, owned, service, deployment["id"], time.time())
    if live.reflects(service, owned.write, look.at):
        _report_drift(store.claims, look)
        _report_trouble(store.claims, look)


def _report_drift(claims: Claims, look: _Look) -> None:
    resource = look.claim.resource
    if look.deployment_id in look.owned.deployments or not claims.note_drift(
        look.cluster, resource, look.deployment_id
    ):
        return
    try:
        if live.needs_revision(look.owned.applied):
            ecs.add_service_revisions([look.service])
        drift = drift_of(look.service["serviceName"], look.owned, look.service)
        look.publish("Drift Detected", DriftDetected(**look.subject, drift=drift))
    except Exception:
        claims.note_drift(look.cluster, resource, look.claim.drift_reported)  # So that Lambda's retry reports it.
        raise


def _report_trouble(claims: Claims, look: _Look) -> None:
    claim = look.claim
    service = look.service
    last_write = look.owned.write.at if look.owned.write else 0
    since = max(look.at - _WINDOW_SECONDS, last_write, (claim.trouble_at or 0) + 0.001)
    failures = _task_failures(look, since)
    unplaced = _placement_problems(look, since)
    # Any one failure keeps an episode open, and it takes several to begin one.
    if not unplaced and len(failures) < (1 if _is_episode_open(claim, look) else _REPEATED):
        return
    before = claims.note_trouble(look.cluster, claim.resource, look.deployment_id, look.at)
    if before is None or _is_episode_open(before, look):
        return
    try:
        problems = _diagnosis(service, unplaced, failures)
        counts = {"running": service["runningCount"], "desired": service["desiredCount"]}
        look.publish("Service Unhealthy", ServiceUnhealthy(**look.subject, **counts, problems=problems))
    except Exception:
        claims.note_trouble(look.cluster, claim.resource, None, before.trouble_at or 0)
        raise


def _task_failures(look: _Look, since: float) -> list[Failure]:
    tasks = stopped_tasks_of(look.cluster, look.service["serviceName"])
    stops = (diagnose_task(look.claim.resource, task) for task in tasks if task.get("startedBy") == look.deployment_id)
    return [stop for stop in stops if stop.at >= since and patience_of(stop.problem) != "never"]


def _placement_problems(look: _Look, since: float) -> list[Problem]:
    """Return the problems in the events of a service that is short of tasks, oldest first."""
    if live.is_at_count(look.service):
        return []
    events = live.events_since(look.service, max(since, _last_steady_at(look.service)))
    problems = (problem for _, problem in event_problems(look.claim.resource, events[::-1]))
    return [problem for problem in problems if patience_of(problem) in ("deadline", "minutes")]


def _is_episode_open(claim: Claim, look: _Look) -> bool:
    """Return whether the trouble that was last recorded for this deployment still goes on.

    A crash loop reaches a steady state between crashes, so only a calm spell as well ends an episode.
    """
    if claim.trouble_deployment != look.deployment_id or claim.trouble_at is None:
        return False
    return _last_steady_at(look.service) < claim.trouble_at or look.at - claim.trouble_at < _CALM_SECONDS


def _last_steady_at(service: Service) -> float:
    times = (event["createdAt"] for event in service.get("events", []) if says_steady(event))
    return float(max(times, default=0))


def _diagnosis(service: Service, unplaced: list[Problem], failures: list[Failure]) -> list[Problem]:
    """Return one problem of each kind, with its evidence."""
    kinds = {problem.code: problem for problem in [*unplaced, *(failure.problem for failure in failures)]}
    hidden = environment_values(ecs.describe_task_definition(service["taskDefinition"]))
    problems = (with_evidence(problem, failures, service=service) for problem in kinds.values())
    return [problem.model_copy(update={"evidence": redact(problem.evidence, hidden)}) for problem in problems]
