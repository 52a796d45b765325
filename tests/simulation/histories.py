"""A random history: several stacks, impatient people, an operator, and an AWS that misbehaves, all from one seed."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from random import Random

from botocore.exceptions import ClientError

from ebbtide_sandbox import AwsFault, Kill, LostReply
from ebbtide_sandbox.scenario import Switches
from tests.driver import Driver, codes
from tests.kinds.routed import add_group, add_rule
from tests.simulation import bakes, kinds, providers, routes
from tests.simulation.invariants import BAD_TAGS, SECRET, Watch, is_write
from tests.stacks import BREAKER, LISTENER, NETWORK, definition, provider, service, stack, task

# Two stacks compete for names in a cluster that neither owns. All three share task definition families.
CLUSTERS = {"own": "own", "left": "shared", "right": "shared"}
SERVICES = ("web", "api")
LAMBDA_ERRORS = (
    "Lambda.ServiceException",
    "Lambda.AWSLambdaException",
    "Lambda.SdkClientException",
    "Lambda.ClientExecutionTimeoutException",
    "Lambda.CodeArtifactUserPendingException",
    "Lambda.ResourceNotReadyException",
)
ACTIONS = 12
WEIGHTS = {
    "deploy": 8,
    "deploy_again": 2,
    "deploy_images": 2,
    "operate": 3,
    "tear_down": 2,
    "repeat": 1,
    "abort": 2,
    "redrive": 2,
    "meddle": 2,
    "meddle_in_a_rollout": 2,
}


def simulate(seed, weights=None):
    """Returns how often each outcome occurred. Raises a Violation that names the seed."""
    try:
        return History(seed, weights).run()
    except Exception as error:
        error.add_note(f"Replay it with: python -m tests.simulation.soak --seed {seed}")
        raise


def upset_lambda(sandbox, random):
    """Begin one of Lambda's passing faults, and return its description."""
    if random.random() < 0.3:
        seconds = random.choice([5, 30, 120])
        sandbox.lambdas.throttle(seconds)
        return f"Lambda throttles for {seconds} s"
    error = random.choice(LAMBDA_ERRORS)
    # Only a broken connection or a time-out leaves the function running.
    when = random.choice(["before", "during", "after"] if "Client" in error else ["before", "after"])
    times = random.randint(1, 4)
    sandbox.lambdas.fail("*", error, times, when, seconds=120)
    return f"{error} {times} times, {when} the function"


class History:
    def __init__(self, seed, weights=None, kinds_rate=None):
        self.weights = weights or WEIGHTS
        self.seed, self.random, self.faults = seed, Random(seed), Random(f"faults {seed}")
        self.staleness = self.random.choice([0, 0, 3, 10, 60])
        self.fault_rate = self.random.choice([0, 0.005, 0.02])
        self.lambda_fault_rate = self.faults.choice([0, 0.2, 0.5])
        self.story, self.aborted = [], []
        self.kinds = Random(f"kinds {seed}")
        self.kinds_rate = self.kinds.choice([0, 0.6, 0.9, 0.9]) if kinds_rate is None else kinds_rate
        self.routes = Random(f"routes {seed}") if routes.are_drawn(seed) else None
        self.bakes = Random(f"bakes {seed}") if bakes.are_drawn(seed) and not weights else None

    def run(self):
        random = self.random
        scenario = {
            "switches": {name: random.random() < 0.5 for name in Switches.names()},
            "startSeconds": random.choice([5, 20, 45]),
            "drainSeconds": random.choice([25, 90]),
            "taskSeconds": random.choice([10, 100]),
            "callSeconds": self.faults.choice([0, 0.02, 0.2, 0.6]),
            "coldStartSeconds": self.faults.choice([0, 1, 6]),
            "lambdaConcurrency": self.faults.choice([None, None, 10, 3]),
        }
        with Driver(scenario, seed=self.seed) as sandbox:
            self.sandbox, self.watch = sandbox, Watch(sandbox, self.staleness)
            self.ecs = sandbox.client("ecs")
            self.ecs.create_cluster(clusterName="shared")
            sandbox.client("logs").create_log_group(logGroupName="/logs/by-hand")
            if self.routes:
                self._add_neighbours()
            if self.bakes:
                bakes.add_alarm(sandbox)
            self.foreign_revision = self._register("web", "by-hand")
            sandbox.ecs.set_image("example/job:*", "long-running")
            job = {"taskDefinition": self._register("job", "v1"), "networkConfiguration": NETWORK}
            self.ecs.run_task(cluster="shared", launchType="FARGATE", startedBy="operator", **job)
            sandbox.ecs.set_image("*:crash", "crash", log_lines=[f"TOKEN={SECRET}"])
            stop_faults = self._misbehave()
            stacks = random.choice([["own"], ["left", "right"], ["own", "own", "left", "left", "right"]])
            for _ in range(ACTIONS):
                [action] = random.choices(list(self.weights), self.weights.values())
                name = random.choice(stacks)
                getattr(self, action)(name)
                if self.kinds.random() < self.kinds_rate / 2:
                    sandbox.call_later(self.kinds.choice([0, 5, 30, 120]), partial(self._tune, name))
                if self.bakes and self.bakes.random() < 0.4:
                    sandbox.call_later(self.bakes.uniform(0, 300), partial(self._end_a_bake, name))
                pause = random.choice([0, 1, 8, 30, 70, 150, 300])
                if self.faults.random() < self.lambda_fault_rate:
                    sandbox.call_later(self.faults.uniform(0, min(pause, 60)), self._upset_lambda)
                sandbox.advance(pause)
                self.watch.raise_first()
            sandbox.advance(300 if self.bakes else 0)  # A last `continue` may not have been sent yet.
            self._settle()
            stop_faults()
            self._clean_up()
            self.watch.check_quiet()
            self.watch.check_nothing_owned(set(CLUSTERS.values()))
            return Counter({each["runId"]: each["outcome"] for each in sandbox.published("Run Finished")}.values())

    def _add_neighbours(self):
        """A listener with a rule of the operator's, and a capacity provider of the operator's."""
        self.sandbox.balancers.make_up_listener(LISTENER)
        add_rule(self.sandbox, 10_000, "by-hand.example.com", add_group(self.sandbox, "by-hand"))
        providers.add_groups(self.sandbox, "own")
        self.sandbox.ecs.add_auto_scaling_group("by-hand", cluster="own")
        self.ecs.create_capacity_provider(**provider("by-hand"))

    def _misbehave(self):
        sandbox, random = self.sandbox, self.random
        sandbox.ecs.stale_reads(self.staleness, probability=0.5)
        for source in ("aws.ecs", "aws.states"):
            drop, delay = random.choice([0, 0.3, 1]), (0, random.choice([1, 40]))
            sandbox.deliveries.events(source, drop=drop, duplicate=0.2, delay=delay)
        if self.bakes:
            sandbox.deliveries.events("aws.cloudwatch", drop=self.bakes.choice([0, 1]), duplicate=0.2, delay=(0, 40))
        sandbox.deliveries.messages(duplicate=0.2, delay=(0, random.choice([0.01, 30])))
        removers = [sandbox.intercept(before=self._before_call, after=self._after_call)]
        sandbox.intercept(before=self.watch.check_target)

        def stop():
            removers[0]()
            sandbox.ecs.stale_reads(0)
            sandbox.lambdas.stop_failing()

        return stop

    def _upset_lambda(self):
        self._tell(upset_lambda(self.sandbox, self.faults))

    def _before_call(self, call):
        if call.caller != "client" and self.faults.random() < self.fault_rate:
            match self.faults.choice(["throttle", "error", "slow", "kill"]):
                case "throttle":
                    raise AwsFault("SlowDown" if call.service == "s3" else "ThrottlingException", "Rate exceeded")
                case "error":
                    raise AwsFault("ServerException" if call.service == "ecs" else "InternalError", "Oops", 500)
                case "slow":
                    self.sandbox.sleep(self.faults.uniform(0.1, 8))
                case "kill":
                    raise Kill

    def _after_call(self, call):
        # Writes to what a stack owns are few and the least forgiving, so they get more than their share.
        share = 5 if call.service in ("ecs", routes.API, *kinds.APIS) else 1
        if is_write(call) and self.faults.random() < self.fault_rate * share:
            raise self.faults.choice([LostReply, Kill])

    def _send(self, request):
        self.sandbox.advance(0.01)
        identity = f"request-{len(self.story)}"
        self.watch.sent[identity] = self.sandbox.now
        sent_at = datetime.fromtimestamp(self.sandbox.now, UTC).isoformat()
        request = request | {"requestId": identity, "requestedAt": sent_at}
        self.watch.requests[request["requestId"]] = request
        self._tell(request)
        if self.random.random() < 0.2:
            self.sandbox.start(request, "teardown" if request.get("action") == "teardown" else "deploy")
        else:
            self.sandbox.send(request)

    def _tell(self, what):
        self.story.append((round(self.sandbox.now % 100_000, 1), what))

    def _tag(self):
        return self.random.choice(BAD_TAGS) if self.random.random() < 0.2 else f"v{self.random.randint(1, 4)}"

    def deploy(self, name):
        random = self.random
        container = {"environment": [{"name": "TOKEN", "value": SECRET}], "logConfiguration": _LOGS}
        container["healthCheck"] = {"command": ["CMD", "true"]}
        names = random.choice([SERVICES, SERVICES, SERVICES[:1], SERVICES[1:]])
        services = [service(each, desiredCount=random.randint(1, 2)) for each in names]
        for entry in services:
            entry |= {"deploymentConfiguration": BREAKER} if random.random() < 0.5 else {}
        if len(services) == 2 and random.random() < 0.5:
            services[0]["dependsOn"] = ["api"]
        options = {"timeoutSeconds": 1200} | {
            key: value for key, (value, odds) in _OPTIONS.items() if random.random() < odds
        }
        request = stack(name, options=options, services=services)
        request["taskDefinitions"] = [definition(each, self._tag(), container) for each in names]
        if random.random() < 0.3:
            request["taskDefinitions"].append(definition("migrate", self._tag().replace("unhealthy", "v1")))
            request["tasks"] = [task()]
        if self.kinds.random() < self.kinds_rate:
            groups = [f"/logs/{name}", *self.kinds.choice([[], [], [], ["/logs/common"], ["/logs/common"]])]
            groups += ["/logs/by-hand"] * (self.kinds.random() < (0.5 if "adopt" in options else 0.05))
            request = kinds.with_kinds(self.kinds, request, groups, (kinds.NEW_YEAR, "rate(5 minutes)"))
        if self.routes:
            request = self._with_routes_and_providers(request)
        if self.bakes and self.bakes.random() < 0.8:
            smoke = self.bakes.choice([None, None, "v1", "v1", "v2", "crash"])
            request = bakes.with_bake(request, self.bakes.choice([30, 120, 400]), smoke)
        self._send(request | ({} if name == "own" else {"cluster": CLUSTERS[name]}))

    def _end_a_bake(self, name):
        if self.bakes.random() < 0.4:
            self._send({"action": "continue", "stack": name})
        else:
            self._tell("the alarm fires")
            bakes.fire(self.sandbox, self.bakes.choice([2, 2, 60]))

    def _with_routes_and_providers(self, request):
        """Now and then it asks for a replacement, or without `adopt` for what is the operator's."""
        random = self.routes
        for entry in request["services"]:
            if (strategy := random.choice(["ROLLING"] * 4 + list(routes.STRATEGIES))) != "ROLLING":
                settings = {"strategy": strategy} | routes.STRATEGIES[strategy]
                entry["deploymentConfiguration"] = entry.get("deploymentConfiguration", {}) | settings
        request = routes.with_routes(random, request, odds=0.85)
        covets = "adopt" not in request["options"] and random.random() < 0.08
        request["options"] |= {"allowReplace": True} if random.random() < 0.3 else {}
        for group in (each["route"]["targetGroup"] for each in request["services"] if "route" in each):
            group |= (
                {"protocolVersion": "HTTP2"} if "allowReplace" in request["options"] and random.random() < 0.3 else {}
            )
            group |= {"name": "by-hand"} if covets and random.random() < 0.5 else {}
        if request["stack"] == "own":
            request = providers.with_providers(random, request)
            request["capacityProviders"] += [provider("by-hand", targetCapacity=50)] * covets
        return request

    def deploy_again(self, name):
        earlier = [each for each in self.watch.requests.values() if each["stack"] == name and "services" in each]
        self._send(earlier[-1]) if earlier else self.deploy(name)

    def deploy_images(self, name):
        family = self.random.choice(SERVICES)
        self._send({"stack": name, "images": {f"{family}/app": f"example/{family}:{self._tag()}"}})

    def operate(self, name):
        action = self.random.choice(
            ["rollback", "rollback", "cancel", "cancel", "freeze", "unfreeze", "unfreeze", "disown"]
        )
        only = {"only": [self.random.choice(SERVICES)]} if action == "rollback" and self.random.random() < 0.3 else {}
        self._send({"action": action, "stack": name, "options": only})

    def tear_down(self, name):
        self._send({"action": "teardown", "stack": name, "options": {"timeoutSeconds": 1200}})

    def repeat(self, _):
        if self.watch.requests:
            request = self.random.choice(list(self.watch.requests.values()))
            self._tell(f"repeat {request['requestId']}")
            self.sandbox.send(request)

    def abort(self, name):
        if self.random.random() < 0.5:
            self.random.choice([self.deploy, self.deploy, self.tear_down])(name)
            self.sandbox.advance(self.random.choice([0, 2, 15, 40]))
        if running := [each["executionArn"] for each in self.sandbox.executions() if each["status"] == "RUNNING"]:
            self.aborted.append(self.random.choice(running))
            self._tell(f"abort {self.aborted[-1]}")
            self.sandbox.abort(self.aborted[-1])

    def redrive(self, name):
        if self.random.random() < 0.5:
            self.abort(name)
            self.deploy(name)
            self.sandbox.advance(self.random.choice([0, 30, 100, 400]))
        if self.aborted:
            self._tell(f"redrive {self.aborted[-1]}")
            with suppress(ClientError):
                self.sandbox.client("stepfunctions").redrive_execution(executionArn=self.aborted.pop())

    def meddle_in_a_rollout(self, name):
        self.deploy(name)
        self.sandbox.advance(self.random.choice([2, 10, 30]))
        self.meddle(name)

    def meddle(self, name):
        cluster, target = CLUSTERS[name], self.random.choice(SERVICES)
        change = self.random.choice(["scale", "deploy", "deploy", "delete", "take the name", "take the name"])
        self._tell(f"operator: {change} {cluster}/{target}")
        self.watch.note_operator(cluster, target)
        where = {"cluster": cluster, "service": target}
        with suppress(ClientError):
            if change == "scale":
                self.ecs.update_service(**where, desiredCount=3)
            elif change == "deploy":
                self.ecs.update_service(**where, taskDefinition=self.foreign_revision)
            else:
                self.ecs.delete_service(**where, force=True)
        if change == "take the name":
            self.sandbox.advance(95)
            self.watch.note_operator(cluster, target)
            with suppress(ClientError):
                settings = {"desiredCount": 1, "launchType": "FARGATE", "networkConfiguration": NETWORK}
                self.ecs.create_service(
                    cluster=cluster, serviceName=target, taskDefinition=self.foreign_revision, **settings
                )

    def _tune(self, name):
        cluster, target, tuning = CLUSTERS[name], self.kinds.choice(SERVICES), self.kinds.choice(kinds.TUNINGS)
        # Scaling of the operator's own refuses every later request that has any, so it is rare.
        if self.sandbox.scaling.target(cluster, target) or self.kinds.random() < 0.1:
            self._tell(f"operator: {tuning} {cluster}/{target}")
            kinds.tune(self.sandbox, cluster, target, tuning, self.kinds.choice(kinds.TUNED["MinCapacity"]))

    def _register(self, family, tag):
        return self.ecs.register_task_definition(**definition(family, tag))["taskDefinition"]["taskDefinitionArn"]

    def _settle(self):
        sandbox = self.sandbox
        sandbox.advance(200)  # A message whose function died comes back after the visibility time-out.
        has_ended = sandbox.until(lambda: all(each["status"] != "RUNNING" for each in sandbox.executions()), 6 * 3600)
        assert has_ended, "an execution never ends"
        self.watch.raise_first()

    def _clean_up(self):
        self._settle()
        self.sandbox.advance(400)
        for each in self.sandbox.ecs.services():
            if not any(tag["key"] == "ebbtide:stack" for tag in each["tags"]):
                with suppress(ClientError):
                    self.ecs.delete_service(cluster=each["clusterArn"], service=each["serviceName"], force=True)
        for name in (head.stack for head in self.sandbox.store.stacks.all() if head.frozen):
            self.sandbox.act("unfreeze", name)
        results = [self.sandbox.teardown(name) for name in CLUSTERS]
        # A revision that another stack relied on goes with a second teardown.
        results += [self.sandbox.teardown(each.stack) for each in results if "RevisionKept" in codes(each.warnings)]
        assert all(each.outcome == "SUCCEEDED" for each in results), [each.problems for each in results]
        self._settle()


_LOGS = {
    "logDriver": "awslogs",
    "options": {"awslogs-group": "/ecs/app", "awslogs-region": "us-east-1", "awslogs-stream-prefix": "ecs"},
}
_OPTIONS = {
    "prune": (True, 0.3),
    "force": (True, 0.1),
    "adopt": (True, 0.15),
    "onFailure": ("leave", 0.15),
    "keepRevisions": (1, 0.3),
    "expiresAfterSeconds": (200, 0.1),
}
