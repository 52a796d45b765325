"""A cell is one tool in one situation, with a cluster of its own. It runs the tool and reads the truth from ECS."""

import os
import signal
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.comparison.delays import Delays, cell_in
from benchmarks.comparison.tools import PATIENCE_SECONDS, Tool, Wish
from ebbtide.model.base import Json
from ebbtide_sandbox import Sandbox
from ebbtide_sandbox.calls import Call

_LOOK_SECONDS = 0.2
_SERVICE_WRITES = ("CreateService", "UpdateService", "DeleteService")


class Stage:
    """What the cells share. Each of them is an activity of the sandbox, so only one runs at a time."""

    def __init__(self, sandbox: Sandbox, endpoint: str) -> None:
        self.sandbox, self.endpoint = sandbox, endpoint
        self.ecs_calls: dict[str | None, list[Call]] = defaultdict(list)
        self.processes: list[Process] = []
        self.free_cores = 2
        """A tool's start is all CPU, so only this many may start at once."""
        self._offset = sandbox.now - time.perf_counter()
        sandbox.intercept(after=self._attribute)
        self.delays = Delays(sandbox)

    def wall_clock(self) -> float:
        """The time that the sandbox would show if it had no work to catch up on."""
        return time.perf_counter() + self._offset

    def until(self, predicate: Callable[[], object]) -> None:
        while not predicate():
            self.sandbox.sleep(_LOOK_SECONDS)

    def _attribute(self, call: Call) -> None:
        if call.service == "ecs":
            self.ecs_calls[cell_in(call.params)].append(call)


class Process:
    def __init__(self, stage: Stage, script: str, folder: Path, environment: dict[str, str], patience: int) -> None:
        self._log = folder / f"{len(stage.processes)}.log"
        self.started_at = stage.wall_clock()
        self.ended_at: float | None = None
        with self._log.open("w") as log:
            self._child = subprocess.Popen(
                ["sh", "-ec", script],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        stage.processes.append(self)
        stage.sandbox.call_later(patience, self.kill)
        threading.Thread(target=self._watch, args=(stage,), daemon=True).start()

    @property
    def status(self) -> int:
        return self._child.returncode

    @property
    def output(self) -> str:
        return self._log.read_text()

    def kill(self) -> None:
        if self.ended_at is None:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def _watch(self, stage: Stage) -> None:
        self._child.wait()
        self.ended_at = stage.wall_clock()


class Cell:
    def __init__(self, stage: Stage, number: int, tool: Tool, services: int, workspace: Path) -> None:
        self.stage, self.tool, self.ecs = stage, tool, stage.sandbox.ecs
        self.name = f"cell{number:02}"
        self.services = [f"{self.name}-{letter}" for letter in "abc"[:services]]
        self.calls = stage.ecs_calls[self.name]
        self.ended_at = 0.0
        self.is_waiting = False
        """Every process of the cell has started, so it needs next to no CPU from here on."""
        self._wish = Wish(self.name, self.services, "v1")
        self._folder = workspace / self.name
        self._folder.mkdir()

    def prepare(self, *, is_foreign: bool) -> None:
        """Every situation begins with v1 serving. Of a foreign service the tool has no record."""
        self.ecs.call("CreateCluster", {"clusterName": self.name})
        self.ecs.set_timing(f"{self.name}-*", start_seconds=0, stop_seconds=5)
        if self.tool.keeps_state and not is_foreign:
            first = self.deploy("v1")
            self.await_end(first)
            if first.status != 0:
                raise RuntimeError(f"{self.tool.name} could not create its service:\n{first.output}")
        else:
            for definition, service in zip(self._wish.definitions, self._wish.service_inputs, strict=True):
                self.ecs.call("RegisterTaskDefinition", definition)
                self.ecs.call("CreateService", service | {"cluster": self.name})
        self.stage.until(lambda: self.completed_at("v1"))
        self.calls.clear()

    def rollouts_take(self, seconds: float) -> None:
        self.ecs.set_timing(f"{self.name}-*", start_seconds=seconds - 5, stop_seconds=5)

    def bake_for(self, minutes: int) -> None:
        """A tool that keeps no state finds ECS's bake already set on its service."""
        self._wish = replace(self._wish, bake_minutes=minutes)
        self.stage.sandbox.alarms.add(self.name)
        if not self.tool.keeps_state:
            settings = {"service": self.services[0], "deploymentConfiguration": self._wish.ecs_bake}
            self.ecs.call("UpdateService", {"cluster": self.name} | settings)

    def deploy(self, tag: str, *, migration: bool = False, is_new: bool = False, at_once: bool = False) -> Process:
        wish = replace(self._wish, tag=tag, migration=f"{self.name}-migrate" if migration else None, is_new=is_new)
        if not self.tool.keeps_state:
            for definition in wish.migrations:
                self.ecs.call("RegisterTaskDefinition", definition)
        return self._start(self.tool.deploy(wish, self._folder, self.stage.endpoint), at_once)

    def delete(self) -> Process:
        return self._start(self.tool.delete(self._wish), at_once=False)

    def await_end(self, *processes: Process) -> float:
        """Returns when the last of them ended."""
        self.stage.until(lambda: all(each.ended_at for each in processes))
        self.ended_at = max(each.ended_at or 0 for each in processes)
        self.stage.until(lambda: self.stage.sandbox.now >= self.ended_at)
        return self.ended_at

    def service(self) -> Json | None:
        return self.ecs.service(self.name, self.services[0])

    def completed_at(self, tag: str) -> float | None:
        """When ECS had completed a deployment of this tag on every service."""
        times = [self._completed_at(name, tag) for name in self.services]
        return max(filter(None, times)) if all(times) else None

    def writes(self) -> list[Call]:
        return [call for call in self.calls if call.operation in _SERVICE_WRITES]

    def revisions(self, tag: str) -> list[str]:
        image = f"example/{self.services[0]}:{tag}"
        found = (each for each in self.ecs.task_definitions() if each["containerDefinitions"][0]["image"] == image)
        return [each["taskDefinitionArn"] for each in found]

    def _completed_at(self, service: str, tag: str) -> float | None:
        if (self.ecs.service(self.name, service) or {}).get("status") != "ACTIVE":
            return None
        query = {"cluster": self.name, "service": service, "status": ["SUCCESSFUL"]}
        for record in self.ecs.peek("ListServiceDeployments", query)["serviceDeployments"]:
            query = {"serviceRevisionArns": [record["targetServiceRevisionArn"]]}
            revision = self.ecs.peek("DescribeServiceRevisions", query)["serviceRevisions"][0]
            query = {"taskDefinition": revision["taskDefinition"]}
            definition = self.ecs.peek("DescribeTaskDefinition", query)["taskDefinition"]
            if definition["containerDefinitions"][0]["image"].endswith(f":{tag}"):
                return float(record["finishedAt"])
        return None

    def _start(self, script: str, at_once: bool) -> Process:
        """Returns once the tool has acted or ended. One that had to start at once may rightly wait, so it gets 10 s."""
        stage, before = self.stage, len(self.calls)
        stage.until(lambda: at_once or stage.free_cores > 0)
        stage.free_cores -= 1
        if not at_once:
            stage.delays.make_cold(self.name)
        environment = self.tool.environment(self._folder, stage.endpoint)
        process = Process(stage, script, self._folder, environment, self._wish.patience_seconds)
        limit = stage.sandbox.now + (10 if at_once else PATIENCE_SECONDS)

        def has_acted() -> bool:
            return sum(call.operation in (*_SERVICE_WRITES, "RunTask") for call in self.calls[before:]) >= len(
                self.services
            )

        stage.until(lambda: has_acted() or process.ended_at or stage.sandbox.now > limit)
        stage.free_cores += 1
        return process
