"""A random history: several stacks, impatient people, an operator, and an AWS that misbehaves, all from one seed."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from random import Random

from botocore.exceptions import ClientError

from ebbtide_sandbox.scenario import Switches
from tests.driver import Driver, codes
from tests.kinds.routed import add_group, add_rule
from tests.simulation import bakes, kinds, providers, usage
from tests.simulation.history_requests import CLUSTERS, PUSHED, SERVICES, Requests
from tests.simulation.history_tools import Tools
from tests.simulation.invariants import SECRET, Watch, runs_in
from tests.simulation.troubles import Troubles
from tests.stacks import LISTENER, NETWORK, definition, provider, stack

ACTIONS = 8
WEIGHTS = {
    "deploy": 6,
    "deploy_again": 2,
    "deploy_images": 2,
    "roll_back": 2,
    "operate": 2,
    "deploy_in_a_freeze": 0.5,
    "restart": 1,
    "scale": 1,
    "run_jobs": 1,
    "review": 1.5,
    "tear_down": 2,
    "use_a_tool": 1,
    "repeat": 1,
    "abort": 2,
    "redrive": 1.5,
    "meddle": 2,
    "meddle_in_a_rollout": 1.5,
}


def simulate(seed, weights=None):
    """Returns what `usage.count` does. Raises a Violation that names the seed."""
    try:
        return History(seed, weights).run()
    except Exception as error:
        error.add_note(f"Replay it with: python -m tests.simulation.soak --seed {seed}")
        raise


class History:
    def __init__(self, seed, weights=None):
        self.seed, self.random = seed, Random(seed)
        self.troubles, self.requests = Troubles(seed), Requests(seed, is_plain=bool(weights))
        self.weights = weights or WEIGHTS | ({"run_jobs": 4, "tear_down": 3} if self.requests.has_tasks else {})
        self.story, self.aborted = [], []
        self._deployed = set()

    def run(self):
        random = self.random
        scenario = {
            "switches": {name: random.random() < 0.5 for name in Switches.names()},
            "startSeconds": random.choice([5, 20, 45]),
            "drainSeconds": random.choice([10, 25, 25, 90]),
            "taskSeconds": random.choice([10, 100]),
        }
        with Driver(scenario | self.troubles.scenario, seed=self.seed) as sandbox:
            self.sandbox, self.watch = sandbox, Watch(sandbox, self.troubles.staleness)
            self.tools = Tools(sandbox, self.watch.requests)
            self._furnish()
            self.troubles.begin(sandbox)
            sandbox.intercept(before=self.watch.check_target)
            stacks = random.choice([["own"], ["left", "right"], ["own", "own", "left", "left", "right"]])
            most_open = random.choice([0, 1, 1, 1, 1, 2, 2, 2, 3, ACTIONS])
            for _ in range(ACTIONS):
                self._act(random.choice(stacks))
                self._wait_for_the_queue(most_open)
                self.watch.raise_first()
            sandbox.advance(300 if self.requests.has_bakes else 0)  # A last `continue` may not have been sent yet.
            self._settle()
            self.troubles.end()
            self._clean_up(dict.fromkeys(stacks))
            self.watch.check_quiet()
            self.watch.check_nothing_owned(set(CLUSTERS.values()))
            return usage.count(self.watch.results.values(), self.watch.requests)

    def _act(self, name):
        random, sandbox = self.random, self.sandbox
        [action] = random.choices(list(self.weights), self.weights.values())
        # Nearly all else would be refused for a stack that was never deployed.
        getattr(self, action if name in self._deployed or random.random() < 0.3 else "deploy")(name)
        if random.random() < self.requests.kinds_rate / 2:
            sandbox.call_later(random.choice([0, 5, 30, 120]), partial(self._tune, name))
        if self.requests.has_bakes and random.random() < 0.4:
            sandbox.call_later(random.uniform(0, 300), partial(self._end_a_bake, name))
        if self.requests.pins:
            sandbox.call_later(random.uniform(0, 60), partial(self.watch.push, random.choice(PUSHED)))
        pause = random.choice([0, 1, 8, 30, 70, 150, 300])
        self.troubles.maybe_upset_lambda(min(pause, 60), self._tell)
        sandbox.advance(pause)

    def _wait_for_the_queue(self, most_open):
        """A long queue spends a history's time on looks at the lock, so few histories let one grow."""
        for _ in range(120):
            if len(self._running()) <= most_open:
                return
            self.sandbox.advance(30)

    def _running(self):
        return [each["executionArn"] for each in runs_in(self.sandbox) if each["status"] == "RUNNING"]

    def _furnish(self):
        """Make what is there before the first request."""
        sandbox = self.sandbox
        self.ecs = sandbox.client("ecs")
        self.ecs.create_cluster(clusterName="shared")
        sandbox.client("logs").create_log_group(logGroupName="/logs/by-hand")
        if self.requests.has_routes:
            self._add_neighbours()
        if self.requests.has_bakes:
            bakes.add_alarm(sandbox)
        for cluster in ("own", "shared") if self.requests.has_instances else ():
            sandbox.ecs.add_instances(cluster, 2)
        for image in PUSHED if self.requests.pins else ():
            self.watch.push(image)
        self.foreign_revision = self._register("web", "by-hand")
        sandbox.ecs.set_image("example/job:*", "long-running")
        job = {"taskDefinition": self._register("job", "v1"), "networkConfiguration": NETWORK}
        self.ecs.run_task(cluster="shared", launchType="FARGATE", startedBy="operator", **job)
        sandbox.ecs.set_image("*:crash", "crash", log_lines=[f"TOKEN={SECRET}"])

    def _add_neighbours(self):
        """A listener with a rule of the operator's, and a capacity provider of the operator's."""
        self.sandbox.balancers.make_up_listener(LISTENER)
        add_rule(self.sandbox, 10_000, "by-hand.example.com", add_group(self.sandbox, "by-hand"))
        providers.add_groups(self.sandbox, "own")
        self.sandbox.ecs.add_auto_scaling_group("by-hand", cluster="own")
        self.ecs.create_capacity_provider(**provider("by-hand"))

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
        return identity

    def _tell(self, what):
        self.story.append((round(self.sandbox.now % 100_000, 1), what))

    def deploy(self, name):
        self._deployed.add(name)
        self._send(self.requests.deploy(name))

    def _end_a_bake(self, name):
        if self.random.random() < 0.4:
            self._send({"action": "continue", "stack": name})
        else:
            self._tell("the alarm fires")
            bakes.fire(self.sandbox, self.random.choice([2, 2, 60]))

    def deploy_again(self, name):
        earlier = [each for each in self.watch.requests.values() if each["stack"] == name and "services" in each]
        self._send(earlier[-1]) if earlier else self.deploy(name)

    def deploy_images(self, name):
        self._send(self._images(name))

    def roll_back(self, name):
        self._send(self._rollback(name))

    def operate(self, name):
        self._send({"action": self.random.choice(["cancel", "cancel", "freeze", "unfreeze", "disown"]), "stack": name})

    def deploy_in_a_freeze(self, name):
        self._await(self._send({"action": "freeze", "stack": name}))
        request = self.requests.deploy(name) | {"reason": "The fix"}
        self._send(_with_options(request, overrideFreeze=True) if self.random.random() < 0.7 else request)
        self.sandbox.advance(self.random.choice([0, 30, 150]))
        self._send({"action": "unfreeze", "stack": name})

    def restart(self, name):
        self._send(self._restart(name))

    def scale(self, name):
        self._send(self._scale(name))

    def run_jobs(self, name):
        whole = {"like": self.random.choice(SERVICES), "command": ["repair"]}
        task = self.random.choice(["report"] * 4 * self.requests.has_tasks + ["migrate", whole, whole])
        for _ in range(self.random.choice([1, 1, 2])):
            self._send({"action": "run", "stack": name, "task": task})
            self.sandbox.advance(self.random.choice([0, 5, 40]))

    def review(self, name):
        """Make a dry run, and send the request with its plan. Something may come between."""
        others = [self._images, self._rollback, self._restart, self._scale, self._teardown]
        request = self.random.choice([self.requests.deploy] * 5 + others)(name)
        plan = self._await(self._send(_with_options(request, dryRun=True)))
        if self.random.random() < 0.3:
            self.random.choice([self.deploy_images, self.meddle])(name)
        if plan and plan.plan_id:
            self._send(_with_options(request, plan=plan.plan_id))

    def tear_down(self, name):
        self._send(self._teardown(name))

    def use_a_tool(self, name):
        """It deploys, and may later destroy."""
        tool = self.random.choice([self.tools.cloudformation, self.tools.terraform])
        request = self.requests.deploy(name)
        request["options"]["timeoutSeconds"] = 900  # With a rollback and a bake it must fit CloudFormation's hour.
        for each in [request, None][: self.random.randint(1, 2)]:
            self._tell((each or {"action": "teardown", "stack": name}) | {"through": tool.__name__})
            tool(name, each)
            self.sandbox.advance(self.random.choice([30, 300]))

    def _images(self, name):
        family = self.random.choice(SERVICES)
        return {"stack": name, "images": {f"{family}/app": f"example/{family}:{self.requests.tag()}"}}

    def _rollback(self, name):
        succeeded = (each for each in self.watch.results.values() if (each.stack, each.outcome) == (name, "SUCCEEDED"))
        releases = [each.run_id for each in succeeded if "services" in self.watch.requests.get(each.request_id, {})]
        options = self._maybe(0.3, only=[self.random.choice(SERVICES)]) | self._maybe(0.1, freeze=True)
        options |= self._maybe(0.4, to=self.random.choice(releases)) if releases else {}
        return {"action": "rollback", "stack": name, "options": options}

    def _restart(self, name):
        options = {"timeoutSeconds": 1200} | self._maybe(0.5, only=[self.random.choice(SERVICES)])
        return {"action": "restart", "stack": name, "options": options}

    def _scale(self, name):
        """The count becomes a scaled service's minimum, whose value must show that no deploy set it."""
        count = self.random.choice(kinds.TUNED["MinCapacity"] if self.requests.kinds_rate else (1, 3, 4))
        counts = {self.random.choice(SERVICES): count}
        return {"action": "scale", "stack": name, "counts": counts, "options": {"timeoutSeconds": 600}}

    def _teardown(self, name):
        options = {"timeoutSeconds": 1200} | self._maybe(0.15, skipTasks=True)
        options |= self._maybe(0.3, evict=[self.random.choice(["web", "a*"])])
        options |= self._maybe(0.7 * self.requests.has_instances, releaseInstances=True)
        return {"action": "teardown", "stack": name, "options": options}

    def _maybe(self, odds, **options):
        return options if self.random.random() < odds else {}

    def _await(self, identity):
        """Return the request's result, if that comes within five minutes."""

        def result():
            return next((each for each in self.watch.results.values() if each.request_id == identity), None)

        self.sandbox.until(result, 300)
        return result()

    def repeat(self, _):
        if self.watch.sent:
            request = self.watch.requests[self.random.choice(list(self.watch.sent))]
            self._tell(f"repeat {request['requestId']}")
            self.sandbox.send(request)

    def abort(self, name):
        if self.random.random() < 0.5:
            self.random.choice([self.deploy, self.deploy, self.tear_down])(name)
            self.sandbox.advance(self.random.choice([0, 2, 15, 40]))
        if running := self._running():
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
        cluster, target, tuning = CLUSTERS[name], self.random.choice(SERVICES), self.random.choice(kinds.TUNINGS)
        # Scaling of the operator's own refuses every later request that has any, so it is rare.
        if self.sandbox.scaling.target(cluster, target) or self.random.random() < 0.1:
            self._tell(f"operator: {tuning} {cluster}/{target}")
            kinds.tune(self.sandbox, cluster, target, tuning, self.random.choice(kinds.TUNED["MinCapacity"]))

    def _register(self, family, tag):
        return self.ecs.register_task_definition(**definition(family, tag))["taskDefinition"]["taskDefinitionArn"]

    def _settle(self):
        sandbox = self.sandbox
        sandbox.advance(200)  # A message whose function died comes back after the visibility time-out.
        has_ended = sandbox.until(lambda: all(each["status"] != "RUNNING" for each in sandbox.executions()), 6 * 3600)
        assert has_ended, "an execution never ends"
        self.watch.raise_first()

    def _clean_up(self, stacks):
        self._settle()
        self.sandbox.advance(400)
        for each in self.sandbox.ecs.services():
            if not any(tag["key"] == "ebbtide:stack" for tag in each["tags"]):
                with suppress(ClientError):
                    self.ecs.delete_service(cluster=each["clusterArn"], service=each["serviceName"], force=True)
        for name in (head.stack for head in self.sandbox.store.stacks.all() if head.frozen):
            self.sandbox.act("unfreeze", name)
        results = [self._tear_down_for_good(name) for name in stacks]
        # A revision that another stack relied on goes with a second teardown.
        results += [self.sandbox.teardown(each.stack) for each in results if "RevisionKept" in codes(each.warnings)]
        assert all(each.outcome == "SUCCEEDED" for each in results), [each.problems for each in results]
        self._settle()

    def _tear_down_for_good(self, name):
        """Do what the remedies say about protection and a teardown task that fails."""

        def play(request):
            identity = f"last-{len(self.watch.requests)}"
            self.watch.requests[identity] = request
            return self.sandbox.deploy(request | {"requestId": identity})

        options = {"releaseInstances": True} if self.requests.has_instances else {}
        teardown = {"action": "teardown", "stack": name, "options": options}
        result = play(teardown)
        if codes(result.problems) == ["StackProtected"]:
            cluster = {} if name == "own" else {"cluster": CLUSTERS[name]}
            play(stack(name, options={"protect": False}, services=[]) | cluster)
            result = play(teardown)
        if result.problems and all(each.resource.startswith("task/") for each in result.problems):
            result = play(_with_options(teardown, skipTasks=True))
        return result


def _with_options(request, **options):
    return request | {"options": request.get("options", {}) | options}
