"""The permissions that a call to CloudWatch Logs needs."""

from collections.abc import Iterator

from ebbtide_sandbox._log_groups import ARN_PREFIX, LogGroups
from ebbtide_sandbox.calls import Call
from ebbtide_sandbox.iam.needs import Need, request_tags, resource_tags

_NAMING = ("logGroupName", "logGroupIdentifier", "resourceIdentifier", "resourceArn")


def logs_needs(groups: LogGroups, call: Call) -> Iterator[Need]:
    action, params = f"logs:{call.operation}", call.params
    named = next((params[key] for key in _NAMING if params.get(key)), "*")
    name = named.removeprefix(ARN_PREFIX).removesuffix(":*")
    if name == "*" or name.startswith("arn:"):
        yield Need(action, named)
        return
    existing = groups.group(name) or {"tags": {}}
    context = request_tags(params.get("tags"), params.get("tagKeys")) | resource_tags(existing["tags"])
    if "resourceArn" in params:
        yield Need(action, named, context)
    elif "logStreamName" in params:
        yield Need(action, f"{ARN_PREFIX}{name}:log-stream:{params['logStreamName']}", context)
    else:
        yield Need(action, f"{ARN_PREFIX}{name}:*", context)
    if call.operation == "CreateLogGroup" and params.get("tags"):
        yield Need("logs:TagResource", f"{ARN_PREFIX}{name}", context)
