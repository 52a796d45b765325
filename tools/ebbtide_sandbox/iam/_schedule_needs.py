"""The permissions that a call to EventBridge Scheduler needs."""

from collections.abc import Iterator

from ebbtide_sandbox._schedules.api import arn_of
from ebbtide_sandbox._schedules.delivery import ARN_PREFIX, SERVICE
from ebbtide_sandbox.calls import Call
from ebbtide_sandbox.iam.needs import Need


def schedule_needs(call: Call) -> Iterator[Need]:
    action, params = f"scheduler:{call.operation}", call.params
    if call.operation.endswith("Schedule"):
        yield Need(action, arn_of(params))
    elif call.operation.endswith("ScheduleGroup"):
        yield Need(action, f"{ARN_PREFIX}schedule-group/{params.get('Name')}")
    else:
        yield Need(action, params.get("ResourceArn", "*"))
    if call.operation == "DeleteScheduleGroup":
        yield Need("scheduler:DeleteSchedule", f"{ARN_PREFIX}schedule/{params.get('Name')}/*")
    if role := params.get("Target", {}).get("RoleArn"):
        yield Need("iam:PassRole", role, {"iam:PassedToService": SERVICE})
