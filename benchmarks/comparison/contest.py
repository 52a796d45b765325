"""Plays every cell in one served sandbox."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks import ROOT
from benchmarks.comparison.cells import Cell, Process, Stage
from benchmarks.comparison.situations import SITUATIONS, Finding, Situation
from benchmarks.comparison.tools import TOOLS, Tool
from ebbtide_sandbox import Sandbox
from ebbtide_sandbox.server import serve

_SCENARIO = {"rateLimits": False}  # They hold for the account, so the cells would throttle each other.


@dataclass
class Comparison:
    versions: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    findings: dict[str, dict[str, Finding]] = field(default_factory=dict)
    """By situation, then by tool. A tool that has no command for a situation is left out."""
    worst_delay: float | None = None
    """How far the sandbox was behind the wall clock while a lag was being measured."""


def compare(workspace: Path) -> Comparison:
    comparison = Comparison(findings={situation.title: {} for situation in SITUATIONS})
    contest = _Contest(_install(workspace, comparison), workspace, comparison)
    try:
        serve(scenario=_SCENARIO, root=ROOT, alongside=contest.play)
    finally:
        for process in contest.processes:
            process.kill()
    if comparison.worst_delay is None:
        raise SystemExit("The comparison did not finish.")
    return comparison


def _install(workspace: Path, comparison: Comparison) -> list[Tool]:
    tools: list[Tool] = []
    for kind in TOOLS:
        try:
            if (path := shutil.which(kind.program)) is None:
                raise FileNotFoundError(f"`{kind.program}` is not on the PATH")
            tool, folder = kind(path), workspace / kind.__name__
            folder.mkdir()
            comparison.versions[kind.name] = tool.install(folder)
            tools.append(tool)
        except FileNotFoundError as error:
            comparison.skipped[kind.name] = str(error)
            print(f"Skipping {kind.name}: {error}.", file=sys.stderr)
    return tools


class _Contest:
    def __init__(self, tools: list[Tool], workspace: Path, comparison: Comparison) -> None:
        self._tools, self._workspace, self._comparison = tools, workspace, comparison
        self._running = 0
        self._errors: list[Exception] = []
        self._delays: list[tuple[float, float]] = []
        self._measured: list[tuple[float, float]] = []
        self.processes: list[Process] = []

    def play(self, sandbox: Sandbox, endpoint: str) -> None:
        stage = self._stage = Stage(sandbox, endpoint)
        self.processes = stage.processes
        pairs = [(each, tool) for each in SITUATIONS for tool in self._tools if each.needs not in tool.lacks]
        cells = {
            Cell(stage, number, tool, situation.services, self._workspace): situation
            for number, (situation, tool) in enumerate(pairs)
        }
        for cell, situation in cells.items():
            self._spawn(partial(cell.prepare, is_foreign=situation.needs == "create"))
        self._until(lambda: not self._running, "Creating the services")

        # The untimed cells go first and start in a crowd. Once they only wait, the timed ones start one by one.
        untimed = [cell for cell, situation in cells.items() if not situation.is_timed]
        for cell in untimed:
            self._spawn(partial(self._play, cell, cells[cell]))
        self._until(lambda: all(cell.is_waiting for cell in untimed), "Starting the untimed situations")
        for cell in (cell for cell in cells if cell not in untimed):
            self._spawn(partial(self._play, cell, cells[cell]))
            self._until(partial(getattr, cell, "is_waiting"))
        self._until(lambda: not self._running, "Waiting for the verdicts")

        if strays := stage.ecs_calls[None]:
            raise RuntimeError(f"These calls belong to no cell: {strays}")
        during = (delay for at, delay in self._delays if any(a - delay <= at <= b for a, b in self._measured))
        self._comparison.worst_delay = max(during, default=0)

    def _play(self, cell: Cell, situation: Situation) -> None:
        finding = self._comparison.findings[situation.title][cell.tool.name] = situation.play(cell)
        if not situation.is_timed:
            finding.lag = finding.calls = None
        elif finding.lag is not None:
            self._measured.append((cell.ended_at - finding.lag, cell.ended_at))
        print(f"  {situation.title}: {cell.tool.name} ({cell.name}): {finding.grade}", file=sys.stderr)

    def _spawn(self, action: Callable[[], None]) -> None:
        def run() -> None:
            try:
                action()
            except Exception as error:
                self._errors.append(error)
            self._running -= 1

        self._running += 1
        self._stage.sandbox.call_later(0, run)

    def _until(self, predicate: Callable[[], object], news: str = "") -> None:
        if news:
            print(f"{news}...", file=sys.stderr)
        sandbox = self._stage.sandbox
        while not self._errors and not predicate():
            sandbox.sleep(0.05)
            self._delays.append((sandbox.now, self._stage.wall_clock() - sandbox.now))
        if self._errors:
            raise self._errors[0]
