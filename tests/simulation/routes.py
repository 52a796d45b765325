"""Routes: how requests draw them, and what AWS holds of them.

It reads the sandbox's own state, since a call would take time and could not be made from an interceptor.
"""

from collections import defaultdict

from ebbtide_sandbox._balancers import groups, rule_parts, tags
from ebbtide_sandbox._balancers import held as balancers
from tests.simulation.kinds import draw_tags, some, tag_fields
from tests.stacks import ACCOUNT, LISTENER, role, route, target_group

API = "elbv2"
STRATEGIES = {
    "ROLLING": {},
    "BLUE_GREEN": {"bakeTimeInMinutes": 1},
    "CANARY": {"bakeTimeInMinutes": 1, "canaryConfiguration": {"canaryPercent": 10, "canaryBakeTimeInMinutes": 1}},
    "LINEAR": {"bakeTimeInMinutes": 0, "linearConfiguration": {"stepPercent": 50, "stepBakeTimeInMinutes": 1}},
}


def are_drawn(seed):
    """Whether this seed's requests have routes and capacity providers."""
    return seed % 3 == 1


def host_of(name, stack="shop"):
    """The host that every route of this service has."""
    return f"{name}.{stack}.example.com"


def swaps(entry):
    return entry.get("deploymentConfiguration", {}).get("strategy", "ROLLING") != "ROLLING"


def traffic_shifting(name):
    """Return what blue/green needs of a load balancer that is not the stack's."""
    return {
        "alternateTargetGroupArn": target_group(f"{name}-green"),
        "productionListenerRule": f"arn:aws:elasticloadbalancing:us-east-1:{ACCOUNT}:listener-rule/app/shop/1/2/{name}",
        "roleArn": role("traffic"),
    }


def with_route(random, entry, stack="shop"):
    host = host_of(entry["serviceName"], stack)
    attributes = {groups.DELAY: random.choice([5, 30]), "slow_start.duration_seconds": random.choice([0, 30])}
    group = {
        "healthCheckPath": random.choice(["/health", "/up"]),
        "healthCheckIntervalSeconds": random.choice([15, 30]),
        "matcher": {"httpCode": "200-299"},
        "attributes": some(random, attributes),
        "tags": draw_tags(random),
    }
    keys = {"containerName": "app", "containerPort": 80, "targetGroup": some(random, group)}
    keys["hosts"] = [host, *random.choice([[], [f"www.{host}"], [f"m.{host}"]])]
    keys |= {"paths": ["/*"]} if random.random() < 0.2 else {}
    return entry | {"route": route(**keys, roleArn=role("traffic") if swaps(entry) else None)}


def with_routes(random, request, odds=0.75):
    """Return the request with a route for most services that can have one."""

    def can_have_one(entry):
        is_classic = any("loadBalancerName" in each for each in entry.get("loadBalancers", []))
        return not (is_classic or "role" in entry or "CODE_DEPLOY" in str(entry.get("deploymentController")))

    services = [
        with_route(random, entry, request["stack"]) if can_have_one(entry) and random.random() < odds else entry
        for entry in request["services"]
    ]
    return request | {"services": services}


def all_tags():
    """The tags of every target group and rule, by ARN."""
    return {arn: tags.of(arn) for arn in [*balancers.elb().target_groups, *balancers.rules()]}


def hosts_of(rule):
    return [host for each in rule.conditions if each["Field"] == "host-header" for host in rule_parts.values_of(each)]


def count_rules(host):
    return sum(host in hosts_of(rule) for rule in balancers.rules().values())


def count_targets(sandbox, group):
    return len(sandbox.balancers._account.traffic.health.get(group, {}))


def is_of(stack, group):
    return f":targetgroup/{stack}-" in group


def held(stack, listener=LISTENER):
    """Values by (resource, field) of the groups named `STACK-SERVICE...` and the listener's rules. No ARNs or weights.

    Each value lists what the route's groups or rules have, so a part that is left over or out of step shows.
    """
    values = defaultdict(list)
    for arn, group in balancers.elb().target_groups.items():
        if is_of(stack, arn):
            resource = _resource(arn)
            values[resource, "alternates" if group.name.endswith("-alt") else "groups"].append(1)
            fields = groups._settings(group) | groups.attributes_of(group) | tag_fields(tags.of(arn))
            for field, value in fields.items():
                values[resource, field] += [] if str(value) in values[resource, field] else [str(value)]
    rules = balancers.listener(listener).rules.values() if listener in balancers.listeners() else []
    for rule in (each for each in rules if not each.is_default):
        weights = rule_parts.weights_of(rule_parts.actions_of(rule))
        fields = {each["Field"]: sorted(rule_parts.values_of(each)) for each in rule.conditions}
        fields |= {f"rule's {field}": value for field, value in tag_fields(tags.of(rule.arn)).items()}
        fields["priority"] = int(rule.priority) if int(rule.priority) < 10_000 else "chosen"
        for field, value in fields.items():
            values[_resource(next(iter(weights), "/no-group")), field].append(value)
    return {key: sorted(each, key=str) for key, each in values.items()}


def _resource(group):
    return f"route/{group.split('/')[1].split('-')[1]}"
