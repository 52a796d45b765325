"""Creating, changing, reading and deleting services."""

from ebbtide_sandbox.ecs import draining, limits, rollouts, service_rules, targets
from ebbtide_sandbox.ecs.account import Account, cluster_not_found
from ebbtide_sandbox.ecs.history import Reader
from ebbtide_sandbox.ecs.launch_rules import settle_capacity, usable_definition
from ebbtide_sandbox.ecs.resources import Service, arn_of, name_in, role_arn
from ebbtide_sandbox.ecs.tags import read_tags
from ebbtide_sandbox.ecs.views import as_requested, service_view, without
from ebbtide_sandbox.ecs.world import EcsError, Json, invalid

LINKED_ROLE = role_arn("aws-service-role/ecs.amazonaws.com/AWSServiceRoleForECS")
SHORT_TOKEN_SECONDS = 60
FIXED_BY_CONTROLLER = {
    "taskDefinition": "task definition",
    "networkConfiguration": "network parameters",
    "platformVersion": "platform version",
    "loadBalancers": "load balancers",
}


def create_service(account: Account, params: Json) -> Json:
    name = params["serviceName"]
    limits.check_name("Service name", name)
    if len(params.get("clientToken", "")) > 36:
        raise invalid("idempotency token longer than 36.")
    cluster, tags = account.live_cluster(params), read_tags(params)
    defaults = service_rules.default_settings(params.get("schedulingStrategy", "REPLICA"))
    settings = service_rules.merge_settings(defaults, params)
    revision = service_rules.merge_revision({}, params, settle_capacity(cluster, params))
    settings.setdefault("availabilityZoneRebalancing", service_rules.default_rebalancing(account, settings, revision))

    definition = None
    if settings["deploymentController"]["type"] != "EXTERNAL":
        if not params.get("taskDefinition"):
            raise invalid("TaskDefinition can not be blank.")
        if settings["schedulingStrategy"] == "REPLICA" and "desiredCount" not in params:
            raise invalid("DesiredCount is missing")
        definition = usable_definition(account, params["taskDefinition"], "ClientException")
        revision["taskDefinition"] = definition.arn
    service_rules.check_service(settings, revision, definition, "created")
    targets.check_groups(account, revision["loadBalancers"], definition)
    awsvpc = definition is not None and definition.uses_awsvpc
    if role := params.get("role"):
        if role_arn(role) != LINKED_ROLE and (awsvpc or not revision["loadBalancers"]):
            raise invalid("You cannot specify an IAM role for services that require a service linked role.")
        settings["roleArn"] = role_arn(role)
    elif awsvpc or revision["loadBalancers"] or revision["serviceRegistries"]:
        settings["roleArn"] = LINKED_ROLE

    if existing := cluster.services.get(name):
        if _is_repeat(account, existing, params):
            return {"service": service_view(account, existing)}
        if existing.status == "ACTIVE":
            raise invalid("Creation of service was not idempotent.")
        if existing.status == "DRAINING":
            raise invalid("Unable to Start a service that is still Draining.")
    service = Service(cluster, name, settings, tags, account.now(), params, revision.get("launchType"))
    cluster.services[name] = service
    cluster.active_services += 1
    rollouts.start_deployment(account, service, revision, definition)
    return {"service": service_view(account, service)}


def _is_repeat(account: Account, existing: Service, params: Json) -> bool:
    switches, token = account.switches, params.get("clientToken")
    return bool(
        token
        and token == existing.created_with.get("clientToken")
        and (params == existing.created_with or switches.service_token_ignores_changes)
        and (existing.status == "ACTIVE" or (switches.service_token_outlives_service and existing.status != "MISSING"))
        and not (switches.service_token_expires and account.now() > existing.created_at + SHORT_TOKEN_SECONDS)
    )


def update_service(account: Account, params: Json) -> Json:
    service = account.service(params)
    if service.status != "ACTIVE":
        raise EcsError("ServiceNotActiveException", "Service was not ACTIVE.")
    primary, forced = service.primary, params.get("forceNewDeployment", False)
    settings = service_rules.merge_settings(service.settings, params)
    revision = service_rules.merge_revision(primary.revision, params, _next_capacity(service, params))
    definition = primary.definition
    if params.get("taskDefinition"):
        definition = usable_definition(account, params["taskDefinition"], "ClientException")
        revision["taskDefinition"] = definition.arn
    service_rules.check_service(settings, revision, definition, "updated")
    targets.check_groups(account, params.get("loadBalancers", []), definition)
    _check_controller(service, settings, revision, forced)

    service.settings = settings
    primary.stall_reported = False
    if forced or revision != primary.revision:
        rollouts.start_deployment(account, service, revision, definition)
    elif primary.state == "FAILED" and not service.open_record and account.switches.unchanged_update_revives_failed:
        rollouts.revive(account, service)
    account.wake(service)
    return {"service": without(service_view(account, service), "tags")}


def _next_capacity(service: Service, params: Json) -> Json:
    revision = service.primary.revision
    current: Json = {key: revision[key] for key in ("launchType", "capacityProviderStrategy") if key in revision}
    strategy = params.get("capacityProviderStrategy")
    if strategy is None or (not strategy and "launchType" in current):
        return current
    wanted = {"capacityProviderStrategy": strategy} if strategy else {"launchType": service.launch_type}
    capacity = settle_capacity(service.cluster, wanted)
    if capacity != current and not params.get("forceNewDeployment"):
        raise invalid(
            "When switching from launch type to capacity provider strategy on an existing service, or making a change "
            "to a capacity provider strategy on a service that is already using one, you must force a new deployment."
        )
    return capacity


def _check_controller(service: Service, settings: Json, revision: Json, forced: bool) -> None:
    controller, current = settings["deploymentController"]["type"], service.primary.revision
    if controller != service.controller and service.open_record:
        raise invalid("The deployment controller cannot be updated while a deployment is in progress.")
    if controller != "EXTERNAL" and "taskDefinition" not in revision:
        raise invalid("TaskDefinition can not be blank.")
    if controller == "ECS":
        return
    advice = "Use AWS CodeDeploy to trigger a new deployment." if controller == "CODE_DEPLOY" else "Use task sets."
    for key in sorted(revision.keys() | current.keys(), key=lambda key: (key not in FIXED_BY_CONTROLLER, key)):
        if revision.get(key) != current.get(key):
            what = FIXED_BY_CONTROLLER.get(key, key)
            raise invalid(f"Unable to update {what} on services with a {controller} deployment controller. {advice}")
    if forced:
        raise invalid(f"Cannot force a new deployment on services with a {controller} deployment controller. {advice}")


def delete_service(account: Account, params: Json) -> Json:
    service = account.service(params)
    if service.settings.get("resourceManagementType") == "ECS":
        raise invalid(f"{service.arn} has ResourceManagementType=ECS use DeleteExpressGatewayService to delete")
    if service.status == "ACTIVE":
        if not params.get("force") and not service.is_daemon:
            if service.desired > 0:
                raise invalid("The service cannot be stopped while it is scaled above 0.")
            if len(service.deployments) > 1:
                raise invalid("The service cannot be stopped while deployments are active.")
        draining.begin_drain(account, service)
    return {"service": without(service_view(account, service), "tags")}


def known_cluster(reader: Reader, params: Json) -> str:
    name = name_in(params.get("cluster") or "default")
    if reader.cluster(name) is None:
        raise cluster_not_found()
    return name


def describe_services(reader: Reader, params: Json) -> Json:
    references = limits.batch(reader.account, params, "services", 10)
    cluster = known_cluster(reader, params)
    reply: Json = {"services": [], "failures": []}
    for reference in references:
        arn = reference if reference.startswith("arn:") else arn_of("service", cluster, reference)
        if arn.count("/") == 2 and arn.split("/")[1] != cluster:
            raise invalid("Invalid identifier: Identifier is for cluster " + arn.split("/")[1] + ".")
        if view := reader.service(cluster, name_in(reference)):
            reply["services"].append(as_requested(view, params))
        else:
            reply["failures"].append(limits.missing(arn))
    return reply


def list_services(reader: Reader, params: Json) -> Json:
    cluster = known_cluster(reader, params)
    filters = {key: params[key] for key in ("launchType", "schedulingStrategy") if key in params}

    def listed(name: str) -> bool:
        if reader.service_status(cluster, name) != "ACTIVE":
            return False
        return not filters or all((reader.service(cluster, name) or {}).get(k) == v for k, v in filters.items())

    services = enumerate(reader.account.clusters[cluster].services.values())
    entries = ((position, service.arn) for position, service in services if listed(service.name))
    return limits.page(params, "serviceArns", entries, default=10)
