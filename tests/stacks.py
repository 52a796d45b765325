"""Small valid requests for tests to vary. Keyword arguments are ECS's own field names."""

ACCOUNT = "123456789012"
NETWORK = {"awsvpcConfiguration": {"subnets": ["subnet-0a1b2c3d"], "securityGroups": ["sg-0a1b2c3d"]}}
LISTENER = f"arn:aws:elasticloadbalancing:us-east-1:{ACCOUNT}:listener/app/edge/50dc6c495c0c9188/f2f7dc8efc522ab2"
BREAKER = {"deploymentCircuitBreaker": {"enable": True, "rollback": True}}


def role(name):
    return f"arn:aws:iam::{ACCOUNT}:role/{name}"


def target_group(name):
    return f"arn:aws:elasticloadbalancing:us-east-1:{ACCOUNT}:targetgroup/{name}/0123456789abcdef"


def behind(name, container="app", port=80):
    return [{"targetGroupArn": target_group(name), "containerName": container, "containerPort": port}]


def route(host="shop.example.com", **keys):
    """A route on LISTENER, which `sandbox.balancers.make_up_listener` creates."""
    return _without_none({"listenerArn": LISTENER, "hosts": [host]} | keys)


def provider(name="spot", **scaling):
    """A capacity provider on the Auto Scaling group of the same name."""
    group = {"autoScalingGroupArn": name, "managedScaling": {"status": "ENABLED"} | scaling}
    return {"name": name, "autoScalingGroupProvider": group}


def logging_to(group):
    options = {"awslogs-group": group, "awslogs-region": "us-east-1", "awslogs-stream-prefix": "ecs"}
    return {"logDriver": "awslogs", "options": options}


def definition(family="web", tag="v1", container=None, **fields):
    """A Fargate task definition whose one container, `app`, runs the image `example/FAMILY:TAG`."""
    app = {"name": "app", "image": f"example/{family}:{tag}", "portMappings": [{"containerPort": 80}]}
    return {
        "family": family,
        "networkMode": "awsvpc",
        "requiresCompatibilities": ["FARGATE"],
        "cpu": "256",
        "memory": "512",
        "executionRoleArn": role("execution"),
        "containerDefinitions": [app | (container or {})],
    } | fields


def ec2_definition(family="web", tag="v1", container=None, **fields):
    app = {"name": "app", "image": f"example/{family}:{tag}", "memory": 128, "portMappings": [{"containerPort": 80}]}
    return {"family": family, "containerDefinitions": [app | (container or {})]} | fields


def service(name="web", **fields):
    """Two Fargate tasks of the family of the same name. A field set to None is left out."""
    usual = {"taskDefinition": name, "desiredCount": 2, "launchType": "FARGATE", "networkConfiguration": NETWORK}
    return _without_none({"serviceName": name} | usual | fields)


def ec2_service(name="web", **fields):
    return service(name, **{"launchType": "EC2", "networkConfiguration": None} | fields)


def task(name="migrate", **fields):
    usual = {"name": name, "taskDefinition": name, "launchType": "FARGATE", "networkConfiguration": NETWORK}
    return _without_none(usual | fields)


def like(name, service="web", **keys):
    """A task that runs its own name as a command in the service's image."""
    return {"name": name, "like": service, "command": [name]} | keys


def stack(name="shop", *, options=None, **keys):
    """A deploy request with a cluster of its own. Preflight is off, since the network and roles are made up."""
    request = {"stack": name, "cluster": {"clusterName": name}, "options": {"preflight": False} | (options or {})}
    return _without_none(request | keys)


def web_stack(tag="v1", *, name="shop", options=None, container=None, **service_fields):
    definitions = [definition("web", tag, container)]
    return stack(name, options=options, taskDefinitions=definitions, services=[service("web", **service_fields)])


def _without_none(fields):
    return {key: value for key, value in fields.items() if value is not None}
