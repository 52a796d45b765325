"""Probes of ECS. Each yields keys of facts.yaml, with what it saw. The slowest come first."""

from tests.live.account import NGINX, NotObserved
from tests.live.probing import (
    Inbox,
    answer,
    delete_service,
    deployment,
    ending,
    new_cluster,
    new_service,
    probe,
    record,
    records,
    register,
    revision,
    service_request,
    serving,
    update,
)

MISSING = f"{NGINX}:missing"
BUSYBOX = "public.ecr.aws/docker/library/busybox:stable"
TAGS = [{"key": "probe", "value": "yes"}]


def breaker(rollback, **more):
    return {"deploymentCircuitBreaker": {"enable": True, "rollback": rollback, **more}}


def deployment_events(job):
    pattern = {"source": ["aws.ecs"], "detail-type": ["ECS Deployment State Change"]}
    _, partition, _, _, owner, _ = job.outputs["Stranger"].split(":")
    service = f"arn:{partition}:ecs:{job.account.region}:{owner}:service/{job.name}/web"
    return Inbox(job, pattern | {"resources": [service]})


def announced(events, deployment_id):
    """Return the deployment's events after IN_PROGRESS. That one shows that the rule delivers."""
    details = (each["detail"] for each in events if each["detail"].get("deploymentId") == deployment_id)
    names = {detail["eventName"].removeprefix("SERVICE_DEPLOYMENT_") for detail in details}
    if "IN_PROGRESS" not in names:
        return NotObserved("not even the deployment's start was announced")
    return ", ".join(sorted(names - {"IN_PROGRESS"})) or "nothing"


@probe
def ecs_rollback(job):
    inbox = deployment_events(job)
    first = serving(job, deploymentConfiguration=breaker(rollback=True))
    good = job.service()["taskDefinition"]
    job.ecs.deregister_task_definition(taskDefinition=good)
    job.sleep(600)  # AWS says that a deregistration can take this long to hold.
    new_service(job, service_request(job, bad := revision(job, MISSING), name="idle"))
    yield "update-to-inactive", answer(job.ecs.update_service, cluster=job.name, service="idle", taskDefinition=good)

    earlier = len(inbox.read_for(job, 30))
    second = update(job, taskDefinition=bad, deploymentConfiguration=breaker(rollback=True) | {"maximumPercent": 300})
    yield "rollback-to-inactive", (status := ending(job, second))
    if status != "ROLLBACK_SUCCESSFUL":
        raise NotObserved("ECS did not roll back")
    yield "rollback-event", announced(inbox.read_for(job, 120)[earlier:], first)
    yield "rollback-settings", job.service()["deploymentConfiguration"]["maximumPercent"]


@probe
def failed_first(job):
    new_cluster(job)
    missing = revision(job, MISSING)
    first = new_service(job, service_request(job, missing, 1, deploymentConfiguration=breaker(rollback=True)))
    task = job.until("a stopped task", lambda: job.tasks("STOPPED"))[0]
    yield "missing-image", f"{task.get('stopCode')}: {task.get('stoppedReason')}"
    status = ending(job, first)
    job.sleep(60)
    yield "failed-first", f"{deployment(job, first).get('rolloutState')}, {status}"

    before = len(records(job)), deployment(job, first).get("rolloutState")
    primary = update(job, taskDefinition=missing)
    job.sleep(60)
    is_same = primary == first and before == (len(records(job)), deployment(job, first).get("rolloutState"))
    yield "unchanged-update", "nothing" if is_same else "it is deployed again"


@probe
def crash_loop(job):
    new_cluster(job)
    crashing = revision(job, BUSYBOX, command=["sh", "-c", "sleep 10; exit 1"])
    first = new_service(job, service_request(job, crashing, 1, deploymentConfiguration=breaker(rollback=False)))

    def look():
        stopped = job.tasks("STOPPED")
        if any(task.get("stopCode") == "TaskFailedToStart" for task in stopped):
            raise NotObserved("a task failed to start, which the breaker counts in any case")
        state = deployment(job, first).get("rolloutState", "IN_PROGRESS")
        return (state != "IN_PROGRESS" and state) or (len(stopped) >= 6 and "IN_PROGRESS after six exits")

    seen = job.until("the breaker", look, minutes=25)
    if seen == "FAILED":  # Launches that a quota refuses trip the breaker too.
        job.until("three tasks that have exited", lambda: look() and len(job.tasks("STOPPED")) >= 3, minutes=3)
    yield "breaker-counts-exits", seen


@probe
def interruptions(job):
    inbox = deployment_events(job)
    serving(job)
    # Without a breaker, a missing image keeps a deployment open.
    stopped = update(job, taskDefinition=revision(job, MISSING))
    job.until("the deployment to begin", lambda: record(job, stopped).get("status") == "IN_PROGRESS")
    arn = record(job, stopped)["serviceDeploymentArn"]
    job.ecs.stop_service_deployment(serviceDeploymentArn=arn, stopType="ROLLBACK")
    ending(job, stopped)
    yield "stopped-event", announced(inbox.read_for(job, 120), stopped)

    replaced = update(job, taskDefinition=revision(job, MISSING))
    job.until("the deployment to begin", lambda: record(job, replaced).get("status") == "IN_PROGRESS")
    update(job, taskDefinition=revision(job))
    ending(job, replaced)
    yield "superseded-event", announced(inbox.read_for(job, 120), replaced)


@probe
def baking(job):
    serving(job)
    configuration = {"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 30}
    green = update(job, deploymentConfiguration=configuration, forceNewDeployment=True)
    job.until("the bake", lambda: record(job, green).get("lifecycleStage") == "BAKE_TIME")
    job.sleep(60)
    state = deployment(job, green)["rolloutState"]
    if record(job, green).get("lifecycleStage") != "BAKE_TIME":
        raise NotObserved("the bake ended early")
    yield "state-while-baking", state


@probe
def draining(job):
    serving(job)
    job.ecs.delete_service(cluster=job.name, service="web", force=True)
    job.sleep(3)
    before, seen = job.service().get("status"), answer(job.ecs.delete_cluster, cluster=job.name)
    if before != "DRAINING" or (seen != "accepted" and job.service().get("status") != "DRAINING"):
        raise NotObserved("the service was not DRAINING at that moment")
    yield "draining-holds-cluster", seen


@probe
def breaker_rounding(job):
    new_cluster(job)
    half = breaker(rollback=False, thresholdConfiguration={"type": "UNBOUNDED_PERCENT", "value": 50})
    first = new_service(job, service_request(job, revision(job), 3, deploymentConfiguration=half))
    job.until("the tasks", lambda: deployment(job, first).get("runningCount") == 3)
    threshold = job.until(
        "a threshold", lambda: record(job, first).get("deploymentCircuitBreaker", {}).get("threshold"), 2
    )
    yield "breaker-rounding", threshold


@probe
def image_digest(job):
    new_cluster(job)
    new_service(job, service_request(job, revision(job, job.account.cached_image), 1))
    task = job.until("a task", job.tasks)[0]
    [reported] = (each["imageDigest"] for each in task["containers"] if each["name"] == "web")
    image = job.image_in_cache()
    if not any(kind in image["imageManifestMediaType"] for kind in ("index", "list")):
        raise NotObserved("the tag names no index")
    yield "digest-of-index", "the index's" if reported == image["imageDigest"] else "another"


@probe
def service_tokens(job):
    new_cluster(job)
    request = service_request(job, revision(job))
    with_token = request | {"clientToken": job.account.id}
    new_service(job, with_token)
    created = job.service()["createdAt"]

    def which(reply):
        # Replies round the time differently.
        is_first = abs((reply["service"]["createdAt"] - created).total_seconds()) < 2
        return "the first service" if is_first else f"a new service, {reply['service']['status']}"

    yield "create-without-token", answer(job.ecs.create_service, which, **request)
    yield "token-with-changes", answer(job.ecs.create_service, which, **with_token, enableECSManagedTags=True)
    job.sleep(300)
    yield "token-later", answer(job.ecs.create_service, which, **with_token)
    delete_service(job)
    job.sleep(30)
    yield "token-after-deletion", answer(job.ecs.create_service, which, **with_token)


@probe
def deleted(job):
    new_cluster(job, tags=TAGS)
    new_service(job, service_request(job, revision(job), tags=TAGS))
    arn = job.until("the tags", lambda: (found := job.service()).get("tags") and found)["serviceArn"]
    delete_service(job)
    job.sleep(120)
    service = job.service()
    yield "deleted-service", service.get("status", "MISSING")
    gone = NotObserved("it can no longer be described")
    yield "deleted-service-tags", len(service.get("tags", [])) if service else gone
    yield "tagging-deleted-service", answer(job.ecs.tag_resource, resourceArn=arn, tags=TAGS) if service else gone

    job.patiently(lambda: job.ecs.delete_cluster(cluster=job.name), "ClusterContains")
    job.sleep(120)
    cluster = job.cluster()
    yield "deleted-cluster", cluster.get("status", "MISSING")
    yield "deleted-cluster-tags", len(cluster.get("tags", [])) if cluster else gone
    yield "cluster-deleted-twice", answer(job.ecs.delete_cluster, cluster=job.name) if cluster else gone


@probe
def cluster_names(job):
    new_cluster(job)
    other = {"clusterName": job.name, "settings": [{"name": "containerInsights", "value": "disabled"}]}
    yield "cluster-created-twice", answer(job.ecs.create_cluster, **other, tags=TAGS)
    job.patiently(lambda: job.ecs.delete_cluster(cluster=job.name), "UpdateInProgress")
    yield "cluster-name-reused", answer(job.ecs.create_cluster, **other)
    job.sleep(30)  # Or the clean-up may still read the deleted one.


@probe
def providers(job):
    def state():
        found = job.ecs.describe_capacity_providers(capacityProviders=[job.name])["capacityProviders"]
        return next(iter(found), {"status": "INACTIVE"})

    def delete_provider(name):
        job.patiently(lambda: job.ecs.delete_capacity_provider(capacityProvider=name), "associated", "InProgress")

    def remove_provider():
        def look():
            found = state()
            if found["status"] == "ACTIVE" and found.get("updateStatus") != "DELETE_IN_PROGRESS":
                delete_provider(job.name)
            return found["status"] == "INACTIVE"

        job.until("the provider to go", look)

    group = job.group_provider("ProbeGroup")
    job.patiently(lambda: job.ecs.create_capacity_provider(name=job.name, **group), "service linked role")
    job.defer(remove_provider)
    new_cluster(job, capacityProviders=[job.name, "FARGATE"])

    twin = answer(job.ecs.create_capacity_provider, name=f"{job.name}-twin", **group)
    if twin == "accepted":
        job.defer(delete_provider, f"{job.name}-twin")
    yield "group-used-twice", twin

    request = service_request(job, revision(job))
    del request["launchType"], request["networkConfiguration"]["awsvpcConfiguration"]["assignPublicIp"]
    mixed = [{"capacityProvider": name, "weight": 1} for name in (job.name, "FARGATE")]
    yield "mixed-strategy", answer(job.ecs.create_service, **request, capacityProviderStrategy=mixed)

    seen = answer(job.ecs.delete_capacity_provider, capacityProvider=job.name)
    if seen == "accepted":
        job.until("the deletion to end", lambda: state().get("updateStatus") not in (None, "DELETE_IN_PROGRESS"))
        seen = f"accepted, then {state().get('updateStatus')}"
    yield "attached-provider-deleted", seen


@probe
def service_rules(job):
    new_cluster(job)
    request = service_request(job, revision(job))
    new_service(job, request)
    configuration = job.service()["deploymentConfiguration"]
    yield "default-strategy", f"{configuration.get('strategy')}, {configuration.get('bakeTimeInMinutes')}"

    def create(name, describe=lambda reply: "accepted", **changes):
        changed = {key: value for key, value in (request | changes).items() if value is not None}
        return name, answer(job.ecs.create_service, describe, **changed | {"serviceName": name})

    yield create("no-network", networkConfiguration=None)
    yield create("no-count", desiredCount=None)
    yield create("long-token", clientToken="t" * 37)
    yield create("unknown-revision", taskDefinition=f"{job.name}:999")
    yield create(
        "omitted-rebalancing",
        lambda reply: reply["service"].get("availabilityZoneRebalancing"),
        deploymentConfiguration={"maximumPercent": 100, "minimumHealthyPercent": 0},
    )
    yield "batch-limit", answer(job.ecs.describe_services, cluster=job.name, services=[f"s{n}" for n in range(11)])
    yield "unknown-service-deleted", answer(job.ecs.delete_service, cluster=job.name, service="unknown")

    on_instances = register(job, plain_definition(job))["taskDefinitionArn"]
    daemon = {"serviceName": "daemon", "schedulingStrategy": "DAEMON", "launchType": "EC2"}
    new_service(job, daemon | {"cluster": job.name, "taskDefinition": on_instances})
    job.sleep(30)
    yield "daemon-count", job.service("daemon")["desiredCount"]


def plain_definition(job):
    container = {"name": "web", "image": BUSYBOX, "memory": 64, "portMappings": [{"containerPort": 80}]}
    return {"family": job.name, "containerDefinitions": [container]}


@probe
def revisions(job):
    plain = register(job, plain_definition(job))
    yield "omitted-network-mode", plain.get("networkMode", "absent")
    on_host = register(job, plain_definition(job) | {"networkMode": "host"})
    yield "host-port", on_host["containerDefinitions"][0]["portMappings"][0].get("hostPort")

    def accepts(**container):
        return answer(job.ecs.register_task_definition, **job.definition(**container))

    yield "tmpfs-on-fargate", accepts(linuxParameters={"tmpfs": [{"containerPath": "/scratch", "size": 16}]})
    yield "long-health-timeout", accepts(healthCheck={"command": ["CMD", "true"], "interval": 120, "timeout": 90})
    yield "unknown-deregistered", answer(job.ecs.deregister_task_definition, taskDefinition=f"{job.name}:999")

    arn = plain["taskDefinitionArn"]
    job.ecs.deregister_task_definition(taskDefinition=arn)
    job.sleep(30)
    yield "deregistered-twice", answer(job.ecs.deregister_task_definition, taskDefinition=arn)
    if failures := job.ecs.delete_task_definitions(taskDefinitions=[arn])["failures"]:
        raise NotObserved(f"the first deletion failed: {failures}")
    again = answer(
        job.ecs.delete_task_definitions, lambda reply: reply["failures"] or "accepted", taskDefinitions=[arn]
    )
    yield "revision-deleted-twice", again
