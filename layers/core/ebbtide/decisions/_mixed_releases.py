"""A release in which some services come from other releases."""

from typing import NamedTuple

from ebbtide.decisions.comparison import digest
from ebbtide.model.base import Json
from ebbtide.model.records import Release
from ebbtide.model.request import Request


class Source(NamedTuple):
    release: Release
    request: Request


def mixed(base: Source, taken: dict[str, Source]) -> Source:
    """Return `base` with each service in `taken` as its source has it."""
    release = base.release.model_copy(deep=True)
    services = {entry["serviceName"]: pinned(entry, base) for entry in base.request.services}
    definitions = {definition["family"]: definition for definition in base.request.task_definitions}
    in_use = {entry.get("taskDefinition") for name, entry in services.items() if name not in taken}
    for name, source in taken.items():
        entry = pinned(next(each for each in source.request.services if each["serviceName"] == name), source)
        family = entry.get("taskDefinition")
        for definition in (each for each in source.request.task_definitions if each["family"] == family):
            if family in in_use and definitions.get(definition["family"]) != definition:
                entry = entry | {"taskDefinition": source.release.revisions[name]}
            else:
                definitions[definition["family"]] = definition
                in_use.add(family)
        services[name] = entry | {"dependsOn": services.get(name, {}).get("dependsOn", [])}
        release.services[name] = source.release.services[name]
        release.revisions |= {name: source.release.revisions[name]} if name in source.release.revisions else {}
        release.deployments.pop(name, None)
        if name in source.release.deployments:
            release.deployments[name] = source.release.deployments[name]
        if source.release.run_id != base.release.run_id:
            release.rewound[name] = source.release.run_id
    release.digest = release_digest(release.services, release.rest)
    tasks = [_as_released(task, taken) for task in base.request.tasks]
    update = {"tasks": tasks, "services": list(services.values()), "task_definitions": list(definitions.values())}
    return Source(release, base.request.model_copy(update=update))


def _as_released(task: Json, taken: dict[str, Source]) -> Json:
    """A job goes back with the service that it is like, or its new command would meet the old image."""
    source = taken.get(task.get("like", "")) if task.get("when") in ("manual", "teardown") else None
    same = ("name", "like", "when")
    for earlier in source.request.tasks if source else []:
        if all(earlier.get(key) == task[key] for key in same) and "taskDefinition" not in earlier | task:
            timing = ("schedule", "timeZone")
            kept = {key: task[key] for key in timing if key in task}
            return {key: value for key, value in earlier.items() if key not in timing} | kept
    return task


def pinned(entry: Json, source: Source) -> Json:
    """Return the service's entry with the release's revision in place of a family that the request does not define.

    Such a family may have newer revisions by now.
    """
    arn = source.release.revisions.get(entry["serviceName"])
    is_defined = any(each["family"] == entry.get("taskDefinition") for each in source.request.task_definitions)
    return entry if arn is None or is_defined else entry | {"taskDefinition": arn}


def release_digest(states: dict[str, str], rest: str | None) -> str:
    return digest([states, rest])
