"""What the keys that Ebbtide adds to a one-off task stand for."""

from ebbtide.decisions._capacity import capacity_in
from ebbtide.decisions.comparison import digest
from ebbtide.decisions.task_definitions import essential_containers
from ebbtide.model.base import Json
from ebbtide.model.journal import OneOffTask
from ebbtide.model.records import Release
from ebbtide.model.request import Request

OWN_KEYS = ("name", "container", "when", "like", "command", "ifChanged", "timeoutSeconds", "schedule", "timeZone")
JOB_SECONDS = 3600


def tasks_at(request: Request, *moments: str) -> list[Json]:
    return [entry for entry in request.tasks if entry.get("when", "before") in moments]


def job_digests(request: Request) -> dict[str, str]:
    """Each begins with its `when`. A schedule is a resource of its own, and is left out."""
    return {
        entry["name"]: f"{entry['when']} "
        + digest({key: value for key, value in entry.items() if key not in ("schedule", "timeZone")})
        for entry in tasks_at(request, "manual", "teardown")
    }


def launch_of(entry: Json, services: list[Json]) -> Json:
    """Return the task with what it takes from the service that it is `like`."""
    service = next((each for each in services if each.get("serviceName") == entry.get("like", "")), {})
    taken = ["taskDefinition", "networkConfiguration"]
    taken += [] if capacity_in(entry) else ["launchType", "capacityProviderStrategy", "platformVersion"]
    return {key: service[key] for key in taken if service.get(key)} | entry


def commanded_containers(launch: Json, definition: Json) -> list[str]:
    """Return those that `command` could be meant for. It needs exactly one."""
    if "container" in launch:
        return [launch["container"]]
    routers = [each.get("name") for each in definition["containerDefinitions"] if "firelensConfiguration" in each]
    return [name for name in essential_containers(definition) if name not in routers]


def with_command(launch: Json, container: str) -> Json:
    """Return the task with `command` spelled out as an override of that container."""
    if "command" not in launch:
        return launch
    overrides = launch.get("overrides", {})
    by_name = {each.get("name"): each for each in overrides.get("containerOverrides", [])}
    by_name[container] = by_name.get(container, {"name": container}) | {"command": launch["command"]}
    spelled_out = {"container": container, "overrides": overrides | {"containerOverrides": list(by_name.values())}}
    return {key: value for key, value in launch.items() if key != "command"} | spelled_out


def work_for(launch: Json, definition: Json) -> OneOffTask:
    is_for_one = "container" in launch or "command" in launch
    containers = commanded_containers(launch, definition) if is_for_one else essential_containers(definition)
    is_after = launch.get("when") == "after"
    return OneOffTask(
        name=launch["name"], containers=containers, is_after=is_after, timeout_seconds=launch.get("timeoutSeconds")
    )


def released_revision(entry: Json, request: Request, release: Release) -> str | None:
    """Return the ARN of the task definition with which a release runs the task."""
    if "taskDefinition" not in entry:
        return release.revisions.get(entry["like"])
    of_services = {each.get("taskDefinition"): release.revisions.get(each["serviceName"]) for each in request.services}
    return of_services.get(entry["taskDefinition"]) or release.references.get(entry["taskDefinition"])
