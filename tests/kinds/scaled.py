"""Requests for a service with scaling, and an operator's view of it."""

from tests.kinds.rows import TARGET, tracking
from tests.stacks import ec2_definition, ec2_service, web_stack

MEMORY = tracking("ECSServiceAverageMemoryUtilization", 80)


def scaled(tag="v1", least=2, most=20, more=None, **keys):
    return web_stack(tag, scaling={"minCapacity": least, "maxCapacity": most} | (more or {}), **keys)


def action(name, schedule, least, most, **more):
    bounds = {"minCapacity": least, "maxCapacity": most}
    return {"scheduledActionName": name, "schedule": schedule, "scalableTargetAction": bounds} | more


def operator(sandbox):
    return sandbox.client("application-autoscaling")


def tune(sandbox, **fields):
    operator(sandbox).register_scalable_target(**TARGET, **fields)


def bounds(sandbox):
    target = sandbox.scaling.target("shop", "web")
    return target["MinCapacity"], target["MaxCapacity"]


def counts(sandbox):
    return sandbox.service()["desiredCount"], sandbox.service()["runningCount"]


def on_ec2(tag="v1", *, is_scaled=True, **options):
    """The same service with another launch type, which only a replacement can give it."""
    scaling = {"minCapacity": 2, "maxCapacity": 20, "cpu": 70} if is_scaled else None
    keys = {"taskDefinitions": [ec2_definition("web", tag)], "services": [ec2_service(scaling=scaling)]}
    return web_stack(options={"allowReplace": True} | options) | keys
