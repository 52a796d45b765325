"""Kill the function just before, and just after, each AWS write of a run. The run must end as if nothing happened."""

from functools import cache

from ebbtide_sandbox import Kill
from tests.driver import Driver, codes
from tests.simulation.invariants import SECRET, Violation, Watch, is_write
from tests.stacks import definition, ec2_definition, ec2_service, service, stack, task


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


_TUNED = {
    "desiredCount": 3,
    "tags": [{"key": "team", "value": "a"}],
    "deploymentConfiguration": {"maximumPercent": 300},
}

JOBS = {
    "create": (None, _shop("v1"), "SUCCEEDED"),
    "update": (_shop("v1"), _shop("v2", **_TUNED), "SUCCEEDED"),
    "failing-update": (_shop("v1"), _shop("missing", **_TUNED), "ROLLED_BACK"),
    "replacement": (_agent(), _agent(schedulingStrategy="DAEMON", desiredCount=None), "SUCCEEDED"),
    "teardown": (_shop("v1"), {"action": "teardown", "stack": "shop"}, "SUCCEEDED"),
}


def crash_points(job):
    return [(index, moment) for index in range(_undisturbed(job)[1]) for moment in ("before", "after")]


def check_crash(job, index, moment):
    ending, _, killed = _run(job, index, moment)
    if killed is None:
        raise Violation("the sweep reaches every write", f"{job} made no write {index}")
    if ending != (expected := _undisturbed(job)[0]):
        raise Violation("a crash changes nothing", f"{moment} {killed}:\n{ending}\ninstead of\n{expected}")


@cache
def _undisturbed(job):
    ending, writes, _ = _run(job, None, "before")
    assert ending["outcome"] == JOBS[job][2], ending
    return ending, writes


def _run(job, index, moment):
    earlier, request, _ = JOBS[job]
    writes, killed = [], []

    def count_and_kill(call):
        if is_write(call):
            writes.append(call)
            if len(writes) - 1 == index:
                killed.append(f"{call.caller} {call.operation} {call.params.get('Key', '')}")
                raise Kill

    with Driver({"clusters": {"*": {"instances": 2}}}) as sandbox:
        watch = Watch(sandbox)
        sandbox.intercept(before=watch.check_target)
        if earlier:
            sandbox.given(earlier)
            sandbox.advance(10)
        watch.requests["swept"] = request
        stop = sandbox.intercept(**{moment: count_and_kill})
        result = sandbox.deploy(request | {"requestId": "swept", "options": _options(request)})
        stop()
        sandbox.advance(60)
        ending = {"outcome": result.outcome, "problems": codes(result.problems), "ecs": _ecs_state(sandbox)}
        if request.get("action") != "teardown":
            repeat = sandbox.deploy(earlier if result.outcome == "ROLLED_BACK" else request)
            ending["repeat"] = repeat.outcome, [change.resource for change in repeat.changes]
            sandbox.teardown(releaseInstances=True)
        watch.check_quiet()
        watch.check_nothing_owned(["shop"])
    return ending, len(writes), killed[0] if killed else None


def _options(request):
    return {"releaseInstances": True} if request.get("action") == "teardown" else request["options"]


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
