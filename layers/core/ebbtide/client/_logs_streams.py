"""Where a task's containers log: a stream that can be read, or a sentence that says where else to look."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ebbtide.client._logs_tasks import LoggedTask
from ebbtide.decisions.live import short_name
from ebbtide.model._ecs import TaskDefinition
from ebbtide.model.base import Json

# Only these options are shown, since others hold tokens and keys.
_DESTINATIONS = (
    *("name", "host", "log_group_name", "delivery_stream", "stream", "bucket"),
    *("splunk-url", "splunk-index", "fluentd-address", "gelf-address", "syslog-address"),
)


class Stream(NamedTuple):
    group: str
    name: str


class Writer(NamedTuple):
    task: LoggedTask
    container: str


def destinations(task: LoggedTask, definition: TaskDefinition | None) -> Iterator[tuple[Stream, Writer] | str]:
    if definition is None:
        yield f"The task definition {short_name(task.definition)} is deleted, so its tasks' logs cannot be found."
        return
    for container in definition.get("containerDefinitions", []):
        name = container["name"]
        configuration = container.get("logConfiguration", {})
        options = configuration.get("options", {})
        if elsewhere := _elsewhere(configuration, region=task.arn.split(":")[3]):
            yield f"The container {name} of {task.resource} {elsewhere}."
        elif prefix := options.get("awslogs-stream-prefix"):
            yield Stream(options["awslogs-group"], f"{prefix}/{name}/{short_name(task.arn)}"), Writer(task, name)
        elif name in task.runtime_ids:  # Without a prefix, Docker names the stream after its container.
            yield Stream(options["awslogs-group"], task.runtime_ids[name]), Writer(task, name)


def _elsewhere(configuration: Json, region: str) -> str | None:
    driver = configuration.get("logDriver")
    options = configuration.get("options", {})
    if driver is None:
        return "has no logConfiguration: on Fargate its output is lost, and on an instance Docker keeps it"
    if driver in ("json-file", "journald"):
        return f"logs with the driver {driver}, on the instance that runs it"
    if driver != "awslogs":
        shown = ", ".join(f"{key}={value}" for key, value in sorted(options.items()) if key.lower() in _DESTINATIONS)
        where = re.sub(r"//[^/\s]*@", "//", shown) or "wherever its configuration says"
        return f"logs with the driver {driver}, to {where}"
    if "awslogs-group" not in options:
        return "logs to a group that its secretOptions name"
    place = options.get("awslogs-endpoint") or options.get("awslogs-region", region)
    return None if place == region else f"logs to the group {options['awslogs-group']} at {place}, which is not read"
