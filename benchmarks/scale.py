"""Large stacks and many stacks, under ECS's rate limits."""

from dataclasses import dataclass

from benchmarks.figures import RATIO, SECONDS, Figure, Section, table
from benchmarks.layer import Layer
from benchmarks.replays import Recorder, Usage
from benchmarks.traces import Trace, fleet, rollouts_take, trace, with_preflight
from ebbtide_sandbox.ecs.limits import BUCKET_OF, BUCKETS
from tests.driver import Driver

SMALL, LARGE, STACKS = 20, 200, 50
START_SECONDS, ROLLOUT_SECONDS, DRAIN_SECONDS = 20, 25, 25


@dataclass
class Stage:
    trace: Trace
    floor: float
    usage: dict[str, Usage]

    @property
    def seconds(self) -> float:
        return self.trace.stored_at - self.trace.sent_at

    @property
    def cpu_seconds(self) -> float:
        return sum(sum(each.invocations) for each in self.usage.values())

    @property
    def megabytes(self) -> float:
        return max(each.megabytes for each in self.usage.values())


def earliest(operation: str, count: int) -> float:
    """When a full token bucket lets the last of `count` calls through."""
    burst, refill = BUCKETS[BUCKET_OF[operation]]
    return max(0, count - burst) / refill


def written_after(services: int) -> float:
    """The last service can be written once its revision exists. It then has to roll out."""
    return max(earliest("RegisterTaskDefinition", services), earliest("UpdateService", services))


def measure(layer: Layer) -> Section:
    small, large = _life_of(SMALL, layer), _life_of(LARGE, layer)
    stages = large.values()
    figures = [
        Figure(f"{LARGE} services, {name}: time over the floor", each.seconds / each.floor, RATIO, 1.2)
        for name, each in large.items()
    ]
    figures += [
        Figure("History events in the longest of those runs", max(len(e.trace.history) for e in stages), most=5000),
        Figure("Largest payload", max(each.trace.largest_payload for each in stages) / 1024, "{:.1f} KiB", 32),
        Figure("Peak memory of any function", max(each.megabytes for each in stages), "{:.0f} MB", 256),
    ]
    for words, of in (
        ("ECS calls", lambda stage: stage.trace.ecs_calls),
        ("all AWS calls", lambda stage: len(stage.trace.calls)),
        ("CPU time", lambda stage: stage.cpu_seconds),
        (
            "memory beyond the imports",
            lambda stage: max(e.megabytes - e.megabytes_at_start for e in stage.usage.values()),
        ),
    ):
        growth = max(of(large[name]) / of(small[name]) for name in large)
        figures.append(
            Figure(f"Growth from {SMALL} to {LARGE} services in {words}", growth, "{:.1f} times", LARGE / SMALL)
        )
    succeeded, seconds = crowd(STACKS)
    figures.append(Figure(f"Of {STACKS} stacks sent at once, those that succeed", succeeded, least=STACKS))
    figures.append(Figure("Until the last of them has its result", seconds, SECONDS))

    heads = ("Run", "Time", "Floor", "ECS calls", "AWS calls", "History events", "CPU time", "Peak memory")
    runs = [_row(f"{name} {size}", life[name]) for name in large for size, life in ((SMALL, small), (LARGE, large))]
    peaks = {module: 0.0 for stage in stages for module in stage.usage}
    for module in peaks:
        peaks[module] = max(stage.usage[module].megabytes for stage in stages if module in stage.usage)
    memory = ", ".join(f"`{module}` {peak:.0f}" for module, peak in sorted(peaks.items(), key=lambda item: -item[1]))
    return Section(figures, [table(heads, runs), f"Peak memory in MB with {LARGE} services: {memory}."])


def crowd(stacks: int) -> tuple[int, float]:
    """How many of that many new stacks succeed and really serve, and how long the last takes."""
    with Driver(seed=1) as sandbox:
        began, names = sandbox.now, [f"shop-{number}" for number in range(stacks)]
        results = [sandbox.result(arn) for arn in [sandbox.send(fleet(1, "v1", name)) for name in names]]
        serving = [sandbox.images(f"{name}-000", name) == {f"example/{name}-000:v1"} for name in names]
        succeeded = sum(each.outcome == "SUCCEEDED" and serves for each, serves in zip(results, serving, strict=True))
        return succeeded, max(each.finished_at.timestamp() for each in results) - began


def _life_of(size: int, layer: Layer) -> dict[str, Stage]:
    written = written_after(size)
    # A revision may be deregistered while its service drains.
    removed = max(earliest("DeregisterTaskDefinition", 2 * size), earliest("DeleteService", size) + DRAIN_SECONDS)
    with Driver() as sandbox:
        recorder = Recorder(sandbox)
        created = trace(sandbox, with_preflight(sandbox, fleet(size, "v1")))
        sandbox.advance(60)  # The buckets fill again.
        rollouts_take(sandbox, ROLLOUT_SECONDS)
        updated = trace(sandbox, with_preflight(sandbox, fleet(size, "v2")))
        sandbox.advance(60)
        torn_down = trace(sandbox, {"action": "teardown", "stack": "shop"})
    runs = {
        "create": (created, written + START_SECONDS),
        "update": (updated, written + ROLLOUT_SECONDS),
        "teardown": (torn_down, removed),
    }
    return {name: Stage(run, floor, recorder.replay(layer, run.invocations)) for name, (run, floor) in runs.items()}


def _row(title: str, stage: Stage) -> list[str]:
    counts = (stage.trace.ecs_calls, len(stage.trace.calls), len(stage.trace.history))
    return [
        title.capitalize(),
        f"{stage.seconds:.0f} s",
        f"{stage.floor:.0f} s",
        *(f"{count:,}" for count in counts),
        SECONDS.format(stage.cpu_seconds),
        f"{stage.megabytes:.0f} MB",
    ]
