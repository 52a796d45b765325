"""Reads the logs of a stack's containers, merged in time order."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

from ebbtide.aws import ecs
from ebbtide.aws.calls import batches, call
from ebbtide.client._errors import NotFound
from ebbtide.client._installation import Installation
from ebbtide.client._logs_streams import Stream, Writer, destinations
from ebbtide.client._logs_tasks import LoggedTask, TaskFinder
from ebbtide.decisions.live import short_name
from ebbtide.model.base import Document, Json
from ebbtide.model.errors import AwsError, Gone

_USUAL_SECONDS = 600
_OVERLAP_SECONDS = 30
"""A line arrives some seconds after the time that it bears, so each read goes back over the end of the last."""
_CALL_SECONDS = 0.4
"""Some Regions allow a whole account five calls of FilterLogEvents a second. One reader takes half at most."""
_REMEMBERED_SECONDS = 3600
"""How long ECS knows a stopped task."""
_FORGOTTEN = (
    "ECS forgets a task an hour after it stops. "
    "Of such tasks, only those are shown that a run started as a one-off task or saw fail."
)


class LogLine(Document):
    at: datetime
    resource: str
    """`service/web` or `task/migrate`."""
    container: str
    task_id: str
    task_definition: str
    message: str
    """As the container wrote it: it may hold line breaks and control characters."""


@dataclass
class _Position:
    start: int
    """Where a stream's next read begins, in milliseconds, and below the events from there on that were returned."""
    seen: dict[str, int] = field(default_factory=dict)


class LogReader:
    """Made by `Client.log_reader`, for one thread. `notes` gains a sentence for each log that cannot be shown."""

    def __init__(
        self,
        session: Callable[[], AbstractContextManager[None]],
        target: Installation,
        stack: str,
        service: str | None,
        run_id: str | None,
        since: datetime | None,
        pattern: str | None,
    ) -> None:
        run = target.find_run(stack, run_id) if run_id is not None else None
        is_gone = run is None and not _check_known(target, stack, service)
        usual = run.started_at - _OVERLAP_SECONDS if run else time.time() - _USUAL_SECONDS
        self.notes: list[str] = []
        self._since = max(0, since.timestamp() if since else usual)
        self._session = session
        self._finder = TaskFinder(target, stack, service, run)
        self._filter = {"filterPattern": pattern} if pattern else {}
        self._definition = cache(ecs.describe_task_definition)
        self._positions: dict[Stream, _Position] = defaultdict(lambda: _Position(int(self._since * 1000)))
        self._called_at = -math.inf
        is_old = time.time() - self._since > _REMEMBERED_SECONDS + _OVERLAP_SECONDS
        if is_old and not (run and run.action == "run"):
            self.notes.append(_FORGOTTEN)
        self._recorded = self._finder.recorded(self._since) if run is None and (is_old or is_gone) else []

    def read(self) -> list[LogLine]:
        """Return the lines that are new since the last call, oldest first. It does not wait for any.

        A call that raises an error loses nothing: the next one returns its lines.
        """
        next_start = int((time.time() - _OVERLAP_SECONDS) * 1000)
        with self._session():
            writers = self._writers([*self._finder.current(), *self._recorded])
            events = self._events(list(writers))
        self._recorded = []
        lines = []
        for stream, writer in writers.items():
            position = self._positions[stream]
            found = events[stream]
            lines += [_line(writer, event) for key, event in found.items() if key not in position.seen]
            position.start = max(position.start, next_start)
            times = position.seen | {key: event["timestamp"] for key, event in found.items()}
            position.seen = {key: at for key, at in times.items() if at >= position.start}
        return sorted(lines, key=lambda line: line.at)

    def _writers(self, tasks: list[LoggedTask]) -> dict[Stream, Writer]:
        writers: dict[Stream, Writer] = {}
        for task in tasks:
            for found in destinations(task, self._definition(task.definition)):
                if isinstance(found, str):
                    self._note(found)
                else:
                    writers[found[0]] = found[1]
        return writers

    def _events(self, streams: list[Stream]) -> dict[Stream, dict[str, Json]]:
        together = defaultdict(list)
        for stream in streams:
            together[stream.group, self._positions[stream].start].append(stream.name)
        events: dict[Stream, dict[str, Json]] = defaultdict(dict)
        for (group, start), names in together.items():
            for batch in batches(names, 100):
                for event in self._search(group, start, batch):
                    events[Stream(group, event["logStreamName"])][event["eventId"]] = event
        return events

    def _search(self, group: str, start: int, names: list[str]) -> list[Json]:
        params: Json = {"logGroupName": group, "startTime": start, **self._filter}
        try:
            return list(self._pages(params | {"logStreamNames": names}))
        except Gone:
            self._note(f"The log group {group} does not exist.")
            return []
        except AwsError as error:
            if error.code != "ResourceNotFoundException":
                raise
        # A task that has not started has no stream, and it is not documented whether one may be named.
        if prefix := os.path.commonprefix(names):  # noqa: RUF071
            params["logStreamNamePrefix"] = prefix
        return [event for event in self._pages(params) if event["logStreamName"] in names]

    def _pages(self, params: Json) -> Iterator[Json]:
        while True:
            if (early := self._called_at + _CALL_SECONDS - time.time()) > 0:
                time.sleep(min(early, _CALL_SECONDS))
            self._called_at = time.time()
            reply = call("logs", "FilterLogEvents", **params)
            yield from reply.get("events", [])
            if not reply.get("nextToken"):  # An empty page is not the end.
                return
            params = params | {"nextToken": reply["nextToken"]}

    def _note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)


def _check_known(target: Installation, stack: str, service: str | None) -> bool:
    """Raise NotFound for a mistyped name. Return whether the stack holds anything."""
    state = target.store.documents.state(stack)
    if state.cluster is None:
        if not any(target.store.runs.history(stack)):
            raise NotFound(f"The installation {target.name} knows no stack named {stack}: `ebbtide status` lists them.")
        return False
    if service is not None and service not in state.services:
        names = ", ".join(sorted(state.services)) or "none"
        raise NotFound(f"The stack {stack} has no service {service}. It has: {names}.")
    return True


def _line(writer: Writer, event: Json) -> LogLine:
    return LogLine(
        at=datetime.fromtimestamp(event["timestamp"] / 1000, UTC),
        resource=writer.task.resource,
        container=writer.container,
        task_id=short_name(writer.task.arn),
        task_definition=short_name(writer.task.definition),
        message=event["message"],
    )
