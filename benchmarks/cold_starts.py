"""What virtual time hides: starting Python in each function."""

from benchmarks.figures import RATIO, SECONDS, Figure, Section, table
from benchmarks.layer import Layer
from benchmarks.replays import Recorder
from benchmarks.traces import fleet, rollouts_take, trace, with_preflight
from tests.driver import Driver

# `import pydantic` alone loads next to nothing, so the baseline names the class that any user of it needs.
_BASELINE = "import boto3; from pydantic import BaseModel; from aws_lambda_powertools import Logger"
_WITH_A_MODEL = f"{_BASELINE}\nclass Model(BaseModel): field: int"
_TRIES = 5
_MILLISECONDS = "{:,.0f} ms"


def measure(layer: Layer) -> Section:
    statements = {path.stem: f"import {path.stem}" for path in sorted(layer.task.glob("[a-z]*.py"))}
    statements |= {"baseline": _BASELINE, "with a model": _WITH_A_MODEL}
    # Round by round, so that a busy moment does not spoil all the tries of one import.
    rounds = [{name: layer.run("import", text)["import"] for name, text in statements.items()} for _ in range(_TRIES)]
    imports = {name: min(each[name] for each in rounds) for name in statements}
    baseline, with_a_model = imports.pop("baseline"), imports.pop("with a model")
    *_, runner_up, slowest = sorted(imports, key=imports.__getitem__)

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
            Figure(f"The slowest of {len(imports)} handlers, `{slowest}`", 1000 * imports[slowest], _MILLISECONDS),
            Figure("The second over the first", imports[slowest] / baseline, RATIO, 1.2),
            Figure(f"The same for the next slowest, `{runner_up}`", imports[runner_up] / baseline, RATIO, 1.2),
            Figure("That one, if the baseline defines a model", imports[runner_up] / with_a_model, RATIO),
            Figure("Cold starts on the path of one update", len(path)),
            Figure("Their imports, summed", sum(each.importing for each in path.values()), SECONDS),
            Figure("The same with each first invocation", sum(each.cold_start for each in path.values()), SECONDS),
        ],
        [table(("Function on that path", "Invocations", "Import", "First invocation", "Peak memory"), rows)],
    )
