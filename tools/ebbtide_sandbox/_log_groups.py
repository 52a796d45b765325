"""CloudWatch Logs' rules for log groups. The groups, their tags and their events stay in moto."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ebbtide_sandbox._constraints import MOST_TAGS, check_request, check_tags
from ebbtide_sandbox._paging import page
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault, Json

ARN_PREFIX = f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:"
RETENTION_DAYS = (
    *(1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180),
    *(365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653),
)

_INVALID = "InvalidParameterException"
_NAME = re.compile(r"[.\-_/#A-Za-z0-9]+")
_KEY_ARN = re.compile(rf"arn:aws:kms:{REGION}:\d{{12}}:(key|alias)/.+")
_DEFAULTS: Json = {"logGroupClass": "STANDARD", "deletionProtectionEnabled": False}
_FILTERS = ("logGroupNamePrefix", "logGroupNamePattern", "logGroupClass", "accountIdentifiers")
_CHEAPER_CLASSES = {"INFREQUENT_ACCESS", "ESSENTIALS"}  # A filter for either finds both.


class LogGroups:
    def __init__(self) -> None:
        self._settings: dict[Any, Json] = defaultdict(_DEFAULTS.copy)  # What moto's group has no place for.
        self.events_per_page = 10_000
        self._account_policy: Json = {}
        self._operations: dict[str, Callable[[Json], Json | None]] = {
            "CreateLogGroup": self._create,
            "DeleteLogGroup": self._delete,
            "DescribeLogGroups": self._describe,
            "FilterLogEvents": self._filter,
            "PutRetentionPolicy": self._put_retention,
            "DeleteRetentionPolicy": self._put_retention,
            "PutLogGroupDeletionProtection": self._put_protection,
            "AssociateKmsKey": _put_key,
            "DisassociateKmsKey": _put_key,
            "TagResource": _tag,
            "UntagResource": _untag,
            "ListTagsForResource": lambda params: {"tags": _tags_of(_tagged_group(params))},
        }

    def group(self, name: str) -> Json | None:
        """Return the group as DescribeLogGroups shows it, with `tags`."""
        found = backend("logs").groups.get(name)
        return None if found is None else self._view(found) | {"tags": _tags_of(found)}

    def names(self) -> list[str]:
        """Return every group's name. The installation's own group is among them."""
        return sorted(backend("logs").groups)

    def override_retention(self, days: int | None, policy_name: str = "account-retention") -> None:
        """Put every group under an account policy. With 0 days it keeps events for ever, and None removes it."""
        self._account_policy = {} if days is None else {"retentionInDays": days, "retentionPolicyName": policy_name}

    def call(self, operation: str, params: Json) -> Json | None:
        """Answer a call about a group, and leave any other to moto."""
        if operation not in self._operations or ":destination:" in str(params.get("resourceArn")):
            return None
        check_request("logs", operation, params, _INVALID)
        return self._operations[operation](params) or {}

    def _create(self, params: Json) -> None:
        name, tags = params["logGroupName"], params.get("tags", {})
        _check_name(name)
        if name.startswith("aws/"):
            raise AwsFault(_INVALID, "Log group names cannot start with aws/.")
        check_tags(tags, _INVALID)
        _check_key(params)
        if name in backend("logs").groups:
            raise AwsFault("ResourceAlreadyExistsException", "The specified log group already exists")
        group = backend("logs").create_log_group(name, tags, kmsKeyId=params.get("kmsKeyId"))
        self._settings[group].update({key: params[key] for key in _DEFAULTS if key in params})
        if params.get("logGroupClass") == "DELIVERY":
            group.retention_in_days = 1

    def _delete(self, params: Json) -> None:
        group = _group(params["logGroupName"])
        if self._settings[group]["deletionProtectionEnabled"]:
            raise AwsFault("ValidationException", "Cannot delete a log group that has deletion protection enabled.")
        backend("logs").tagger.delete_all_tags_for_resource(group.arn)
        backend("logs").delete_log_group(group.name)
        del self._settings[group]

    def _describe(self, params: Json) -> Json:
        prefix, part = params.get("logGroupNamePrefix", ""), params.get("logGroupNamePattern", "")
        names = params.get("logGroupIdentifiers", [])
        if (prefix and part) or (names and any(key in params for key in _FILTERS)):
            raise AwsFault(_INVALID, "These filters cannot be used together.")
        for name in filter(None, [prefix, part, *names]):
            _check_name(name)  # Only a monitoring account may give ARNs.
        views = {
            name: self._view(group)
            for name, group in backend("logs").groups.items()
            if name.startswith(prefix) and part in name and (not names or name in names)
        }
        if wanted := params.get("logGroupClass"):
            classes = _CHEAPER_CLASSES if wanted in _CHEAPER_CLASSES else {wanted}
            views = {name: view for name, view in views.items() if view["logGroupClass"] in classes}
        found, token = page(views, params.get("limit", 50), params.get("nextToken"), _INVALID)
        if part:
            found = [{key: view[key] for key in ("arn", "creationTime", "logGroupName")} for view in found]
        return {"logGroups": found} | ({"nextToken": token} if token else {})

    def _filter(self, params: Json) -> Json:
        names, prefix = params.get("logStreamNames"), params.get("logStreamNamePrefix", "")
        if names and prefix:
            raise AwsFault(_INVALID, "logStreamNames and logStreamNamePrefix cannot be used together.")
        group = _group(params.get("logGroupName") or params.get("logGroupIdentifier", "").removeprefix(ARN_PREFIX))
        events = {
            f"{event['timestamp']:020}{event['eventId']:0>20}": event
            for name, stream in group.streams.items()
            if name.startswith(prefix) and (not names or name in names)
            for event in stream.filter_log_events(*map(params.get, ("startTime", "endTime", "filterPattern")))
        }
        size = min(params.get("limit", self.events_per_page), self.events_per_page)
        found, token = page(events, size, params.get("nextToken"), _INVALID)
        return {"events": found, "searchedLogStreams": []} | ({"nextToken": token} if token else {})

    def _put_retention(self, params: Json) -> None:
        days = params.get("retentionInDays")
        if days is not None and days not in RETENTION_DAYS:
            raise AwsFault(_INVALID, f"Invalid retention value. Valid values are: {list(RETENTION_DAYS)}")
        group = _group(params["logGroupName"])
        if self._settings[group]["logGroupClass"] == "DELIVERY":
            raise AwsFault(_INVALID, "The retention of a log group in the Delivery class cannot be changed.")
        group.retention_in_days = days

    def _put_protection(self, params: Json) -> None:
        group = _group(params["logGroupIdentifier"].removeprefix(ARN_PREFIX))
        self._settings[group]["deletionProtectionEnabled"] = params["deletionProtectionEnabled"]

    def _view(self, group: Any) -> Json:
        view: Json = group.to_describe_dict() | self._settings[group] | self._account_policy
        if days := view.pop("retentionInDays", None):
            view["retentionInDays"] = int(days)  # A template's parameter arrives as text.
        return view


def _group(name: str) -> Any:
    _check_name(name)
    if name not in backend("logs").groups:
        raise AwsFault("ResourceNotFoundException", "The specified log group does not exist.")
    return backend("logs").groups[name]


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise AwsFault(_INVALID, f"Value '{name}' must satisfy regular expression pattern: {_NAME.pattern}")


def _check_key(params: Json) -> None:
    if "kmsKeyId" in params and not _KEY_ARN.fullmatch(params["kmsKeyId"]):
        raise AwsFault(_INVALID, "The KMS key must be given as the ARN of a key in this Region.")


def _put_key(params: Json) -> None:
    if ("logGroupName" in params) == ("resourceIdentifier" in params):
        raise AwsFault(_INVALID, "Specify either logGroupName or resourceIdentifier.")
    _check_key(params)
    group = _group(params.get("logGroupName") or params["resourceIdentifier"].removeprefix(ARN_PREFIX))
    group.kms_key_id = params.get("kmsKeyId")


def _tagged_group(params: Json) -> Any:
    arn = params["resourceArn"]
    if not arn.startswith(ARN_PREFIX) or arn.endswith(":*"):
        raise AwsFault("ValidationException", "Invalid resourceArn")
    return _group(arn.removeprefix(ARN_PREFIX))


def _tags_of(group: Any) -> dict[str, str]:
    return dict(backend("logs").list_tags_for_resource(group.arn))


def _tag(params: Json) -> None:
    group = _tagged_group(params)
    check_tags(params["tags"], _INVALID)
    if len(_tags_of(group) | params["tags"]) > MOST_TAGS:
        raise AwsFault("TooManyTagsException", f"A resource can have no more than {MOST_TAGS} tags.")
    backend("logs").tag_resource(group.arn, params["tags"])


def _untag(params: Json) -> None:
    backend("logs").untag_resource(_tagged_group(params).arn, params["tagKeys"])
