"""Log groups, as a simple kind. `simple/kinds.py` says what each name here is for."""

import math

from ebbtide.aws.calls import call, pages
from ebbtide.decisions import boundaries
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.resources.terms import Comparison, Found, Place, Proposal, Traits, after, members, tag_fields, tag_writes

PREFIX = "log-group"
IMPORT_AS = "log-groups"
TRAITS = Traits(undoing_creation="keep")  # It holds the evidence.

_SET_AT_CREATION = ("kmsKeyId", "logGroupClass", "deletionProtectionEnabled")


def requested(request: Request, place: Place) -> dict[str, Json]:
    entries = {entry["logGroupName"]: entry for entry in request.log_groups}
    if problems := [
        each for name in entries for each in boundaries._log_group_problems(name, place.log_group_patterns)
    ]:
        raise Rejected(*problems)
    return {
        name: {key: value for key, value in entry.items() if key not in ("logGroupName", "tags")}
        | tag_fields(entry.get("tags", {}))
        for name, entry in entries.items()
    }


def add_to_request(document: Json, name: str, settings: Json) -> None:
    entry = {"logGroupName": name} | {key: value for key, value in settings.items() if "." not in key}
    if tags := members("tags", settings):
        entry["tags"] = tags
    document["logGroups"] = [each for each in document.get("logGroups", []) if each["logGroupName"] != name] + [entry]


def discover(services: list[Json], definitions: list[Json]) -> dict[str, Json]:
    users = [container for definition in definitions for container in definition.get("containerDefinitions", [])]
    users += [service.get("serviceConnectConfiguration", {}) for service in services]
    configurations = (user.get("logConfiguration", {}) for user in users)
    options = (each.get("options", {}) for each in configurations if each.get("logDriver") == "awslogs")
    return {name: {} for name in sorted(each["awslogs-group"] for each in options if each.get("awslogs-group"))}


def claims(name: str, settings: Json, location: Json) -> dict[str, str]:
    return {f"{PREFIX}/{name}": "region:logs"}


def describe(place: Place, name: str) -> Found | None:
    groups = pages("logs", "DescribeLogGroups", "logGroups", logGroupIdentifiers=[name])
    group = next((each for each in groups if each["logGroupName"] == name), None)
    if group is None:
        return None
    arn = group["arn"].removesuffix(":*")
    # An account's policy hides the group's own retention.
    unreported = ["onTeardown", "retentionInDays"] if group.get("retentionPolicyName") else ["onTeardown"]
    fields = (key for key in (*_SET_AT_CREATION, "retentionInDays") if key not in unreported)
    settings = {key: group[key] for key in fields if group.get(key)}
    settings |= tag_fields(call("logs", "ListTagsForResource", resourceArn=arn).get("tags", {}))
    return Found(arn=arn, created_at=group["creationTime"] / 1000, settings=settings, unreported=unreported)


def compare(proposal: Proposal) -> Comparison:
    if not proposal.live:
        return Comparison(proposal.changes)
    resource = f"{PREFIX}/{proposal.name}"
    comparison = Comparison({key: value for key, value in proposal.changes.items() if key != "logGroupClass"})
    current = proposal.live.get("logGroupClass", "STANDARD")
    if proposal.changes.get("logGroupClass") not in (None, current):
        evidence = f"The log group's class is {current}, and AWS cannot change that."
        remedy = "Keep the class, or log to a group of another name."
        comparison.problems = [Problem(code=Code.CANNOT_CHANGE, resource=resource, evidence=evidence, remedy=remedy)]
    if proposal.action == "rollback" and (losses := _lost_protection(proposal.changes, proposal.live)):
        evidence = f"The release that is returned to {' and '.join(losses)}."
        remedy = "If you need these logs, deploy the group's newer settings again."
        comparison.warnings = [
            Problem(code=Code.LOGS_LESS_PROTECTED, resource=resource, evidence=evidence, remedy=remedy)
        ]
    return comparison


def put(place: Place, name: str, changes: Json, found: Found | None) -> None:
    if found is None:
        fields = {key: changes[key] for key in _SET_AT_CREATION if changes.get(key)}
        call("logs", "CreateLogGroup", logGroupName=name, tags=after({}, members("tags", changes)), **fields)
    else:
        _update(name, changes, found.arn)
    if days := changes.get("retentionInDays"):
        call("logs", "PutRetentionPolicy", logGroupName=name, retentionInDays=days)
    elif "retentionInDays" in changes:
        call("logs", "DeleteRetentionPolicy", logGroupName=name)


def is_kept(applied: Json) -> bool:
    return applied.get("onTeardown") != "delete"


def obstacle(name: str, found: Found) -> Problem | None:
    if not found.settings.get("deletionProtectionEnabled"):
        return None
    evidence = "The log group has deletion protection, which Ebbtide does not lift in order to delete it."
    remedy = "Switch the protection off, or deploy the group with `onTeardown: keep`. Then send the request again."
    return Problem(code=Code.DELETION_PROTECTED, resource=f"{PREFIX}/{name}", evidence=evidence, remedy=remedy)


def delete(place: Place, name: str) -> None:
    call("logs", "DeleteLogGroup", logGroupName=name)


def _update(name: str, changes: Json, arn: str) -> None:
    tags, removed = tag_writes(changes)
    if removed:
        call("logs", "UntagResource", resourceArn=arn, tagKeys=removed)
    if tags:
        call("logs", "TagResource", resourceArn=arn, tags=tags)
    if key := changes.get("kmsKeyId"):
        call("logs", "AssociateKmsKey", logGroupName=name, kmsKeyId=key)
    elif "kmsKeyId" in changes:
        call("logs", "DisassociateKmsKey", logGroupName=name)
    if "deletionProtectionEnabled" in changes:
        is_on = bool(changes["deletionProtectionEnabled"])
        call("logs", "PutLogGroupDeletionProtection", logGroupIdentifier=name, deletionProtectionEnabled=is_on)


def _lost_protection(changes: Json, live: Json) -> list[str]:
    days = changes.get("retentionInDays")
    losses = {
        f"cuts the days of retention to {days}": days and days < live.get("retentionInDays", math.inf),
        "has a teardown delete the group": changes.get("onTeardown") == "delete",
        "has no deletion protection": not changes.get("deletionProtectionEnabled", True),
    }
    return [loss for loss, applies in losses.items() if applies]
