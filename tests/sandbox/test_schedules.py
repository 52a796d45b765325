import json
from datetime import datetime

import pytest
from botocore.exceptions import ClientError

from ebbtide_sandbox import Sandbox
from ebbtide_sandbox.http_requests import describe

TEMPLATE = """
Resources:
  Group:
    Type: AWS::Scheduler::ScheduleGroup
    Properties: {Name: !Ref AWS::StackName}
  Jobs: {Type: AWS::SQS::Queue, Properties: {QueueName: jobs, MessageRetentionPeriod: 1209600}}
  Dead: {Type: AWS::SQS::Queue, Properties: {QueueName: dead}}
  Closed: {Type: AWS::SQS::Queue, Properties: {QueueName: closed}}
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {Service: scheduler.amazonaws.com}
            Condition: {ArnEquals: {"aws:SourceArn": !GetAtt Group.Arn}}
      Policies:
        - PolicyName: send
          PolicyDocument:
            Statement: [{Effect: Allow, Action: "sqs:SendMessage", Resource: [!GetAtt Jobs.Arn, !GetAtt Dead.Arn]}]
Outputs:
  Group: {Value: !Ref Group}
  Role: {Value: !GetAtt Role.Arn}
  RoleId: {Value: !GetAtt Role.RoleId}
"""
QUEUES = "arn:aws:sqs:us-east-1:123456789012:"
INPUT = '{"time": "<aws.scheduler.scheduled-time>", "id": "<aws.scheduler.execution-id>"}'
DAY = 86_400


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schedules")
    (folder / "template.yaml").write_text(TEMPLATE)
    return folder


@pytest.fixture
def sandbox(root):
    with Sandbox(root=root) as opened:
        yield opened


def put(sandbox, expression="rate(1 hour)", operation="create_schedule", queue="jobs", role=None, **fields):
    target = {"Arn": QUEUES + queue, "RoleArn": role or sandbox.outputs["Role"], "Input": INPUT}
    target["DeadLetterConfig"] = {"Arn": QUEUES + "dead"}
    request = {"Name": "nightly", "GroupName": sandbox.outputs["Group"], "FlexibleTimeWindow": {"Mode": "OFF"}}
    getattr(sandbox.client("scheduler"), operation)(**request | fields, ScheduleExpression=expression, Target=target)


def received(sandbox, queue="jobs"):
    sqs = sandbox.client("sqs")
    url = sqs.get_queue_url(QueueName=queue)["QueueUrl"]
    reply = sqs.receive_message(
        QueueUrl=url, MaxNumberOfMessages=10, AttributeNames=["All"], MessageAttributeNames=["All"]
    )
    for message in reply.get("Messages", []):
        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
    return reply.get("Messages", [])


def times(sandbox):
    return [json.loads(message["Body"])["time"] for message in received(sandbox)]


@pytest.mark.parametrize(
    ("start", "expression", "expected"),
    [
        ("2026-03-07T00:00Z", "cron(30 2 * * ? *)", ["2026-03-07T07:30:00Z", "2026-03-09T06:30:00Z"]),
        ("2026-11-01T00:00Z", "cron(30 1 1,2 * ? *)", ["2026-11-01T05:30:00Z", "2026-11-02T06:30:00Z"]),
    ],
)
def test_a_skipped_time_does_not_fire_and_a_repeated_one_fires_once(root, start, expression, expected):
    with Sandbox(root=root, start=datetime.fromisoformat(start).timestamp()) as sandbox:
        put(sandbox, expression, ScheduleExpressionTimezone="America/New_York")
        sandbox.advance(3 * DAY)
        assert times(sandbox) == expected


def test_a_rate_fires_at_once_unless_it_is_disabled_or_has_a_start(sandbox):
    put(sandbox)
    sandbox.advance(3600)
    assert times(sandbox) == ["2026-01-05T12:00:00Z", "2026-01-05T13:00:00Z"]

    put(sandbox, operation="update_schedule", State="DISABLED", Description="paused")
    sandbox.advance(3600)
    put(sandbox, operation="update_schedule", StartDate=sandbox.now + 600)
    sandbox.advance(600)
    assert times(sandbox) == ["2026-01-05T14:10:00Z"]
    scheduler, key = sandbox.client("scheduler"), {"Name": "nightly", "GroupName": "ebbtide"}
    held = scheduler.get_schedule(**key)
    del held["ResponseMetadata"]
    assert sandbox.schedules.all() == {"nightly": held}
    assert (held["State"], held.get("Description")) == ("ENABLED", None)
    assert [each["Arn"] for each in scheduler.list_schedules(GroupName="ebbtide")["Schedules"]] == [held["Arn"]]

    scheduler.delete_schedule(**key)
    sandbox.advance(DAY)
    assert times(sandbox) == []


def test_a_late_doubled_firing_comes_from_the_role_with_one_time_and_two_ids(sandbox):
    sandbox.schedules.duplicate_deliveries(1)
    sandbox.schedules.delay_deliveries(100)
    put(sandbox)
    sandbox.advance(99)
    assert received(sandbox) == []
    sandbox.advance(1)
    messages = received(sandbox)
    first, second = (json.loads(message["Body"]) for message in messages)
    assert first["time"] == second["time"] == "2026-01-05T12:00:00Z"
    assert first["id"] != second["id"]
    assert messages[0]["Attributes"]["SenderId"].startswith(sandbox.outputs["RoleId"] + ":")


def test_the_sender_is_the_client_or_eventbridge(sandbox):
    sqs, events = sandbox.client("sqs"), sandbox.client("events")
    sqs.send_message(QueueUrl=sqs.get_queue_url(QueueName="jobs")["QueueUrl"], MessageBody="{}")
    events.put_rule(Name="hourly", ScheduleExpression="rate(1 hour)")
    events.put_targets(Rule="hourly", Targets=[{"Id": "a", "Arn": QUEUES + "jobs", "RoleArn": sandbox.outputs["Role"]}])
    sandbox.advance(3600)
    senders = [message["Attributes"]["SenderId"] for message in received(sandbox)]
    assert senders == ["AROASANDBOXCLIENTROLE:client", "AIDASANDBOXEVENTBRIDG"]


def test_a_delivery_that_the_role_may_not_make_is_a_dead_letter(sandbox):
    put(sandbox, queue="closed")
    sandbox.advance(1)
    assert received(sandbox, "closed") == []
    [letter] = received(sandbox, "dead")
    assert letter["MessageAttributes"]["ERROR_CODE"]["StringValue"] == "AccessDenied"


def test_a_served_call_finds_the_group_in_the_query(sandbox):
    put(sandbox)
    headers = {"Authorization": "AWS4-HMAC-SHA256 Credential=sandbox/20260105/us-east-1/scheduler/aws4_request"}
    reply = sandbox.gateway.handle(describe("DELETE", "/schedules/nightly?groupName=ebbtide", headers, b""))
    assert (reply.status, sandbox.schedules.all()) == (200, {})


def test_refusals(sandbox):
    put(sandbox, Name="taken")
    for fields, error in [
        ({"Name": "taken"}, "ConflictException"),
        ({"operation": "update_schedule"}, "ResourceNotFoundException"),
        ({"GroupName": "absent"}, "ResourceNotFoundException"),
        ({"expression": "cron(0 3 * * *)"}, "ValidationException"),
        ({"ScheduleExpressionTimezone": "Mars/Olympus"}, "ValidationException"),
        ({"StartDate": sandbox.now - 301}, "ValidationException.*5 minutes"),
        ({"role": "arn:aws:iam::123456789012:role/absent"}, "ValidationException.*to assume the role"),
        ({"GroupName": "default"}, "ValidationException.*to assume the role"),
    ]:
        with pytest.raises(ClientError, match=error):
            put(sandbox, **fields)
    assert list(sandbox.schedules.all()) == ["taken"]


def test_the_caller_needs_the_schedule_and_to_pass_the_role(sandbox):
    arn = "arn:aws:scheduler:us-east-1:123456789012:schedule/ebbtide/night*"
    write = {"Effect": "Allow", "Action": "scheduler:*Schedule", "Resource": arn}
    condition = {"StringEquals": {"iam:PassedToService": "scheduler.amazonaws.com"}}
    passing = {"Effect": "Allow", "Action": "iam:PassRole", "Resource": sandbox.outputs["Role"], "Condition": condition}
    sandbox.restrict_client({"Statement": [write]})
    with pytest.raises(ClientError, match="iam:PassRole"):
        put(sandbox)
    sandbox.restrict_client({"Statement": [write, passing]})
    with pytest.raises(ClientError, match="scheduler:CreateSchedule"):
        put(sandbox, Name="other")
    put(sandbox)
    assert list(sandbox.schedules.all()) == ["nightly"]
