"""Tags: two on each resource are Ebbtide's, and the rest the user's."""

import unicodedata

from ebbtide.decisions.intake.findings import Findings, each, shown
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
            evidence = f"{shown(tag['key'])} starts with a prefix that Ebbtide or AWS keeps for itself."
            findings.add(Code.RESERVED_TAG, f"{at}.key", evidence, "Use a key without ebbtide: or aws: in front.")
    resource["tags"] = [tag for _, tag in kept]
    if len(kept) > MAX_TAGS:
        evidence = f"There are {len(kept)} tags. ECS takes 50, and Ebbtide needs two."
        findings.add(Code.TOO_LARGE, f"{path}.tags", evidence, f"Keep at most {MAX_TAGS}.")
    findings.repeats("tag", ((at, tag.get("key")) for at, tag in kept), "Keep one.")
    for at, tag in kept:
        for part, text in tag.items():
            if odd := next((c for c in text if c not in "_.:/=+-@" and unicodedata.category(c)[0] not in "LZN"), ""):
                remedy = "Use letters, digits, spaces and _ . : / = + - @."
                findings.refuse(f"{at}.{part}", f"A tag cannot hold {shown(odd)}.", remedy)


settle_tags = check_tags  # Its earlier name, for programs that use it.
