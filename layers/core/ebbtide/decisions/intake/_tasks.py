"""Reads a one-off task: an entry of `tasks`, or the `task` of a job."""

from collections.abc import Mapping
from functools import cache

from botocore.model import Shape, ShapeResolver

from ebbtide.decisions._tasks import launch_of
from ebbtide.decisions.intake import names
from ebbtide.decisions.intake._schedules import check_schedule, check_time_zone
from ebbtide.decisions.intake.cleaning import clean
from ebbtide.decisions.intake.findings import Findings, each
from ebbtide.decisions.intake.launches import check_lone_task
from ebbtide.decisions.intake.tags import check_tags
from ebbtide.decisions.live import family_of
from ebbtide.decisions.shapes import input_shape
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

SET_BY_EBBTIDE = ("cluster", "clientToken", "startedBy")
_ONLY_IN_A_STACK = ("name", "when", "ifChanged", "schedule", "timeZone")


@cache
def own_members() -> Mapping[str, Shape]:
    shapes = {
        "Text": {"type": "string"},
        "Texts": {"type": "list", "member": {"shape": "Text"}, "min": 1},
        "When": {"type": "string", "enum": ["before", "after", "teardown", "manual"]},
        "Seconds": {"type": "integer", "min": 1, "max": 86400},
    }
    members = dict.fromkeys(("name", "container", "like", "schedule", "timeZone"), "Text")
    members |= {"when": "When", "command": "Texts", "ifChanged": "Texts", "timeoutSeconds": "Seconds"}
    return {key: ShapeResolver(shapes).get_shape_by_name(shape) for key, shape in members.items()}


def read_task(entry: object, path: str, findings: Findings) -> Json:
    task = _read(entry, path, findings)
    if "name" in task:
        names.check_name(task["name"], f"{path}.name", findings, longest=64)
    else:
        findings.add(Code.MISSING_FIELD, f"{path}.name", "name is missing or empty.", "Name the task, such as migrate.")
    if "schedule" in task:
        _check_schedule(task, path, findings)
    elif "timeZone" in task and findings.is_whole(f"{path}.schedule"):
        findings.add(Code.INVALID_VALUE, f"{path}.timeZone", "The task has no schedule.", "Add one, or remove this.")
    if "ifChanged" in task and task.get("when") in ("manual", "teardown"):
        evidence = f"No deploy runs a task with when: {task['when']}."
        findings.add(Code.INVALID_VALUE, f"{path}.ifChanged", evidence, "Remove it.")
    return task


def read_job_task(entry: object, path: str, findings: Findings) -> Json:
    task = _read(entry, path, findings)
    for key in (key for key in _ONLY_IN_A_STACK if key in task):
        remedy = "Remove it. To run one of the stack's tasks, give only its name: task: NAME."
        findings.add(Code.NOT_FOR_THIS_ACTION, f"{path}.{key}", f"{key} is only for a stack's `tasks`.", remedy)
    return task


def as_launched(tasks: list[tuple[str, Json]], stack: Json, findings: Findings) -> list[tuple[str, Json]]:
    """Check what the tasks refer to in their stack, and return each with what it takes from a service."""
    services = stack.get("services", [])
    known = [service["serviceName"] for service in services if "serviceName" in service]
    users = [*services, *(task for _, task in tasks)]
    families = [definition.get("family", "") for definition in stack.get("taskDefinitions", [])]
    families += [family_of(user["taskDefinition"]) for user in users if "taskDefinition" in user]
    launches = []
    for path, task in tasks:
        if "like" in task and task["like"] not in known and len(known) == len(services):
            findings.unknown_reference(f"{path}.like", "service in this request", task["like"], known)
        for at, family in each(task, "ifChanged", path):
            if family not in families:
                findings.unknown_reference(at, "family in this request", family, families)
        launches.append((path, launch_of(task, services)))
    return launches


def _read(entry: object, path: str, findings: Findings) -> Json:
    is_like = isinstance(entry, dict) and "like" in (str(key).lower() for key in entry)
    task = clean(entry, input_shape("RunTask"), path, findings, own_members(), optional=["taskDefinition"] * is_like)
    if is_like and not task.keys() & {"like", "taskDefinition"} and findings.is_whole(path):
        findings.lose(Code.MISSING_FIELD, f"{path}.like", "like is empty.", "Name one of the stack's services.")
    check_tags(task, path, findings, exported=False)
    for field in (field for field in SET_BY_EBBTIDE if field in task):
        findings.add(Code.RESERVED_FIELD, f"{path}.{field}", f"Ebbtide sets {field} itself.", "Remove it.")
    check_lone_task(task, path, findings)
    return task


def _check_schedule(task: Json, path: str, findings: Findings) -> None:
    if task["schedule"].startswith("at("):
        findings.add(
            Code.INVALID_VALUE, f"{path}.schedule", "A task's schedule must repeat.", "Write cron() or rate()."
        )
    else:
        check_schedule(task["schedule"], f"{path}.schedule", findings)
    check_time_zone(task.get("timeZone", "UTC"), f"{path}.timeZone", findings)
    if task.setdefault("when", "manual") != "manual":
        evidence = f"A task with a schedule runs as a job, and this one has when: {task['when']}."
        findings.add(Code.INVALID_VALUE, f"{path}.when", evidence, "Remove it, or list the task twice under two names.")
