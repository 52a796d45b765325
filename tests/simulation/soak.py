"""The whole crash sweep, and many seeds of the histories and of each oracle: `make soak`. --seed replays one."""

import argparse
import signal
import sys
import time
import traceback
from collections import Counter, defaultdict
from multiprocessing import Pool
from random import Random

import tests.conftest  # noqa: F401  Dummy keys, before anything imports boto3.
from tests.simulation import bad_minute, exact_undo, green_is_now, path_independence, right_release, usage
from tests.simulation.crash_sweep import JOBS, check_crash, crash_points
from tests.simulation.histories import History, simulate

ORACLES = {
    module.__name__.rpartition(".")[2]: module.check
    for module in (path_independence, exact_undo, right_release, green_is_now, bad_minute)
}
ENOUGH_TO_USE_EVERYTHING = 500
PROGRESS_SECONDS = 60
TRIALS_PER_WORKER = 50  # A worker keeps some memory from each trial.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=2000)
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

    jobs = [] if arguments.no_sweep else [job for job in JOBS if job.startswith(arguments.sweep)]
    crashes = [(job, *point) for job in jobs for point in crash_points(job)]
    seeds = range(arguments.first, arguments.first + arguments.histories)
    trials = [(check_crash, point) for point in crashes] + [(simulate, (seed,)) for seed in seeds]
    oracles = arguments.oracle or list(ORACLES)
    oracle_seeds = range(arguments.first, arguments.first + arguments.oracle_seeds)
    trials += [(ORACLES[name], (seed,)) for name in oracles for seed in oracle_seeds]
    Random(0).shuffle(trials)  # A fault in any kind then shows early.
    totals = Totals(len(trials))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts a background job with it ignored.
    with Pool(arguments.workers, signal.signal, (signal.SIGINT, signal.SIG_IGN), TRIALS_PER_WORKER) as pool:
        try:
            for ended in pool.imap_unordered(attempt, trials):
                totals.add(*ended)
        except KeyboardInterrupt:
            print("Interrupted. These are the totals so far.")
    return totals.report()


def attempt(trial):
    check, arguments = trial
    started = time.process_time()
    try:
        counted, failure = check(*arguments) or Counter(), None
    except Exception as error:
        counted, failure = Counter(), "".join(traceback.format_exception_only(error)).rstrip()
    return check.__module__.rpartition(".")[2], arguments, counted, failure, time.process_time() - started


class Totals:
    def __init__(self, planned):
        self._planned, self._failures = planned, 0
        self._trials, self._cpu, self._counted = Counter(), Counter(), defaultdict(Counter)
        self._started = self._shown = time.monotonic()

    def add(self, part, arguments, counted, failure, cpu_seconds):
        self._trials[part] += 1
        self._cpu[part] += cpu_seconds
        self._counted[part].update(arguments[:1] if part == "crash_sweep" else counted)
        if failure:
            self._failures += 1
            print(f"FAILED {part}{arguments}: {failure}", flush=True)
        if time.monotonic() - self._shown >= PROGRESS_SECONDS:
            self._shown = time.monotonic()
            done = f"{self._trials.total()} of {self._planned} after {self._shown - self._started:.0f} s"
            print(f"{done}: {dict(self._trials)}, {self._failures} failed", flush=True)

    def report(self):
        """Print the totals, and return the exit code."""
        for part, count in sorted(self._trials.items()):
            counted = "" if part == "histories" else dict(self._counted[part].most_common())
            print(f"{part}: {count}, {self._cpu[part] / count:.1f} s of CPU each {counted}")
        unused = self._report_usage() if self._trials["histories"] else []
        done = self._trials.total()
        print(f"{time.monotonic() - self._started:.0f} s")
        print(f"{done - self._failures} passed, {self._failures} failed")
        lacks_something = unused and self._trials["histories"] >= ENOUGH_TO_USE_EVERYTHING
        return 1 if self._failures or lacks_something or done < self._planned else 0

    def _report_usage(self):
        counted, offered = self._counted["histories"], usage.offered()
        outcomes = {name: count for (heading, name), count in counted.most_common() if heading == "outcome"}
        print(f"The histories had {sum(outcomes.values())} runs: {outcomes}\nGreen runs, by what they used:")
        for heading in dict(offered):
            print(f"  {heading}:", ", ".join(f"{each[1]} {counted[each]}" for each in offered if each[0] == heading))
        if unused := [" ".join(each) for each in offered if not counted[each]]:
            print(f"Never used with a green outcome: {', '.join(unused)}")
        return unused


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
