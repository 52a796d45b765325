"""The whole crash sweep and many random histories: `make soak`. With --seed, one history and its story."""

import argparse
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from random import Random

import tests.conftest  # noqa: F401  Dummy keys, before anything imports boto3.
from tests.simulation.crash_sweep import JOBS, check_crash, crash_points
from tests.simulation.histories import History, simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--no-sweep", action="store_true")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seed", type=int, help="replay this history")
    arguments = parser.parse_args()
    if arguments.seed is not None:
        return replay(arguments.seed)

    started = time.monotonic()
    crashes = [] if arguments.no_sweep else [(job, *point) for job in JOBS for point in crash_points(job)]
    seeds = range(arguments.first, arguments.first + arguments.histories)
    trials = [(check_crash, point) for point in crashes] + [(simulate, (seed,)) for seed in seeds]
    Random(0).shuffle(trials)  # A fault in either kind then shows early.
    outcomes, failures = Counter(), 0
    with ProcessPoolExecutor(arguments.workers) as pool:
        for trial, (counted, failure) in zip(trials, pool.map(attempt, trials), strict=True):
            outcomes += counted
            failures += bool(failure)
            if failure:
                print(f"FAILED {trial[0].__name__}{trial[1]}: {failure}", flush=True)
    print(f"crash points: {len(crashes)} {dict(Counter(job for job, *_ in crashes))}")
    print(f"histories: {len(seeds)}, with {outcomes.total()} runs {dict(outcomes.most_common())}")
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
