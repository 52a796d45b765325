"""Kill the function just before, and just after, each AWS write of a run. The run must end as if nothing happened."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ebbtide_sandbox import Kill
from tests.driver import Driver, codes
from tests.kinds.routed import BLUE_GREEN, HOST, add_group, add_rule, answer, routed
from tests.simulation import bakes, kinds, providers, routes
from tests.simulation.invariants import SECRET, Violation, Watch, is_write
from tests.stacks import LISTENER, definition, ec2_definition, ec2_service, provider, service, stack, task, web_stack


class Job(NamedTuple):
    earlier: dict | None
    request: dict
    outcome: str
    meddle: Callable | None = None
    """What happens between the two requests."""


def _shop(tag, **web):
    container = {"environment": [{"name": "TOKEN", "value": SECRET}]}
    definitions = [
        definition("web", tag, container),
        definition("api", tag.replace("missing", "v2")),
        definition("migrate"),
    ]
    services = [service("api"), service("web", dependsOn=["api"], **web)]
    return stack(taskDefinitions=definitions, services=services, tasks=[task()], options={"keepRevisions": 1})


def _agent(**fields):
    return stack(taskDefinitions=[ec2_definition()], services=[ec2_service(**fields)], options={"allowReplace": True})


def _owning(tag, scaling, days=7, *, is_on_ec2=False):
    """`web` with this scaling, one log group to keep and one to delete."""
    request = web_stack(tag, scaling=scaling, options={"allowReplace": is_on_ec2})
    if is_on_ec2:
        request |= {"taskDefinitions": [ec2_definition("web", tag)], "services": [ec2_service(scaling=scaling)]}
    kept = {"logGroupName": "/logs/kept", "retentionInDays": days, "tags": {f"days-{days}": "yes"}}
    return request | {"logGroups": [kept, {"logGroupName": "/logs/deleted", "onTeardown": "delete"}]}


def _tune(sandbox):
    for tuning in kinds.TUNINGS:
        kinds.tune(sandbox, "shop", "web", tuning)
    sandbox.advance(120)


def _refuse(sandbox):
    kinds.refuse_action(sandbox, "sale")


def _on(name, tag="v1", *, prune=False, **scaling):
    """`web` on the stack's one capacity provider."""
    web = ec2_service(launchType=None, capacityProviderStrategy=[{"capacityProvider": f"shop-{name}", "weight": 1}])
    sections = {"taskDefinitions": [ec2_definition(tag=tag)], "services": [web], "options": {"prune": prune}}
    tags = [{"key": f"release-{tag}", "value": "yes"}]
    return stack(capacityProviders=[provider(f"shop-{name}", **scaling) | {"tags": tags}], **sections)


def _route_by_hand(sandbox):
    """`web` goes behind a group and a rule of the operator's."""
    group = add_group(sandbox, "shop-web-legacy", HealthCheckPath="/up")
    add_rule(sandbox, 7, group=group)
    balancer = {"targetGroupArn": group, "containerName": "app", "containerPort": 80}
    sandbox.given(web_stack(loadBalancers=[balancer]))


def _fire_in_the_bake(sandbox):
    bakes.in_the_bake(sandbox, 60, lambda: bakes.fire(sandbox))


def _continue_the_bake(sandbox):
    bakes.in_the_bake(sandbox, 200, lambda: sandbox.send(_CONTINUE))


_CONTINUE = {"action": "continue", "stack": "shop", "requestId": "continue"}
_SCALING = {"minCapacity": 2, "maxCapacity": 6, "cpu": 70, "scheduledActions": [kinds.scheduled("peak")]}
_RESCALED = {
    "minCapacity": 3,
    "maxCapacity": 8,
    "memory": 60,
    "tags": {"team": "a"},
    "scheduledActions": [kinds.scheduled("peak", timezone="Europe/Oslo"), kinds.scheduled("sale")],
}
_OWNING = _owning("v1", _SCALING)
_TEARDOWN = {"action": "teardown", "stack": "shop", "options": {"releaseInstances": True}}
_TUNED = {
    "desiredCount": 3,
    "tags": [{"key": "team", "value": "a"}],
    "deploymentConfiguration": {"maximumPercent": 300},
}

JOBS = {
    "create": Job(None, _shop("v1"), "SUCCEEDED"),
    "update": Job(_shop("v1"), _shop("v2", **_TUNED), "SUCCEEDED"),
    "failing-update": Job(_shop("v1"), _shop("missing", **_TUNED), "ROLLED_BACK"),
    "replacement": Job(_agent(), _agent(schedulingStrategy="DAEMON", desiredCount=None), "SUCCEEDED"),
    "teardown": Job(_shop("v1"), _TEARDOWN, "SUCCEEDED"),
}
KIND_JOBS = {
    "kinds-create": Job(None, _OWNING, "SUCCEEDED"),
    "kinds-update": Job(_OWNING, _owning("v2", _RESCALED, 30), "SUCCEEDED"),
    "kinds-late-failure": Job(_OWNING, _owning("v2", _RESCALED, 30), "ROLLED_BACK", _refuse),
    "kinds-replacement": Job(_OWNING, _owning("v2", _SCALING, is_on_ec2=True), "SUCCEEDED", _tune),
    "kinds-failing-replacement": Job(_OWNING, _owning("missing", _SCALING, is_on_ec2=True), "ROLLED_BACK", _tune),
    "kinds-prune": Job(_OWNING, web_stack(options={"prune": True}), "SUCCEEDED"),
    "kinds-disown": Job(_OWNING, {"action": "disown", "stack": "shop"}, "SUCCEEDED"),
    "kinds-teardown": Job(_OWNING, _TEARDOWN, "SUCCEEDED"),
}
_ROUTED = routed(hosts=[HOST, "old.example.com"], targetGroup={"healthCheckPath": "/up", "tags": {"team": "a"}})
_REROUTED = {
    "hosts": [HOST, "new.example.com"],
    "priority": 5,
    "targetGroup": {
        "healthCheckPath": "/health",
        "attributes": {"slow_start.duration_seconds": 30},
        "tags": {"tier": "b"},
    },
}
_REPLACING = routed("v2", options={"allowReplace": True}, priority=5, targetGroup={"protocolVersion": "HTTP2"})
_SWAPPING = routed(strategy=BLUE_GREEN)
ROUTE_JOBS = {
    "route-create": Job(None, _ROUTED, "SUCCEEDED"),
    "route-update": Job(_ROUTED, routed("v2", **_REROUTED), "SUCCEEDED"),
    "route-bad-release": Job(_ROUTED, routed("missing", **_REROUTED), "ROLLED_BACK"),
    "route-blue-green": Job(_ROUTED, routed("v2", strategy=BLUE_GREEN, **_REROUTED), "SUCCEEDED"),
    "route-adoption": Job(None, routed(options={"adopt": True}), "SUCCEEDED", _route_by_hand),
    "route-replacement": Job(routed(priority=5), _REPLACING, "SUCCEEDED"),
    "route-prune": Job(_ROUTED, web_stack(options={"prune": True}), "SUCCEEDED"),
    "route-disown": Job(_SWAPPING, {"action": "disown", "stack": "shop"}, "SUCCEEDED"),
    "route-teardown": Job(_SWAPPING, _TEARDOWN, "SUCCEEDED"),
}
PROVIDER_JOBS = {
    "provider-create": Job(None, _on("spot"), "SUCCEEDED"),
    "provider-update": Job(_on("spot"), _on("spot", "v2", targetCapacity=80), "SUCCEEDED"),
    "provider-failing-move": Job(_on("spot"), _on("newer", "missing", prune=True), "ROLLED_BACK"),
    "provider-prune": Job(_on("spot"), _on("newer", prune=True), "SUCCEEDED"),
    "provider-teardown": Job(_on("spot"), {"action": "teardown", "stack": "shop"}, "SUCCEEDED"),
}
BAKE_JOBS = {
    "bake-passes": Job(web_stack(), bakes.with_bake(web_stack("v2"), 60), "SUCCEEDED"),
    "bake-alarm": Job(web_stack(), bakes.with_bake(web_stack("v2"), 120), "ROLLED_BACK", _fire_in_the_bake),
    "bake-failing-task": Job(web_stack(), bakes.with_bake(web_stack("v2"), 60, "crash"), "ROLLED_BACK"),
    "bake-continued": Job(web_stack(), bakes.with_bake(web_stack("v2"), 3600), "SUCCEEDED", _continue_the_bake),
}
JOBS |= KIND_JOBS | ROUTE_JOBS | PROVIDER_JOBS | BAKE_JOBS


def crash_points(job, apis=None):
    """Return every point, or only those at writes to these APIs."""
    indexes = [index for index, api in enumerate(_undisturbed(job)[1]) if apis is None or api in apis]
    return [(index, moment) for index in indexes for moment in ("before", "after")]


def check_crash(job, index, moment):
    ending, _, killed = _run(job, index, moment)
    if killed is None:
        raise Violation("the sweep reaches every write", f"{job} made no write {index}")
    if ending != (expected := _undisturbed(job)[0]):
        raise Violation("a crash changes nothing", f"{moment} {killed}:\n{ending}\ninstead of\n{expected}")


@cache
def _undisturbed(job):
    ending, writes, _ = _run(job, None, "before")
    assert ending["outcome"] == JOBS[job].outcome, ending
    return ending, writes


def _run(job, index, moment):
    earlier, request, _, meddle = JOBS[job]
    writes, killed = [], []

    def count_and_kill(call):
        if is_write(call):
            writes.append(call)
            if len(writes) - 1 == index:
                killed.append(f"{call.caller} {call.operation} {call.params.get('Key', '')}")
                raise Kill

    with Driver({"clusters": {"*": {"instances": 0 if job in PROVIDER_JOBS else 2}}}) as sandbox:
        if job in ROUTE_JOBS:
            sandbox.balancers.make_up_listener(LISTENER)
        if job in PROVIDER_JOBS:
            providers.add_groups(sandbox, "shop")
        if job in BAKE_JOBS:
            bakes.add_alarm(sandbox)
        watch = Watch(sandbox)
        sandbox.intercept(before=watch.check_target)
        if earlier:
            watch.requests["earlier"] = earlier
            watch.requests["earlier"] = earlier
            sandbox.given(earlier | {"requestId": "earlier"})
            sandbox.advance(10)
        if meddle:
            meddle(sandbox)
        before = _held(sandbox)
        watch.requests["swept"] = request
        if meddle is _continue_the_bake:
            watch.requests["continue"], watch.sent["continue"] = _CONTINUE, sandbox.now + 200
        stop = sandbox.intercept(**{moment: count_and_kill})
        result = sandbox.deploy(request | {"requestId": "swept"})
        stop()
        sandbox.advance(60)
        ending = {"outcome": result.outcome, "problems": codes(result.problems), "ecs": _ecs_state(sandbox)}
        ending["kinds"] = _held(sandbox)
        if meddle is _continue_the_bake and (took := result.finished_at - result.started_at).total_seconds() >= 3600:
            raise Violation("`continue` ends a bake", f"{killed}: the run took {took}")
        if job in ROUTE_JOBS:  # A register whose reply is lost uses up a revision's number.
            ending["answers"] = isinstance(answer(sandbox), set) or answer(sandbox)
        ending["released"] = sorted(each.id for each in result.released if each.type == "logGroup")
        if (meddle is _tune or result.outcome == "ROLLED_BACK") and ending["kinds"] != before:
            raise Violation("what the stack owns is restored", f"{killed}: {ending['kinds']} instead of {before}")
        if "action" not in request:
            watch.requests["repeat"] = earlier if result.outcome == "ROLLED_BACK" else request
            repeat = sandbox.deploy(watch.requests["repeat"] | {"requestId": "repeat"})
            ending["repeat"] = repeat.outcome, [change.resource for change in repeat.changes]
            sandbox.teardown(releaseInstances=True)
        watch.check_quiet()
        watch.check_nothing_owned(["shop"])
    return ending, [call.service for call in writes], killed[0] if killed else None


def _held(sandbox):
    return kinds.held(sandbox, "shop", "/logs/") | routes.held("shop") | providers.held(sandbox, "shop")


def _ecs_state(sandbox):
    """Without ids, times and revision numbers: a register whose reply is lost uses one up."""
    fields = ("status", "schedulingStrategy", "desiredCount", "runningCount", "deploymentConfiguration", "tags")
    services = {
        each["serviceName"]: (
            [each.get(field) for field in fields],
            [deployment.get("rolloutState") for deployment in each["deployments"]],
            sandbox.images(each["serviceName"]),
        )
        for each in sandbox.ecs.services()
    }
    one_off = sum(not each["group"].startswith("service:") for each in sandbox.ecs.tasks())
    return {"clusters": sandbox.ecs.active_clusters(), "services": services, "oneOffTasks": one_off}
