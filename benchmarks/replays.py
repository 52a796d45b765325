"""Ebbtide's own CPU time and memory, free of the sandbox's.

Each function's invocations and AWS replies are recorded in the sandbox, then played to it in a process of its own.
"""

import pickle
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from benchmarks.layer import Layer
from ebbtide_sandbox.functions import Invocation
from ebbtide_sandbox.wire import Reply, Request
from tests.driver import Driver


@dataclass
class Usage:
    """Of one process that serves all of a function's invocations. Times are CPU seconds."""

    importing: float
    invocations: list[float]
    megabytes: float
    megabytes_at_start: float

    @property
    def cold_start(self) -> float:
        """The first invocation makes the AWS clients, so it counts."""
        return self.importing + self.invocations[0]


class Recorder:
    def __init__(self, sandbox: Driver) -> None:
        self._sandbox = sandbox
        self._exchanges: dict[int, list[tuple[Any, ...]]] = defaultdict(list)
        functions = sandbox.client("lambda").list_functions()["Functions"]
        self._variables = {each["Handler"].partition(".")[0]: each["Environment"]["Variables"] for each in functions}
        self.megabytes: dict[str, int] = {each["Handler"].partition(".")[0]: each["MemorySize"] for each in functions}
        self._handle, sandbox.gateway.handle = sandbox.gateway.handle, self._record

    def replay(self, layer: Layer, invocations: list[Invocation], times: int = 1) -> dict[str, Usage]:
        """By module, in the order of first use. Of several tries the fastest counts: noise only adds."""
        by_module = defaultdict(list)
        for invocation in invocations:
            by_module[module_of(invocation.function)].append(invocation)
        return {module: self._replay(layer, module, each, times) for module, each in by_module.items()}

    def _replay(self, layer: Layer, module: str, invocations: list[Invocation], times: int) -> Usage:
        path = layer.folder / f"{module}.tape"
        with path.open("wb") as tape:
            for each in invocations:
                for entry in ((each.time, each.event, each.reply), *self._exchanges[id(each)]):
                    pickle.dump(entry, tape)
        reports = (layer.run("replay", module, str(path), variables=self._variables[module]) for _ in range(times))
        usages = (Usage(each["import"], each["invocations"], each["megabytes"], each["atStart"]) for each in reports)
        return min(usages, key=lambda usage: usage.importing + sum(usage.invocations))

    def _record(self, request: Request) -> Reply:
        container = self._sandbox.scheduler.current.surroundings
        reply: Reply = self._handle(request)
        if container:
            target = request.headers.get("X-Amz-Target", "")
            exchange = (self._sandbox.now, request.method, target, reply.status, dict(reply.headers), reply.body)
            self._exchanges[id(container.invocation)].append(exchange)
        return reply


def module_of(function: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", function).lower()
