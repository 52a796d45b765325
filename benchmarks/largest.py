"""The largest request that is allowed, and a large one with scaling and routes."""

import json

from benchmarks import CALL_SECONDS
from benchmarks.figures import RATIO, SECONDS, Figure, Section, table
from benchmarks.layer import Layer
from benchmarks.replays import Recorder
from benchmarks.scale import LARGE, ROLLOUT_SECONDS, START_SECONDS, written_after
from benchmarks.traces import Trace, fleet, rollouts_take, trace, with_preflight
from ebbtide.model.base import Json
from tests import stacks
from tests.driver import Driver

MOST, ROUTES = 1000, 50


def measure(layer: Layer) -> Section:
    floors = {"create": written_after(LARGE) + START_SECONDS, "update": written_after(LARGE) + ROLLOUT_SECONDS}
    title = f"{LARGE} services with scaling and {ROUTES} routes"
    figures, rows = [], []
    for call_seconds in (0, CALL_SECONDS):
        for action, run in _with_scaling_and_routes(call_seconds).items():
            name = f"{action}, {1000 * call_seconds:.0f} ms a call"
            seconds = run.stored_at - run.sent_at
            figures.append(Figure(f"{title}, {name}: time over the floor", seconds / floors[action], RATIO, 1.3))
            rows.append([name.capitalize(), f"{seconds:.0f} s", f"{floors[action]:.0f} s", f"{len(run.calls):,}"])
    return Section([*figures, *_most_services(layer)], [table((title, "Time", "Floor", "AWS calls"), rows)])


def _with_scaling_and_routes(call_seconds: float) -> dict[str, Trace]:
    def request(tag: str) -> Json:
        request = fleet(LARGE, tag)
        for number, service in enumerate(request["services"]):
            service["scaling"] = {"minCapacity": 2, "maxCapacity": 10, "cpu": 70}
            if number < ROUTES:
                service["route"] = stacks.route(f"{service['serviceName']}.example.com")
        return request

    with Driver({"callSeconds": call_seconds}) as sandbox:
        sandbox.balancers.make_up_listener(stacks.LISTENER)
        created = trace(sandbox, request("v1"))
        sandbox.advance(60)
        rollouts_take(sandbox, ROLLOUT_SECONDS)
        return {"create": created, "update": trace(sandbox, request("v2"))}


def _uploaded(sandbox: Driver, tag: str) -> Json:
    """The request is too large for a message."""
    body = json.dumps(with_preflight(sandbox, fleet(MOST, tag))).encode()
    return {"requestUri": sandbox.store.documents.put_submission(tag, body)}


def _most_services(layer: Layer) -> list[Figure]:
    with Driver() as sandbox:
        recorder = Recorder(sandbox)
        trace(sandbox, _uploaded(sandbox, "v1"))
        sandbox.advance(60)
        rollouts_take(sandbox, ROLLOUT_SECONDS)
        update = trace(sandbox, _uploaded(sandbox, "v2"))
    writes = (each.params for each in update.calls if each.operation == "PutObject")
    journal = max(len(each["Body"]) for each in writes if each["Key"].endswith("/journal.json"))
    usage = recorder.replay(layer, update.invocations)
    slowest = max(usage, key=lambda module: max(usage[module].invocations))
    title = f"Update of {MOST:,} services"
    return [
        Figure(f"{title}: the journal at its largest", journal / 1e6, "{:.1f} MB", 3),
        Figure(f"{title}: CPU time of the slowest step, `{slowest}`", max(usage[slowest].invocations), SECONDS, 4),
        Figure(f"{title}: peak memory of any function", max(each.megabytes for each in usage.values()), "{:.0f} MB"),
    ]
