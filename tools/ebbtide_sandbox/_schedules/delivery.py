"""Sends a schedule's input to its queue, as the schedule's role."""

import dataclasses
import uuid
from datetime import UTC, datetime

from ebbtide_sandbox import _senders
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault, Json
from ebbtide_sandbox.iam.authorizer import Authorizer
from ebbtide_sandbox.iam.needs import Need
from ebbtide_sandbox.iam.policy import evaluate, read_policy

SERVICE = "scheduler.amazonaws.com"
ARN_PREFIX = f"arn:aws:scheduler:{REGION}:{ACCOUNT}:"


def check_trust(schedule: Json) -> None:
    arn = schedule["Target"]["RoleArn"]
    trust = next((role.assume_role_policy_document for role in backend("iam").roles.values() if role.arn == arn), None)
    statements = [dataclasses.replace(statement, resources=[arn]) for statement in read_policy(trust)]
    context = {"aws:SourceAccount": ACCOUNT, "aws:SourceArn": f"{ARN_PREFIX}schedule-group/{schedule['GroupName']}"}
    if not evaluate(statements, "sts:AssumeRole", arn, context, SERVICE).grants:
        message = "The execution role you provide must allow AWS EventBridge Scheduler to assume the role."
        raise AwsFault("ValidationException", message)


def deliver(authorizer: Authorizer, undelivered: list[str], schedule: Json, due: float) -> None:
    target, execution = schedule["Target"], uuid.uuid4().hex
    facts = {
        "schedule-arn": schedule["Arn"],
        "scheduled-time": f"{datetime.fromtimestamp(due, UTC):%Y-%m-%dT%H:%M:%SZ}",
        "execution-id": execution[:16],
        "attempt-number": "1",
    }
    text = target.get("Input", "{}")
    for name, value in facts.items():
        text = text.replace(f"<aws.scheduler.{name}>", value)

    principal = authorizer.assume(execution, target["RoleArn"])
    principal = dataclasses.replace(principal, name=SERVICE)
    attributes: Json = {}
    for arn in filter(None, [target["Arn"], target.get("DeadLetterConfig", {}).get("Arn")]):
        try:
            check_trust(schedule)
            name = _queue_name(arn)
            authorizer.require(principal, "sqs", Need("sqs:SendMessage", arn))
        except AwsFault as fault:
            undelivered.append(f"{schedule['Name']} to {arn}: {fault.message}")
            reasons = {"ERROR_CODE": fault.code, "ERROR_MESSAGE": fault.message}
            reasons |= {"SCHEDULE_ARN": schedule["Arn"], "SCHEDULED_TIME": facts["scheduled-time"]}
            attributes = {key: {"DataType": "String", "StringValue": value} for key, value in reasons.items()}
            continue
        group = None if attributes else target.get("SqsParameters", {}).get("MessageGroupId")
        with _senders.sending_as(_senders.id_of(principal)):
            backend("sqs").send_message(name, text, message_attributes=attributes, group_id=group)
        return


def _queue_name(arn: str) -> str:
    if not arn.startswith("arn:aws:sqs:"):
        raise AwsFault("NotImplemented", "The sandbox's schedules deliver only to SQS.")
    for queue in backend("sqs").queues.values():
        if queue.queue_arn == arn:
            return str(queue.name)
    raise AwsFault("AWS.SimpleQueueService.NonExistentQueue", "The specified queue does not exist.")
