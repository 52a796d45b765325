"""What CreateService and UpdateService refuse, and what they fill in.

A service's input splits in two: its *revision*, whose change starts a deployment, and its other *settings*.
"""

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.launch_rules import check_launch, settle_network
from ebbtide_sandbox.ecs.placement import is_fargate
from ebbtide_sandbox.ecs.resources import TaskDefinition
from ebbtide_sandbox.ecs.world import Json, invalid

REVISION_KEYS = (
    *("networkConfiguration", "platformVersion", "loadBalancers", "serviceRegistries", "serviceConnectConfiguration"),
    *("volumeConfigurations", "vpcLatticeConfigurations", "gatewayConnectors", "monitoring"),
)
SETTING_KEYS = (
    *("desiredCount", "placementConstraints", "placementStrategy", "healthCheckGracePeriodSeconds"),
    *("availabilityZoneRebalancing", "enableExecuteCommand", "enableECSManagedTags", "propagateTags"),
    "deploymentController",
)
STRATEGY_BLOCKS: dict[str, tuple[str, Json]] = {
    "LINEAR": ("linearConfiguration", {"stepPercent": 10.0, "stepBakeTimeInMinutes": 6}),
    "CANARY": ("canaryConfiguration", {"canaryPercent": 5.0, "canaryBakeTimeInMinutes": 10}),
}
RANGES = {
    "stepPercent": (3, 100),
    "canaryPercent": (0.1, 100),
    "stepBakeTimeInMinutes": (0, 1440),
    "canaryBakeTimeInMinutes": (0, 1440),
    "bakeTimeInMinutes": (0, 1440),
    "timeoutInMinutes": (1, 20160),
}
NO_DAEMON = "The daemon scheduling strategy does not support "


def default_settings(scheduling: str) -> Json:
    daemon = scheduling == "DAEMON"
    return {
        "desiredCount": 0,
        "schedulingStrategy": scheduling,
        "deploymentController": {"type": "ECS"},
        "deploymentConfiguration": {
            "maximumPercent": 100 if daemon else 200,
            "minimumHealthyPercent": 0 if daemon else 100,
            "strategy": "ROLLING",
            "bakeTimeInMinutes": 0,
            "deploymentCircuitBreaker": {
                "enable": False,
                "rollback": False,
                "resetOnHealthyTask": True,
                "thresholdConfiguration": {"type": "BOUNDED_PERCENT", "value": 50},
            },
        },
        "placementConstraints": [],
        "placementStrategy": [],
        "healthCheckGracePeriodSeconds": 0,
        "propagateTags": "NONE",
        "enableECSManagedTags": False,
        "enableExecuteCommand": False,
    }


def merge_settings(current: Json, params: Json) -> Json:
    """What a request omits stays as it is."""
    if current["schedulingStrategy"] == "DAEMON" and "desiredCount" in params:
        raise invalid(NO_DAEMON + "a desired count for services. Remove the desired count and try again")
    settings = current | {key: params[key] for key in SETTING_KEYS if key in params}
    settings["placementStrategy"] = [
        rule | {"field": rule["field"].upper()} if rule.get("type") == "binpack" and "field" in rule else rule
        for rule in settings["placementStrategy"]
    ]
    given = params.get("deploymentConfiguration", {})
    settings["deploymentConfiguration"] = _merge_configuration(current["deploymentConfiguration"], given)
    return settings


def merge_revision(current: Json, params: Json, capacity: Json) -> Json:
    dropped = ("launchType", "capacityProviderStrategy", "platformFamily")
    revision = {key: value for key, value in current.items() if key not in dropped} | capacity
    if not is_fargate(revision):
        revision.pop("platformVersion", None)
    revision |= {key: params[key] for key in REVISION_KEYS if params.get(key, "") != ""}
    if not revision.get("serviceConnectConfiguration", {}).get("enabled"):
        revision.pop("serviceConnectConfiguration", None)
    revision = {"loadBalancers": [], "serviceRegistries": []} | {key: value for key, value in revision.items() if value}
    if "networkConfiguration" in revision:
        revision["networkConfiguration"] = settle_network(revision["networkConfiguration"])
    if is_fargate(revision):
        revision = {"platformVersion": "LATEST", "platformFamily": "Linux", **revision}
    return revision


def default_rebalancing(account: Account, settings: Json, revision: Json) -> str:
    first = next(iter(settings["placementStrategy"]), {"type": "spread", "field": "attribute:ecs.availability-zone"})
    no_surge = settings["deploymentConfiguration"]["maximumPercent"] <= 100
    ineligible = (
        settings["schedulingStrategy"] == "DAEMON"
        or (no_surge and not account.switches.omitted_rebalancing_is_refused)
        or any(balancer.get("loadBalancerName") for balancer in revision["loadBalancers"])
        or any("availability-zone" in rule.get("expression", "") for rule in settings["placementConstraints"])
        or (first.get("type"), first.get("field")) != ("spread", "attribute:ecs.availability-zone")
    )
    return "DISABLED" if ineligible else "ENABLED"


def check_service(settings: Json, revision: Json, definition: TaskDefinition | None, verb: str) -> None:
    configuration, controller = settings["deploymentConfiguration"], settings["deploymentController"]["type"]
    least, most = configuration["minimumHealthyPercent"], configuration["maximumPercent"]
    if not 0 <= settings["desiredCount"] <= 5000:
        raise invalid("desiredCount must be between 0 and 5000.")
    if settings["schedulingStrategy"] == "DAEMON":
        _check_daemon(settings, revision)
    if not 0 <= least <= 100:
        raise invalid("minimumHealthyPercent must be at most 100" if least > 0 else "minimumHealthyPercent is negative")
    if most < 100:
        raise invalid("maximumPercent must be at least 100")
    if least == most == 100:
        raise invalid("Both maximumPercent and minimumHealthyPercent cannot be 100 as this will block deployments.")
    if settings["availabilityZoneRebalancing"] == "ENABLED" and most <= 100:
        raise invalid(
            f"The service couldn't be {verb} because Availability Zone Rebalancing does not support "
            "maximumPercent <= 100 % as deployment configuration."
        )
    monitored = configuration["deploymentCircuitBreaker"]["enable"] or configuration.get("alarms", {}).get("enable")
    if controller != "ECS" and (monitored or configuration["strategy"] != "ROLLING"):
        raise invalid("The circuit breaker, alarms and deployment strategies need the ECS deployment controller.")
    sizes = {"placementConstraints": 10, "placementStrategy": 5, "loadBalancers": 5, "serviceRegistries": 1}
    for key, limit in sizes.items():
        if len((settings | revision)[key]) > limit:
            raise invalid(f"{key} can have at most {limit} items.")
    if definition:
        check_launch(definition, settings | revision)
        for balancer in revision["loadBalancers"]:
            _check_balancer(balancer, definition)


def _check_daemon(settings: Json, revision: Json) -> None:
    if is_fargate(revision):
        raise invalid(NO_DAEMON + "the FARGATE launch type. Change the launch type and try again")
    if settings["placementStrategy"]:
        raise invalid(NO_DAEMON + "placement strategies. Remove the placement strategy and try again")
    if settings["deploymentConfiguration"]["maximumPercent"] > 100:
        raise invalid(NO_DAEMON + "values above 100 for maximumPercent. Change the value and try again")
    if settings["deploymentController"]["type"] != "ECS":
        raise invalid(NO_DAEMON + "the CODE_DEPLOY or EXTERNAL deployment controller")


def _check_balancer(balancer: Json, definition: TaskDefinition) -> None:
    if bool(balancer.get("targetGroupArn")) == bool(balancer.get("loadBalancerName")):
        raise invalid("Specify either loadBalancerName or targetGroupArn for each load balancer.")
    if balancer.get("loadBalancerName") and definition.uses_awsvpc:
        raise invalid("Classic Load Balancers are not supported with the awsvpc network mode.")
    name, port = balancer.get("containerName"), balancer.get("containerPort")
    container = next((each for each in definition.containers if each["name"] == name), None)
    if container is None:
        raise invalid(f"The container {name} does not exist in the task definition.")
    if port is None or all(mapping.get("containerPort") != port for mapping in container["portMappings"]):
        raise invalid(f"The container {name} did not have a container port {port} defined.")


def _merge_configuration(current: Json, given: Json) -> Json:
    merged = current | given
    breaker = "deploymentCircuitBreaker"
    merged[breaker] = current[breaker] | given.get(breaker, {})
    for strategy, (key, defaults) in STRATEGY_BLOCKS.items():
        if merged["strategy"] == strategy:
            merged[key] = _in_range(defaults | merged.get(key, {}))
        elif key in given:
            raise invalid(f"{strategy.title()} configuration can only be present with {strategy} deployment strategy")
        else:
            merged.pop(key, None)
    if hooks := merged.pop("lifecycleHooks", None):
        merged["lifecycleHooks"] = [_settle_hook(hook) for hook in hooks]
    return _in_range(merged)


def _settle_hook(given: Json) -> Json:
    timeout = _in_range({"timeoutInMinutes": 1440, "action": "ROLLBACK", **given.get("timeoutConfiguration", {})})
    hook = {"targetType": "AWS_LAMBDA", **given, "timeoutConfiguration": timeout}
    if hook["targetType"] == "PAUSE":
        if {"TEST_TRAFFIC_SHIFT", "PRODUCTION_TRAFFIC_SHIFT"} & set(hook.get("lifecycleStages", [])):
            raise invalid("A PAUSE lifecycle hook cannot be attached to a traffic shift stage.")
    elif not (hook.get("hookTargetArn") and hook.get("roleArn")):
        raise invalid("An AWS_LAMBDA lifecycle hook needs hookTargetArn and roleArn.")
    return hook


def _in_range(block: Json) -> Json:
    for key, (least, most) in RANGES.items():
        if key in block and not least <= block[key] <= most:
            raise invalid(f"{key} must be between {least} and {most}.")
    return block
