"""Step Functions and EventBridge: starting, inspecting and waking runs, and announcing what happened."""

import json
from contextlib import suppress

from ebbtide.aws.calls import call
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Gone, NameTaken, Pause

_LASTING_REFUSALS = ("AccessDenied", "NotAuthorized", "Invalid", "Malformed")


def execution_arn(machine_arn: str, name: str) -> str:
    return f"{machine_arn.replace(':stateMachine:', ':execution:')}:{name}"


def start_execution(machine_arn: str, name: str, document: Json) -> None:
    """Start an execution. A repeat under the same name changes nothing."""
    with suppress(NameTaken):
        text = json.dumps(document, sort_keys=True)
        call("stepfunctions", "StartExecution", stateMachineArn=machine_arn, name=name, input=text)


def describe_execution(arn: str) -> Json | None:
    try:
        return call("stepfunctions", "DescribeExecution", executionArn=arn)
    except Gone:
        return None


def newest_executions(machine_arn: str, status: str) -> list[Json]:
    params = {"stateMachineArn": machine_arn, "statusFilter": status, "maxResults": 100}
    return list(call("stepfunctions", "ListExecutions", **params)["executions"])


def wake(task_token: str) -> None:
    with suppress(Gone):  # The wait has already ended.
        call("stepfunctions", "SendTaskSuccess", taskToken=task_token, output="{}")


def publish(detail_type: str, detail: Json, resources: list[str]) -> None:
    entry = {"Source": "ebbtide", "DetailType": detail_type, "Detail": json.dumps(detail), "Resources": resources}
    reply = call("events", "PutEvents", Entries=[entry])
    if reply.get("FailedEntryCount"):
        code, message = (reply["Entries"][0].get(key, "") for key in ("ErrorCode", "ErrorMessage"))
        if code.startswith(_LASTING_REFUSALS):
            raise AwsError("PutEvents", code, message)
        raise Pause(f"PutEvents: {code}: {message}", code)
