"""The permissions that a call needs, for every service that has no file of its own here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ebbtide_sandbox.calls import ACCOUNT, REGION, Call, Json
from ebbtide_sandbox.iam.policy import Context


@dataclass(frozen=True)
class Need:
    action: str
    resource: str = "*"
    context: Context = field(default_factory=dict)
    probed: bool = False  # The service tries it as the caller, and reports a lack as a fault in the request.


_PREFIXES = {"stepfunctions": "states", "elbv2": "elasticloadbalancing", "elb": "elasticloadbalancing"}

_RENAMED = {
    "s3:HeadObject": "s3:GetObject",
    "s3:HeadBucket": "s3:ListBucket",
    "s3:ListObjects": "s3:ListBucket",
    "s3:ListObjectsV2": "s3:ListBucket",
    "s3:ListObjectVersions": "s3:ListBucketVersions",
    "s3:ListBuckets": "s3:ListAllMyBuckets",
    "s3:CopyObject": "s3:PutObject",
    "s3:CreateMultipartUpload": "s3:PutObject",
    "s3:UploadPart": "s3:PutObject",
    "s3:CompleteMultipartUpload": "s3:PutObject",
    "s3:DeleteObjects": "s3:DeleteObject",
    "s3:GetBucketEncryption": "s3:GetEncryptionConfiguration",
    "s3:GetBucketLifecycleConfiguration": "s3:GetLifecycleConfiguration",
    "s3:GetPublicAccessBlock": "s3:GetBucketPublicAccessBlock",
    "sqs:SendMessageBatch": "sqs:SendMessage",
    "sqs:DeleteMessageBatch": "sqs:DeleteMessage",
    "sqs:ChangeMessageVisibilityBatch": "sqs:ChangeMessageVisibility",
    "lambda:Invoke": "lambda:InvokeFunction",
}

# The parameter that names a call's resources, and the ARN's last part. Without a row, only `*` grants a call.
_RESOURCES = {
    "dynamodb": {"TableName": "table/{}", "RequestItems": "table/{}"},
    "states": {"executionArn": "{}", "stateMachineArn": "{}"},
    "sqs": {"QueueName": "{}"},
    "sns": {"TopicArn": "{}"},
    "lambda": {"FunctionName": "function:{}"},
    "iam": {"RoleName": "role/{}"},
    "secretsmanager": {"SecretId": "secret:{}-AbCdEf"},
    "ssm": {"Name": "parameter/{}", "Names": "parameter/{}"},
    "cloudformation": {"StackName": "stack/{}/*"},
    "cloudwatch": {"AlarmName": "alarm:{}", "AlarmNames": "alarm:{}"},
    "events": {"Name": "rule/{}", "Rule": "rule/{}"},
}
_TRANSACTION_ACTIONS = {"Put": "PutItem", "Update": "UpdateItem", "Delete": "DeleteItem", "Get": "GetItem"}


def arn(service: str, resource: str) -> str:
    return f"arn:aws:{service}:{'' if service == 'iam' else REGION}:{ACCOUNT}:{resource}"


def request_tags(tags: dict[str, str] | None, removed_keys: list[str] | None) -> Json:
    given = {f"aws:RequestTag/{key}": value for key, value in (tags or {}).items()}
    return {"aws:TagKeys": removed_keys or list(tags or {}), **given}


def resource_tags(tags: dict[str, str]) -> Json:
    return {f"aws:ResourceTag/{key}": value for key, value in tags.items()}


def needs_of(call: Call) -> Iterator[Need]:
    service, params = _PREFIXES.get(call.service, call.service), call.params
    action = f"{service}:{call.operation}"
    action = _RENAMED.get(action, action)
    if action == "sts:GetCallerIdentity":
        return
    if service == "s3":
        yield from _s3_needs(action, params)
    elif action == "events:PutEvents":
        for entry in params.get("Entries", []):
            context = {"events:source": [entry.get("Source", "")], "events:detail-type": entry.get("DetailType", "")}
            yield Need(action, _arn_of(service, "event-bus/{}", entry.get("EventBusName", "default")), context)
    elif "TransactItems" in params:
        for kind, item in (pair for entry in params["TransactItems"] for pair in entry.items()):
            name = _TRANSACTION_ACTIONS.get(kind, "ConditionCheckItem")
            yield Need(f"dynamodb:{name}", _arn_of(service, "table/{}", item["TableName"]))
    else:
        yield from (Need(action, resource) for resource in _resources(service, params))


def _resources(service: str, params: Json) -> list[str]:
    if "QueueUrl" in params:
        return [arn("sqs", params["QueueUrl"].rpartition("/")[2])]
    if service == "dynamodb" and "IndexName" in params:
        return [f"{_arn_of(service, 'table/{}', params['TableName'])}/index/{params['IndexName']}"]
    for key, shape in _RESOURCES.get(service, {}).items():
        if named := params.get(key):
            return [_arn_of(service, shape, name) for name in ([named] if isinstance(named, str) else named)]
    return ["*"]


def _arn_of(service: str, shape: str, name: Any) -> str:
    name = str(name)
    return name if name.startswith("arn:") else arn(service, shape.format(name).replace("//", "/"))


def _s3_needs(action: str, params: Json) -> Iterator[Need]:
    if "Bucket" not in params:
        yield Need(action)
        return
    bucket = f"arn:aws:s3:::{params['Bucket']}"
    if "VersionId" in params and action in ("s3:GetObject", "s3:DeleteObject"):
        action += "Version"
    if source := params.get("CopySource"):
        path = source if isinstance(source, str) else f"{source['Bucket']}/{source['Key']}"
        yield Need("s3:GetObject", f"arn:aws:s3:::{path}")
    if "Delete" in params:
        yield from (Need(action, f"{bucket}/{item['Key']}") for item in params["Delete"]["Objects"])
    elif "Key" in params:
        yield Need(action, f"{bucket}/{params['Key']}")
        if action == "s3:PutObject" and "Tagging" in params:
            yield Need("s3:PutObjectTagging", f"{bucket}/{params['Key']}")
    else:
        yield Need(action, bucket, {"s3:prefix": params["Prefix"]} if "Prefix" in params else {})
