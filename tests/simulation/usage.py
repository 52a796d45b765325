"""What the product can be asked for, and how much of it a history has used with a green outcome."""

from collections import Counter
from functools import cache
from typing import get_args

import botocore.session

from ebbtide.decisions._tasks import OWN_KEYS
from ebbtide.model.request import Action, Options
from ebbtide.resources.simple.kinds import KINDS

_TOOLS = ("cloudformation", "terraform")


@cache
def offered():
    """Return (heading, name) pairs. They are read from the product, so that a new one cannot be forgotten."""
    ecs = botocore.session.get_session().get_service_model("ecs")
    names = {
        "action": [*get_args(Action), "images", "run a whole entry", "run on a schedule"],
        "option": [field.alias for field in Options.model_fields.values()],
        "kind": ["cluster", "service", "task-definition", "task", *(kind.PREFIX for kind in KINDS)],
        "task key": [*OWN_KEYS, "when after", "when manual", "when teardown"],
        "strategy": [*ecs.shape_for("DeploymentStrategy").enum, *ecs.shape_for("SchedulingStrategy").enum],
        "sender": list(_TOOLS),
        "capacity": ["FARGATE", "EC2", "provider"],
    }
    return [(heading, name) for heading, each in names.items() for name in each]


def count(results, requests):
    """Count runs by ("outcome", OUTCOME), and the green ones by the pairs of `offered` too."""
    counted = Counter(("outcome", str(each.outcome)) for each in results)
    for result in (each for each in results if each.outcome.is_green):
        request = requests.get(result.request_id, {})
        counted.update([("option", "dryRun")] if result.outcome == "PLANNED" else set(_used(result, request)))
    return counted


def _used(result, request):
    yield "action", "images" if "images" in request else result.action
    if isinstance(request.get("task"), dict):
        yield "action", "run a whole entry"
    if result.request_id.startswith("schedule/"):
        yield "action", "run on a schedule"
    yield from (("sender", tool) for tool in _TOOLS if result.sent_by == f"@{tool}")
    yield from (("option", name) for name in request.get("options", {}))
    yield from (("kind", each.resource.partition("/")[0]) for each in result.changes)
    for entry in request.get("tasks", []):
        yield from (("task key", key) for key in (*entry, f"when {entry.get('when')}"))
    for entry in request.get("services", []):
        yield "strategy", entry.get("deploymentConfiguration", {}).get("strategy", "ROLLING")
        yield "strategy", entry.get("schedulingStrategy", "REPLICA")
        yield "capacity", entry.get("launchType", "provider")
