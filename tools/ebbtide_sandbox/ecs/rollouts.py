"""Starting a deployment, and the course that each strategy takes."""

import math
from collections.abc import Callable

from ebbtide_sandbox.ecs import _weights, events, verdicts
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.hooks import run_hooks
from ebbtide_sandbox.ecs.resources import Deployment, Record, Script, Service, TaskDefinition, arn_of
from ebbtide_sandbox.ecs.verdicts import has_taken_over, healthy_count, sleep, stands_alone
from ebbtide_sandbox.ecs.world import Json

ALARM_POLL_SECONDS = 10
ALARM_IDLE_SECONDS = 3600
TRAFFIC_SHIFT_SECONDS = 5
STAGE_LIMIT_SECONDS = 24 * 3600
STAGE_TIMEOUT = verdicts.Cause("ECS deployment", "stage timed out", "because the SCALE_UP stage timed out.")


def start_deployment(account: Account, service: Service, revision: Json, definition: TaskDefinition | None) -> None:
    now, sources = account.now(), service.deployments
    serving = next((each for each in sources if each.state == "COMPLETED"), None)
    # The replaced deployment's tasks are about to go, so its traffic returns to those that stay.
    if (replaced := service.open_record) and replaced.shift_back and serving and healthy_count(serving):
        _weights.shift(account, replaced, test=0.0, production=0.0)
    verdicts.supersede(account, service)
    digits = f"{account.world.random.randrange(10**19):019d}"
    deployment = Deployment(service, digits, revision, definition, created_at=now, updated_at=now)
    service.deployments = [deployment, *sources]
    service.revisions[digits] = deployment
    service.steady = False
    staged = service.controller == "ECS" and service.configuration["strategy"] != "ROLLING"
    if (alternate_is_live := _weights.alternate_is_live(account, deployment)) is not None:
        deployment.on_alternate_target_group = alternate_is_live != staged
    elif serving:
        deployment.on_alternate_target_group = serving.on_alternate_target_group != staged
    _follow(account, deployment, sources)


def revive(account: Account, service: Service) -> None:
    deployment = service.primary
    deployment.state, deployment.reason, deployment.reads_as, deployment.failed_tasks = "IN_PROGRESS", "", None, 0
    _follow(account, deployment, service.deployments[1:])


def watch_alarms(account: Account, service: Service) -> None:
    """Poll while the deployment is under way. One that has stood still for an hour is left until it moves again."""
    record = service.open_record
    if record is None or record.alarm_status != "MONITORING" or record.polling_alarms:
        return

    def poll() -> None:
        record.polling_alarms = False
        _check_alarms(account, record)
        if account.now() < max(service.reconciled_at + ALARM_IDLE_SECONDS, service.sleeping_until):
            watch_alarms(account, service)

    record.polling_alarms = True
    account.later(ALARM_POLL_SECONDS, poll)


def _follow(account: Account, deployment: Deployment, sources: list[Deployment]) -> None:
    service = deployment.service
    events.deployment_changed(account, deployment, "IN_PROGRESS", f"ECS deployment {deployment.id} in progress.")
    record = _open_record(account, deployment, sources) if service.controller == "ECS" else None
    if record and service.configuration["strategy"] != "ROLLING":
        deployment.may_launch, deployment.keeps_old_tasks = False, True
        record.test_weight = record.production_weight = 0.0
        verdicts.play(account, service, _staged(account, record))
    else:
        deployment.may_launch, deployment.keeps_old_tasks = True, False
        verdicts.play(account, service, _rolling(account, deployment, record))


def _open_record(account: Account, deployment: Deployment, sources: list[Deployment]) -> Record:
    service, now = deployment.service, account.now()
    configuration = service.configuration
    fields = {
        "serviceDeploymentArn": arn_of("service-deployment", service.cluster.name, service.name, account.hex_id(21)),
        "serviceArn": service.arn,
        "clusterArn": service.cluster.arn,
        "createdAt": now,
        "startedAt": now,
        "updatedAt": now,
        "status": "IN_PROGRESS",
        "deploymentConfiguration": configuration,
    }
    record = Record(fields, deployment, list(sources))
    if configuration["deploymentCircuitBreaker"]["enable"]:
        record.breaker_status = "MONITORING"
    alarms = configuration.get("alarms", {})
    # An alarm that already fires switches monitoring off, so that a fix can be deployed.
    if alarms.get("enable") and not account.world.alarms_firing(list(alarms["alarmNames"])):
        record.alarm_status = "MONITORING"
    service.records.append(record)
    return record


def _check_alarms(account: Account, record: Record) -> bool:
    if record.alarm_status != "MONITORING":
        return False
    alarms = record.fields["deploymentConfiguration"]["alarms"]
    record.triggered_alarms = list(account.world.alarms_firing(list(alarms["alarmNames"])))
    if record.triggered_alarms:
        record.alarm_status = "TRIGGERED"
        verdicts.fail(account, record, verdicts.ALARM, roll_back=alarms["rollback"])
    return bool(record.triggered_alarms)


def _rolling(account: Account, deployment: Deployment, record: Record | None) -> Script:
    service = deployment.service
    early = service.configuration.get("earlySuccessCriteria", {})
    if early.get("enable"):
        share, deferred = (
            early.get("healthyPercent", 100) / 100,
            early.get("sourceServiceRevisionCleanup") == "DEFERRED",
        )
        yield (
            lambda: (
                healthy_count(deployment) >= math.ceil(service.desired * share)
                and (deferred or stands_alone(deployment))
            )
        )
    else:
        yield lambda: has_taken_over(deployment)
    if record and record.alarm_status == "MONITORING":
        minutes = service.configuration["bakeTimeInMinutes"]
        yield from sleep(account, service, minutes * 60 or account.scenario.alarm_bake_seconds)
        if _check_alarms(account, record):
            return
    verdicts.complete(account, deployment)


def _traffic_steps(configuration: Json) -> list[tuple[float, int]]:
    """Each production weight, with the minutes to bake at it."""
    if configuration["strategy"] == "CANARY":
        canary = configuration["canaryConfiguration"]
        partial = [(canary["canaryPercent"], canary["canaryBakeTimeInMinutes"])]
    elif configuration["strategy"] == "LINEAR":
        linear = configuration["linearConfiguration"]
        steps = range(1, math.ceil(100 / linear["stepPercent"]))
        partial = [(round(step * linear["stepPercent"], 1), linear["stepBakeTimeInMinutes"]) for step in steps]
    else:
        partial = []
    return [*(step for step in partial if step[0] < 100), (100.0, 0)]


def _staged(account: Account, record: Record) -> Script:
    green, service = record.target, record.target.service
    configuration = record.fields["deploymentConfiguration"]

    def stage(name: str) -> Script:
        record.fields |= {"lifecycleStage": name, "updatedAt": account.now()}
        yield from run_hooks(account, record, name)

    def shift_back() -> Script:
        shifted = {"TEST_TRAFFIC_SHIFT": record.test_weight, "PRODUCTION_TRAFFIC_SHIFT": record.production_weight}
        if record.production_weight and _weights.alternate_is_live(account, green) is not None:
            yield lambda: healthy_count(service.primary) >= service.desired  # The clean-up may have begun.
        _weights.shift(account, record, test=0.0, production=0.0)
        for name in (name for name, weight in shifted.items() if weight):
            yield from stage(name)

    record.shift_back = shift_back
    if len(record.sources) > 1:
        yield from stage("RECONCILE_SERVICE")
    yield from stage("PRE_SCALE_UP")
    yield from stage("SCALE_UP")
    _weights.shift(account, record, test=0.0, production=0.0)
    green.may_launch = True
    yield _scaled_up(account, record)
    yield from stage("POST_SCALE_UP")
    _weights.shift(account, record, test=100.0, production=0.0)
    yield from stage("TEST_TRAFFIC_SHIFT")
    yield from sleep(account, service, TRAFFIC_SHIFT_SECONDS)
    yield from stage("POST_TEST_TRAFFIC_SHIFT")
    for weight, minutes in _traffic_steps(configuration):
        yield from run_hooks(account, record, "PRE_PRODUCTION_TRAFFIC_SHIFT")
        _weights.shift(account, record, test=100.0, production=weight)
        yield from stage("PRODUCTION_TRAFFIC_SHIFT")
        yield from sleep(account, service, TRAFFIC_SHIFT_SECONDS + minutes * 60)
    yield from stage("POST_PRODUCTION_TRAFFIC_SHIFT")
    yield from stage("BAKE_TIME")
    if account.switches.blue_green_reads_completed_while_baking:
        green.reads_as = "COMPLETED"
    yield from sleep(account, service, configuration["bakeTimeInMinutes"] * 60)
    if _check_alarms(account, record):
        return
    yield from stage("CLEAN_UP")
    green.keeps_old_tasks = False
    yield lambda: has_taken_over(green)
    verdicts.complete(account, green)


def _scaled_up(account: Account, record: Record) -> Callable[[], bool]:
    green = record.target
    account.later(
        STAGE_LIMIT_SECONDS,
        lambda: verdicts.fail(account, record, STAGE_TIMEOUT, roll_back=True),
        lambda: record.status == "IN_PROGRESS" and record.fields["lifecycleStage"] == "SCALE_UP",
    )
    return lambda: healthy_count(green) >= green.service.desired
