"""Reads an entry of `logGroups`."""

import re
from functools import cache

from botocore.loaders import Loader
from botocore.model import ShapeResolver, StructureShape

from ebbtide.decisions.intake.cleaning import clean
from ebbtide.decisions.intake.findings import Findings, shown
from ebbtide.decisions.intake.tags import _check_tag_map, _with_tag_map
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_DAYS = (1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653)


@cache
def _shapes() -> Json:
    return dict(Loader().load_service_model("logs", "service-2")["shapes"])


@cache
def log_group_shape() -> StructureShape:
    """Return CreateLogGroup's input, with the two keys that Ebbtide adds."""
    shapes = _shapes()
    create = shapes["CreateLogGroupRequest"]
    own = {"retentionInDays": {"shape": "Days"}, "onTeardown": {"shape": "OnTeardown"}}
    added = {
        "OnTeardown": {"type": "string", "enum": ["keep", "delete"]},
        "LogGroupEntry": create | {"members": create["members"] | own},
    }
    return ShapeResolver(shapes | added).get_shape_by_name("LogGroupEntry")


def read_log_group(entry: object, path: str, findings: Findings) -> Json:
    if isinstance(entry, dict):
        read_only = {key.lower() for key in _shapes()["LogGroup"]["members"] if key not in log_group_shape().members}
        entry = _with_tag_map({key: value for key, value in entry.items() if str(key).lower() not in read_only})
    group = clean(entry, log_group_shape(), path, findings, {})
    name = group.get("logGroupName")
    if name and not re.fullmatch(r"(?!aws/)[A-Za-z0-9_/.#-]+", name):
        remedy = "Use letters, digits and _ - / . #, and do not start with aws/."
        findings.add(Code.INVALID_NAME, f"{path}.logGroupName", f"{shown(name)} cannot name a log group.", remedy)
    if "retentionInDays" in group and group["retentionInDays"] not in _DAYS:
        evidence = f"AWS does not keep logs for {group['retentionInDays']} days."
        remedy = f"Use one of: {', '.join(map(str, _DAYS))}. Leave it out to keep them for ever."
        findings.add(Code.INVALID_VALUE, f"{path}.retentionInDays", evidence, remedy)
    if not re.match(r"arn:[^:]+:kms:[^:]+:\d+:key/|$", group.get("kmsKeyId", "")):
        evidence = "CloudWatch Logs takes a key only by its ARN."
        findings.add(Code.INVALID_ARN, f"{path}.kmsKeyId", evidence, "Write arn:PARTITION:kms:REGION:ACCOUNT:key/ID.")
    _check_tag_map(group, path, findings, allows_blank=True)
    return group
