"""What virtual time hides: starting Python in each function."""

from statistics import median

from benchmarks.figures import RATIO, SECONDS, Figure, Section, table
from benchmarks.layer import Layer
from benchmarks.replays import Recorder
from benchmarks.traces import fleet, rollouts_take, trace, with_preflight
from tests.driver import Driver

# `import pydantic` alone loads next to nothing, so the baseline names the class that any user of it needs.
_BASELINE = "import boto3; from pydantic import BaseModel; from aws_lambda_powertools import Logger"
_TRIES = 9
_MILLISECONDS = "{:,.0f} ms"


def measure(layer: Layer) -> Section:
    ratios = {path.stem: _ratio(layer, f"import {path.stem}") for path in sorted(layer.task.glob("[a-z]*.py"))}
    slowest = max(ratios, key=ratios.__getitem__)
    baseline = min(layer.run("import", _BASELINE)["import"] for _ in range(_TRIES))

    with Driver() as sandbox:
        sandbox.given(with_preflight(sandbox, fleet(1, "v1")))
        sandbox.advance(60)
        rollouts_take(sandbox, 20)
        recorder = Recorder(sandbox)
        update = trace(sandbox, with_preflight(sandbox, fleet(1, "v2")))
    path = recorder.replay(layer, update.invocations, times=3)
    rows = [
        [f"`{name}`", str(len(usage.invocations))]
        + [_MILLISECONDS.format(1000 * seconds) for seconds in (usage.importing, usage.invocations[0])]
        + [f"{usage.megabytes:.0f} MB"]
        for name, usage in path.items()
    ]
    return Section(
        [
            Figure("Importing boto3, pydantic and Powertools alone", 1000 * baseline, _MILLISECONDS),
            Figure(f"The slowest of {len(ratios)} handlers, `{slowest}`, over that", ratios[slowest], RATIO),
            Figure("The median handler over the baseline", median(ratios.values()), RATIO),
            Figure("The baseline over itself, as a control", _ratio(layer, _BASELINE), RATIO),
            Figure("Cold starts on the path of one update", len(path)),
            Figure("Their imports, summed", sum(each.importing for each in path.values()), SECONDS),
            Figure("The same with each first invocation", sum(each.cold_start for each in path.values()), SECONDS),
        ],
        [table(("Function on that path", "Invocations", "Import", "First invocation", "Peak memory"), rows)],
    )


def _ratio(layer: Layer, statement: str) -> float:
    races = (layer.race(statement, _BASELINE) for _ in range(_TRIES))
    return median(ours / theirs for ours, theirs in races)
