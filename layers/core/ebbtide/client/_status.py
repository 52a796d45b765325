"""A stack's status: what the store remembers, next to what ECS runs now."""

import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime

from ebbtide.aws import ecs
from ebbtide.aws._failures import current_failures
from ebbtide.aws.calls import batches
from ebbtide.client._installation import Installation
from ebbtide.client._job_status import JobStatus, jobs_of
from ebbtide.client._releases import ReleaseSummary, summarise
from ebbtide.client._runs import RunSummary, summary_of
from ebbtide.client._threads import read_all
from ebbtide.decisions import live
from ebbtide.decisions._service_health import LONGEST_QUIET_SECONDS
from ebbtide.decisions.ownership import Owner, is_own_service
from ebbtide.decisions.service_changes import drift_of
from ebbtide.decisions.verdict import launch_failures
from ebbtide.model._ecs import Service
from ebbtide.model.base import Document
from ebbtide.model.errors import Denied
from ebbtide.model.journal import Failure, Rollout
from ebbtide.model.records import StackHead, StackState
from ebbtide.model.result import Drift, Outcome
from ebbtide.resources.simple.inspecting import drift_in

_FOREIGN = "not owned"
_NEVER_BEGAN = (Outcome.REJECTED, Outcome.SUPERSEDED)
_SERVICES_A_CALL = 10
_BURST = 90
"""ECS allows the account 100 reads of services at once, and running deploys need some."""

_Services = dict[tuple[str | None, str], Service]
"""By cluster and name."""


class ServiceStatus(Document):
    service: str
    health: str
    task_definition: str | None = None
    running: int = 0
    pending: int = 0
    desired: int = 0
    causes: list[str] = []
    """For a service whose tasks keep failing: the code of each cause, and below when the last task failed."""
    last_failure_at: datetime | None = None
    serving_task_definition: str | None = None
    """The revision with the most running tasks. `task_definition` is the newest, and the counts are of all."""
    rollout_state: str | None = None
    """ECS's word on the newest deployment, and below its reason and how many of its tasks have failed."""
    rollout_state_reason: str | None = None
    failed_tasks: int = 0
    url: str | None = None
    serving_since: datetime | None = None
    """When the deployment with the most running tasks began."""
    images: dict[str, str] = {}
    """By container, while the current release's revision serves. A list of stacks leaves them out."""


class StackStatus(Document):
    stack: str
    cluster: str | None
    health: str
    frozen: bool
    frozen_reason: str | None
    running_run_id: str | None
    last_run_id: str | None
    last_outcome: Outcome | None
    expires_at: datetime | None
    services: list[ServiceStatus]
    drift: list[Drift]
    last_effective_run: RunSummary | None = None
    """If the last run was rejected or superseded: the last one that was neither."""
    release: ReleaseSummary | None = None
    """The current release. A list of stacks leaves it out, and the jobs too."""
    jobs: list[JobStatus] = []
    protected: bool = False
    baking_until: datetime | None = None


def all_stacks(target: Installation, *, brief: bool = False) -> list[StackStatus]:
    heads = [head for head in target.store.stacks.all() if head.cluster or head.frozen or head.is_locked(time.time())]
    states = read_all(target.store.documents.state, [head.stack for head in heads])
    found = _describe_services(states, brief=brief)
    return read_all(lambda pair: _inspect(target, *pair, found, brief=brief), list(zip(heads, states, strict=True)))


def one_stack(target: Installation, stack: str) -> StackStatus:
    head = target.find_stack(stack)
    state = target.store.documents.state(stack)
    status = _inspect(target, head, state, _describe_services([state], brief=False), brief=False)
    status.jobs = jobs_of(target.store, stack, state, status.drift)
    if state.releases:
        status.release = release = summarise(target.store, stack, state, state.releases[-1])
        for each in status.services:
            if release.task_definitions.get(each.service) == (each.serving_task_definition or each.task_definition):
                each.images = release.images.get(each.service, {})
    return status


def _describe_services(states: list[StackState], *, brief: bool) -> _Services:
    """Read the services of all these stacks. Stacks that share a cluster share calls."""
    names: dict[str, list[str]] = defaultdict(list)
    for state in states:
        if state.cluster:
            names[state.cluster] += state.services
    calls = [(cluster, batch) for cluster in names for batch in batches(names[cluster], _SERVICES_A_CALL)]
    replies = read_all(lambda call: ecs.describe_services(*call), calls, burst=_BURST)
    found: _Services = {}
    for (cluster, _), reply in zip(calls, replies, strict=True):
        found |= {(cluster, name): service for name, service in reply.items()}
    if not brief:
        with suppress(Denied):  # A policy from an earlier release does not allow it. Those fields then show no drift.
            ecs.add_service_revisions(
                found[state.cluster, name]
                for state in states
                for name, owned in state.services.items()
                if (state.cluster, name) in found and live.needs_revision(owned.applied)
            )
    return found


def _inspect(target: Installation, head: StackHead, state: StackState, found: _Services, *, brief: bool) -> StackStatus:
    services, drift = [], []
    for name, owned in sorted(state.services.items()):
        service = found.get((state.cluster, name))
        if service is None or service["status"] != "ACTIVE":
            services.append(ServiceStatus(service=name, health=live.health(service)))
        elif is_own_service(service, owned, Owner(target.name, head.stack)):
            services.append(_service_status(target, service))
            services[-1].url = state.url_of(name)
            is_scaled = f"scaling/{name}" in state.resources  # Then the count is the scaler's.
            drift += [each for each in drift_of(name, owned, service) if not is_scaled or each.field != "desiredCount"]
        else:
            services.append(ServiceStatus(service=name, health=_FOREIGN))
    counts = Counter(each.health for each in services)
    health = ", ".join(f"{count} {word}" for word, count in sorted(counts.items()))
    return StackStatus(
        stack=head.stack,
        cluster=state.cluster,
        health=services[0].health if len(counts) == 1 else health or "no services",
        protected=state.is_protected,
        baking_until=head.baking_until if head.is_baking else None,
        frozen=head.frozen,
        frozen_reason=head.frozen_reason,
        running_run_id=head.lock_run_id if head.is_locked(time.time()) else None,
        last_run_id=head.last_run_id,
        last_outcome=head.last_outcome,
        expires_at=head.expires_at,
        services=services,
        drift=drift if brief else drift + drift_in(state, Owner(target.name, head.stack)),
        last_effective_run=_last_effective_run(target, head.stack) if head.last_outcome in _NEVER_BEGAN else None,
    )


def _last_effective_run(target: Installation, stack: str) -> RunSummary | None:
    ended = (run for run in target.store.runs.history(stack) if run.takes_lock and run.outcome)
    return next((summary_of(run) for run in ended if run.outcome not in _NEVER_BEGAN), None)


def _service_status(target: Installation, service: Service) -> ServiceStatus:
    newest = live.primary(service) or {}
    running = [each for each in service.get("deployments", []) if each["runningCount"]]
    # A tie goes to the older one, since the tasks of a crash loop run for a moment too.
    busiest = max(running, key=lambda each: (each["runningCount"], each is not newest), default=None)
    status = ServiceStatus(
        service=service["serviceName"],
        health=live.health(service),
        task_definition=service.get("taskDefinition"),
        running=service.get("runningCount", 0),
        pending=service.get("pendingCount", 0),
        desired=service.get("desiredCount", 0),
        serving_task_definition=busiest.get("taskDefinition") if busiest else None,
        serving_since=busiest.get("createdAt") if busiest else None,
        rollout_state=newest.get("rolloutState"),
        rollout_state_reason=newest.get("rolloutStateReason"),
        failed_tasks=newest.get("failedTasks", 0),
    )
    has_stalled = status.health == "failed" or (status.health != "healthy" and newest.get("runningCount") == 0)
    if has_stalled:  # The older tasks keep the service at its count, which would pass for a recovery.
        service = service | {"runningCount": newest["runningCount"]}
    try:
        failures = _failures(service, has_stalled=has_stalled)
        status.causes = sorted({failure.problem.code for failure in failures})
        failed_at = max((failure.at for failure in failures), default=None)
        goes_by_count = status.health == "failed"  # ECS starts no more tasks, and forgets those that stopped.
    except Denied:
        failed_at = _last_noticed(target, service)
        goes_by_count = has_stalled
    status.last_failure_at = datetime.fromtimestamp(failed_at, UTC) if failed_at else None
    if failed_at or (goes_by_count and status.failed_tasks):
        status.health = "failing"
    return status


def _failures(service: Service, *, has_stalled: bool) -> list[Failure]:
    """Return the service's recent failures.

    A crash loop is at its count between crashes, so only its stopped tasks give it away.
    """
    failures = current_failures(live.short_name(service["clusterArn"]), service, time.time())
    if has_stalled and (newest := live.primary(service)):
        rollout = Rollout(name=service["serviceName"], kind="keep", watched_from=newest["createdAt"])
        failures += launch_failures(rollout, service).values()
    return failures


def _last_noticed(target: Installation, service: Service) -> float | None:
    """Return when the installation last saw the service in trouble, for a caller that may not read tasks."""
    claim = target.store.claims.get(live.short_name(service["clusterArn"]), f"service/{service['serviceName']}")
    noticed_at = claim.trouble_at if claim and claim.trouble_deployment in live.deployment_ids(service)[:1] else None
    return noticed_at if noticed_at and time.time() - noticed_at < LONGEST_QUIET_SECONDS else None
