"""Tags: two on each resource are Ebbtide's, and the rest the user's."""

import unicodedata

from ebbtide.decisions.intake.findings import Findings, child, each, shown
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

MAX_TAGS = 48
_RESERVED = ("ebbtide:", "aws:")


def check_tags(resource: Json, path: str, findings: Findings, *, exported: bool) -> None:
    """Check the resource's tags, and drop the reserved ones from an export."""
    if "tags" not in resource:
        return
    kept = []
    for at, tag in each(resource, "tags", path):
        if not tag.get("key", "").lower().startswith(_RESERVED):
            kept.append((at, tag))
        elif not exported:
            _refuse_reserved(tag["key"], f"{at}.key", findings)
    resource["tags"] = [tag for _, tag in kept]
    _check_count(len(kept), path, findings)
    findings.repeats("tag", ((at, tag.get("key")) for at, tag in kept), "Keep one.")
    for at, tag in kept:
        for part, text in tag.items():
            _check_characters(text, f"{at}.{part}", findings)


def _with_tag_map(resource: Json) -> Json:
    """Return the entry with tags that are written as a list, as in ECS and CloudFormation, turned into a map."""
    converted = dict(resource)
    for key, tags in resource.items():
        if str(key).lower() == "tags" and isinstance(tags, list) and all(isinstance(tag, dict) for tag in tags):
            pairs = [{str(part).lower(): text for part, text in tag.items()} for tag in tags]
            named = {str(pair["key"]): pair["value"] for pair in pairs if pair.keys() == {"key", "value"}}
            converted[key] = named if len(named) == len(tags) else tags
    return converted


def _check_tag_map(resource: Json, path: str, findings: Findings, *, allows_blank: bool) -> None:
    """Check tags that the resource's API takes as a map."""
    tags = resource.get("tags", {})
    _check_count(len(tags), path, findings)
    for key, value in tags.items():
        at = child(f"{path}.tags", key)
        if key.lower().startswith(_RESERVED):
            _refuse_reserved(key, at, findings)
        _check_characters(key + (value or ""), at, findings)
        if not (allows_blank or (value or "").strip()):
            findings.add(Code.INVALID_VALUE, at, "AWS refuses a blank value here.", "Give it a value, or remove it.")


def _refuse_reserved(key: str, path: str, findings: Findings) -> None:
    evidence = f"{shown(key)} starts with a prefix that Ebbtide or AWS keeps for itself."
    findings.add(Code.RESERVED_TAG, path, evidence, "Use a key without ebbtide: or aws: in front.")


def _check_count(count: int, path: str, findings: Findings) -> None:
    if count > MAX_TAGS:
        evidence = f"There are {count} tags. AWS takes 50, and Ebbtide needs two."
        findings.add(Code.TOO_LARGE, f"{path}.tags", evidence, f"Keep at most {MAX_TAGS}.")


def _check_characters(text: str, path: str, findings: Findings) -> None:
    if odd := next((c for c in text if c not in "_.:/=+-@" and unicodedata.category(c)[0] not in "LZN"), ""):
        findings.refuse(path, f"A tag cannot hold {shown(odd)}.", "Use letters, digits, spaces and _ . : / = + - @.")


settle_tags = check_tags  # Its earlier name, for programs that use it.
