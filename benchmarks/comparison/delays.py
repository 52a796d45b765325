"""Charges what virtual time would hide: each call's latency, for every tool, and Ebbtide's cold starts."""

import json
import re

from benchmarks import CALL_SECONDS, COLD_START_SECONDS
from ebbtide_sandbox import Sandbox
from ebbtide_sandbox.calls import Call


def cell_in(value: object) -> str | None:
    named = re.search(r"cell\d\d", json.dumps(value))
    return named[0] if named else None


class Delays:
    """The cells share one installation, so each has its own set of warm functions, as if it were alone."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._warm: set[tuple[str, str]] = set()
        sandbox.intercept(before=self._travel, after=self._travel)
        sandbox.lambdas.before_start = self._start

    def make_cold(self, cell: str) -> None:
        self._warm = {each for each in self._warm if each[0] != cell}

    def _travel(self, _: Call) -> None:
        self._sandbox.sleep(CALL_SECONDS / 2)

    def _start(self, function: str, event: object) -> None:
        cell = cell_in(event)  # A request's first step does not name one, and is always cold.
        self._sandbox.sleep(CALL_SECONDS + (0 if (cell, function) in self._warm else COLD_START_SECONDS))
        if cell:
            self._warm.add((cell, function))
