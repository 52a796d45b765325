"""Lifecycle hooks of blue/green, canary and linear deployments."""

from fnmatch import fnmatchcase

from ebbtide_sandbox.ecs import verdicts
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import Record, Script
from ebbtide_sandbox.ecs.world import Json

CALL_BACK_SECONDS = 30
WAITING = ("AWAITING_ACTION", "IN_PROGRESS")


def run_hooks(account: Account, record: Record, stage: str) -> Script:
    """Wait for the stage's hooks. One that fails rolls the deployment back, which ends the calling script."""
    for hook in record.fields["deploymentConfiguration"].get("lifecycleHooks", []):
        if stage in hook.get("lifecycleStages", []):
            yield from _run_hook(account, record, stage, hook)


def _run_hook(account: Account, record: Record, stage: str, hook: Json) -> Script:
    service, script, timeout = record.target.service, record.target.service.script, hook["timeoutConfiguration"]
    pause = hook["targetType"] == "PAUSE"
    detail = {
        "hookId": f"ecs-{'pause' if pause else 'lambda'}-{account.hex_id(20)}",
        "targetType": hook["targetType"],
        "status": "AWAITING_ACTION" if pause else "IN_PROGRESS",
        "expiresAt": account.now() + timeout["timeoutInMinutes"] * 60,
        "timeoutAction": timeout["action"],
    } | ({} if pause else {"targetArn": hook["hookTargetArn"]})
    record.hooks.append(detail)

    def waiting() -> bool:
        return service.script is script and detail["status"] in WAITING

    def settle(status: str) -> None:
        detail["status"] = status
        account.wake(service)

    def invoke() -> None:
        reply = _reply(account, hook["hookTargetArn"], _payload(record, stage, hook, detail["hookId"]))
        if not waiting():
            return
        if reply.get("hookStatus") == "IN_PROGRESS":
            delay = reply.get("callBackDelay")
            account.later(max(delay, 1) if isinstance(delay, int | float) else CALL_BACK_SECONDS, invoke, waiting)
        else:
            settle("SUCCEEDED" if reply.get("hookStatus") == "SUCCEEDED" else "FAILED")

    service.sleeping_until = detail["expiresAt"]
    account.later(timeout["timeoutInMinutes"] * 60, lambda: settle("TIMED_OUT"), waiting)
    if not pause:
        # The function may call ECS, so it runs outside the scheduler's own turn.
        account.later(0, invoke, waiting)
    yield lambda: not waiting()

    passed = detail["status"] == "SUCCEEDED" or (detail["status"], timeout["action"]) == ("TIMED_OUT", "CONTINUE")
    if not passed and record.status == "IN_PROGRESS":
        what = f"{stage} lifecycle hook(s) failed"
        because = f"because {what}. Hook {detail.get('targetArn', detail['hookId'])} ended as {detail['status']}."
        verdicts.fail(account, record, verdicts.Cause("ECS deployment lifecycle hook", what, because), roll_back=True)
        yield lambda: False


def _reply(account: Account, function_arn: str, payload: Json) -> Json:
    reply = account.world.invoke_hook(function_arn, payload)
    if reply is not None:
        return reply if isinstance(reply, dict) else {}
    names = (function_arn, function_arn.partition(":function:")[2], payload["lifecycleStage"])
    for pattern, replies in reversed(account.scenario.hooks.items()):
        if any(fnmatchcase(name, pattern) for name in names):
            turn = account.hook_calls[pattern, payload["executionId"]]
            account.hook_calls[pattern, payload["executionId"]] += 1
            return {"hookStatus": replies[min(turn, len(replies) - 1)]}
    return {"hookStatus": "SUCCEEDED"}


def _payload(record: Record, stage: str, hook: Json, execution_id: str) -> Json:
    def weights(weight: float | None) -> Json:
        share = weight or 0
        return {source.revision_arn: 100 - share for source in record.sources[:1]} | {record.target.revision_arn: share}

    return {
        "executionId": execution_id,
        "lifecycleStage": stage,
        "resourceArn": record.arn,
        "executionDetails": {
            "serviceArn": record.target.service.arn,
            "targetServiceRevisionArn": record.target.revision_arn,
            "testTrafficWeights": weights(record.test_weight) if stage == "TEST_TRAFFIC_SHIFT" else {},
            "productionTrafficWeights": weights(record.production_weight) if "PRODUCTION" in stage else {},
        },
        "hookDetails": hook.get("hookDetails", {}),
    }
