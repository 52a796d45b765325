"""How soon the verdict follows ECS, and how many calls that takes. All in virtual time."""

from benchmarks.figures import RATIO, SECONDS, Figure, Section
from benchmarks.traces import Trace, fleet, rollouts_take, settled_at, trace
from tests import stacks
from tests.driver import Driver

EVENT_DELAY_SECONDS = 1


def measure() -> Section:
    named, tripped = missing_image()
    prompt, lingering = drain_lags(stop_seconds=0), drain_lags(stop_seconds=5)
    return Section(
        [
            Figure("Lag from ECS settling to the stored verdict", worst_lag(0), SECONDS, EVENT_DELAY_SECONDS + 1),
            Figure("The same with every event lost", worst_lag(1), SECONDS, 30),
            Figure("Lag from a drain's end to the stored verdict, tasks gone with it", max(prompt), SECONDS, 5),
            Figure("The same for a 20 s drain whose tasks stop 5 s later", lingering[0], SECONDS, 5),
            Figure("With such tasks at worst, for drains of 20 to 23 s", max(lingering), SECONDS, 5),
            Figure("ECS calls, one service, 120 s rollout", update(1, 120).ecs_calls, most=17),
            Figure("AWS calls of all kinds, one service, 20 s rollout", len(update(1, 20).calls), most=60),
            Figure("The same for a 120 s rollout", len(update(1, 120).calls)),
            Figure("ECS calls, three services, 20 s rollout", update(3, 20).ecs_calls, most=36),
            Figure("From a missing image's deploy to its named cause", named, SECONDS),
            Figure("From the same deploy until ECS's breaker trips", tripped, SECONDS),
            Figure("The first as a share of the second", named / tripped, RATIO, 1 / 3),
        ]
    )


def update(services: int, seconds: float) -> Trace:
    with Driver() as sandbox:
        sandbox.given(fleet(services, "v1"))
        sandbox.advance(60)
        rollouts_take(sandbox, seconds)
        return trace(sandbox, fleet(services, "v2"))


def worst_lag(drop: float, lengths: range = range(20, 51)) -> float:
    """A lag depends on where between two polls ECS settles, so the rollouts' lengths cover a whole interval."""
    lags = []
    with Driver({"events": {"drop": drop, "delaySeconds": EVENT_DELAY_SECONDS}}) as sandbox:
        sandbox.given(fleet(1, "v1"))
        for seconds in lengths:
            rollouts_take(sandbox, seconds + 0.05)
            lags.append(trace(sandbox, fleet(1, f"v{seconds}")).stored_at - settled_at(sandbox))
    return max(lags)


def drain_lags(stop_seconds: float) -> list[float]:
    """Likewise, drains of 20 to 23 s cover a whole interval."""
    return [drain_lag(20 + tenths / 10, stop_seconds) for tenths in range(0, 30, 3)]


def drain_lag(seconds: float, stop_seconds: float) -> float:
    """From the drain's end until the teardown's result is stored. The tasks outlive the drain by `stop_seconds`."""
    with Driver({"drainSeconds": seconds, "stopSeconds": stop_seconds}) as sandbox:
        sandbox.given(fleet(1, "v1"))
        teardown = trace(sandbox, {"action": "teardown", "stack": "shop"})
        return teardown.stored_at - teardown.time_of("DeleteService") - seconds


def missing_image() -> tuple[float, float]:
    """Seconds until Ebbtide names the cause, and until the breaker trips when nobody steps in."""
    with Driver() as sandbox:
        sandbox.given(stacks.web_stack("v1", deploymentConfiguration=stacks.BREAKER))
        failed = trace(sandbox, stacks.web_stack("missing", deploymentConfiguration=stacks.BREAKER), "ROLLED_BACK")
        named = failed.noted_at(sandbox, "ImageNotFound") - failed.sent_at

        definition = sandbox.ecs.call("RegisterTaskDefinition", stacks.definition("alone", "missing"))["taskDefinition"]
        sandbox.ecs.call("RegisterTaskDefinition", stacks.definition("alone", "v1"))
        service = stacks.service("alone", cluster="shop", deploymentConfiguration=stacks.BREAKER)
        sandbox.ecs.call("CreateService", service)
        sandbox.advance(60)
        change = {"cluster": "shop", "service": "alone", "taskDefinition": definition["taskDefinitionArn"]}
        sandbox.ecs.call("UpdateService", change)
        began = sandbox.now
        if not sandbox.until(
            lambda: any(e["rolloutState"] == "FAILED" for e in sandbox.service("alone")["deployments"])
        ):
            raise RuntimeError("The breaker never tripped.")
        return named, sandbox.now - began
