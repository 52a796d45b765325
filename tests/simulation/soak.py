"""The whole crash sweep, and many seeds of the histories and of each oracle: `make soak`. --seed replays one."""

import argparse
import sys
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from random import Random

import tests.conftest  # noqa: F401  Dummy keys, before anything imports boto3.
from tests.simulation import bad_minute, exact_undo, green_is_now, path_independence, right_release
from tests.simulation.crash_sweep import JOBS, check_crash, crash_points
from tests.simulation.histories import History, simulate

ORACLES = {
    module.__name__.rpartition(".")[2]: module.check
    for module in (path_independence, exact_undo, right_release, green_is_now, bad_minute)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=500)
    parser.add_argument("--oracle-seeds", type=int, default=100, help="for each oracle")
    parser.add_argument("--oracle", choices=ORACLES, action="append", help="only this one; with --seed, replay it")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--no-sweep", action="store_true")
    parser.add_argument("--sweep", default="", metavar="PREFIX", help="only the situations whose names begin so")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seed", type=int, help="replay this history")
    arguments = parser.parse_args()
    if arguments.seed is not None:
        return print(dict(ORACLES[arguments.oracle[0]](arguments.seed))) if arguments.oracle else replay(arguments.seed)

    started = time.monotonic()
    jobs = [] if arguments.no_sweep else [job for job in JOBS if job.startswith(arguments.sweep)]
    crashes = [(job, *point) for job in jobs for point in crash_points(job)]
    seeds = range(arguments.first, arguments.first + arguments.histories)
    trials = [(check_crash, point) for point in crashes] + [(simulate, (seed,)) for seed in seeds]
    oracles = arguments.oracle or list(ORACLES)
    oracle_seeds = range(arguments.first, arguments.first + arguments.oracle_seeds)
    trials += [(ORACLES[name], (seed,)) for name in oracles for seed in oracle_seeds]
    Random(0).shuffle(trials)  # A fault in any kind then shows early.
    outcomes, failures = defaultdict(Counter), 0
    with ProcessPoolExecutor(arguments.workers) as pool:
        for trial, (counted, failure) in zip(trials, pool.map(attempt, trials), strict=True):
            outcomes[trial[0]] += counted
            failures += bool(failure)
            if failure:
                print(f"FAILED {trial[0].__module__}{trial[1]}: {failure}", flush=True)
    print(f"crash points: {len(crashes)} {dict(Counter(job for job, *_ in crashes))}")
    print(f"histories: {len(seeds)}, with {outcomes[simulate].total()} runs {dict(outcomes[simulate].most_common())}")
    for name in oracles:
        print(f"{name}: {len(oracle_seeds)} seeds {dict(outcomes[ORACLES[name]].most_common())}")
    print(f"{time.monotonic() - started:.0f} s")
    print(f"{len(trials) - failures} passed, {failures} failed")
    return 1 if failures else 0


def attempt(trial):
    check, arguments = trial
    try:
        return check(*arguments) or Counter(), None
    except Exception as error:
        return Counter(), "".join(traceback.format_exception_only(error)).rstrip()


def replay(seed):
    history = History(seed)
    try:
        print(dict(history.run()))
    finally:
        for at, what in history.story:
            print(at, what)
        for line in history.sandbox.logs:
            print(line)
    return 0


if __name__ == "__main__":
    sys.exit(main())
