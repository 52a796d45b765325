"""A good create, update or rollback, drawn from a seed, during which an oracle can make something happen.

The run is rehearsed first. That shows where its waits are, so that a moment in a short one is as likely as any other.
"""

import json
from collections import defaultdict
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

from ebbtide_sandbox import AwsFault
from tests.driver import Driver
from tests.simulation import bake_invariants, bakes, kinds, providers, routes
from tests.simulation.invariants import Violation
from tests.simulation.routes import STRATEGIES
from tests.stacks import (
    ACCOUNT,
    BREAKER,
    LISTENER,
    behind,
    definition,
    ec2_definition,
    ec2_service,
    service,
    stack,
    task,
)

CLUSTER = "shop"
CAPACITIES = ("FARGATE", "FARGATE_SPOT", "EC2", "DAEMON", "group", "classic")
NEIGHBOURS = (*kinds.APIS, routes.API)
_BYSTANDERS = ("OnEcsEvent", "OnExecutionEnded", "Sweep", "AwaitEvent")
_OWN_PROVIDER = "shop-spot"
_LOOK_SECONDS = 4
_LOOK_CALLS = 20
"""A last look and the storing of its result take no more than these seconds and calls."""


class Shown(NamedTuple):
    """What the ECS model holds for an ACTIVE service. `deployments` has (revision, image, running), PRIMARY first."""

    deployment_id: str
    deployments: tuple
    desired: int

    @property
    def image(self):
        return self.deployments[0][1]


class GoodRun:
    """`web` and `api` change, `steady` does not, and `old` is pruned."""

    def __init__(self, seed, *, may_use_breaker=True, has_kinds=False):
        random = Random(f"run {seed}")
        self.seed = seed
        self.has_kinds = has_kinds
        self.has_routes = routes.are_drawn(seed)
        self.action = random.choice(["create", "update", "update", "update", "rollback"])
        self.names = ["web", *random.sample(["api", "steady"], random.randint(0, 2))]
        self.capacities = {name: random.choice(CAPACITIES) for name in [*self.names, "old"]}
        self.wanted = {name: f"example/{name}:{'v1' if name == 'steady' else 'good'}" for name in self.names}
        self._services = {name: self._draw_service(random, name, may_use_breaker) for name in self.capacities}
        if "api" in self.names and random.random() < 0.5:
            self._services["api"]["dependsOn"] = ["web"]
        self._prunes = random.random() < 0.6
        self._detaches_provider = random.random() < 0.5
        self._deregisters = random.random() < 0.3
        self.migrates = random.random() < 0.4
        self.scenario = {
            "startSeconds": random.choice([10, 40]),
            "drainSeconds": random.choice([25, 330]),
            "taskSeconds": random.choice([10, 100]),
            "attachmentSeconds": random.choice([10, 120]),
            "callSeconds": random.choice([0, 0.02, 0.2]),
            "coldStartSeconds": random.choice([0, 1, 6]),
            "clusters": {CLUSTER: {"instances": 3}},
            "services": {"api": {"startSeconds": random.choice([10, 200])}},
        }
        self._event_loss = random.choice([0, 0, 1])
        baking = Random(f"bakes {seed}")
        self.bake_seconds = baking.choice([90, 400]) if bakes.are_drawn(seed) else 0
        self.bakes = self.bake_seconds and self.action != "rollback"
        self.smoke = baking.choice(["v1", "v1", None])
        self.continued_at = []
        self.look_seconds = _LOOK_SECONDS + _LOOK_CALLS * self.scenario["callSeconds"]

    def __str__(self):
        strategies = {name: self._services[name]["deploymentConfiguration"].get("strategy") for name in self.names}
        kinds = ", ".join(f"{name} {self.capacities[name]} {strategies[name] or ''}".strip() for name in self.names)
        return f"{self.action} of {kinds}"

    def rehearse(self):
        """Return each step's (begin, end) spans, in seconds from the request. A span lasts until the next step."""
        with self.prepared() as sandbox:
            sent_at = sandbox.now
            since = len(sandbox.invocations)
            first_call = len(sandbox.calls)
            result = self.play()
            self.require(result.outcome == "SUCCEEDED", "an undisturbed run succeeds", result.problems)
            self.check_baked()
            looks = [call.time for call in sandbox.calls[first_call:] if call.service == "cloudwatch"]
            if self.bakes:
                self.bake_span = (looks[-1] - self.bake_seconds - sent_at, looks[-1] - self.look_seconds - sent_at)
            self.rehearsed_kinds = self.held()
            self.kind_operations = sorted(
                {call.operation for call in sandbox.calls[first_call:] if call.service in NEIGHBOURS}
            )
            steps = [each for each in sandbox.invocations[since:] if each.function not in _BYSTANDERS]
        spans = defaultdict(list)
        ends = [*(step.time for step in steps[1:]), self.stored_at]
        for step, end in zip(steps, ends, strict=True):
            spans[step.function].append((step.time - sent_at, max(end, step.time) - sent_at))
        return spans

    @contextmanager
    def prepared(self):
        """Open a sandbox in which everything before the run has happened."""
        with Driver(self.scenario, seed=self.seed) as sandbox:
            self.sandbox = sandbox
            group = {"autoScalingGroupArn": f"arn:aws:autoscaling:us-east-1:{ACCOUNT}:autoScalingGroup:1:group/shop"}
            for name in ("group", "spare"):
                provider = {key: f"{arn}-{name}" for key, arn in group.items()}
                sandbox.client("ecs").create_capacity_provider(name=name, autoScalingGroupProvider=provider)
            if self.has_routes:
                sandbox.balancers.make_up_listener(LISTENER)
                providers.add_groups(sandbox, CLUSTER)
            if self.bake_seconds:
                bakes.add_alarm(sandbox)
                sandbox.deliveries.events("aws.cloudwatch", drop=self._event_loss, delay=1)
            earlier = {"create": [], "update": ["v1"], "rollback": ["good", "v1"]}[self.action]
            for tag in ["v0"] * (self._deregisters and self.action == "update") + earlier:
                sandbox.given(self._request(tag))
            sandbox.advance(400)
            sandbox.deliveries.events("aws.ecs", drop=self._event_loss, delay=1)
            if self._deregisters:
                sandbox.ecs.fail("DeregisterTaskDefinition", "ThrottlingException", "Rate exceeded", times=5)
            yield sandbox

    def play(self):
        """Send the request and return its result, noting all that the ECS model shows until that is stored."""
        sandbox = self.sandbox
        self.stored_at = None
        self._first_call = len(sandbox.calls)
        self._shown = []
        self._images = {}
        routed = [name for name in self.names if self.has_routes and self.capacities[name] != "classic"]
        self.watches = {name: sandbox.balancers.watch(LISTENER, routes.host_of(name)) for name in routed}

        def note_result(call):
            is_result = call.operation == "PutObject" and call.params["Key"].endswith("/result.json")
            is_own = is_result and json.loads(call.params["Body"])["action"] != "continue"
            if is_own and not call.error and self.stored_at is None:
                self._note_shown()
                self.stored_at = sandbox.now
                self.answers = {name: sandbox.balancers.answer(LISTENER, routes.host_of(name)) for name in routed}

        def has_ended():
            if self.stored_at is None:
                self._note_shown()
            return sandbox.has_ended(self.execution_arn)

        sandbox.intercept(after=note_result)
        rollback = {"action": "rollback", "stack": "shop", "options": {"prune": True}}
        self.execution_arn = sandbox.send(rollback if self.action == "rollback" else self._request("good"))
        self.require(sandbox.until(has_ended, 6 * 3600), "a run ends", "it is still running")
        return sandbox.result(self.execution_arn)

    def last_look(self, name):
        """Return each (since, Shown or None) that a last look at the service could have seen."""
        began_at = self.stored_at - self.look_seconds - self.sandbox.scenario.stale_reads.seconds
        first = max(index for index, (since, _) in enumerate(self._shown) if index == 0 or since <= began_at)
        return [(max(since, began_at), shown.get(name)) for since, shown in self._shown[first:]]

    def check_serving(self, result):
        claims = {each.service: each for each in result.serving}
        for name in self.names:
            seen = [shown for _, shown in self.last_look(name)]
            is_true = any(_agrees(claims.get(name), shown) for shown in seen)
            self.require(is_true, "serving is what ECS shows", f"{result.outcome} says {claims.get(name)}, ECS {seen}")

    def check_answers(self, result, spared=None):
        """At a green verdict each route answers with the revision that the result names."""
        for each in (each for each in result.serving if each.service in self.answers and each.service != spared):
            answer = self.answers[each.service]
            is_true = (answer.status, answer.revisions) == (200, {each.task_definition.rpartition("/")[2]})
            self.require(is_true, "green means answering", f"{each.task_definition}, but {answer}")

    def check_baked(self):
        if self.bakes:
            steps = [call.time for call in self.sandbox.calls[self._first_call :] if bake_invariants.is_step(call)]
            bake_invariants.check_green(self.sandbox, self.require, self.bake_seconds, steps, self.continued_at)

    def send_continue(self):
        self.continued_at.append(self.sandbox.now)
        self.sandbox.send({"action": "continue", "stack": "shop"})

    def held(self):
        sandbox = self.sandbox
        return kinds.held(sandbox, CLUSTER, "/shop/") | routes.held("shop") | providers.held(sandbox, CLUSTER)

    def require(self, holds, invariant, detail):
        if not holds:
            raise Violation(invariant, f"{self}: {detail}")

    def _note_shown(self):
        active = (each for each in self.sandbox.ecs.services() if each["status"] == "ACTIVE")
        shown = {each["serviceName"]: self._show(each) for each in active}
        if not self._shown or self._shown[-1][1] != shown:
            self._shown.append((self.sandbox.now, shown))

    def _show(self, described):
        deployments = tuple(
            (each["taskDefinition"], self._image_of(each["taskDefinition"]), each["runningCount"])
            for each in described["deployments"]
        )
        return Shown(described["deployments"][0]["id"], deployments, described["desiredCount"])

    def _image_of(self, revision):
        if revision not in self._images:
            described = self.sandbox.ecs.peek("DescribeTaskDefinition", {"taskDefinition": revision})
            self._images[revision] = described["taskDefinition"]["containerDefinitions"][0]["image"]
        return self._images[revision]

    def definition(self, name, tag):
        is_fargate = self.capacities[name].startswith("FARGATE")
        return (definition if is_fargate else ec2_definition)(
            name, "v1" if name == "steady" and tag != "by-hand" else tag
        )

    def _request(self, tag):
        is_wanted = tag == "good"
        names = self.names + ["old"] * (self._prunes and not is_wanted)
        options = {"prune": True} | ({"keepRevisions": 1} if self._deregisters else {})
        request = stack(options=options, services=[self._services[name] for name in names])
        request["taskDefinitions"] = [self.definition(name, tag) for name in names]
        spare = ["spare"] * (self._detaches_provider and not is_wanted)
        request["cluster"]["capacityProviders"] = ["FARGATE_SPOT", "group", *spare]
        if self.migrates and is_wanted:
            request["taskDefinitions"].append(definition("migrate", tag))
            request["tasks"] = [task()]
        if self.has_kinds:
            request = kinds.with_kinds(Random(f"kinds {self.seed} {tag}"), request, ["/shop/app", "/shop/audit"])
        if self.has_routes:
            random = Random(f"routes {self.seed} {tag}")
            request = providers.with_providers(
                random, routes.with_routes(random, request, odds=1), used=[_OWN_PROVIDER]
            )
            del request["cluster"]["capacityProviders"][1]
        return bakes.with_bake(request, self.bake_seconds, self.smoke) if self.bake_seconds and is_wanted else request

    def _draw_service(self, random, name, may_use_breaker):
        capacity = self.capacities[name]
        strategy = random.choice(["ROLLING", *STRATEGIES])
        has_breaker = random.random() < 0.4 and may_use_breaker
        fields = {"desiredCount": random.randint(1, 4), "deploymentConfiguration": BREAKER if has_breaker else {}}
        if capacity == "DAEMON":
            fields |= {"schedulingStrategy": "DAEMON", "desiredCount": None}
        elif capacity == "classic":
            balancer = {"loadBalancerName": name, "containerName": "app", "containerPort": 80}
            fields |= {"loadBalancers": [balancer], "deploymentConfiguration": {}}
        elif strategy != "ROLLING":
            fields["deploymentConfiguration"] = fields["deploymentConfiguration"] | {"strategy": strategy}
            fields["deploymentConfiguration"] |= STRATEGIES[strategy]
            if not self.has_routes:
                fields["loadBalancers"] = [behind(name)[0] | {"advancedConfiguration": routes.traffic_shifting(name)}]
        if capacity in ("FARGATE_SPOT", "group"):
            provider = _OWN_PROVIDER if capacity == "group" and self.has_routes else capacity
            fields |= {"launchType": None, "capacityProviderStrategy": [{"capacityProvider": provider, "weight": 1}]}
        return (service if capacity.startswith("FARGATE") else ec2_service)(name, **fields)


def draw_moment(random, spans):
    """Return a step, and a moment in it or in the wait that follows it."""
    step = random.choice(list(spans))
    [(begin, end)] = random.choices(spans[step], [end - begin + 0.001 for begin, end in spans[step]])
    return step, random.uniform(begin, end)


def disturb_calls(sandbox, seconds, before=None, after=None, apis=("ecs",)):
    """For a while, pass the functions' calls to these APIs through these interceptors."""

    def only_these(interceptor):
        return interceptor and (lambda call: call.service in apis and call.caller != "client" and interceptor(call))

    sandbox.call_later(seconds, sandbox.intercept(only_these(before), only_these(after)))


def throttle(_):
    raise AwsFault("ThrottlingException", "Rate exceeded")


def _agrees(claim, shown):
    if shown is None:
        return claim is None or claim.running == 0
    if claim is None:
        return False
    busiest = max(running for *_, running in shown.deployments)
    is_listed = (claim.task_definition, claim.images.get("app"), claim.running) in shown.deployments
    return is_listed and (claim.running, claim.desired) == (busiest, shown.desired)
