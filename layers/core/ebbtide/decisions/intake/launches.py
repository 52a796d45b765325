"""What ECS would certainly refuse in a service or a one-off task, whatever its task definition."""

import json
import re

from ebbtide.decisions.intake.fargate import runs_on_fargate
from ebbtide.decisions.intake.findings import Findings, each, shown
from ebbtide.decisions.intake.names import NAME, is_service_linked
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_MOST_ENTRIES = {
    "loadBalancers": 5,
    "serviceRegistries": 1,
    "placementConstraints": 10,
    "placementStrategy": 5,
    "capacityProviderStrategy": 20,
    "subnets": 16,
    "securityGroups": 5,
}
_MAX_OVERRIDE_CHARACTERS = 8192
_MOST_TASKS = 5000
_STRATEGY_BLOCKS = {"linearConfiguration": "LINEAR", "canaryConfiguration": "CANARY"}
# The API's text states these, and its model does not.
_RANGES = {
    "bakeTimeInMinutes": (0, 1440),
    "stepBakeTimeInMinutes": (0, 1440),
    "canaryBakeTimeInMinutes": (0, 1440),
    "stepPercent": (3, 100),
    "canaryPercent": (0.1, 100),
}


def controller(service: Json) -> str:
    return str(service.get("deploymentController", {}).get("type", "ECS"))


def check_lone_service(service: Json, path: str, findings: Findings) -> None:
    _check_launch(service, path, findings)
    if "taskDefinition" not in service and controller(service) != "EXTERNAL":
        remedy = "Set it to a family in this request, or to any family, family:revision or ARN."
        findings.add(Code.MISSING_FIELD, f"{path}.taskDefinition", "taskDefinition is missing or empty.", remedy)
    if service.get("desiredCount", 0) < 0:
        findings.add(Code.INVALID_VALUE, f"{path}.desiredCount", "desiredCount is negative.", "Write 0 or more.")
    elif service.get("desiredCount", 0) > _MOST_TASKS:
        evidence = f"desiredCount is {service['desiredCount']}, and a service can have {_MOST_TASKS:,} tasks."
        findings.refuse(f"{path}.desiredCount", evidence, "Lower it, or split the service.")
    role = service.get("role")
    if role and not is_service_linked(role) and not service.get("loadBalancers") and "route" not in service:
        findings.refuse(f"{path}.role", "Only a service with a load balancer takes a role.", "Remove role.")
    for at, balancer in each(service, "loadBalancers", path):
        if runs_on_fargate(service) and "loadBalancerName" in balancer and "targetGroupArn" not in balancer:
            evidence = "Fargate does not support Classic load balancers."
            findings.add(Code.FARGATE_UNSUPPORTED, f"{at}.loadBalancerName", evidence, "Use a target group.")
        if "loadBalancerName" in balancer and "targetGroupArn" in balancer:
            remedy = "Remove loadBalancerName, which is only for a Classic load balancer."
            findings.refuse(f"{at}.loadBalancerName", "loadBalancerName and targetGroupArn exclude each other.", remedy)
    if service.get("schedulingStrategy") == "DAEMON":
        _check_daemon(service, path, findings)
    _check_percentages(service, path, findings)
    _check_strategy(service, path, findings)
    for at, hook in each(
        service.get("deploymentConfiguration", {}), "lifecycleHooks", f"{path}.deploymentConfiguration"
    ):
        _check_hook(hook, at, findings)


def check_lone_task(task: Json, path: str, findings: Findings) -> None:
    _check_launch(task, path, findings)
    if not 1 <= task.get("count", 1) <= 10:
        findings.refuse(f"{path}.count", f"count is {task['count']}.", "Use 1 to 10.")
    if task.get("propagateTags") == "SERVICE":
        findings.refuse(f"{path}.propagateTags", "A one-off task has no service.", "Use TASK_DEFINITION or NONE.")
    size = len(json.dumps(task.get("overrides", {}), separators=(",", ":"), ensure_ascii=False))
    if size > _MAX_OVERRIDE_CHARACTERS:
        evidence = f"The overrides have {size:,} characters, and ECS takes {_MAX_OVERRIDE_CHARACTERS:,}."
        findings.add(Code.TOO_LARGE, f"{path}.overrides", evidence, "Move long settings into the task definition.")


def _check_launch(launch: Json, path: str, findings: Findings) -> None:
    reference = launch.get("taskDefinition")
    if reference and not re.fullmatch(rf"(arn:[^/]*:task-definition/)?{NAME}(:[1-9][0-9]{{0,8}})?", reference):
        evidence = f"{shown(reference)} does not name a task definition."
        findings.add(Code.INVALID_NAME, f"{path}.taskDefinition", evidence, "Write a family, family:revision or ARN.")
    _check_capacity(launch, path, findings)
    network = launch.get("networkConfiguration", {}).get("awsvpcConfiguration", {})
    at = f"{path}.networkConfiguration.awsvpcConfiguration"
    for owner, place in ((launch, path), (network, at)):
        for field, most in _MOST_ENTRIES.items():
            if len(owner.get(field, [])) > most:
                findings.refuse(f"{place}.{field}", f"There are {len(owner[field])} entries.", f"List at most {most}.")
    if network.get("subnets") == []:
        findings.add(Code.MISSING_FIELD, f"{at}.subnets", "The list of subnets is empty.", "List at least one.")
    if launch.get("launchType", "FARGATE") != "FARGATE":
        if network.get("assignPublicIp") == "ENABLED":
            findings.refuse(f"{at}.assignPublicIp", "Only a task on Fargate can have a public IP.", "Use DISABLED.")
        if "platformVersion" in launch:
            findings.refuse(f"{path}.platformVersion", "Only Fargate has platform versions.", "Remove it.")
    for field in ("placementConstraints", "placementStrategy"):
        if runs_on_fargate(launch) and launch.get(field):
            evidence = f"Fargate does not support {field}."
            findings.add(Code.FARGATE_UNSUPPORTED, f"{path}.{field}", evidence, "Remove it, or run on EC2.")


def _check_capacity(launch: Json, path: str, findings: Findings) -> None:
    strategy = launch.get("capacityProviderStrategy", [])
    at = f"{path}.capacityProviderStrategy"
    if strategy and "launchType" in launch:
        findings.refuse(at, "launchType and capacityProviderStrategy exclude each other.", "Remove one.")
    check_providers(strategy, at, findings)
    if len(strategy) > 1 and not any(item.get("weight") for item in strategy) and findings.is_whole(at):
        findings.refuse(at, "Every provider has weight 0, which is the default.", "Give one a weight of 1 or more.")


def check_providers(strategy: list[Json], path: str, findings: Findings) -> None:
    """Check a capacity provider strategy, be it a launch's own or a cluster's default."""
    if sum(1 for item in strategy if item.get("base")) > 1:
        findings.refuse(path, "More than one provider has a base.", "Keep base on one.")
    kinds = {runs_on_fargate({"capacityProviderStrategy": [item]}) for item in strategy}
    if len(kinds) > 1 and findings.is_whole(path):
        findings.refuse(path, "One strategy cannot mix Fargate's providers with others.", "Keep one kind.")


def _check_daemon(service: Json, path: str, findings: Findings) -> None:
    maximum = service.get("deploymentConfiguration", {}).get("maximumPercent", 100)
    for field, offends, what in (
        ("desiredCount", "desiredCount" in service, "a desired count: it runs one task on each instance"),
        ("placementStrategy", service.get("placementStrategy"), "a placement strategy"),
        ("deploymentConfiguration.maximumPercent", maximum > 100, "a maximumPercent above 100"),
        ("availabilityZoneRebalancing", service.get("availabilityZoneRebalancing") == "ENABLED", "rebalancing"),
        ("deploymentController", controller(service) != "ECS", f"the {controller(service)} controller"),
    ):
        if offends:
            findings.add_root_cause(
                Code.ECS_WOULD_REFUSE, f"{path}.{field}", f"A DAEMON service cannot have {what}.", "Remove it."
            )
    if runs_on_fargate(service):
        evidence = "Fargate does not support DAEMON services."
        findings.add(Code.FARGATE_UNSUPPORTED, f"{path}.schedulingStrategy", evidence, "Use REPLICA, or run on EC2.")


def _check_percentages(service: Json, path: str, findings: Findings) -> None:
    configuration = service.get("deploymentConfiguration", {})
    at = f"{path}.deploymentConfiguration"
    minimum = configuration.get("minimumHealthyPercent")
    maximum = configuration.get("maximumPercent")
    if minimum is not None and not 0 <= minimum <= 100:
        findings.refuse(f"{at}.minimumHealthyPercent", f"minimumHealthyPercent is {minimum}.", "Use 0 to 100.")
    if maximum is not None and maximum < 100:
        findings.refuse(f"{at}.maximumPercent", f"maximumPercent is {maximum}.", "Use 100 or more.")
    # A DAEMON service can have no other maximum.
    if minimum == 100 and (maximum == 100 or (maximum is None and service.get("schedulingStrategy") == "DAEMON")):
        evidence = "With maximumPercent and minimumHealthyPercent both 100, no task can ever be replaced."
        findings.refuse(at, evidence, "Raise the maximum, or lower the minimum.")
    if service.get("availabilityZoneRebalancing") == "ENABLED" and maximum is not None and maximum <= 100:
        evidence = "Availability Zone rebalancing needs a maximumPercent above 100."
        findings.refuse(f"{path}.availabilityZoneRebalancing", evidence, "Use DISABLED, or raise maximumPercent.")


def _check_strategy(service: Json, path: str, findings: Findings) -> None:
    configuration = service.get("deploymentConfiguration", {})
    at = f"{path}.deploymentConfiguration"
    strategy = configuration.get("strategy", "ROLLING")
    for field, is_used in (
        ("deploymentCircuitBreaker", configuration.get("deploymentCircuitBreaker", {}).get("enable")),
        ("alarms", configuration.get("alarms", {}).get("enable")),
        ("strategy", strategy != "ROLLING"),
    ):
        if is_used and controller(service) != "ECS":
            evidence = f"Only the ECS deployment controller supports this, and the service has {controller(service)}."
            findings.refuse(f"{at}.{field}", evidence, f"Remove {field}, or use the ECS controller.")
    _check_ranges(configuration, at, findings)
    for field, needed in _STRATEGY_BLOCKS.items():
        _check_ranges(configuration.get(field, {}), f"{at}.{field}", findings)
        if (
            field in configuration
            and configuration.get("strategy", needed) != needed
            and findings.is_whole(f"{at}.strategy")
        ):
            evidence = f"{field} goes only with the {needed} strategy, not with {strategy}."
            findings.refuse(f"{at}.{field}", evidence, f"Remove it, or set strategy: {needed}.")


def _check_ranges(block: Json, path: str, findings: Findings) -> None:
    for field, (low, high) in _RANGES.items():
        if not low <= block.get(field, low) <= high:
            findings.refuse(f"{path}.{field}", f"{field} is {block[field]}.", f"Use {low} to {high}.")


def _check_hook(hook: Json, path: str, findings: Findings) -> None:
    if hook.get("targetType") == "PAUSE":
        for at, stage in each(hook, "lifecycleStages", path):
            if stage in ("TEST_TRAFFIC_SHIFT", "PRODUCTION_TRAFFIC_SHIFT"):
                findings.refuse(at, f"A deployment cannot pause during {stage}.", "Pause before or after it.")
