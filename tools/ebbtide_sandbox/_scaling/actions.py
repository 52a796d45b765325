"""Scheduled actions, which overwrite a target's bounds when their time comes."""

import math
import re

from ebbtide_sandbox._scaling import schedules
from ebbtide_sandbox._scaling.account import Account, Target, check_bounds, identity, invalid, not_found
from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault, Json

MOST_ACTIONS = 200

_BAD_NAME = re.compile(r"^ | $|[\x00-\x1f\x7f-\x9f:/|]")
_ERASED_WHEN_OMITTED = ("StartTime", "EndTime")


def put(account: Account, params: Json) -> Json:
    name, now = params["ScheduledActionName"], account.scheduler.now
    if _BAD_NAME.search(name):
        raise invalid(
            "A scheduled action's name cannot hold :, /, | or control characters, or start or end in a space."
        )
    target = account.visible_target(params)
    earlier = target.actions.get(name) or _new_action(account, target, params)
    action = {key: value for key, value in earlier.items() if key not in _ERASED_WHEN_OMITTED} | params
    if "Schedule" not in action or not action.get("ScalableTargetAction"):
        raise invalid("A scheduled action needs a schedule, and a minimum or maximum capacity.")
    check_bounds(action["ScalableTargetAction"])
    if action.get("StartTime", -math.inf) >= action.get("EndTime", math.inf):
        raise invalid("The end time must be after the start time.")
    try:
        schedule = schedules.read(action["Schedule"], action.get("Timezone", "UTC"), action.get("StartTime", now))
    except ValueError as error:
        raise invalid(str(error)) from None

    target.actions[name] = action
    _cancel_timer(target, name)
    _set_timer(account, target, action, schedule)
    return {}


def delete(account: Account, params: Json) -> Json:
    name, target = params["ScheduledActionName"], account.visible_target(params)
    if target.actions.pop(name, None) is None:
        raise not_found(f"scheduled action named {name} found", params)
    _cancel_timer(target, name)
    return {}


def _new_action(account: Account, target: Target, params: Json) -> Json:
    if len(target.actions) >= MOST_ACTIONS:
        raise AwsFault("LimitExceededException", f"A scalable target can have {MOST_ACTIONS} scheduled actions.")
    resource = f"{account.uuid()}:resource/ecs/{target.id}:scheduledActionName/{params['ScheduledActionName']}"
    arn = f"arn:aws:autoscaling:{REGION}:{ACCOUNT}:scheduledAction:{resource}"
    return identity(params) | {"ScheduledActionARN": arn, "CreationTime": account.scheduler.now}


def _cancel_timer(target: Target, name: str) -> None:
    if timer := target.timers.pop(name, None):
        timer.cancel()


def _set_timer(account: Account, target: Target, action: Json, schedule: schedules.Schedule) -> None:
    def fire() -> None:
        _set_timer(account, target, action, schedule)
        _apply(account, target, action)

    now = account.scheduler.now
    due = schedule(max(now, action.get("StartTime", now) - 1))
    if due is not None and due <= action.get("EndTime", math.inf):
        target.timers[action["ScheduledActionName"]] = account.scheduler.timer(due - now, fire, background=True)


def _apply(account: Account, target: Target, action: Json) -> None:
    fields = target.fields | action["ScalableTargetAction"]
    if not fields["SuspendedState"]["ScheduledScalingSuspended"] and fields["MinCapacity"] <= fields["MaxCapacity"]:
        target.fields = fields
        account.pull_count_into_bounds(target)
