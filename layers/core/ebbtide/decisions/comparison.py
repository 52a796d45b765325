"""What counts as a difference, given that ECS fills in defaults, reorders lists and respells values."""

import hashlib
import json
import re
from typing import Any

from ebbtide.model.base import Json

ORDERED = frozenset(
    {"command", "entryPoint", "placementStrategy", "dnsServers", "dnsSearchDomains", "environmentFiles"}
)
ROLE_FIELDS = frozenset({"role", "roleArn", "taskRoleArn", "executionRoleArn"})
FREE_FORM = frozenset({"dockerLabels", "options", "labels", "driverOpts", "hookDetails"})
"""Maps whose keys and values are the user's own, and are compared as they stand."""

# What an absent member means, by (parent, member). It is also what a member that is no longer named returns to.
# botocore's model has no defaults; any other absent member is taken for empty or false, but never for zero.
DEFAULTS: dict[tuple[str, str], Any] = {
    ("service", "schedulingStrategy"): "REPLICA",
    ("service", "deploymentController"): {"type": "ECS"},
    ("service", "deploymentConfiguration"): {},
    ("service", "platformVersion"): "LATEST",
    ("service", "propagateTags"): "NONE",
    ("service", "healthCheckGracePeriodSeconds"): 0,
    ("service", "serviceConnectConfiguration"): {"enabled": False},
    ("service", "monitoring"): {"metricConfigurations": []},
    ("awsvpcConfiguration", "assignPublicIp"): "DISABLED",
    ("deploymentConfiguration", "maximumPercent"): 200,
    ("deploymentConfiguration", "minimumHealthyPercent"): 100,
    ("deploymentConfiguration", "strategy"): "ROLLING",
    ("deploymentConfiguration", "bakeTimeInMinutes"): 0,
    ("deploymentConfiguration", "lifecycleHooks"): [],
    ("deploymentConfiguration", "alarms"): {"alarmNames": [], "enable": False, "rollback": False},
    ("deploymentConfiguration", "deploymentCircuitBreaker"): {"enable": False, "rollback": False},
    ("deploymentConfiguration", "earlySuccessCriteria"): {"enable": False},
    ("deploymentConfiguration", "linearConfiguration"): {},
    ("deploymentConfiguration", "canaryConfiguration"): {},
    ("deploymentCircuitBreaker", "resetOnHealthyTask"): True,
    ("deploymentCircuitBreaker", "thresholdConfiguration"): {"type": "BOUNDED_PERCENT", "value": 50},
    ("linearConfiguration", "stepPercent"): 10.0,
    ("linearConfiguration", "stepBakeTimeInMinutes"): 6,
    ("canaryConfiguration", "canaryPercent"): 5.0,
    ("canaryConfiguration", "canaryBakeTimeInMinutes"): 10,
    ("lifecycleHooks", "targetType"): "AWS_LAMBDA",
    ("capacityProviderStrategy", "base"): 0,
    ("capacityProviderStrategy", "weight"): 0,
    ("serviceRegistries", "port"): 0,
    ("serviceRegistries", "containerPort"): 0,
    ("managedEBSVolume", "encrypted"): True,
    ("defaultCapacityProviderStrategy", "base"): 0,
    ("defaultCapacityProviderStrategy", "weight"): 0,
    ("cluster", "settings"): [{"name": "containerInsights", "value": "disabled"}],
    ("cluster", "configuration"): {},
    ("cluster", "serviceConnectDefaults"): {"namespace": ""},
    ("cluster", "capacityProviders"): [],
    ("cluster", "defaultCapacityProviderStrategy"): [],
    ("taskDefinition", "networkMode"): "bridge",
    ("containerDefinitions", "cpu"): 0,
    ("containerDefinitions", "essential"): True,
    ("portMappings", "protocol"): "tcp",
    ("portMappings", "hostPort"): 0,
    ("healthCheck", "interval"): 30,
    ("healthCheck", "timeout"): 5,
    ("healthCheck", "retries"): 3,
    ("efsVolumeConfiguration", "rootDirectory"): "/",
}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def spelled_plainly(value: Any, field: str) -> Any:
    if isinstance(value, str) and field == "field":
        return "instanceid" if value.lower() == "host" else value.lower()
    if isinstance(value, str) and field in ROLE_FIELDS:
        return re.sub(r"^arn:[^:]+:iam::\d+:role/", "", value).lstrip("/")
    return value


def covers(live: Any, wanted: Any, field: str) -> bool:
    """Return whether everything that `wanted` names holds in `live`."""
    if field in FREE_FORM:
        return bool((live or {}) == (wanted or {}))
    if isinstance(wanted, dict):
        if field == "serviceConnectConfiguration" and wanted.get("enabled") is False:
            wanted = {"enabled": False}  # ECS keeps nothing else of a configuration that is switched off.
        members = live if isinstance(live, dict) else {}
        return all(covers(members.get(key, DEFAULTS.get((field, key))), value, key) for key, value in wanted.items())
    if isinstance(wanted, list):
        items = live if isinstance(live, list) else []
        if len(items) != len(wanted):
            return False
        if field in ORDERED:
            return all(covers(have, want, field) for have, want in zip(items, wanted, strict=True))
        return _pair_off(items, wanted, field)
    if live is None or wanted is None:
        return _is_blank(live) and _is_blank(wanted)
    return bool(spelled_plainly(live, field) == spelled_plainly(wanted, field))


def is_equivalent(left: Any, right: Any, field: str) -> bool:
    return covers(left, right, field) and covers(right, left, field)


def three_way(wanted: Any, applied: Any, live: Any, field: str) -> Any:
    """Return the value that a field should have, given what is requested, what was last applied and what is live.

    What the request names wins, what it no longer names is reset, and what it never named stays.
    """
    if field in FREE_FORM:
        return wanted
    if isinstance(wanted, dict) and isinstance(live, dict) and wanted.get("enabled") is not False:
        earlier = applied if isinstance(applied, dict) else {}
        resets = {key: DEFAULTS.get((field, key)) for key in earlier if key not in wanted}
        merged = dict(live)
        for key, value in (resets | wanted).items():
            if value is None:
                merged.pop(key, None)
            elif key in live:
                merged[key] = three_way(value, earlier.get(key), live[key], key)
            else:
                merged[key] = value
        return merged
    lingers = applied is not None and not covers(wanted, applied, field) and covers(live, applied, field)
    return live if covers(live, wanted, field) and not lingers else wanted


def tag_changes(wanted: list[Json], applied: list[Json], live: list[Json]) -> tuple[list[Json], list[str]]:
    """Return the tags to put and the keys to remove. A tag that no request named stays."""
    values = {tag["key"]: tag.get("value", "") for tag in live}
    put = [tag for tag in wanted if values.get(tag["key"]) != tag.get("value", "")]
    dropped = {tag["key"] for tag in applied} - {tag["key"] for tag in wanted}
    return put, sorted(dropped & values.keys())


def _is_blank(value: Any) -> bool:
    """Return whether the value is the same as none. Zero is not: a timeout of 0 switches off what is on by default."""
    return value is False or value in (None, "", [], {})


def _pair_off(live: list[Any], wanted: list[Any], field: str) -> bool:
    unmatched = list(live)
    # The most specific go first, so that a vaguer one cannot take their partner.
    for want in sorted(wanted, key=lambda item: -len(item) if isinstance(item, dict) else 0):
        index = next((index for index, have in enumerate(unmatched) if covers(have, want, field)), None)
        if index is None:
            return False
        del unmatched[index]
    return True
