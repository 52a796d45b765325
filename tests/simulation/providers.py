"""Capacity providers: how requests draw them, and what AWS holds of them. A cluster's are named `CLUSTER-...`."""

from tests.simulation.kinds import draw_tags, some, tag_fields
from tests.stacks import provider

NAMES = ("spot", "newer")


def add_groups(sandbox, cluster):
    for name in NAMES:
        sandbox.ecs.add_auto_scaling_group(f"{cluster}-{name}", cluster=cluster)


def draw(random, name):
    scaling = {"targetCapacity": random.choice([80, 90]), "instanceWarmupPeriod": random.choice([60, 120])}
    entry = provider(name, **some(random, scaling))
    entry["autoScalingGroupProvider"] |= some(random, {"managedDraining": "DISABLED"})
    return entry | some(random, {"tags": [{"key": key, "value": value} for key, value in draw_tags(random).items()]})


def with_providers(random, request, used=()):
    """Return the request with the providers that its services use, and with some others."""
    names = (f"{request['cluster']['clusterName']}-{name}" for name in NAMES)
    return request | {
        "capacityProviders": [draw(random, name) for name in names if name in used or random.random() < 0.6]
    }


def existing(sandbox):
    listed = sandbox.ecs.peek("DescribeCapacityProviders", {"include": ["TAGS"]})["capacityProviders"]
    return {each["name"]: each for each in listed if each["status"] != "INACTIVE"}


def attached(sandbox, cluster):
    clusters = sandbox.ecs.peek("DescribeClusters", {"clusters": [cluster]})["clusters"]
    return [name for each in clusters if each["status"] == "ACTIVE" for name in each.get("capacityProviders", [])]


def held(sandbox, cluster):
    """Values by (resource, field), named as if the cluster were `shop`."""
    values = {}
    for name, each in existing(sandbox).items():
        if name.startswith(f"{cluster}-"):
            fields = each["autoScalingGroupProvider"] | {"attached": name in attached(sandbox, cluster)}
            fields["autoScalingGroupArn"] = fields["autoScalingGroupArn"].rpartition("-")[2]
            fields |= tag_fields({tag["key"]: tag["value"] for tag in each.get("tags", [])})
            resource = f"capacity-provider/shop{name.removeprefix(cluster)}"
            values |= {(resource, field): value for field, value in fields.items()}
    return values
