"""What a request needs an access rule to allow."""

from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

from ebbtide.decisions._routes import group_name
from ebbtide.decisions.boundaries import named_roles, role_arn
from ebbtide.decisions.comparison import FREE_FORM
from ebbtide.model.base import Json
from ebbtide.model.request import Request

_JOINED = {
    "listenerArn": "listener",
    "productionListenerRule": "listener rule",
    "testListenerRule": "listener rule",
    "loadBalancerName": "load balancer",
    "hookTargetArn": "hook",
    "registryArn": "registry",
    "logGroupName": "log group",
    "cloudWatchLogGroupName": "log group",
}
_FARGATE = ("FARGATE", "FARGATE_SPOT")


class Need(NamedTuple):
    key: Literal["stacks", "actions", "clusters", "passRoles", "hosts", "uses"]
    what: str
    names: tuple[str, ...]
    """The ways to write it. A pattern has to match one."""


def of_action(request: Request) -> list[Need]:
    options = request.options
    asked = {
        "freeze": options.freeze and not options.dry_run,
        "adopt": options.adopt,
        "evict": options.evict,
        "overrideFreeze": options.override_freeze,
        "reveal": options.reveal,
        "plan" if options.dry_run else request.action: True,
    }
    return [Need("stacks", "stack", (request.stack,)), *(action(name) for name, is_asked in asked.items() if is_asked)]


def action(name: str) -> Need:
    return Need("actions", "action", (name,))


def of_cluster(name: str | None) -> list[Need]:
    return [Need("clusters", "cluster", (name,))] if name else []


def of_stack(request: Request, role_prefix: str) -> list[Need]:
    """Return what the request's own words need. The revisions that it only names are judged once they are read."""
    cluster = request.cluster if isinstance(request.cluster, dict) else {}
    own_providers = {*_FARGATE, *(each["name"] for each in request.capacity_providers)}
    providers = (name for name in cluster.get("capacityProviders", []) if name not in own_providers)
    routes = (each["route"] for each in request.services if "route" in each)
    parts = [cluster, request.task_definitions, request.services, request.tasks, request.task]
    return [
        *of_cluster(request.cluster_name),
        *of_settings([*parts, request.log_groups, request.capacity_providers], role_prefix),
        *(Need("uses", "capacity provider", (name,)) for name in providers),
        *(need for route in routes for need in of_route(route)),
    ]


def of_settings(settings: Any, role_prefix: str) -> list[Need]:
    roles = (Need("passRoles", "role", (role_arn(role, role_prefix),)) for role in named_roles(settings))
    return [*roles, *_joined(settings, "")]


def of_route(route: Json) -> list[Need]:
    hosts = (Need("hosts", "host", (host.lower(),)) for host in route.get("hosts") or ["*"])
    return [*hosts, *(Need("uses", "listener", (arn,)) for arn in [route.get("listenerArn")] if arn)]


def of_attachments(settings: Json, own_groups: Collection[str]) -> list[Need]:
    """Return what a running service is behind, but for the groups of the stack's own routes."""
    balancers = settings.get("loadBalancers", [])
    others = [each for each in balancers if group_name(each.get("targetGroupArn", "")) not in own_groups]
    return list(_joined([others, settings.get("serviceRegistries"), settings.get("vpcLatticeConfigurations")], ""))


def of_namespace(connect: Json, cluster: Json) -> list[Need]:
    namespace = connect.get("namespace") or cluster.get("serviceConnectDefaults", {}).get("namespace")
    return [Need("uses", "namespace", (namespace,))] if connect.get("enabled") and namespace else []


def _joined(value: Any, parent: str) -> Iterator[Need]:
    if isinstance(value, list):
        for item in value:
            yield from _joined(item, parent)
    elif isinstance(value, dict):
        for key, member in value.items():
            if isinstance(member, str):
                yield from _named_by(parent, key, member) if member else ()
            elif key not in FREE_FORM or (parent, key) == ("logConfiguration", "options"):
                yield from _joined(member, key)


def _named_by(parent: str, key: str, text: str) -> Iterator[Need]:
    if parent == "options":
        if key == "awslogs-group":
            yield Need("uses", "log group", (text,))
    elif key in ("targetGroupArn", "alternateTargetGroupArn"):
        yield Need("uses", "target group", (text, group_name(text)))
    elif (parent, key) == ("targetGroup", "name"):
        yield Need("uses", "target group", (text,))
    elif key == "autoScalingGroupArn":
        yield Need("uses", "Auto Scaling group", (text, text.partition(":autoScalingGroupName/")[2] or text))
    elif key == "namespace" and parent.startswith("serviceConnect"):
        yield Need("uses", "namespace", (text,))
    elif key in _JOINED:
        yield Need("uses", _JOINED[key], (text,))
