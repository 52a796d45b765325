"""The ECS model on a bare event queue, with shorthand for the usual calls."""

import heapq
import itertools
import random

import pytest

from ebbtide_sandbox.ecs import Ecs, EcsError, check_reply
from ebbtide_sandbox.scenario import Scenario

START = 1_800_000_000.0
NETWORK = {"awsvpcConfiguration": {"subnets": ["subnet-1"]}}
TARGET_GROUP = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/1"
BALANCER = {"targetGroupArn": TARGET_GROUP, "containerName": "app", "containerPort": 80}
BREAKER = {"deploymentCircuitBreaker": {"enable": True, "rollback": True}}


class FakeWorld:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.time = START
        self.timers = []
        self.fired = 0
        self.order = itertools.count()
        self.events = []
        self.logs = {}
        self.alarms = set()
        self.functions = {}
        self.targets = {}
        self.deleted = []

    def now(self):
        return self.time

    def call_later(self, delay, callback):
        heapq.heappush(self.timers, (self.time + delay, next(self.order), callback))

    def publish(self, detail_type, resources, detail):
        self.events.append({"type": detail_type, "resources": resources, **detail})

    def create_log_group(self, group):
        pass

    def write_log(self, group, stream, lines):
        self.logs[group, stream] = lines

    def alarms_firing(self, names):
        return [name for name in names if name in self.alarms]

    def invoke_hook(self, function_arn, payload):
        return self.functions[function_arn](payload) if function_arn in self.functions else None

    def set_target_health(self, group_arn, target_id, port, health, backer):
        self.targets[group_arn, target_id, port] = health and health["State"]

    def target_group(self, arn):
        return None

    def rule_weights(self, rule_arn):
        return {}

    def set_rule_weights(self, rule_arn, weights):
        pass

    def service_deleted(self, cluster, service):
        self.deleted.append((cluster, service))

    def advance(self, seconds):
        end = self.time + seconds
        while self.timers and self.timers[0][0] <= end:
            self.time, _, callback = heapq.heappop(self.timers)
            self.fired += 1
            callback()
        self.time = end


class Rig:
    """Starts with one cluster, `shop`. Every reply is checked against botocore's output shape."""

    def __init__(self, seed=1, **scenario):
        self.world = FakeWorld(seed)
        self.ecs = Ecs(self.world, Scenario.model_validate(scenario))
        self.advance = self.world.advance
        self.call("CreateCluster", clusterName="shop")

    def call(self, operation, **params):
        reply = self.ecs.call(operation, {key: value for key, value in params.items() if value is not None})
        check_reply(operation, reply)
        return reply

    def shop(self, operation, **params):
        return self.call(operation, cluster="shop", **params)

    def register(self, image="app:1", family="web", fargate=True, container=None, **more):
        size = {"networkMode": "awsvpc", "cpu": "256", "memory": "512"} if fargate else {}
        base = {"name": "app", "image": image, "memory": 512, "portMappings": [{"containerPort": 80}]}
        params = {"family": family, "containerDefinitions": [base | (container or {})]} | size | more
        return self.call("RegisterTaskDefinition", **params)["taskDefinition"]["taskDefinitionArn"]

    def create(self, image="app:1", name="web", fargate=True, container=None, **more):
        params = {"serviceName": name, "desiredCount": 1, **self._launch(image, name, fargate, container, more)}
        return self.shop("CreateService", **params)["service"]

    def serve(self, *args, **kwargs):
        """Create a service and let it settle."""
        created = self.create(*args, **kwargs)
        self.advance(60)
        return self.service(created["serviceName"])

    def update(self, image=None, fargate=True, container=None, **more):
        definition = {"taskDefinition": self.register(image, "web", fargate, container)} if image else {}
        return self.shop("UpdateService", service="web", **definition, **more)["service"]

    def run_task(self, image="job:1", fargate=True, container=None, **more):
        return self.shop("RunTask", **self._launch(image, "job", fargate, container, more))

    def delete(self, name="web"):
        return self.shop("DeleteService", service=name, force=True)["service"]

    def service(self, name="web"):
        return next(iter(self.shop("DescribeServices", services=[name])["services"]), None)

    def rollout(self):
        return [(each["status"], each["rolloutState"]) for each in self.service()["deployments"]]

    def record(self):
        arn = self.shop("ListServiceDeployments", service="web")["serviceDeployments"][0]["serviceDeploymentArn"]
        return self.call("DescribeServiceDeployments", serviceDeploymentArns=[arn])["serviceDeployments"][0]

    def tasks(self, status="RUNNING"):
        arns = self.shop("ListTasks", desiredStatus=status)["taskArns"]
        return self.shop("DescribeTasks", tasks=arns, include=["TAGS"])["tasks"] if arns else []

    def said(self, text):
        return any(text in event["message"] for event in self.service()["events"])

    def published(self, name):
        return [event for event in self.world.events if event.get("eventName") == name]

    def until(self, condition, limit=3600):
        """Advance until the condition holds, and return the seconds that took."""
        for seconds in range(limit):
            if condition():
                return seconds
            self.advance(1)
        raise AssertionError(f"Still not so after {limit} s")

    def _launch(self, image, family, fargate, container, more):
        definition = more.get("taskDefinition") or self.register(image, family, fargate, container)
        capacity = {"launchType": "FARGATE", "networkConfiguration": NETWORK} if fargate else {}
        return {"taskDefinition": definition} | capacity | more


def refused(code, text=""):
    return pytest.raises(EcsError, check=lambda error: error.code == code and text in error.message)


def invalid(text):
    return refused("InvalidParameterException", text)
