"""What AWS holds of a stack, read without Ebbtide's records or its way of comparing."""

import re
from contextlib import contextmanager
from random import Random

from tests.driver import Driver
from tests.generated_changes import GROUP_PROVIDER, generated_change, service_shapes
from tests.simulation import kinds, providers, routes
from tests.stacks import ACCOUNT, LISTENER

LISTENERS = {"shop": LISTENER, "fresh": LISTENER.replace("/edge/", "/fresh/")}
_ORDERED = ("command", "entryPoint", "placementStrategy")
_REGISTRATION = ("taskDefinitionArn", "revision", "registeredAt", "registeredBy", "status", "deregisteredAt")
_CLUSTER = ("settings", "configuration", "capacityProviders", "defaultCapacityProviderStrategy", "tags")
_TASK = ("launchType", "capacityProviderName", "platformVersion", "enableExecuteCommand", "tags")
_SIMPLE = ("scaling/", "log-group/", "route/", "capacity-provider/")
_NAMING_TAGS = ("ebbtide:stack", "ebbtide:installation")


@contextmanager
def account():
    """A sandbox that has the capacity which generated requests use."""
    with Driver() as sandbox:
        sandbox.ecs.add_instances("*", 2, cpu=65536, memory=262144)
        group = f"arn:aws:autoscaling:us-east-1:{ACCOUNT}:autoScalingGroup:1:autoScalingGroupName/hosts"
        provider = {"name": GROUP_PROVIDER, "autoScalingGroupProvider": {"autoScalingGroupArn": group}}
        sandbox.ecs.call("CreateCapacityProvider", provider)
        for cluster, listener in LISTENERS.items():
            sandbox.balancers.make_up_listener(listener)
            providers.add_groups(sandbox, cluster)
        yield sandbox


def two_requests(seed, random):
    """Those of an odd seed have scaling and log groups too, and those of every third have routes and providers."""
    requests = generated_change(random)
    if routes.are_drawn(seed):
        own = Random(f"routes {seed}")
        requests = [providers.with_providers(own, routes.with_routes(own, each)) for each in requests]
    if seed % 2 == 0:
        return requests
    own = Random(f"kinds {seed}")
    return [kinds.with_kinds(own, each, ["/shop/app", "/shop/audit"]) for each in requests]


def with_options(request, **options):
    return request | {"options": request["options"] | options}


def holdings(sandbox, cluster):
    """Values by (resource, field), once old tasks have had time to stop. What is off or empty is left out."""
    sandbox.advance(60)
    ecs = sandbox.ecs
    include = ["TAGS", "SETTINGS", "CONFIGURATIONS"]
    (described,) = ecs.peek("DescribeClusters", {"clusters": [cluster], "include": include})["clusters"]
    held = {("cluster", field): described.get(field) for field in (*_CLUSTER, "serviceConnectDefaults")}
    for service in ecs.services():
        if service["clusterArn"] == described["clusterArn"]:
            resource = f"service/{service['serviceName']}"
            held |= {(resource, field): value for field, value in _service(ecs, cluster, service).items()}
    for family in ecs.peek("ListTaskDefinitionFamilies", {"status": "ACTIVE"})["families"]:
        held |= {(f"task-definition/{family}", field): value for field, value in _definition(ecs, family).items()}
    of_kinds = kinds.held(sandbox, cluster, f"/{cluster}/").items()
    held |= {(resource.replace(f"//{cluster}/", "//shop/"), field): value for (resource, field), value in of_kinds}
    held |= routes.held(cluster, LISTENERS[cluster]) | providers.held(sandbox, cluster)
    held["cluster", "capacityProviders"] = [
        name for name in held["cluster", "capacityProviders"] if not name.startswith(f"{cluster}-")
    ]
    for resource, field in [key for key in held if key[1] == "loadBalancers"]:
        entries, route = held[resource, field], resource.replace("service/", "route/")
        own = [each for each in entries if routes.is_of(cluster, each.get("targetGroupArn", ""))]
        held[resource, field] = [each for each in entries if each not in own]
        held[route, "container"] = [(each["containerName"], each["containerPort"]) for each in own]
        held[route, "swapping"] = any("advancedConfiguration" in each for each in own)
    return {key: plain for key, value in held.items() if not _is_off(plain := _plain(value, key[1]))}


def differences(expected, actual):
    keys = sorted(expected.keys() | actual.keys())
    return {key: (expected.get(key), actual.get(key)) for key in keys if expected.get(key) != actual.get(key)}


def without_scalers_counts(found, *requests):
    """The count of a service that has scaling is the scaler's. A service without tasks shows none of their fields."""
    scaled = {f"service/{each['serviceName']}" for one in requests for each in one["services"] if "scaling" in each}

    def is_count(field, values):
        return field in ("desiredCount", "tasks.count") or (field.startswith("tasks.") and None in values)

    return {key: values for key, values in found.items() if not (key[0] in scaled and is_count(key[1], values))}


def without_second_groups(found, *requests):
    """Once a service has swapped groups, its route keeps both."""
    swapped = {f"route/{each['serviceName']}" for one in requests for each in one["services"] if routes.swaps(each)}
    stays = [(route, field) for route in swapped for field in ("alternates", "swapping")]
    return {key: values for key, values in found.items() if not (key in stays and values[0] is None)}


def without_leftovers(found, expected, warnings):
    """Scaling, a log group, a route or a provider that only the other request has may stay, if a warning says so."""
    named = {each.resource for each in warnings if each.code in ("NoLongerListed", "NotUndone")}
    left = {each for each in named if each.startswith(_SIMPLE)} - {key[0] for key in expected}
    return {key: values for key, values in found.items() if key[0] not in left}


def unnamed(found, warnings):
    """The differences that no warning names."""

    def is_named(resource, *fields):
        texts = (each.evidence for each in warnings if each.resource == resource)
        return any(field in re.findall(r"\w+", text) for text in texts for field in fields)

    def is_explained(resource, field):
        if field == "tasks.tags" and is_named(resource, "tags", "propagateTags", "enableECSManagedTags"):
            return True
        if field.startswith("tasks.") and is_named(resource, "desiredCount"):
            return None in found[resource, field] or field == "tasks.count"
        if field.rpartition(".")[2] in ("launchType", "capacityProviderStrategy", "capacityProviderName"):
            return is_named(resource, "launchType", "capacityProviderStrategy")
        if field.endswith("platformVersion") and None in found[resource, field]:
            return is_named(resource, "launchType", "capacityProviderStrategy")
        return is_named(resource, field.rpartition(".")[2])

    return {key: values for key, values in found.items() if not is_explained(*key)}


def _service(ecs, cluster, service):
    digits = service["deployments"][0]["id"].rpartition("/")[2]
    arn = f"{service['serviceArn'].replace(':service/', ':service-revision/')}/{digits}"
    (revision,) = ecs.peek("DescribeServiceRevisions", {"serviceRevisionArns": [arn]})["serviceRevisions"]
    fields = {field: value for field, value in (revision | service).items() if field in service_shapes()}
    fields["role"] = None if "/aws-service-role/" in service.get("roleArn", "") else service.get("roleArn")
    fields["taskDefinition"] = _definition(ecs, service["taskDefinition"])
    fields |= {f"deploymentConfiguration.{key}": value for key, value in fields.pop("deploymentConfiguration").items()}

    tasks = [task for task in ecs.tasks(cluster) if task["group"] == f"service:{service['serviceName']}"]
    tasks = [task for task in tasks if task["desiredStatus"] == "RUNNING"]
    for task in tasks:
        task["tags"] = [tag | {"value": ""} if tag["key"] == "aws:ecs:clusterName" else tag for tag in task["tags"]]
        task["taskDefinition"] = _definition(ecs, task["taskDefinitionArn"]) | {"tags": []}
    for field in (*_TASK, "taskDefinition"):
        values = (_plain(task.get(field), field) for task in tasks)
        fields[f"tasks.{field}"] = list({str(value): value for value in values if not _is_off(value)}.values())
    return fields | {"tasks.count": len(tasks)}


def _definition(ecs, reference):
    reply = ecs.peek("DescribeTaskDefinition", {"taskDefinition": reference, "include": ["TAGS"]})
    content = {field: value for field, value in reply["taskDefinition"].items() if field not in _REGISTRATION}
    for field in ("taskRoleArn", "executionRoleArn"):
        content[field] = content.get(field, "").rpartition("/")[2]
    return content | {"tags": reply.get("tags", [])}


def _plain(value, field):
    if isinstance(value, dict):
        members = {key: _plain(value[key], key) for key in sorted(value)}
        return {key: member for key, member in members.items() if not _is_off(member)}
    if isinstance(value, list):
        items = [_plain(item, field) for item in value if field != "tags" or item["key"] not in _NAMING_TAGS]
        return items if field in _ORDERED else sorted(items, key=str)
    return value


def _is_off(value):
    return value is False or value in (None, "", [], {})
