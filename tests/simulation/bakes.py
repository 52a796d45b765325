"""What a request needs to prove itself: a task after the rollout, an alarm and a bake."""

from tests.stacks import definition, task

ALARM = "composite"
SMOKE = "smoke"


def are_drawn(seed):
    return seed % 5 == 4


def add_alarm(sandbox):
    sandbox.alarms.add("errors")
    sandbox.alarms.add_composite(ALARM, "ALARM(errors)")


def fire(sandbox, seconds=2):
    """By default it clears long before the next look."""
    sandbox.alarms.set("errors", "ALARM")
    sandbox.call_later(seconds, lambda: sandbox.alarms.set("errors", "OK"))


def with_bake(request, seconds, smoke="v1"):
    """`smoke` is the image tag of the task that runs after the rollout, or None."""
    request = request | {"options": request["options"] | {"bakeSeconds": seconds, "alarms": [ALARM]}}
    if smoke:
        request["taskDefinitions"] = [*request["taskDefinitions"], definition(SMOKE, smoke)]
        request["tasks"] = [*request.get("tasks", []), task(SMOKE, when="after")]
    return request


def smoke_tasks(sandbox):
    return [each for each in sandbox.ecs.tasks() if each["group"] == f"family:{SMOKE}"]


def in_the_bake(sandbox, seconds, action):
    """Act this long after the next `after` task is started. It takes under a minute."""

    def note(call):
        if starts_smoke(call):
            stop()
            sandbox.call_later(seconds, action)

    stop = sandbox.intercept(after=note)


def starts_smoke(call):
    return call.operation == "RunTask" and f"/{SMOKE}:" in call.params["taskDefinition"]
