"""The right release: after any history of deploys and rollbacks, each service runs what a short model says."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from ebbtide.model.result import Result
from tests.driver import Driver, codes
from tests.simulation import providers, routes
from tests.simulation.invariants import Violation
from tests.simulation.kinds import TRACKING
from tests.stacks import LISTENER, definition, service, stack

SERVICES = ("web", "worker")
ACTIONS = 11


class Model:
    """A release is a dict from each service to its image's tag, or to `TAG@TARGET` if it has scaling."""

    def __init__(self):
        self.releases = []  # With the deploy that made each, if one did, and the services that it was about.
        self.escaped = set()

    def succeed(self, release, deploy=None, names=SERVICES):
        self.releases.append((release, deploy, names))
        self.escaped -= set(release.items())

    def choose(self, only, open_deploys, running):
        """Return what must run after a rollback, or None if there is nothing to go back to."""
        current = self.releases[-1][0]
        ended = [(release, names) for release, deploy, names in self.releases if deploy not in open_deploys]
        last_success = {name: release[name] for release, names in ended for name in names}
        left = {name for name in current if running[name] != current[name]}

        def pick(names, is_interrupting):
            for release in [last_success] if is_interrupting else [each for each, *_ in reversed(self.releases)]:
                states = {name: release[name] for name in names}
                is_other = any(current[name] != tag for name, tag in states.items())
                if is_interrupting or (is_other and self.escaped.isdisjoint(states.items())):
                    return states
            return None

        if not only:
            return pick(SERVICES, bool(open_deploys or left))
        picks = [pick([name], name in left or any(name in each.changes for each in open_deploys)) for name in only]
        return None if None in picks else current | {name: tag for each in picks for name, tag in each.items()}

    def roll_back(self, release, names, open_deploys, running):
        passed = [running, self.releases[-1][0], *(each for each, deploy, _ in self.releases if deploy in open_deploys)]
        self.escaped |= {(name, each[name]) for each in passed for name in names}
        self.succeed(release, names=names)


@dataclass(eq=False)
class Sent:
    at: float
    request: dict
    tags: dict | None
    """What a deploy asks for. None for a rollback."""
    changes: set = field(default_factory=set)
    outcome: str = ""
    problems: list = field(default_factory=list)
    ended_at: float = 0
    held: dict = field(default_factory=dict)
    """The tag of each service's task definition in ECS when the run ended, and below those of its running tasks."""
    serving: dict = field(default_factory=dict)


def check(seed):
    random = Random(seed)
    targets = Random(f"kinds {seed}") if seed % 2 else None
    with Driver({"callSeconds": random.choice([0, 0.02]), "coldStartSeconds": random.choice([0, 1])}) as sandbox:
        history = []
        sandbox.balancers.make_up_listener(LISTENER)
        providers.add_groups(sandbox, "shop")
        watch = sandbox.balancers.watch(LISTENER, routes.host_of("web"))
        sandbox.intercept(after=lambda call: _note_ending(sandbox, history, call))
        sandbox.deliveries.messages(delay=random.choice([0, 0, 12]))
        for index in range(ACTIONS):
            request, tags = _next_request(random, targets, is_first=index == 0)
            if routes.are_drawn(seed) and "services" in request:
                request = _with_route_and_provider(request)
            history.append(Sent(sandbox.now + 0.002, request, tags))
            sandbox.send(request | {"requestId": str(index)})
            gap = random.choice([0.5, 3, 10, 27, None, None, None])
            if gap and index:
                sandbox.advance(gap)
            else:
                assert sandbox.until(lambda: all(each.outcome for each in history), 7200)
                sandbox.advance(10)
        assert sandbox.until(lambda: all(each.outcome for each in history), 7200)
    try:
        _compare(history)
        if watch.outages:
            raise Violation("a route keeps answering", watch.outages)
    except Violation as violation:
        for each in history:
            asked = f"{each.at % 10_000:.1f} {each.tags or 'rollback'} {each.request['options']}"
            violation.add_note(f"{asked}: {each.outcome} at {each.ended_at % 10_000:.1f}, leaving {each.held}")
        raise
    return Counter(str(each.outcome) for each in history)


def _next_request(random, targets, *, is_first):
    kind = "whole" if is_first else random.choice(["whole", "whole", "images", "images", "all", "all", "only", "only"])
    if kind in ("all", "only"):
        only = {"only": random.choice([["web"], ["worker"], ["web", "worker"]])} if kind == "only" else {}
        return {"action": "rollback", "stack": "shop", "options": only | {"onFailure": "rollback"}}, None
    names = SERVICES if kind == "whole" else [random.choice(SERVICES)]
    tags = {name: random.choice(["1", "2", "3"] * 3 + ([] if is_first else ["missing"])) for name in names}
    options = {"onFailure": random.choice(["rollback", "rollback", "leave"])}
    if kind == "images":
        images = {f"{name}/app": f"example/{name}:{tag}" for name, tag in tags.items()}
        return {"stack": "shop", "images": images, "options": options}, tags
    definitions = [definition(name, tag) for name, tag in tags.items()]
    services = [service(name, desiredCount=1) for name in SERVICES]
    for entry in services if targets else ():
        entry["scaling"] = {"minCapacity": 1, "maxCapacity": 6, "cpu": targets.choice([50, 70])}
        tags[entry["serviceName"]] += f"@{entry['scaling']['cpu']}"
    return stack(options=options, taskDefinitions=definitions, services=services), tags


def _with_route_and_provider(request):
    """They are the same in every release, since the model tells releases apart by images and scaling."""
    random = Random(0)
    web, worker = request["services"]
    return providers.with_providers(
        random, request | {"services": [routes.with_route(random, web), worker]}, ["shop-spot"]
    )


def _note_ending(sandbox, history, call):
    if call.operation != "PutObject" or call.error or not call.params["Key"].endswith("/result.json"):
        return
    result = Result.model_validate_json(call.params["Body"])
    sent = history[int(result.request_id)]
    sent.outcome, sent.ended_at = result.outcome, result.finished_at.timestamp()
    sent.problems = codes(result.problems)
    for name in SERVICES:
        described = sandbox.ecs.peek(
            "DescribeTaskDefinition", {"taskDefinition": sandbox.service(name)["taskDefinition"]}
        )
        sent.held[name] = described["taskDefinition"]["containerDefinitions"][0]["image"].rpartition(":")[2]
        sent.serving[name] = "+".join(sorted(image.rpartition(":")[2] for image in sandbox.images(name)))
        answer = sandbox.balancers.answer(LISTENER, routes.host_of(name))
        if answer.status != 404 and answer.revisions != {sandbox.service(name)["taskDefinition"].rpartition("/")[2]}:
            sent.serving[name] += f", but its route gives {answer}"
        if policy := sandbox.scaling.policies("shop", name).get("cpu"):
            target = f"@{policy[TRACKING]['TargetValue']:.0f}"
            sent.held[name] += target
            sent.serving[name] += target


def _compare(history):
    model, cancellers = Model(), []
    for index, sent in enumerate(history):
        earlier = history[:index]
        current = model.releases[-1][0] if model.releases else {}
        # A run that never held the lock saw ECS in the middle of another's work.
        ended = [each for each in earlier if each.ended_at <= sent.ended_at and each.outcome != "REJECTED"]
        # A deploy that is cancelled in the queue would have found what the rollback ahead of it leaves.
        ahead = [each for each in earlier if not each.tags and each.outcome == "SUCCEEDED" and each.ended_at > sent.at]
        ended += ahead if sent.outcome == "CANCELLED" else []
        running = max(ended, key=lambda each: each.ended_at).held if ended else {}
        is_green = sent.outcome in ("SUCCEEDED", "UNCHANGED")
        if sent.tags:
            wanted = current | {name: _with_target(tag, current.get(name, "")) for name, tag in sent.tags.items()}
            sent.changes = {name for name, tag in wanted.items() if {current.get(name), running.get(name)} != {tag}}
            _require(not is_green or sent.serving == wanted, f"request {index} must leave {wanted}")
            if is_green:
                model.succeed(wanted, sent)
            continue
        only = sent.request["options"].get("only")
        open_deploys = [each for each in earlier if each.tags and each.ended_at > sent.at - 0.001]
        wanted = model.choose(only, open_deploys, running)
        if is_green:
            _require(sent.serving == sent.held == wanted, f"request {index} must leave {wanted}, not {sent.serving}")
            model.roll_back(wanted, only or SERVICES, open_deploys, running)
            cancellers += open_deploys
        elif ahead and open_deploys and (sent.outcome, sent.problems) == ("FAILED", ["NoRelease"]):
            # It had a release when it cancelled them, and the rollback ahead of it took that one.
            _require(wanted is None and sent.held == current, f"request {index} must leave {wanted}")
            cancellers += open_deploys
        else:
            leaving = [each for each in open_deploys if each.request["options"]["onFailure"] == "leave"]
            others = {name for name in set(SERVICES) - set(only or SERVICES) if running[name] != current[name]}
            others |= {name for each in leaving for name in each.changes} - set(only or SERVICES)
            _require(sent.outcome == "REJECTED" and (wanted is None or others), f"request {index} must leave {wanted}")
    for index, sent in enumerate(history):
        _require(sent.outcome != "CANCELLED" or sent in cancellers, f"a refused rollback cancelled request {index}")


def _with_target(tag, current):
    """An `images` request leaves the scaling as it is."""
    return tag if "@" in tag else tag + "".join(current.partition("@")[1:])


def _require(holds, detail):
    if not holds:
        raise Violation("the right release", detail)
