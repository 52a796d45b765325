"""A green release was watched for its whole bake, and no alarm fired in it."""

from datetime import datetime

from tests.simulation import bakes


def check_green(sandbox, require, seconds, writes, continued_at):
    """`writes` has when the run began each rollout and task. `continued_at` has when a `continue` was sent, if any."""
    if not writes:
        return
    # The true end is later by the last rollout's or task's length.
    ends_at = min([writes[-1] + seconds, *(max(at, writes[-1]) for at in continued_at)])
    require(sandbox.now >= ends_at, "green means baked", f"{ends_at - sandbox.now:.0f} s of {seconds} s were left")
    fired = [at for at in _firings(sandbox) if writes[0] < at < ends_at]
    require(not fired, "green means no alarm", f"it fired {[round(at - writes[0]) for at in fired]} s in")


def is_step(call):
    is_rollout = call.operation in ("CreateService", "UpdateService") and "taskDefinition" in call.params
    return (is_rollout or bakes.starts_smoke(call)) and call.caller != "client" and not call.error


def _firings(sandbox):
    details = (each["detail"] for each in sandbox.events if each["source"] == "aws.cloudwatch")
    states = (each["state"] for each in details if each["alarmName"] == bakes.ALARM)
    return [datetime.fromisoformat(each["timestamp"]).timestamp() for each in states if each["value"] == "ALARM"]
