"""The deploy requests of a random history. The seed decides which features they may have."""

from random import Random

from tests.promoted import ECR
from tests.simulation import bakes, kinds, providers, routes
from tests.simulation.invariants import BAD_TAGS, SECRET
from tests.stacks import BREAKER, behind, definition, like, logging_to, provider, service, stack, task

# Two stacks compete for names in a cluster that neither owns. All three share task definition families.
CLUSTERS = {"own": "own", "left": "shared", "right": "shared"}
SERVICES = ("web", "api")
PUSHED = [f"{ECR}/{name}:v{number}" for name in SERVICES for number in range(1, 5)]
_OPTIONS = {
    "prune": (True, 0.3),
    "force": (True, 0.1),
    "adopt": (True, 0.15),
    "onFailure": ("leave", 0.15),
    "keepRevisions": (1, 0.3),
    "expiresAfterSeconds": (200, 0.1),
    "skipTasks": (True, 0.08),
    "preserve": ([], 0.05),
    "reveal": (["LOG_*"], 0.1),
}


class Requests:
    def __init__(self, seed, is_plain=False):
        """Plain requests have no bakes, jobs, instances, pinned images or protection."""
        random = self._random = Random(f"requests {seed}")
        self.kinds_rate = random.choice([0, 0, 0.6, 0.9])
        self.has_routes = routes.are_drawn(seed)
        self.has_bakes = bakes.are_drawn(seed) and not is_plain
        self.has_tasks, self.has_instances, self.shifts_traffic, self.pins, self.protects = (
            random.random() < odds and not is_plain for odds in (0.4, 0.3, 0.15, 0.15, 0.2)
        )
        self._capacities = {}

    def tag(self):
        return self._random.choice(BAD_TAGS) if self._random.random() < 0.2 else f"v{self._random.randint(1, 4)}"

    def deploy(self, name):
        random = self._random
        names = random.choice([SERVICES, SERVICES, SERVICES[:1], SERVICES[1:]])
        services = [self._service(name, each) for each in names]
        if len(services) == 2 and random.random() < 0.5:
            services[0]["dependsOn"] = ["api"]
        request = stack(name, options=self._options(), services=services, tasks=[])
        request["taskDefinitions"] = [self._definition(each) for each in names]
        if random.random() < 0.3:
            request["taskDefinitions"].append(definition("migrate", self.tag().replace("unhealthy", "v1")))
            request["tasks"].append(task(ifChanged=random.choice([None, list(names)])))
        if self.has_tasks:
            self._add_tasks(request, names[0])
        if random.random() < self.kinds_rate:
            groups = [f"/logs/{name}", *random.choice([[], [], [], ["/logs/common"], ["/logs/common"]])]
            groups += ["/logs/by-hand"] * (random.random() < (0.5 if "adopt" in request["options"] else 0.05))
            request = kinds.with_kinds(random, request, groups, (kinds.NEW_YEAR, "rate(5 minutes)"))
        if self.has_routes:
            request = self._with_routes_and_providers(request)
        if self.has_bakes and random.random() < 0.8:
            smoke = random.choice([None, None, "v1", "v1", "v2", "crash"])
            request = bakes.with_bake(request, random.choice([30, 120, 400]), smoke)
        return request | ({} if name == "own" else {"cluster": CLUSTERS[name]})

    def _options(self):
        random = self._random
        options = {key: value for key, (value, odds) in _OPTIONS.items() if random.random() < odds}
        options |= {"pinImages": True} if self.pins and random.random() < 0.7 else {}
        options |= {"protect": random.random() < 0.75} if self.protects and random.random() < 0.5 else {}
        may_replace = self.has_routes or self.has_instances
        options |= {"allowReplace": True} if may_replace and random.random() < 0.3 else {}
        return options | {"timeoutSeconds": 1200}

    def _definition(self, name):
        variables = {"TOKEN": SECRET} | ({"LOG_LEVEL": "debug"} if self._random.random() < 0.1 else {})
        container = {
            "environment": [{"name": key, "value": value} for key, value in variables.items()],
            "logConfiguration": logging_to("/ecs/app"),
            "healthCheck": {"command": ["CMD", "true"]},
        }
        tag = self.tag()
        container |= {"image": f"{ECR}/{name}:{tag}"} if self.pins and tag not in BAD_TAGS else {}
        return definition(name, tag, container, requiresCompatibilities=["EC2", "FARGATE"])

    def _service(self, stack_name, name):
        random = self._random
        fields = {"desiredCount": random.randint(1, 2)} | self._capacity(stack_name, name)
        settings = BREAKER if random.random() < 0.5 else {}
        may_shift = (self.has_routes or self.shifts_traffic) and "schedulingStrategy" not in fields
        if may_shift and random.random() < 0.4:
            strategy = random.choice([each for each in routes.STRATEGIES if each != "ROLLING"])
            settings = settings | {"strategy": strategy} | routes.STRATEGIES[strategy]
        if may_shift and not self.has_routes:
            group = f"{stack_name}-{name}"
            fields["loadBalancers"] = [behind(group)[0] | {"advancedConfiguration": routes.traffic_shifting(group)}]
        return service(name, deploymentConfiguration=settings or None, **fields)

    def _capacity(self, stack_name, name):
        """A service mostly stays on its capacity, since a move may need a replacement."""
        choices = [{}]
        if self.has_instances:
            choices.append({"launchType": "EC2"})
            # A daemon's address has gaps, and a blocked teardown may leave the stack's own cluster without instances.
            if stack_name != "own" and not self.has_routes:
                choices.append({"launchType": "EC2", "schedulingStrategy": "DAEMON", "desiredCount": None})
            if stack_name == "own" and self.has_routes:
                strategy = [{"capacityProvider": "own-spot", "weight": 1}]
                choices += [{"launchType": None, "capacityProviderStrategy": strategy}] * 2
        if (stack_name, name) not in self._capacities or self._random.random() < 0.1:
            self._capacities[stack_name, name] = self._random.choice(choices)
        return self._capacities[stack_name, name]

    def _add_tasks(self, request, service_name):
        random = self._random
        timing = random.choice([{"when": "manual"}] * 2 + [{"schedule": "rate(10 minutes)"}, _TWICE_AN_HOUR])
        if random.random() < 0.85:
            request["tasks"].append(like("report", service_name, timeoutSeconds=random.choice([60, 600]), **timing))
        if random.random() < 0.7:
            request["taskDefinitions"].append(definition("drop", random.choice(["v1", "v1", "v2", "crash"])))
            request["tasks"] += [
                like("export", service_name, when="teardown"),
                task("drop", when="teardown", container="app"),
            ]

    def _with_routes_and_providers(self, request):
        """Now and then it asks for a replacement, or without `adopt` for what is the operator's."""
        random, options = self._random, request["options"]
        request = routes.with_routes(random, request, odds=0.85)
        covets = "adopt" not in options and random.random() < 0.08
        for group in (each["route"]["targetGroup"] for each in request["services"] if "route" in each):
            group |= {"protocolVersion": "HTTP2"} if "allowReplace" in options and random.random() < 0.3 else {}
            group |= {"name": "by-hand"} if covets and random.random() < 0.5 else {}
        if request["stack"] == "own":
            used = ["own-spot" for each in request["services"] if "capacityProviderStrategy" in each]
            request = providers.with_providers(random, request, used)
            request["capacityProviders"] += [provider("by-hand", targetCapacity=50)] * covets
        return request


_TWICE_AN_HOUR = {"schedule": "cron(10,40 * * * ? *)", "timeZone": "Europe/Oslo"}
